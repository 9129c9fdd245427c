"""Clean events: what reading gives, and what metrics are worked out from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from abcore.config.metric import Quantity
from abcore.core.arrays import Bools, Floats, Ints
from abcore.core.messages import Message
from abcore.core.shards import Shards
from abcore.core.timeline import NEVER, Timeline, clock_of
from abcore.stats.ramps import EntryStrata
from abcore.stats.traffic import Entries


@dataclass(frozen=True, kw_only=True)
class Events:
    """All the rows of some users, who are numbered from 0. Times are instants.

    Reading sorts the rows by user and period, once, so that no metric has to.
    """

    arm: Ints
    """This is each user's arm, as an index into the log's arms."""
    entry: Ints
    """This is each user's time of entry. A time before the timeline means in from look 1."""
    key: Ints | None = None
    """This is the hash of each user's id, or the row's place where there are no ids."""
    traits: Mapping[Quantity, Floats] = field(default_factory=dict)
    """These hold what was known of each user at entry.

    A label is its index in the log's `labels`.
    """
    cluster: Ints | None = None
    """If clusters were randomised, this is each user's cluster, numbered from 0 within the shard.
    """
    user: Ints
    """This is the user of each row."""
    time: Ints
    """This is the time of each row."""
    values: Mapping[Quantity, Floats]
    """Each quantity has a number for every row, or NaN where none was recorded."""
    is_repeat: Bools | None = None
    """This marks each row that repeats an earlier one, where the plan does not say if those count.
    """
    timezone: str = "UTC"

    @property
    def randomised_at(self) -> Ints:
        """This is when each user, or the first user of that cluster, entered. It is in ticks."""
        entry = self.entry
        if self.cluster is not None:
            first = np.full(self.cluster.max(initial=0) + 1, NEVER)
            np.minimum.at(first, self.cluster, entry)
            entry = first[self.cluster]
        return clock_of(self.timezone).ticks(entry)

    @property
    def unit(self) -> Ints:
        """This is the randomised unit of each user, which is the cluster if there are any."""
        return np.arange(len(self.arm)) if self.cluster is None else self.cluster

    def clusters_within(self, segment: Ints) -> Ints | None:
        """Number each user's cluster. A cluster is a unit in each segment that it reaches."""
        if self.cluster is None:
            return None
        apart = self.cluster * (segment.max(initial=0) + 1) + segment
        return np.unique(apart, return_inverse=True)[1]

    def without_repeats(self) -> "Events":
        """Give the same events, with the repeated rows' values as not recorded."""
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
    """If the assignments have no times, this says when users first had an event."""
    is_clustered: bool = False
    strata: EntryStrata | None = None
    """The sums are kept apart for these strata. Aggregating chooses them."""
    labels: Mapping[Quantity, tuple[str, ...]] = field(default_factory=dict)
    """Each attribute that holds no numbers has its labels here."""
    date_only: frozenset[str] = frozenset()
    """The tables whose rows have no time of day. """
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
