"""Clean events: what reading gives, and what metrics are worked out from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from abcore.base.arrays import Bools, Floats, Ints
from abcore.base.clock import clock_of
from abcore.base.timeline import NEVER, Timeline
from abcore.messages import Message
from abcore.plans.quantity import Quantity
from abcore.rows.shards import Shards
from abcore.shares.arrivals import Entries
from abcore.shares.strata import EntryStrata


@dataclass(frozen=True, kw_only=True)
class Events:
    """All the rows of some users, who are numbered from 0. Times are instants."""

    arm: Ints
    """By user: an index into the arms."""
    entry: Ints
    """By user. A time before the timeline means in from look 1."""
    key: Ints | None = None
    """By user: the hash of the id, or the row's place where there are no ids."""
    traits: Mapping[Quantity, Floats] = field(default_factory=dict)
    """By user: what was known at entry. A label is its index in the log's `labels`."""
    cluster: Ints | None = None
    """By user, where clusters were randomised: one of the shard's, numbered from 0."""
    user: Ints
    """By row."""
    time: Ints
    """By row."""
    values: Mapping[Quantity, Floats]
    """By row. NaN is a value that was not recorded."""
    is_repeat: Bools | None = None
    """By row: whether it repeats an earlier row, where the plan does not say if those count."""
    timezone: str = "UTC"

    @property
    def randomised_at(self) -> Ints:
        """By user, in ticks: the entry of the user, or of the first user of the cluster."""
        entry = self.entry
        if self.cluster is not None:
            first = np.full(self.cluster.max(initial=0) + 1, NEVER)
            np.minimum.at(first, self.cluster, entry)
            entry = first[self.cluster]
        return clock_of(self.timezone).ticks(entry)

    @property
    def unit(self) -> Ints:
        """By user: what was randomised."""
        return np.arange(len(self.arm)) if self.cluster is None else self.cluster

    def clusters_within(self, segment: Ints) -> Ints | None:
        """By user. A cluster is a unit in each segment that it reaches."""
        if self.cluster is None:
            return None
        apart = self.cluster * (segment.max(initial=0) + 1) + segment
        return np.unique(apart, return_inverse=True)[1]

    def without_repeats(self) -> "Events":
        """With the repeated rows' values as not recorded."""
        if self.is_repeat is None:
            return self
        values = {q: np.where(self.is_repeat, np.nan, each) for q, each in self.values.items()}
        return replace(self, values=values)

    def of_users(self, chosen: Bools) -> "Events":
        rows = chosen[self.user]
        return Events(
            arm=self.arm[chosen],
            entry=self.entry[chosen],
            traits={quantity: each[chosen] for quantity, each in self.traits.items()},
            cluster=None if self.cluster is None else self.cluster[chosen],
            user=(chosen.cumsum() - 1)[self.user[rows]],
            time=self.time[rows],
            timezone=self.timezone,
            values={quantity: each[rows] for quantity, each in self.values.items()},
        )

    @staticmethod
    def joined(shards: Sequence["Events"]) -> "Events":
        firsts = np.cumsum([0, *(len(each.arm) for each in shards[:-1])])
        users = [each.user + first for each, first in zip(shards, firsts, strict=True)]
        cluster = None
        if shards[0].cluster is not None:
            apart = [each.unit * len(shards) + place for place, each in enumerate(shards)]
            cluster = np.unique(np.concatenate(apart), return_inverse=True)[1]
        return Events(
            cluster=cluster,
            arm=np.concatenate([each.arm for each in shards]),
            entry=np.concatenate([each.entry for each in shards]),
            traits=_concatenated([each.traits for each in shards]),
            user=np.concatenate(users),
            time=np.concatenate([each.time for each in shards]),
            timezone=shards[0].timezone,
            values=_concatenated([each.values for each in shards]),
        )


def _concatenated(parts: Sequence[Mapping[Quantity, Floats]]) -> dict[Quantity, Floats]:
    return {quantity: np.concatenate([part[quantity] for part in parts]) for quantity in parts[0]}


@dataclass(frozen=True, kw_only=True)
class EventLog:
    shards: Shards[Events]
    arms: tuple[str, ...]
    timeline: Timeline
    entries: Entries
    appearances: Entries | None = None
    """Where assignments have no times: when users first had an event."""
    is_clustered: bool = False
    strata: EntryStrata | None = None
    """Those within which sums are to be kept. Measuring chooses them."""
    labels: Mapping[Quantity, tuple[str, ...]] = field(default_factory=dict)
    """Of the traits that are no numbers."""
    date_only: frozenset[str] = frozenset()
    """The tables whose rows have no time of day. A log's one table has the empty name."""
    has_entry_times: bool = True
    has_repeats: bool = False
    """Whether any of the shards' `is_repeat` rows has a value."""
    binary: frozenset[Quantity] = frozenset()
    """The quantities whose every value is 0 or 1."""
    identify: Callable[[int], Message | None] = lambda key: None
    """Says who has a key. It reads the data again."""


@dataclass(frozen=True, kw_only=True)
class Summaries:
    """Counts, means and variances (n - 1) of all users so far, by arm and look."""

    users: Floats
    mean: Floats
    variance: Floats
    arms: tuple[str, ...]
    timeline: Timeline
    is_binary: bool
    """Whether the file counted successes."""
    took_denominator: bool = False
    """Whether the plan's denominator named the column of trials."""
