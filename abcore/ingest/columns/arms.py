"""Which column says the arm, and which of its labels is the control."""

from collections.abc import Collection, Sequence

from abcore.core.limits import MAX_ARMS
from abcore.core.messages import InputError, question, refusal, suggestion
from abcore.ingest.cells import fold, key, mentions, says_control
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.sample import (
    MOST_COLUMNS_TRIED,
    free_columns,
    holds_dates,
    labels_in,
    says_the_same,
    share_with_several,
)
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.columns.vocabulary import CONTROL, ranked
from abcore.ingest.sources.table import ORIGINS, Table

_MOST_LABELS = 10
_MOST_USERS_MOVED = 0.25
_OLD = {"old", "original", "baseline"}


def arm_column(
    table: Table, taken: Collection[str], user: Sequence[str] = (), *, may_lack_one: bool = False
) -> str:
    """`user` is the id, if the plan names it. Where a table may lack arms, a name must say so."""
    free = free_columns(table, taken)
    few = [column for column in free if len(labels_in(table, column)) <= MAX_ARMS]
    found = _by_name_or_control(table, few)
    if found and (_says_control(table, found) or key(found) in words.CLEAR_ARM):
        return found
    for column in (each for each in free if not found and each not in few):
        if _is_named_like_one(column) and not is_numeric(table, column):
            return column  # It has too many labels, and reading will say so.
    if not found and (clear := ranked(free, words.CLEAR_ARM)):
        return clear[0]
    candidates = _could_be_arms(table, few, user or ranked(table.columns, words.USER)[:1])
    untold = [
        each for each in candidates if each not in ORIGINS and not mentions(each, words.TRAIT)
    ]
    likely = [*filter(None, [found]), *filter(_is_named_like_one, untold)]
    likely += [column for column in untold if labels_in(table, column) & _OLD]
    if not likely and len(candidates) == 1 and not may_lack_one:
        # A column of 0 and 1 is as likely to be an outcome, in a log whose arms are elsewhere.
        likely = [column for column in untold if not is_numeric(table, column)]
    likely = _distinct(table, likely)
    if len(likely) == 1 and (found or not may_lack_one or _is_named_like_one(likely[0])):
        return likely[0]
    if likely or candidates:
        raise question("which_arm", option="arm", choices=likely or candidates)
    varying = [column for column in few if len(labels_in(table, column)) > 1]
    raise question("which_arm.none_fits", option="arm", choices=varying or free)


def likely_arm(table: Table, taken: Collection[str] = ()) -> str | None:
    """Give the arm's column of a table that may have none, if there is no doubt about it."""
    try:
        return arm_column(table, taken, may_lack_one=True)
    except InputError:
        return None


def _is_named_like_one(column: str) -> bool:
    is_other = mentions(column, (*words.TRAIT, "id", "score", "date", "time"))
    return mentions(column, words.IN_AN_ARMS_NAME) and not is_other


def _says_control(table: Table, column: str) -> bool:
    return any(map(says_control, labels_in(table, column)))


def _by_name_or_control(table: Table, few: Sequence[str]) -> str | None:
    named = ranked(few, words.ARM)
    strong = [column for column in named if key(column) not in words.WEAK_ARM]
    with_control = [column for column in few if _has_a_control(labels_in(table, column))]
    if named and not with_control:
        return named[0]
    worded = [each for each in with_control if _says_control(table, each)]
    rivals = [column for column in strong if column in with_control]
    if rivals:
        rivals = [column for column in rivals if column in worded] or rivals
    elif strong and not any(column in with_control for column in named):
        rivals = [strong[0], *worded]
    else:
        rivals = [column for column in named if column in with_control] or with_control
    rivals = _distinct(table, rivals)
    if len(rivals) > 1:
        raise question("which_arm", option="arm", choices=rivals)
    return next(iter(rivals), None)


def _has_a_control(labels: set[str]) -> bool:
    return 1 < len(labels) <= _MOST_LABELS and ("a" in labels or any(map(says_control, labels)))


def _distinct(table: Table, columns: Sequence[str]) -> list[str]:
    """Drop the columns that repeat an earlier one in other words."""
    kept: list[str] = []
    for column in columns:
        if not any(says_the_same(table, column, earlier) for earlier in kept):
            kept.append(column)
    return kept


def _could_be_arms(table: Table, few: Sequence[str], user: Sequence[str]) -> list[str]:
    """The columns of a few labels, of which a user has one."""
    other_parts = ranked(few, words.VALUE + words.EVENT + words.TIME + words.USER)
    ids = table.sampled_users(user)
    return [
        column
        for column in few[:MOST_COLUMNS_TRIED]
        if column not in other_parts
        and 1 < len(labels_in(table, column)) <= _MOST_LABELS
        and not (ids and share_with_several(ids, table.sample(column)) > _MOST_USERS_MOVED)
        and not holds_dates(table, column)
    ]


def control_arm(arms: Sequence[str], given: str | None) -> str:
    if given is not None:
        return find_arm(arms, given, "control")
    by_key = {key(arm): arm for arm in arms if not arm.startswith("-")}
    worded = [arm for name, arm in by_key.items() if says_control(name)]
    if len(worded) == 1:
        return worded[0]
    if "b" not in by_key:  # A is the control of A and B, but not of A(ctive) and P(lacebo).
        by_key.pop("a", None)
    known = [by_key[name] for name in CONTROL if name in by_key]
    untreated = [arm for name, arm in by_key.items() if name.startswith(("no_", "without_"))]
    if not worded and (known or len(untreated) == 1):
        return (known or untreated)[0]
    raise question("which_control", option="control", choices=arms)


def find_arm(arms: Sequence[str], label: str, option: str) -> str:
    """The arm that `option` names, as the data spell it."""
    for arm in arms:
        if fold(arm) == fold(label):
            return arm
    raise refusal(
        "no_such_arm", option=option, choices=arms, label=label, suggestion=suggestion(label, arms)
    )
