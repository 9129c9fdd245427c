"""The shares that were planned, over time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from abcore.base.arrays import Floats, Ints, divide, first_true
from abcore.shares.arrivals import Arrivals

_MIXES = np.linspace(0, 1, 5001)


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """Slots that have the same planned shares."""

    slots: Ints
    candidates: Floats
    """The shares that the plan allows, shaped (choices, arms)."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A change takes place at some moment of its span: a date without a time is a whole day."""

    shares: Floats
    """The planned shares are shaped (stages, arms). The first stage is before any change."""
    starts: Ints
    """Each change takes place in a span that starts here, in ticks."""
    ends: Ints

    @staticmethod
    def steady(shares: Floats) -> "Schedule":
        return Schedule(shares=shares[None], starts=np.zeros(0, int), ends=np.zeros(0, int))

    @property
    def has_changes(self) -> bool:
        return bool(len(self.starts))

    def stages(self, arrivals: Arrivals) -> tuple[Ints, Ints]:
        """For each slot, the first and the last stage that it may have seen."""
        first = np.searchsorted(self.ends, arrivals.starts, side="right")
        return first, np.searchsorted(self.starts, arrivals.ends, side="left")

    def first_change(self, arrivals: Arrivals, control: int, arm: int) -> int | None:
        """The index of the first look by which the plan has changed these two arms' ratio."""
        first, last = self.stages(arrivals)
        if not len(first):
            return None
        pair = self.shares[first[0] :, [control, arm]]
        ratio = divide(pair[:, 1], pair.sum(1))
        has_moved = np.fmax.accumulate(ratio) - np.fmin.accumulate(ratio) > 1e-9
        slot = int(first_true(has_moved[last - first[0]]))
        return int(arrivals.look[slot]) if slot >= 0 else None

    def stretches(self, arrivals: Arrivals) -> Iterator[Stretch]:
        """Users of a change's own span may be any mix of the shares before and after.

        A slot that holds several changes could be nearly anything, and is passed over.
        """
        first, last = self.stages(arrivals)
        for before, after in sorted(set(zip(first.tolist(), last.tolist(), strict=True))):
            slots = np.flatnonzero((first == before) & (last == after))
            old, new = self.shares[before], self.shares[after]
            if before == after:
                yield Stretch(slots=slots, candidates=old[None])
            elif after == before + 1:
                yield Stretch(slots=slots, candidates=old + _MIXES[:, None] * (new - old))
