"""How a batch of runs ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from abcore.analysis.metric_results import MetricResult
from abcore.core.arrays import Floats, Ints, first_true
from abcore.stats.stopping import Ruling, rulings

UNDECIDED = -1


class Cost(NamedTuple):
    """What a theorem says a decision takes."""

    time: float
    regret: float


@dataclass(frozen=True, kw_only=True)
class Endings:
    time: Ints
    """The deciding period, or the last one."""
    winner: Ints
    """This is the arm that each run named, or UNDECIDED."""
    regret: Floats

    @staticmethod
    def joined(batches: Sequence["Endings"]) -> "Endings":
        return Endings(
            time=np.concatenate([batch.time for batch in batches]),
            winner=np.concatenate([batch.winner for batch in batches]),
            regret=np.concatenate([batch.regret for batch in batches]),
        )

    @property
    def winners(self) -> int:
        return int((self.winner != UNDECIDED).sum())

    @property
    def winner_rate(self) -> float:
        return self.winners / len(self.winner)

    @property
    def winner_rate_error(self) -> float:
        """This is the standard error of `winner_rate`."""
        return float(np.sqrt(self.winner_rate * (1 - self.winner_rate) / len(self.winner)))

    def decided_by(self, times: Ints) -> Floats:
        """The share of runs that had named a winner by each time."""
        decided = np.sort(self.time[self.winner != UNDECIDED])
        return np.searchsorted(decided, times, side="right") / len(self.time)


def endings_of(primary: MetricResult, guardrails: Sequence[MetricResult] = ()) -> Endings:
    """Each run's first ruling, against arm 0. Regret is left for a caller who knows the truth."""
    safety = [each.standing for each in guardrails]
    ruled = rulings(primary.standing, safety, primary.evaluator.earliest)
    at = first_true(ruled.ruling != Ruling.CONTINUE)
    runs = np.arange(len(at))
    ruling, best = ruled.ruling[runs, at], ruled.best[runs, at]
    winner = np.select(
        [ruling == Ruling.SHIP, ruling == Ruling.KEEP_CONTROL], [best + 1, 0], UNDECIDED
    )
    time = np.where(at < 0, primary.statistics.count, at + 1)
    gives_up = primary.gives_up_at(primary.statistics.count)
    is_given_up = (gives_up > 0) & (gives_up < time)
    time, winner = np.where(is_given_up, gives_up, time), np.where(is_given_up, UNDECIDED, winner)
    return Endings(time=time, winner=winner, regret=np.zeros(len(at)))
