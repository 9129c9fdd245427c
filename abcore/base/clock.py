"""A time zone's wall clock, against the instants that it shows.

Both are whole microseconds from 1970. *Ticks* are on the wall clock, and say which day or hour a
time belongs to. *Instants* are in UTC, and say which of two times came first and how far apart they
are. The two disagree in the hour that comes twice when the clocks go back.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from abcore.base.arrays import Ints
from abcore.base.zones import changes_of

_DAY = 86_400 * 10**6
_NO_REAL_TIME = 2**61
"""Numbers beyond it stand for "never" and "from the start", and are left as they are."""


@dataclass(frozen=True, eq=False)
class Clock:
    changes: Ints
    """The instants at which it is put forward or back."""
    offsets: Ints
    """The clock is this far ahead of UTC before each change, and after the last."""

    def ticks(self, instants: Ints) -> Ints:
        return self._moved(instants, self.changes, self.offsets)

    def instants(self, ticks: Ints) -> Ints:
        """Turn ticks into instants.

        A repeated time is the first one, and a skipped one falls after the skip.
        """
        changes = self.changes + np.maximum(self.offsets[:-1], self.offsets[1:])
        return self._moved(ticks, changes, -self.offsets)

    def midnight_before(self, instants: Ints) -> Ints:
        """The instant at which the day of each began."""
        midnight = self.instants(self.ticks(instants) // _DAY * _DAY)
        return np.where(np.abs(instants) < _NO_REAL_TIME, midnight, instants)

    def _moved(self, times: Ints, changes: Ints, by: Ints) -> Ints:
        if not by.any():
            return times
        moved = times + by[np.searchsorted(changes, times, side="right")]
        return np.where(np.abs(times) < _NO_REAL_TIME, moved, times)


@cache
def clock_of(zone: str) -> Clock:
    changes, offsets = np.array([(0, 0)] if zone == "UTC" else changes_of(zone), np.int64).T
    return Clock(changes[1:], offsets)
