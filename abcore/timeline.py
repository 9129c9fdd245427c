"""Looks and the calendar.

Times are whole microseconds on the wall clock of the analysis's time zone; a numbered period counts as one second.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

from abcore.arrays import Ints

SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1)
_LENGTH = {"hour": 3600 * SECOND, "day": DAY, "week": 7 * DAY}
_DEFAULT_HORIZON = {"hour": 672, "week": 4, "once": 1}
_WELL_BEFORE_THE_END = 0.75
Ticks = TypeVar("Ticks", int, Ints)


def period_of(ticks: Ticks, unit: str) -> Ticks:
    """Periods are numbered from 1970, and weeks start on Monday."""
    return (ticks + (3 * DAY if unit == "week" else 0)) // _LENGTH.get(unit, SECOND)


def ticks_of(moment: datetime, timezone: str) -> int:
    local = moment.astimezone(ZoneInfo(timezone)).replace(tzinfo=None) if moment.tzinfo else moment
    return (local - EPOCH) // timedelta(microseconds=1)


def moment_of(ticks: int) -> datetime:
    return EPOCH + timedelta(microseconds=int(ticks))


@dataclass(frozen=True)
class Timeline:
    """`count` looks, the first of which ends period `first`.

    `unit` is hour, day or week; "period" for numbered time; "once" for a file without time; and "upload" for
    successive versions of such a file. `data_end` is the time of the last row.
    """

    unit: str
    first: int
    count: int
    timezone: str = "UTC"
    data_end: int | None = None
    step: int = 1
    """Numbered periods from one look to the next, for a simulated run too long to draw whole."""

    @property
    def is_dated(self) -> bool:
        return self.unit in _LENGTH

    @property
    def noun(self) -> str:
        return "look" if self.unit == "once" else self.unit

    @property
    def default_horizon(self) -> int:
        return _DEFAULT_HORIZON.get(self.unit, 28)

    @property
    def looks_in_a_week(self) -> int:
        return 7 * DAY // _LENGTH[self.unit]

    def _start_ticks(self, look: int) -> int:
        return (self.first + look - 1) * _LENGTH[self.unit] - (3 * DAY if self.unit == "week" else 0)

    def start(self, look: int) -> datetime:
        return moment_of(self._start_ticks(look))

    def label(self, look: int) -> str | None:
        """The period for programs: an ISO date or hour, or its number."""
        if self.is_dated:
            return self.start(look).isoformat(timespec="minutes")[: 16 if self.unit == "hour" else 10]
        return None if self.unit == "once" else str(self.first + (look - 1) * self.step)

    def spoken(self, look: int) -> str:
        """The period for people: "3 March 2026", "period 4"."""
        if not self.is_dated:
            return "the only look" if self.unit == "once" else f"{self.unit} {self.label(look)}"
        start = self.start(look)
        day = f"{start.day} {start:%B %Y}"
        return {"hour": f"{day}, {start:%H}:00", "week": f"the week of {day}"}.get(self.unit, day)

    def when(self, look: int) -> str:
        """`spoken` with its preposition."""
        return f"{'on' if self.unit in ('day', 'hour') else 'in' if self.unit == 'week' else 'at'} {self.spoken(look)}"

    def ended(self, now: datetime) -> int:
        """How many looks' periods have ended by the clock."""
        if not self.is_dated:
            return self.count
        return min(max(period_of(ticks_of(now, self.timezone), self.unit) - self.first, 0), self.count)

    @property
    def ends_early(self) -> bool:
        """Whether the rows stop well before the end of the last period, as an export at noon does."""
        if not self.is_dated or self.data_end is None:
            return False
        return self.data_end - self._start_ticks(self.count) < _WELL_BEFORE_THE_END * _LENGTH[self.unit]

    def head(self, count: int) -> "Timeline":
        return self if count >= self.count else replace(self, count=count, data_end=None)
