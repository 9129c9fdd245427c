"""Which arm each of a shard's users is in, and from when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.base.arrays import Bools, Ints
from abcore.base.timeline import NEVER
from abcore.rows.shards import Rows
from abcore.users.groups import numbered_users

Chosen = Ints | slice
"""This picks some rows. All of them are picked by a slice, which copies nothing."""
NO_ARM = -1


def chosen(flags: Bools) -> Chosen:
    return slice(None) if flags.all() else np.flatnonzero(flags)


@dataclass(frozen=True, kw_only=True)
class Exposures:
    """The rows that put some units in arms. A unit is a user, or a cluster of users."""

    count: int
    unit: Ints
    """This is the unit of each row. `arm` and `time` are by row too."""
    arm: Ints
    time: Ints

    @cached_property
    def entry(self) -> Ints:
        """This is each unit's first exposure, or NEVER if it has none.

        The arrays below are by unit too.
        """
        entry = np.full(self.count, NEVER)
        np.minimum.at(entry, self.unit, self.time)
        return entry

    @cached_property
    def only_arm(self) -> Ints:
        return self._sole_arm(slice(None))

    @cached_property
    def is_torn(self) -> Bools:
        """Whether it was seen in several arms."""
        torn: Bools = (self.only_arm == NO_ARM) & (self.entry < NEVER)
        return torn

    @cached_property
    def first_arm(self) -> Ints:
        """A unit that entered two arms at the same time has none."""
        if not self.is_torn.any():
            return self.only_arm
        return self._sole_arm(np.flatnonzero(self.time == self.entry[self.unit]))

    def moves(self, arms: int) -> Ints:
        """Count the units that left each arm and those that came to it, shaped (2, arms)."""
        first = self.first_arm[self.unit]
        rows = np.flatnonzero((self.arm != first) & (first != NO_ARM))
        unit, came = np.divmod(np.unique(self.unit[rows] * arms + self.arm[rows]), arms)
        return np.stack(
            [np.bincount(each, minlength=arms) for each in (self.first_arm[unit], came)]
        )

    def _sole_arm(self, rows: Chosen) -> Ints:
        lowest = np.full(self.count, 2**14, self.arm.dtype)
        highest = np.full(self.count, NO_ARM, self.arm.dtype)
        np.minimum.at(lowest, self.unit[rows], self.arm[rows])
        np.maximum.at(highest, self.unit[rows], self.arm[rows])
        highest[lowest != highest] = NO_ARM
        return highest


def with_users_clusters(rows: Rows) -> Rows:
    """Every row takes the cluster of its user's earliest row that names one.

    A user who has none becomes a cluster, under the negative of the user's own key.
    """
    user, count = numbered_users(rows["key"])
    named = np.flatnonzero(rows["cluster"])
    earliest = np.full(count, NEVER)
    np.minimum.at(earliest, user[named], rows["time"][named])
    first = named[rows["time"][named] == earliest[user[named]]]
    cluster = np.zeros(count, np.int64)
    np.maximum.at(cluster, user[first], rows["cluster"][first])
    alone = -1 - (rows["key"] & np.uint64(2**62 - 1)).astype(np.int64)
    return rows | {"cluster": np.where(cluster[user] > 0, cluster[user], alone)}
