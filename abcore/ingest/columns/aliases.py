"""One person's two ids: which columns hold them, and which of the two was exposed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

from abcore.config.tables import Role, TablePlan
from abcore.config.values import NO_COLUMN
from abcore.core.messages import about_table, question, refusal
from abcore.ingest.cells import MISSING_IDS, fold, key, mentions
from abcore.ingest.columns import vocabulary as words
from abcore.ingest.columns.conditions import no_such_column
from abcore.ingest.columns.sample import holds_dates
from abcore.ingest.sources.table import ORIGINS, Table

Pair = tuple[str, str]
_LONGEST_NUMBERED = 14
"""A longer id is drawn at random, so it cannot be somebody else's id of the other kind."""


class IdColumns(NamedTuple):
    """What is known of a table before its second id is looked for."""

    table: Table
    user: tuple[str, ...]
    stated: TablePlan
    arm: str | None
    assigns: bool
    time: str | None


@dataclass(frozen=True, kw_only=True)
class TwoIds:
    names: Pair
    """These name the kind of id that was exposed, and the other kind."""
    columns: dict[str, tuple[tuple[str, ...], str | None]]
    """Each table has its `user` and `alias`, which are the same if it has only the other kind."""
    may_collide: bool
    """Whether the kinds look alike, so that visitor 17 must be kept apart from customer 17."""
    is_trackers_own: bool

    @property
    def other_is_a_person(self) -> bool:
        """A login is one person's, while people who each have a login may share a device."""
        return _is_anonymous(self.names[0]) or not _is_anonymous(self.names[1])


def other_id(table: Table, column: str, taken: Collection[str | None] = ()) -> str | None:
    """Find a column beside this one that is named like a person's id."""
    free = [each for each in table.columns if each != column and each not in taken]
    named = [each for each in words.ranked(free, words.USER) if key(each) not in ("id", "uuid")]
    worded = [each for each in free if _is_anonymous(each) and key(each).endswith("id")]
    return next(iter(named + worded), None)


def two_ids(found: Sequence[IdColumns], alias: str | None) -> TwoIds | None:
    """Place the tables' ids, if any has two. `alias` is the plan's own option."""
    found = [each for each in found if each.table.rows]
    if alias == NO_COLUMN:
        return None
    tables = [each.table for each in found]
    if alias and not any(table.named(alias) for table in tables):
        raise no_such_column(tables, alias, "alias")
    pairs = {each.table.key: pair for each in found if (pair := _pair_in(each, alias))}
    if not pairs:
        for column in filter(None, [alias, *(each.stated.alias for each in found)]):
            if column != NO_COLUMN:
                raise refusal("alias_alone", option="alias", column=column)
        return None
    if any(len(each.user) != 1 for each in found):
        raise refusal("alias_of_several")
    for each in (each for each in found if each.stated.alias != NO_COLUMN):
        for pair in list(pairs.values()):
            one, other = map(each.table.named, pair)
            if one and other and each.user[0] in (one, other):
                pairs.setdefault(each.table.key, (one, other))

    assigning = next(each for each in found if each.assigns)
    linking = (
        assigning
        if assigning.table.key in pairs
        else next(each for each in found if each.table.key in pairs)
    )
    names = _exposed_first(assigning, linking.table, pairs[linking.table.key])
    may_collide = not _shapes(linking.table, names[0]).isdisjoint(_shapes(linking.table, names[1]))
    columns = {}
    for each in found:
        with about_table(each.table.given_name):
            columns[each.table.key] = _placed(each, pairs.get(each.table.key), names, may_collide)
    own = (words.trackers_ids(each.table) for each in found)
    return TwoIds(
        names=names,
        columns=columns,
        may_collide=may_collide,
        is_trackers_own=any(pair and set(pair) == set(names) for pair in own),
    )


def _pair_in(found: IdColumns, alias: str | None) -> Pair | None:
    """Find a table's two ids: those that were stated, those of identities, or a tracker's own."""
    table, stated = found.table, found.stated.alias
    if stated == NO_COLUMN or not found.user:
        return None
    user, is_of_links = found.user[0], table.role is Role.IDENTITIES
    with about_table(table.given_name):
        second = table.find(stated, "alias") if stated else table.named(alias or "")
        if second and second != user:
            return user, second
        if second and not is_of_links:
            is_alone = bool(found.stated.user)
            return None if is_alone or not (first := other_id(table, user)) else (first, second)
        if not is_of_links:
            own = words.trackers_ids(table)
            return own if own and found.user in (own[:1], own[1:]) else None
        rest = [each for each in table.columns if each not in (user, found.time, *ORIGINS)]
        rest = [each for each in rest if not holds_dates(table, each)]
        if second := (rest[0] if len(rest) == 1 else other_id(table, user)):
            return user, second
        raise question("which_alias", option="alias", choices=rest, table=table.key)


def _is_anonymous(column: str) -> bool:
    return mentions(column, words.ANONYMOUS)


def _exposed_first(assigning: IdColumns, linking: Table, pair: Pair) -> Pair:
    """Put first the kind of id under which users were exposed."""
    table, user = assigning.table, assigning.user[0]
    if linking is table:
        has_arm = [bool(each) for each in table.sample(assigning.arm or user)]

        def lacking(column: str) -> int:
            cells = compress(table.sample(column), has_arm)
            return sum(each in MISSING_IDS for each in cells)

        if not lacking(user):
            return pair if pair[0] == user else pair[::-1]
        first = min(pair, key=lambda column: (not _is_anonymous(column), lacking(column)))
    else:
        exposed = set(table.present(user))

        def likeness(column: str) -> tuple[bool, bool, int]:
            shared = len(exposed.intersection(linking.present(column)))
            return fold(column) == fold(user), _is_anonymous(column) == _is_anonymous(user), shared

        first = max(pair, key=likeness)
    return pair if pair[0] == first else pair[::-1]


def _shapes(table: Table, column: str) -> set[str]:
    """Ids that count up from the same prefix have one shape."""
    short = (each for each in table.present(column) if len(each) <= _LONGEST_NUMBERED)
    return {re.sub(r"\d+(\.0)?$", "#", each) for each in short}


def _placed(
    found: IdColumns, pair: Pair | None, names: Pair, may_collide: bool
) -> tuple[tuple[str, ...], str | None]:
    if pair:
        is_turned = _is_other(pair[0], names) or _is_other(pair[1], names) is False
        return (pair[is_turned],), pair[not is_turned]
    (column,), stated = found.user, found.stated
    is_other = (
        False
        if found.assigns
        else bool(stated.alias and found.table.named(stated.alias)) or _is_other(column, names)
    )
    if is_other is None and may_collide and not stated.user:
        raise refusal("which_side", option="user", column=column, own=names[0], other=names[1])
    return found.user, column if is_other else None


def _is_other(column: str, names: Pair) -> bool | None:
    """Tell by its name whether a column holds the kind of id that was not exposed."""
    if fold(column) in map(fold, names):
        return fold(column) == fold(names[1])
    if _is_anonymous(names[0]) == _is_anonymous(names[1]):
        return None
    return _is_anonymous(column) == _is_anonymous(names[1])
