"""New users by arm, hour by hour."""

from dataclasses import dataclass

import numpy as np

from abcore.base.arrays import Floats, Ints, previous
from abcore.base.timeline import DAY, FROM_THE_START, HOUR, SECOND, Timeline, is_dated, period_of

_ENTRY_UNITS = {"hour": "day"}


@dataclass(frozen=True, kw_only=True)
class Arrivals:
    """Users who entered in each slot of time that has any. Slots are in order, and times in ticks.

    Where clusters were randomised, they are what is counted.
    """

    starts: Ints
    ends: Ints
    period: Ints
    """The entry period of the slot, from 0. Under hourly looks it is the day: an hour's users are
    too few to compare, and so many cuts would show changes by chance."""
    look: Ints
    """The index of the first look that has the slot's users. In a frozen cohort it is 0."""
    counts: Floats
    """The new users are counted in an array shaped (arms, slots)."""

    @staticmethod
    def of_totals(entered: Floats, timeline: Timeline, *, may_skip: bool = True) -> "Arrivals":
        """From users so far at each look, where nothing finer is known.

        With `may_skip`, an arm that pauses is taken to have missed a report, and its looks are
        joined to the next. Totals that fall are of different users, and count as one slot.
        """
        new = entered - previous(entered)
        is_last = new.sum(0) > 0
        if (new < 0).any():
            is_last = np.arange(timeline.count) == timeline.count - 1
        elif may_skip:
            is_paused = (new == 0) & (entered > 0) & (entered < entered[:, -1:])
            is_last &= ~is_paused.any(0)
        look = np.flatnonzero(is_last)
        first = previous(look, -1) + 1 if may_skip else look
        starts = timeline.start_ticks(first + 1)
        return Arrivals(
            starts=starts,
            ends=timeline.start_ticks(look + 2),
            period=_entry_periods(starts, timeline),
            look=look,
            counts=np.diff(entered[:, look], prepend=0),
        )

    def head(self, looks: int) -> "Arrivals":
        kept = self.look < looks
        return Arrivals(
            starts=self.starts[kept],
            ends=self.ends[kept],
            period=self.period[kept],
            look=self.look[kept],
            counts=self.counts[:, kept],
        )

    def between(self, cuts: Ints) -> Floats:
        """Counts from each of these slots up to the next. The first is slot 0."""
        return np.add.reduceat(self.counts, cuts, axis=1)


@dataclass(frozen=True)
class Entries:
    """Counts by arm and slot while they are added up over shards, before the looks are known."""

    starts: Ints
    counts: Floats

    @staticmethod
    def none(arms: int) -> "Entries":
        return Entries(np.zeros(0, np.int64), np.zeros((arms, 0)))

    @staticmethod
    def of(time: Ints, arm: Ints, *, arms: int, unit: str) -> "Entries":
        width = HOUR if is_dated(unit) else SECOND
        slots, slot = np.unique(time // width, return_inverse=True)
        counts = np.bincount(arm.astype(np.intp) * len(slots) + slot, minlength=arms * len(slots))
        return Entries(slots * width, counts.reshape(arms, len(slots)).astype(float))

    def __add__(self, other: "Entries") -> "Entries":
        starts = np.concatenate([self.starts, other.starts])
        return _merged(starts, np.hstack([self.counts, other.counts]))

    def alone(self, unit: str) -> Arrivals:
        """Place the entries before there is a timeline, with each entry period as a look."""
        period = period_of(self.starts, _ENTRY_UNITS.get(unit, unit))
        period = period - period[:1]
        return Arrivals(
            starts=self.starts, ends=self.starts, period=period, look=period, counts=self.counts
        )

    def placed(self, timeline: Timeline, cohort: int | None = None) -> Arrivals:
        """Place the entries among the looks, without those after the last look or after a frozen
        cohort.
        """
        is_untimed = self.starts <= FROM_THE_START
        timed = _merged(np.where(is_untimed, timeline.start_ticks(1), self.starts), self.counts)
        look = np.maximum(timeline.index_of(timed.starts), 0)
        kept = look < (cohort or timeline.count)
        starts, look = timed.starts[kept], look[kept]
        return Arrivals(
            starts=starts,
            ends=starts + _width(starts, timeline),
            period=_entry_periods(starts, timeline),
            look=np.zeros_like(look) if cohort else look,
            counts=timed.counts[:, kept],
        )


def _entry_periods(starts: Ints, timeline: Timeline) -> Ints:
    unit = _ENTRY_UNITS.get(timeline.unit, timeline.unit)
    return np.maximum(period_of(starts, unit) - period_of(timeline.start_ticks(1), unit), 0)


def _merged(starts: Ints, counts: Floats) -> Entries:
    distinct, slot = np.unique(starts, return_inverse=True)
    return Entries(distinct, np.stack([np.bincount(slot, row, len(distinct)) for row in counts]))


def _width(starts: Ints, timeline: Timeline) -> int:
    """A date without a time stands for its whole day, or in a weekly file for its week."""
    if not timeline.is_dated:
        return SECOND
    if (starts % DAY).any():
        return HOUR
    is_weekly = timeline.unit == "week" and not (np.diff(starts) % (7 * DAY)).any()
    return 7 * DAY if is_weekly else DAY
