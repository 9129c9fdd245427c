"""Links between one person's two ids, which bring rows to the id that was exposed.

The unit stays that id. Two exposed ids are never merged, since the arm can change who logs in. For
the same reason, a link that was made after entry brings outcomes, and nothing from before entry.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from abcore.core.arrays import Bools, Ints, Keys
from abcore.core.limits import MAX_LINKS_OF_AN_ID
from abcore.core.shards import Rows, Shards
from abcore.core.timeline import FROM_THE_START, NEVER
from abcore.ingest.columns.layout import Layout
from abcore.ingest.rows.account import tables_of
from abcore.ingest.rows.membership import Exposures, chosen, numbered_keys, numbered_users
from abcore.ingest.rows.scan import BLANK, ONLY_ALIAS
from abcore.ingest.rows.tally import hash_of

LINKED, LINKED_LATER = 1, 2
"""A row came to its user through a link that was known at entry, or through a later one."""


class _Entered(NamedTuple):
    """Some ids, each with the time and the arm of its first exposure."""

    key: Keys
    entry: Ints
    arm: Ints


class _Pairs(NamedTuple):
    """Links from one id to another, each with the time at which it was first seen."""

    one: Keys
    other: Keys
    time: Ints


Columns = TypeVar("Columns", _Entered, _Pairs)


@dataclass(frozen=True, kw_only=True)
class LinkRules:
    """What every shard must know to find its exposures and its links."""

    arm_of_label: Ints
    start: int
    """Exposures before this instant do not count."""
    arms_follow_logins: bool
    """Whether arms stand on events, so that a row after a login may repeat an earlier exposure."""


@dataclass(frozen=True, kw_only=True)
class Links:
    exposed: Keys
    """These are the exposed ids, in order."""
    source: Keys
    """These are the ids that are not exposed and are linked to one that is, in order.

    The next two fields have an entry for each.
    """
    owner: Keys
    is_late: Bools
    """Whether the link was made after its owner entered, or at no known time."""
    pairs: _Pairs
    """These are all the links that are followed, each way."""
    sharing_users: Ints
    """Each arm has so many users whose other id belongs to an earlier one."""
    crowded_ids: int
    places_of_spare: Ints
    """These rows are left out, and yet a copy of the data needs them for their links."""
    other_is_a_person: bool
    identities: tuple[int, ...]
    """These are the numbers of the tables of identities."""

    @staticmethod
    def of(
        shards: Shards[Rows], spare: Sequence[Rows], rules: LinkRules, layout: Layout
    ) -> "Links":
        """`spare` are rows that link ids, and are in no shard since they are left out."""
        assert layout.ids
        by_shard = list(zip(*shards.map(partial(_seen_in, rules)), strict=True))
        firm, tentative = (
            _Entered(*map(np.concatenate, zip(*each, strict=True))) for each in by_shard[:2]
        )
        seen = [*by_shard[2], *(_Pairs(each["key"], each["alias"], each["time"]) for each in spare)]
        pairs = _Pairs(*map(np.concatenate, zip(*seen, strict=True)))
        pairs, crowded = _each_way(_first_seen(pairs) if spare else pairs)

        # An id that has an arm only after a login is exposed by itself, unless a link came first.
        firm = _only(firm, np.argsort(firm.key))
        source, owners, _, _ = _earliest_owners(pairs, firm)
        at, is_linked = _find(source, tentative.key)
        repeats = is_linked & (np.append(owners.entry, NEVER)[at] <= tentative.entry)
        standing = _only(tentative, ~repeats & ~_find(firm.key, tentative.key)[1])
        exposed = _Entered(*map(np.concatenate, zip(firm, standing, strict=True)))
        exposed = _only(exposed, np.argsort(exposed.key))

        source, owners, linked_at, sharing = _earliest_owners(pairs, exposed)
        return Links(
            exposed=exposed.key,
            source=source,
            owner=owners.key,
            is_late=linked_at > owners.entry,
            pairs=pairs,
            sharing_users=np.bincount(sharing, minlength=rules.arm_of_label.max() + 1),
            crowded_ids=crowded,
            places_of_spare=np.concatenate(
                [
                    np.zeros(0, int),
                    *(each["place"][_find(exposed.key, each["key"])[1]] for each in spare),
                ]
            ),
            other_is_a_person=layout.ids.other_is_a_person,
            identities=tuple(layout.identities),
        )

    @property
    def reach_a_user(self) -> bool:
        return bool(_find(self.exposed, self.pairs.one)[1].any())

    def with_linked(self, keys: Keys) -> Keys:
        """Give these ids, and those that any of them is linked to."""
        return np.union1d(keys, self.pairs.other[np.isin(self.pairs.one, keys)])

    def owners_of(self, key: Keys, alias: Keys) -> tuple[Keys, Ints]:
        """Give the exposed id that each row belongs to, and how it came there, or 0 by no link."""
        key = key.copy()
        user, keys = numbered_keys(key)
        strangers = np.flatnonzero(~_find(self.exposed, keys)[1][user])
        through = key[strangers]
        if self.other_is_a_person:
            through = np.where(alias[strangers] > ONLY_ALIAS, alias[strangers], through)
        else:  # A device that two people use says nothing against their own logins.
            strangers = strangers[is_alone := alias[strangers] <= ONLY_ALIAS]
            through = through[is_alone]
        place, distinct_ids = numbered_keys(through)
        at, is_linked = _find(self.source, distinct_ids)
        is_exposed = _find(self.exposed, distinct_ids)[1]
        owner = np.where(is_linked, np.append(self.owner, np.uint64(0))[at], distinct_ids)
        how = np.where(is_linked & np.append(self.is_late, False)[at], LINKED_LATER, LINKED)
        moves = (is_linked | is_exposed)[place]
        moved, place = strangers[moves], place[moves]
        link = np.zeros(len(key), np.int8)
        key[moved], link[moved] = owner[place], how[place]
        return key, link

    def followed(self, rows: Rows) -> Rows:
        """Give each row its owner's key. The column `link` then says how it came there."""
        rows = dict(rows)
        key, link = self.owners_of(rows["key"], rows.pop("alias"))
        rows |= {
            "key": key,
            "link": link,
            "arm": np.where(link, BLANK, rows["arm"]).astype(rows["arm"].dtype),
        }
        if "cluster" in rows:
            rows["cluster"] = np.where(link == LINKED_LATER, 0, rows["cluster"])
        if self.identities:  # Their time has done its work, and must not pass for an event's.
            is_of_links = np.isin(tables_of(rows["place"]), self.identities)
            rows["time"] = np.where(is_of_links, FROM_THE_START, rows["time"])
        return rows


def _seen_in(rules: LinkRules, rows: Rows) -> tuple[_Entered, _Entered, _Pairs]:
    """Find a shard's exposed ids, those that have an arm only after a login, and its links."""
    user, keys = numbered_keys(rows["key"])
    time, alias, arm = rows["time"], rows["alias"], rules.arm_of_label.take(rows["arm"])
    exposes = (arm >= 0) & ((time >= rules.start) | (time == FROM_THE_START))
    is_tentative = (alias == ONLY_ALIAS) & rules.arms_follow_logins

    def entered(flags: Bools) -> _Entered:
        own = chosen(flags)
        found = Exposures(count=len(keys), unit=user[own], arm=arm[own], time=time[own])
        return _only(_Entered(keys, found.entry, found.first_arm), found.entry < NEVER)

    pairs = _first_seen(_only(_Pairs(rows["key"], alias, time), alias > ONLY_ALIAS))
    return entered(exposes & ~is_tentative), entered(exposes & is_tentative), pairs


def _first_seen(pairs: _Pairs) -> _Pairs:
    """Keep each link once, with its earliest time. One without a time was never known at entry."""
    pair, count = numbered_users(hash_of([pairs.one, pairs.other]))
    seen_at, row = np.full(count, NEVER), np.zeros(count, np.intp)
    np.minimum.at(seen_at, pair, np.where(pairs.time == FROM_THE_START, NEVER, pairs.time))
    row[pair] = np.arange(len(pair))
    return _Pairs(pairs.one[row], pairs.other[row], seen_at)


def _each_way(pairs: _Pairs) -> tuple[_Pairs, int]:
    """Give the links in both directions, less those of an id that too many others share.

    Returns the number of such ids too.
    """
    pairs = _only(pairs, pairs.one != pairs.other)
    one = np.concatenate([pairs.one, pairs.other])
    both = _Pairs(one, np.concatenate([pairs.other, pairs.one]), np.tile(pairs.time, 2))
    number, _ = numbered_keys(one)
    is_crowded = np.bincount(number) > MAX_LINKS_OF_AN_ID
    is_followed = ~is_crowded[number].reshape(2, -1).any(0)
    return _only(both, np.tile(is_followed, 2)), int(is_crowded.sum())


def _earliest_owners(pairs: _Pairs, exposed: _Entered) -> tuple[Keys, _Entered, Ints, Ints]:
    """Give each id that is not exposed to the earliest exposed one that it is linked to.

    Returns those ids in order, their owners, the times of those links, and the arm of each exposed
    id that lost one to an earlier. `exposed` is in the order of its keys.
    """
    at, leads_there = _find(exposed.key, pairs.other)
    is_wanted = leads_there & ~_find(exposed.key, pairs.one)[1]
    pairs, at = _only(pairs, is_wanted), at[is_wanted]
    order = np.lexsort([pairs.time, pairs.other, exposed.entry[at], pairs.one])
    pairs, at = _only(pairs, order), at[order]
    is_first = np.ones(len(at), bool)
    is_first[1:] = pairs.one[1:] != pairs.one[:-1]
    later = exposed.arm[np.unique(at[at != at[is_first][is_first.cumsum() - 1]])]
    return (
        pairs.one[is_first],
        _only(exposed, at[is_first]),
        pairs.time[is_first],
        later[later >= 0],
    )


def _find(ordered: Keys, wanted: Keys) -> tuple[Ints, Bools]:
    """Give each wanted key's place among some that are in order, and whether it is there."""
    order = np.argsort(wanted)  # Keys that are looked up in order stay in the processor's cache.
    at = np.empty(len(wanted), np.intp)
    at[order] = np.searchsorted(ordered, wanted[order])
    if not len(ordered):
        return at, np.zeros(len(wanted), bool)
    return at, ordered.take(at, mode="clip") == wanted


def _only(columns: Columns, rows: Bools | Ints) -> Columns:
    return type(columns)(*(np.asarray(each)[rows] for each in columns))
