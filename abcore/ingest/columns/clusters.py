"""Signs that groups of users were randomised together: accounts, shops, schools."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from abcore.ingest.cells import MISSING_VALUES, fold, fold_label, mentions
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.conditions import Filters, as_match
from abcore.ingest.columns.layout import Layout, TableLayout, named_columns
from abcore.ingest.columns.sample import MOST_COLUMNS_TRIED
from abcore.ingest.sources.table import ORIGINS

_FEWEST_VALUES = 20
_MIXED_BY_CHANCE = 14
"""If chance would mix the arms in this many values, it mixes none once in a million times."""
_FEW = 0.1
_BEYOND_CHANCE = 4
_ROWS_SAMPLED_BY_VALUE = 100_000
Sighting = tuple[object, str, str]
"""A user, the user's value in a column, and the user's arm, which may be blank."""


def suspected_cluster(layout: Layout) -> str | None:
    """A column whose values each hold one arm, with more users than chance allows."""
    assigning = next(each for each in layout.tables if each.assigns)
    if layout.plan.design.cluster or not assigning.arm:
        return None
    arm_of = _arms_in_sample(assigning, layout)
    for laid in dict.fromkeys([assigning, *(each for each in layout.tables if each.table.rows)]):
        users = _users_in_sample(laid)
        arms = [arm_of.get(user, "") for user in users]
        for column in _free_columns(laid, layout):
            if _holds_clusters(zip(users, laid.table.sample(column), arms, strict=True)):
                return column
    # The first rows miss small clusters in a long file, and any in a file that is sorted by arm.
    if assigning.table.rows > len(assigning.table.sample(assigning.arm)):
        for column in _free_columns(assigning, layout):
            if mentions(column, words.CLUSTER) and _holds_clusters(_by_value(assigning, column)):
                return column
    return None


def _users_in_sample(laid: TableLayout) -> Sequence[object]:
    if not laid.user:
        return range(len(laid.table.sample(laid.table.columns[0])))
    return laid.table.sampled_users(laid.user)


def _arms_in_sample(laid: TableLayout, layout: Layout) -> dict[object, str]:
    """From the rows that pass the filters, since other experiments have arms of their own."""
    arms = laid.table.sample(str(laid.arm))
    wanted = defaultdict(set)
    for column, label in filter(None, map(as_match, Filters.on(laid.table, layout.plan).tests)):
        wanted[column].add(fold_label(label))
    for column, labels in wanted.items():
        cells = zip(arms, laid.table.sample(column), strict=True)
        arms = [arm if fold_label(cell) in labels else "" for arm, cell in cells]
    rows = list(zip(_users_in_sample(laid), arms, strict=True))
    return {user: arm for user, arm in reversed(rows) if arm}  # Each user's first.


def _free_columns(laid: TableLayout, layout: Layout) -> list[str]:
    """A column that only filters or segments may still be what was randomised."""
    plan = layout.plan.with_design(breakdowns=()).with_data(where=())
    taken = {*named_columns(plan), *laid.user, laid.time, laid.arm, *ORIGINS}
    return [column for column in laid.table.columns if column not in taken][:MOST_COLUMNS_TRIED]


def _by_value(laid: TableLayout, column: str) -> list[Sighting]:
    """Some of the column's values from the whole table, each with its users."""
    found: list[Sighting] = []
    one_in = max(laid.table.rows // _ROWS_SAMPLED_BY_VALUE, 1)
    for number, part in enumerate(laid.table.parts):
        value, arm = (f"trim({part.cell(name).text})" for name in (column, str(laid.arm)))
        ids = ", ".join(part.cell(name).text for name in laid.user)
        user = f"hash({ids})" if ids else f"hash({number}, row_number() OVER ())"
        # Of few values, too few would be drawn. Those are met by drawing users instead.
        found += part.query(f"""
            SELECT DISTINCT * FROM (SELECT {user} AS u, {value} AS v, {arm} AS a {part.sound_rows})
            WHERE v <> '' AND a <> '' AND (hash(v) % {one_in} = 0 OR u % {one_in} = 0)
            QUALIFY row_number() OVER (PARTITION BY v ORDER BY u) <= 20""")
    return found


def _holds_clusters(sightings: Iterable[Sighting]) -> bool:
    first_arms = {(user, value): arm for user, value, arm in reversed(list(sightings)) if arm}
    distinct = [(user, value, arm) for (user, value), arm in first_arms.items()]
    labels = {text: fold(text) for text in {text for _, *texts in distinct for text in texts}}
    named = [each for each in distinct if labels[each[1]] not in MISSING_VALUES]
    users = len({user for user, _, _ in named})
    if len(named) > (1 + _FEW) * users:  # It changes within users, as a page or a product does.
        return False
    arms_of_value = defaultdict(list)
    for _, value, arm in named:
        arms_of_value[value].append(labels[arm])
    if len(arms_of_value) < _FEWEST_VALUES:
        return False
    shares = [count / len(named) for count in Counter(labels[arm] for *_, arm in named).values()]
    shared = [arms for arms in arms_of_value.values() if len(arms) > 1]
    by_chance = sum(1 - sum(share ** len(arms) for share in shares) for arms in shared)
    mixed = sum(len(set(arms)) > 1 for arms in shared)
    if by_chance >= _MIXED_BY_CHANCE and mixed <= _FEW * by_chance:
        return True
    # A ramp moves some clusters, whose later users then start in the other arm.
    return bool(mixed <= by_chance / 2 and by_chance - mixed > _BEYOND_CHANCE * by_chance**0.5)
