"""Whether a table holds summaries, and in which columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from operator import le
from statistics import median

from abcore.config.plan import AnyPlan
from abcore.config.values import NO_COLUMN
from abcore.core.messages import Mend, choice_of, refusal, say, suggestion
from abcore.ingest.cells import key, mentions, says_control
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.sample import free_columns
from abcore.ingest.columns.spelling import sampled_counts
from abcore.ingest.sources.table import Table

IN_ROWS = ""
"""In place of an arm's label, when a column says the arm of each row."""
_SHAPES = (("users", "mean", "variance"), ("users", "mean", "sd"), ("users", "successes"))


@dataclass(frozen=True)
class SummaryColumns:
    by_arm: dict[str, dict[str, str]]
    """Each role's column, under each arm's label or under `IN_ROWS`."""
    stated: tuple[tuple[str, str], ...]
    """This is how the option `summary` would name these columns."""

    @property
    def all(self) -> set[str]:
        return {column for roles in self.by_arm.values() for column in roles.values()}

    @property
    def counts(self) -> set[str]:
        """The columns that hold whole numbers."""
        roles = [role for each in self.by_arm.values() for role in each.items()]
        return {column for role, column in roles if role in ("users", "successes")}

    @property
    def control_side(self) -> str | None:
        """If two arms stand side by side, this is the one that is named as the control."""
        named = [arm for arm in self.by_arm if arm and says_control(key(arm))]
        return named[0] if len(self.by_arm) == 2 and len(named) == 1 else None

    @property
    def is_binary(self) -> bool:
        return "successes" in dict(self.stated)


def summary_columns(table: Table, plan: AnyPlan) -> SummaryColumns | None:
    if plan.data.summary:
        return _stated(table, plan.data.summary)
    if plan.data.user or plan.primary.chosen_rows or plan.primary.funnel or _has_user_ids(table):
        return None
    stems = _candidate_stems(table, plan)
    for shape in _SHAPES:
        for users in stems["users"]:
            chosen = {"users": users}
            for role in shape[1:]:
                others = [stem for stem in stems.get(role, []) if key(stem) != key(users)]
                if others:
                    chosen[role] = others[0]
            found = _matched(table, chosen) if len(chosen) == len(shape) else None
            if found and _counts_many(table, found):
                return found
    return None


def _stated(table: Table, summary: tuple[tuple[str, str], ...]) -> SummaryColumns:
    stems = {role.lower().replace("trials", "users"): stem for role, stem in summary}
    if set(stems) not in map(set, _SHAPES) or len(stems) < len(summary):
        raise refusal("bad_summary_roles")
    if found := _matched(table, stems):
        return found
    stem = next((stem for stem in stems.values() if not _columns_of(table, stem)), stems["users"])
    raise refusal("no_summary_column", column=stem, suggestion=suggestion(stem, table.columns))


def _has_user_ids(table: Table) -> bool:
    if any(key(column) != "id" for column in words.ranked(table.columns, words.USER)):
        return True
    samples = (table.sample(column) for column in table.columns if _may_be_an_id(column))
    return any(len(set(sample)) == len(sample) > 200 for sample in samples)


def _may_be_an_id(column: str) -> bool:
    return key(column).endswith("id") and not mentions(column, ("paid", "valid", "bid"))


def _candidate_stems(table: Table, plan: AnyPlan) -> dict[str, list[str]]:
    """For each role, the names that might play it."""
    stems = {
        role: [name for name in names if _columns_of(table, name)]
        for role, names in words.SUMMARY.items()
    }
    value, denominator = plan.primary.value, plan.primary.denominator
    if not value:
        return stems
    if len(value) > 1 or key(value[0]) not in words.SUMMARY["successes"]:
        return {"users": []}  # Money is no count of successes, however whole its numbers.
    return {"users": [denominator] if denominator else stems["users"], "successes": [*value]}


def _columns_of(table: Table, stem: str) -> dict[str, str]:
    """The columns of this name, by the arm that a prefix or a suffix adds: count_c and count_t."""
    keys = {
        column: re.sub("(^|_)(cum|cumulative|total)(?=_|$)", "", key(column)).strip("_")
        for column in table.columns
    }
    alike = (column for column in keys if keys[column] == key(stem))
    if exact := table.named(stem) or next(alike, None):
        return {IN_ROWS: exact}
    name = re.escape(key(stem))
    by_arm = {}
    for column, own in keys.items():
        if found := re.fullmatch(rf"{name}_(.+)|(.+)_{name}", own):
            by_arm[found[1] or found[2]] = column
    if by_arm.keys() >= words.SUMMARY_ARMS.keys():
        return {words.SUMMARY_ARMS.get(arm, arm): column for arm, column in by_arm.items()}
    return by_arm


def _matched(table: Table, stems: dict[str, str]) -> SummaryColumns | None:
    """The arms that have a column for every role."""
    found = {role: _columns_of(table, stem) for role, stem in stems.items()}
    arms = [arm for arm in found["users"] if all(arm in each for each in found.values())]
    by_arm = {arm: {role: found[role][arm] for role in stems} for arm in arms}
    if IN_ROWS in by_arm:
        return SummaryColumns(by_arm, tuple(by_arm[IN_ROWS].items()))
    return SummaryColumns(by_arm, tuple(stems.items())) if len(by_arm) > 1 else None


def _counts_many(table: Table, found: SummaryColumns) -> bool:
    """One row a user may have "sessions" and "orders" too, but seldom dozens of sessions."""
    texts = [text for roles in found.by_arm.values() for text in table.present(roles["users"])]
    digits = sorted(len(re.sub(r"[.,]\d{1,2}$|\D", "", text)) for text in texts)
    fewest = 2 if found.is_binary else 1
    return bool(digits) and digits[len(digits) // 2] >= fewest


_MOST_OFFERED = 6


def require_no_totals(table: Table, arm: str, time: str, taken: Collection[str]) -> None:
    """One row for each arm and time, beside a count, is a summary that no name has announced."""
    cells = list(zip(table.sample(arm), table.sample(time), strict=True))
    times = len(set(table.sample(time)))
    if not table.named(arm) or len(set(cells)) < len(cells) or len(cells) < 1.8 * times:
        return
    numbers = {each: sampled_counts(table, each) for each in free_columns(table, taken)}
    whole = [each for each, own in numbers.items() if own and all(n % 1 == 0 for n in own)]
    counts = [each for each in whole if min(numbers[each]) >= 0 and median(numbers[each]) >= 2]
    answers = []
    for count in sorted(counts, key=lambda each: -sum(numbers[each])):
        for value in (each for each, own in numbers.items() if own and each != count):
            is_a_part = all(map(le, numbers[value], numbers[count])) and value in whole
            if is_a_part and not mentions(value, words.MAY_BE_MONEY):
                summary = {"summary": f"users={count},successes={value}"}
                answers.append(Mend(label=f"The share of {count} with {value}", changes=summary))
            ratio = {"user": NO_COLUMN, "value": value, "denominator": count}
            answers.append(Mend(label=f"{value} divided by {count}", changes=ratio))
    if answers:
        raise choice_of(say("totals_by_arm", time=time), answers[:_MOST_OFFERED])
