"""Guessing which column says the arm, from its name and from what it holds."""

from collections.abc import Collection, Sequence

from abcore.messages import question
from abcore.parsing.words import key, mentions, says_control
from abcore.plans.limits import MAX_ARMS
from abcore.schema import vocabulary as words
from abcore.schema.number_spelling import is_numeric
from abcore.schema.sampled import (
    MOST_COLUMNS_TRIED,
    free_columns,
    holds_dates,
    labels_in,
    says_the_same,
    share_with_several,
)
from abcore.schema.vocabulary import ranked
from abcore.sources.table import ORIGINS, Table

_MOST_LABELS = 10
_MOST_USERS_MOVED = 0.25


def arm_column(
    table: Table, taken: Collection[str], user: Sequence[str] = (), *, may_lack_one: bool = False
) -> str:
    """`user` is the id, if the plan names it. Where a table may lack arms, a name must say so."""
    free = free_columns(table, taken)
    few = [column for column in free if len(labels_in(table, column)) <= MAX_ARMS]
    if found := _by_name_or_control(table, few):
        return found
    for column in ranked(free, words.ARM)[:1]:
        if key(column) not in words.WEAK_ARM:
            return column  # It has too many labels, and reading will say so.
    candidates = _could_be_arms(table, few, user or ranked(table.columns, words.USER)[:1])
    untold = [
        each for each in candidates if each not in ORIGINS and not mentions(each, words.TRAIT)
    ]
    likely = [column for column in untold if mentions(column, words.IN_AN_ARMS_NAME)]
    if not likely and len(candidates) == 1 and not may_lack_one:
        # A column of 0 and 1 is as likely to be an outcome, in a log whose arms are elsewhere.
        likely = [column for column in untold if not is_numeric(table, column)]
    if len(_distinct(table, likely)) == 1:
        return likely[0]
    if candidates:
        raise question("which_arm", option="arm", choices=likely or candidates)
    varying = [column for column in few if len(labels_in(table, column)) > 1]
    raise question("which_arm.none_fits", option="arm", choices=varying or free)


def _by_name_or_control(table: Table, few: Sequence[str]) -> str | None:
    named = ranked(few, words.ARM)
    strong = [column for column in named if key(column) not in words.WEAK_ARM]
    with_control = [column for column in few if _has_a_control(labels_in(table, column))]
    if named and not with_control:
        return named[0]
    worded = [each for each in with_control if any(map(says_control, labels_in(table, each)))]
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
    """Without those that repeat an earlier one in other words."""
    kept: list[str] = []
    for column in columns:
        if not any(says_the_same(table, column, earlier) for earlier in kept):
            kept.append(column)
    return kept


def _could_be_arms(table: Table, few: Sequence[str], user: Sequence[str]) -> list[str]:
    """The columns of a few labels, of which a user has one."""
    other_parts = ranked(few, words.VALUE + words.EVENT + words.TIME + words.USER)
    ids = list(zip(*map(table.sample, user), strict=True))
    return [
        column
        for column in few[:MOST_COLUMNS_TRIED]
        if column not in other_parts
        and 1 < len(labels_in(table, column)) <= _MOST_LABELS
        and not (ids and share_with_several(ids, table.sample(column)) > _MOST_USERS_MOVED)
        and not holds_dates(table, column)
    ]
