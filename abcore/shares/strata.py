"""The groups of entry time within which users are compared."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from abcore.base.arrays import Bools, Ints, previous
from abcore.shares.arrivals import Arrivals
from abcore.shares.changes import SEEN, changes_in, cuts_between_strata


@dataclass(frozen=True, kw_only=True)
class EntryStrata:
    """One for each entry period, or several where the shares changed inside it."""

    starts: Ints
    """Each stratum starts at this time, in ticks."""
    period: Ints
    look: Ints
    """The index of each one's first look."""
    is_change: Bools
    """Whether the shares were seen or planned to change at its start."""
    joins_small_ones: bool = False
    """Whether a comparison joins those that have few users."""

    @staticmethod
    def of(arrivals: Arrivals, planned: Iterable[int] = ()) -> "EntryStrata":
        """`planned` are moments at which a schedule says that the shares may change."""
        stated = np.searchsorted(arrivals.ends, np.fromiter(planned, np.int64), side="right")
        cuts = np.union1d(cuts_between_strata(arrivals), stated[stated < len(arrivals.ends)])
        is_change = np.isin(cuts, stated)
        is_change[changes_in(arrivals.between(cuts), SEEN)] = True
        return EntryStrata(
            starts=arrivals.starts[cuts],
            period=arrivals.period[cuts],
            look=arrivals.look[cuts],
            is_change=is_change,
        )

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def may_join(self) -> Bools | None:
        """This tells for each stratum whether it may be joined to the one before."""
        return ~self.is_change if self.joins_small_ones else None

    def place_of(self, entry: Ints) -> Ints:
        return np.maximum(np.searchsorted(self.starts, entry, side="right") - 1, 0)

    def cut_at(self, starts: Ints, looks: Ints) -> "EntryStrata":
        """Start a new stratum at each of these starts of looks, unless one begins in that look."""
        is_new = ~np.isin(looks, self.look)
        order = np.argsort(np.concatenate([self.starts, starts[is_new]]), kind="stable")

        def joined(own: Any, new: Any) -> Any:
            return np.concatenate([own, new[is_new]])[order]

        return replace(
            self,
            starts=joined(self.starts, starts),
            period=joined(self.period, self.period[self.place_of(starts)]),
            look=joined(self.look, looks),
            is_change=joined(self.is_change, np.zeros(len(looks), bool)),
        )

    def at_most(self, count: int) -> "EntryStrata":
        """Join periods in twos, fours and so on until few enough are left, but never across a
        change.
        """
        width = 1
        while self.period[-1] // width >= max(count, 1):
            width *= 2
        if width == 1:
            return self
        block = self.period // width
        kept = (block != previous(block, -1)) | self.is_change
        return replace(
            self,
            starts=self.starts[kept],
            period=self.period[kept],
            look=self.look[kept],
            is_change=self.is_change[kept],
        )
