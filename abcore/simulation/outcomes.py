"""How a batch of runs ended."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from abcore.arrays import Floats, Ints

UNDECIDED = -1


@dataclass(frozen=True)
class Endings:
    time: Ints
    """The deciding period, or the last one."""
    winner: Ints
    """The arm named, or UNDECIDED."""
    regret: Floats

    @staticmethod
    def joined(batches: Sequence["Endings"]) -> "Endings":
        return Endings(*(np.concatenate([getattr(batch, each.name) for batch in batches]) for each in fields(Endings)))

    def decided_by(self, times: Ints) -> Floats:
        """The share of runs that had named a winner by each time."""
        return np.searchsorted(np.sort(self.time[self.winner != UNDECIDED]), times, side="right") / len(self.time)
