"""Finding repeated rows, and what the shards' users and rows add up to over a whole log."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abcore.config.metric import Quantity
from abcore.core.arrays import Bools, Ints
from abcore.core.shards import Rows
from abcore.core.timeline import NEVER
from abcore.ingest.rows.account import Ledger, parts_at, tables_of
from abcore.stats.ramps import SEEN
from abcore.stats.traffic import Entries

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def exact_repeats(rows: Rows) -> Ints:
    """The rows that have an earlier event's id, or are the same as an earlier row in every cell."""
    suspects = np.flatnonzero(_is_shared(rows["row_hash"]))
    if not len(suspects):
        return suspects
    # Hashes can collide, so the times and the numbers are compared too, bit for bit.
    time = rows["time"][suspects]
    columns = [rows[name][suspects].view(np.uint64) for name in ("row_hash", *_numbers(rows))]
    columns.append(np.where(has_event_id(rows, suspects), 0, time))
    order = np.lexsort([time, *columns])  # The earliest is the one to keep.
    earlier, later = order[:-1], order[1:]
    is_same = np.all([column[later] == column[earlier] for column in columns], axis=0)
    return suspects[later[is_same]]


def repeats_across_files(rows: Rows, tables: Sequence[int]) -> Ints:
    """In these tables, the rows that an earlier file has too, going by the columns in use.

    Two exports of one event may differ in a row number, or in the time of the export. Where both
    have ids of events, those decide.
    """
    table = tables_of(rows["place"])
    own = np.flatnonzero(np.isin(table, tables) & ~rows.get("is_twin", np.False_))
    in_use = (rows[name][own] for name in ("key", "time", "arm", *_numbers(rows)))
    row_hashes = hash_of([table[own], *in_use])
    is_shared = _is_shared(row_hashes)
    suspects, part = own[is_shared], parts_at(rows["place"][own[is_shared]])
    distinct, group = np.unique(row_hashes[is_shared], return_inverse=True)
    has_id = has_event_id(rows, suspects)

    def comes_after(among: Bools | slice) -> Bools:
        first = np.full(len(distinct), part.max(initial=0))
        np.minimum.at(first, group[among], part[among])
        return np.asarray(part > first[group])

    return suspects[np.where(has_id, comes_after(~has_id), comes_after(slice(None)))]


def has_event_id(rows: Rows, chosen: Ints | slice) -> Bools:
    if "has_id" not in rows:
        return np.zeros(len(rows["key"][chosen]), bool)
    return np.asarray(rows["has_id"][chosen] != 0)


def hash_of(columns: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """One for each row of some columns of numbers."""
    mixed = np.zeros(1, np.uint64)
    for column in columns:
        bits = column.view(np.uint64) if column.itemsize == 8 else column.astype(np.uint64)
        mixed = (mixed ^ bits) * GOLDEN
        mixed ^= mixed >> np.uint64(29)
    return mixed


def _numbers(rows: Rows) -> list[str]:
    return [name for name in rows if name.startswith("m")]


def _is_shared(row_hashes: NDArray[np.uint64]) -> Bools:
    ordered = np.sort(row_hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.isin(row_hashes, repeated) if len(repeated) else np.zeros(len(row_hashes), bool)


@dataclass(kw_only=True)
class Tally:
    """A unit is what was randomised: a user, or a cluster."""

    users: Ints
    """This counts each arm's users."""
    blanks: Ints
    """This counts each arm's cells of the primary outcome that hold no value."""
    moves: Ints
    """This counts the units that left each arm and those that came to it, shaped (2, arms)."""
    entries: Entries
    """This says when the units that count entered each arm."""
    appearances: Entries
    """If the assignments have no times, this says when the units first had an event."""
    excluded: Counter[tuple[int, int]] = field(default_factory=Counter)
    """This counts the users who are left out, by a metric's place in the plan and by the arm.

    Those of the primary metric are left out of the whole experiment.
    """
    linked_rows: int = 0
    """This counts the rows that links brought to users, from their entry on."""
    linked_users: int = 0
    known_later: int = 0
    """This counts the users of whom something from before entry came only by a later link."""
    chosen_by_link: set[int] = field(default_factory=set)
    """These tables of attributes have filters, and reach some users only through a later link."""
    ledger: Ledger = field(default_factory=Ledger)
    used: int = 0
    needed_places: list[Ints] = field(default_factory=list)
    resent: int = 0
    """Rows that are left out for having an earlier event's id."""
    kept_duplicates: int = 0
    repeats_with_values: int = 0
    """This counts the kept repeats that a metric uses, and of which the plan says nothing."""
    repeating_parts: set[int] = field(default_factory=set)
    """The numbers of those that have a row which is the same as another, in any part."""
    listed_twice: dict[int, tuple[int, int]] = field(default_factory=dict)
    """Each table of attributes has the number of users with several rows, and the key of one."""
    in_several_arms: int = 0
    """Users who are left out for that."""
    kept_in_first_arm: int = 0
    shared_clusters: int = 0
    """This counts the clusters that have several users."""
    mixed_clusters: int = 0
    """This counts the clusters of several users that are in several arms."""
    without_cluster: int = 0
    without_rows: int = 0
    """Assigned users who have no event at all."""
    last: int = -NEVER
    """The time of the last outcome."""
    rows_by_table: dict[int, Counter[int]] = field(default_factory=dict)
    """For each table, its rows that count in each period."""
    recorded: set[Quantity] = field(default_factory=set)
    steps_seen: set[tuple[Quantity, int]] = field(default_factory=set)
    """Funnels with the numbers of their steps."""
    not_binary: set[Quantity] = field(default_factory=set)
    with_history: Counter[Quantity] = field(default_factory=Counter)
    """This counts the users who have a row from before the experiment, for each such quantity."""
    enter_by_outcome: bool = True
    """Whether every user's first row is a positive outcome."""

    @staticmethod
    def empty(arms: int) -> "Tally":
        return Tally(
            users=np.zeros(arms, int),
            blanks=np.zeros(arms, int),
            moves=np.zeros((2, arms), int),
            entries=Entries.none(arms),
            appearances=Entries.none(arms),
        )

    @property
    def rows_by_period(self) -> Counter[int]:
        return sum(self.rows_by_table.values(), Counter[int]())

    @property
    def has_one_way_moves(self) -> bool:
        """A fault that draws a user's arm again sends as many each way. A ramp does not."""
        left, came = self.moves
        return bool((np.abs(came - left) > SEEN * np.sqrt(came + left)).any())

    def merge(self, other: "Tally") -> None:
        self.users = self.users + other.users
        self.blanks = self.blanks + other.blanks
        self.moves = self.moves + other.moves
        self.entries += other.entries
        self.appearances += other.appearances
        self.ledger.merge(other.ledger)
        self.used += other.used
        self.excluded += other.excluded
        self.linked_rows += other.linked_rows
        self.linked_users += other.linked_users
        self.known_later += other.known_later
        self.chosen_by_link |= other.chosen_by_link
        self.needed_places += other.needed_places
        self.resent += other.resent
        self.repeats_with_values += other.repeats_with_values
        self.kept_duplicates += other.kept_duplicates
        self.repeating_parts |= other.repeating_parts
        for table, (count, key) in other.listed_twice.items():
            self.listed_twice[table] = count + self.listed_twice.get(table, (0, 0))[0], key
        self.in_several_arms += other.in_several_arms
        self.kept_in_first_arm += other.kept_in_first_arm
        self.shared_clusters += other.shared_clusters
        self.mixed_clusters += other.mixed_clusters
        self.without_cluster += other.without_cluster
        self.last = max(self.last, other.last)
        for table, by_period in other.rows_by_table.items():
            self.rows_by_table.setdefault(table, Counter()).update(by_period)
        self.recorded |= other.recorded
        self.steps_seen |= other.steps_seen
        self.without_rows += other.without_rows
        self.not_binary |= other.not_binary
        self.with_history += other.with_history
        self.enter_by_outcome &= other.enter_by_outcome
