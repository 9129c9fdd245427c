"""How a batch of runs ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from abcore.arrays import Floats, Ints
from abcore.inference import rules
from abcore.inference.bands import Band
from abcore.options import Options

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

    @property
    def winner_rate(self) -> float:
        return float(np.mean(self.winner != UNDECIDED))

    def decided_by(self, times: Ints) -> Floats:
        """The share of runs that had named a winner by each time."""
        return np.searchsorted(np.sort(self.time[self.winner != UNDECIDED]), times, side="right") / len(self.time)


def endings_of(
    bands: Mapping[int, Band], guardrails: Sequence[rules.Standing], options: Options, horizon: int
) -> Endings:
    """Each run's first ruling, for bands against arm 0. Regret is left at 0 for the caller who knows the truth."""
    pair = bands[1].pair
    index, outcome, best = rules.first_ruling(
        rules.rulings(rules.standing(bands, options), guardrails, options, pair.metric, horizon)
    )
    winner = np.select([outcome == rules.SHIP, outcome == rules.KEEP_CONTROL], [best + 1, 0], UNDECIDED)
    return Endings(np.where(index < 0, len(pair.periods), index + 1), winner, np.zeros(index.shape))
