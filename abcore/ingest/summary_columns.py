"""Whether a table holds summaries, and in which columns."""

import re
from dataclasses import dataclass

from abcore.errors import InputError, quoted, suggestion
from abcore.ingest import vocabulary as words
from abcore.ingest.guess import present
from abcore.ingest.table import Table
from abcore.ingest.vocabulary import key
from abcore.options import Options
from abcore.options.values import Pair

_SHAPES = (("users", "mean", "variance"), ("users", "mean", "sd"), ("users", "successes"))


@dataclass(frozen=True)
class SummaryColumns:
    by_arm: dict[str, dict[str, str]]
    """Each role's column, under each arm's label; under "" when arms are in rows."""
    stated: tuple[Pair, ...]
    """As --summary would say it."""

    @property
    def all(self) -> set[str]:
        return {column for roles in self.by_arm.values() for column in roles.values()}

    @property
    def is_binary(self) -> bool:
        return "successes" in dict(self.stated)


def _columns_of(table: Table, stem: str) -> dict[str, str]:
    """The columns with this name, by the arm that a prefix or a suffix adds: count_c and count_t."""
    keys = {
        column: re.sub("(^|_)(cum|cumulative|total)(?=_|$)", "", key(column)).strip("_") for column in table.columns
    }
    if exact := table.named(stem) or next((column for column in keys if keys[column] == key(stem)), None):
        return {"": exact}
    pattern = re.compile(rf"{re.escape(key(stem))}_(.+)|(.+)_{re.escape(key(stem))}")
    arms = {match[1] or match[2]: column for column in keys if (match := pattern.fullmatch(keys[column]))}
    return {words.SUMMARY_ARMS.get(arm, arm) if "c" in arms and "t" in arms else arm: c for arm, c in arms.items()}


def _matched(table: Table, stems: dict[str, str]) -> SummaryColumns | None:
    found = {role: _columns_of(table, stem) for role, stem in stems.items()}
    by_arm = {
        arm: {role: found[role][arm] for role in stems}
        for arm in found["users"]
        if all(arm in f for f in found.values())
    }
    if "" in by_arm:
        return SummaryColumns(by_arm, tuple(by_arm[""].items()))
    return SummaryColumns(by_arm, tuple(stems.items())) if len(by_arm) > 1 else None


def summary_columns(table: Table, options: Options) -> SummaryColumns | None:
    if options.summary:
        stems = {role.lower().replace("trials", "users"): stem for role, stem in options.summary}
        if set(stems) not in map(set, _SHAPES):
            raise InputError(
                "--summary must be users=COL,successes=COL or users=COL,mean=COL,variance=COL (or sd=COL)."
            )
        if found := _matched(table, stems):
            return found
        stem = next((stem for stem in stems.values() if not _columns_of(table, stem)), stems["users"])
        raise InputError(
            f"--summary names {quoted(stem)}, which is no column of every arm. {suggestion(stem, table.columns)}"
        )
    ids = [column for column in words.ranked(table.columns, words.USER) if key(column) != "id"]
    ids += [
        c for c in table.columns if key(c).endswith("id") and len(set(table.sample(c))) == len(table.sample(c)) > 200
    ]
    if options.user or options.event or ids:
        return None
    stems_of = {role: [s for s in names.split() if _columns_of(table, s)] for role, names in words.SUMMARY.items()}
    if options.value:  # Money under --value is no count of successes, however whole its numbers.
        if len(options.value) > 1 or key(options.value[0]) not in words.SUMMARY["successes"].split():
            return None
        stems_of = {
            "users": [options.denominator] if options.denominator else stems_of["users"],
            "successes": [*options.value],
        }
    for shape in _SHAPES:
        for users in stems_of["users"]:
            others = {role: [stem for stem in stems_of.get(role, []) if key(stem) != key(users)] for role in shape[1:]}
            found = (
                all(others.values()) and _matched(table, {"users": users} | {r: s[0] for r, s in others.items()})
            ) or None
            if found and _counts_many(table, found):
                return found
    return None


def _counts_many(table: Table, found: SummaryColumns) -> bool:
    """One row a user may also have "sessions" and "orders", but seldom dozens of sessions in the typical row."""
    texts = [text for roles in found.by_arm.values() for text in present(table, roles["users"])]
    sizes = sorted(len(re.sub(r"[.,]\d{1,2}$|\D", "", text)) for text in texts)
    return bool(sizes) and sizes[len(sizes) // 2] >= (1 if "mean" in dict(found.stated) else 2)
