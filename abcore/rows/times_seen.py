"""What the scan has seen of each table's times."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from abcore.base.arrays import Ints
from abcore.base.timeline import DAY


class Spanned(NamedTuple):
    first: int
    last: int
    rows: int

    def joined(self, other: "Spanned") -> "Spanned":
        return Spanned(
            min(self.first, other.first), max(self.last, other.last), self.rows + other.rows
        )


@dataclass
class TimesSeen:
    """What the scan has seen of the times in each table of outcomes. Tables go by their numbers."""

    spans: dict[int, Spanned] = field(default_factory=dict)
    with_clock: set[int] = field(default_factory=set)
    """These tables have a time that is not midnight."""
    weekdays: set[int] = field(default_factory=set)
    """These weekdays occur in the other tables. Two are enough to show that they are not weekly."""

    @property
    def date_only(self) -> set[int]:
        return self.spans.keys() - self.with_clock

    def note(self, table: int, time: Ints) -> None:
        if not len(time):
            return
        self._add(table, Spanned(int(time.min()), int(time.max()), len(time)))
        if table in self.with_clock or (time[:100] % DAY).any() or (time % DAY).any():
            self.with_clock.add(table)
        elif len(self.weekdays) < 2:
            self.weekdays.update(np.flatnonzero(np.bincount(time // DAY % 7)).tolist())

    def merge(self, other: "TimesSeen") -> None:
        for table, span in other.spans.items():
            self._add(table, span)
        self.with_clock |= other.with_clock
        self.weekdays |= other.weekdays

    def _add(self, table: int, span: Spanned) -> None:
        self.spans[table] = span.joined(self.spans[table]) if table in self.spans else span
