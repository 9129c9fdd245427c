"""Time: the wall clock, and the periods between looks.

Times are whole microseconds from 1970. *Ticks* are on the wall clock, and say which day or hour a
time belongs to. *Instants* are in UTC, and say which of two times came first and how far apart they
are. The two disagree in the hour that comes twice when the clocks go back. A numbered period counts
as one second.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TypeVar

import numpy as np

from abcore.core.arrays import Ints
from abcore.core.formatting import spoken_day
from abcore.core.zones import changes_of, offset_at

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR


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
        midnight = self.instants(self.ticks(instants) // DAY * DAY)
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


FROM_THE_START = -(2**62)
"""The time of an assignment that has none."""
NEVER = 2**62

_EPOCH = datetime(1970, 1, 1)
_LENGTH = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
_HEAD_START = {"week": 3 * DAY}
"""1970 began on a Thursday, and weeks start on Monday."""
_DEFAULT_HORIZON = {"hour": 672, "week": 4, "once": 1}
_PREPOSITION = {"hour": "on", "day": "on", "week": "in"}
_WELL_BEFORE_THE_END = 0.75
Ticks = TypeVar("Ticks", int, Ints)


def now() -> datetime:
    """Give the present moment. All code reads the clock here, so that tests can set it."""
    return datetime.now(UTC)


def is_dated(grain: str) -> bool:
    return grain in _LENGTH


def period_of(ticks: Ticks, grain: str) -> Ticks:
    """The period that holds a time, numbered from 1970."""
    if grain in _HEAD_START:
        ticks = ticks + _HEAD_START[grain]
    return ticks // _LENGTH.get(grain, SECOND)


def ticks_of(moment: datetime, timezone: str) -> int:
    """A moment without a zone is taken to be in `timezone` already."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None) + offset_at(moment, timezone)
    return (moment - _EPOCH) // timedelta(microseconds=1)


def named_span(written: str, timezone: str, *, is_numbered: bool) -> tuple[int, int]:
    """The ticks from which, and before which, a written period, day or instant lasts."""
    try:
        if is_numbered:
            start = int(float(written) // 1) * SECOND
            return start, start + SECOND
        start = ticks_of(datetime.fromisoformat(written), timezone)
    except OverflowError as error:
        raise ValueError(written) from error
    return start, start + (DAY if len(written) <= len("2026-03-01") else 1)


def moment_of(ticks: int) -> datetime:
    """Turn ticks into a time on the wall clock, without a zone."""
    return _EPOCH + timedelta(microseconds=int(ticks))


@dataclass(frozen=True)
class Timeline:
    """`count` looks, the first of which ends period `first`.

    `grain` is hour, day or week; "period" for numbered time; "once" for a file without time; and
    "upload" for successive versions of such a file. `data_end` is the time of the last row.
    """

    grain: str
    first: int
    count: int
    timezone: str = "UTC"
    data_end: int | None = None
    step: int = 1
    """Numbered periods from one look to the next, for a simulated run too long to draw whole."""

    @property
    def is_dated(self) -> bool:
        return is_dated(self.grain)

    @property
    def is_single_look(self) -> bool:
        return self.grain == "once"

    @property
    def counts_uploads(self) -> bool:
        return self.grain == "upload"

    @property
    def noun(self) -> str:
        return "analysis" if self.is_single_look else self.grain

    @property
    def default_horizon(self) -> int:
        return _DEFAULT_HORIZON.get(self.grain, 28)

    @property
    def looks_in_a_week(self) -> int:
        """Periods without dates count as days."""
        return 7 * DAY // _LENGTH.get(self.grain, DAY)

    def index_of(self, ticks: Ints) -> Ints:
        """The look, counted from 0, whose period holds each time."""
        return period_of(ticks, self.grain) - self.first

    @property
    def clock(self) -> Clock:
        return clock_of(self.timezone if self.is_dated else "UTC")

    def index_at(self, instants: Ints) -> Ints:
        """Give the look, counted from 0, whose period holds each instant."""
        return self.index_of(self.clock.ticks(instants))

    def start_instant(self, look: int | Ints) -> Ints:
        return self.clock.instants(self.start_ticks(np.asarray(look)))

    def start_ticks(self, look: Ticks) -> Ticks:
        length = _LENGTH.get(self.grain, SECOND)
        return (self.first + look - 1) * length - _HEAD_START.get(self.grain, 0)

    def start(self, look: int) -> datetime:
        return moment_of(self.start_ticks(look))

    def label(self, look: int) -> str | None:
        """Write a look's period for programs, as an ISO date or hour, or as its number."""
        if self.is_single_look:
            return None
        if not self.is_dated:
            return str(self.first + (look - 1) * self.step)
        if self.grain == "hour":
            return self.start(look).isoformat(timespec="minutes")
        return self.start(look).date().isoformat()

    def spoken(self, look: int) -> str:
        """Write a look's period for people, as in "3 March 2026" or "period 4"."""
        if self.is_single_look:
            return "the only analysis"
        if not self.is_dated:
            return f"{self.grain} {self.label(look)}"
        start = self.start(look)
        day = spoken_day(start)
        return {"hour": f"{day}, {start:%H}:00", "week": f"the week of {day}"}.get(self.grain, day)

    def spoken_moment(self, ticks: int) -> str:
        """Write a time for people, as in "3 March 2026, 12:00" or "period 4"."""
        if not self.is_dated:
            return f"{self.grain} {ticks // SECOND}"
        moment = moment_of(ticks)
        day = spoken_day(moment)
        return f"{day}, {moment:%H:%M}" if ticks % DAY else day

    def when(self, look: int) -> str:
        """`spoken` with its preposition."""
        return f"{_PREPOSITION.get(self.grain, 'at')} {self.spoken(look)}"

    def ended(self, moment: datetime) -> int:
        """Count the looks whose periods had ended by that moment."""
        if not self.is_dated:
            return self.count
        current = period_of(ticks_of(moment, self.timezone), self.grain)
        return min(max(current - self.first, 0), self.count)

    @property
    def ends_early(self) -> bool:
        """Whether the rows stop well before the last period ends, as an export at noon does."""
        if not self.is_dated or self.data_end is None:
            return False
        covered = self.data_end - self.start_ticks(self.count)
        return covered < _WELL_BEFORE_THE_END * _LENGTH[self.grain]

    def head(self, count: int) -> "Timeline":
        """The first `count` looks."""
        if count >= self.count:
            return self
        return replace(self, count=count, data_end=None)

    def tail(self, count: int) -> "Timeline":
        """The last `count` looks."""
        return replace(self, first=self.first + self.count - count, count=count)
