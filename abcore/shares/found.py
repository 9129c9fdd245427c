"""The schedule that the data suggest, for a person to confirm."""

from dataclasses import dataclass

import numpy as np

from abcore.base.arrays import Floats
from abcore.shares.arrivals import Arrivals
from abcore.shares.changes import SEEN, changes_in, cuts_between_strata

_PARTS = (2, 3, 4, 5, 10, 20, 100, 1000)
"""People plan in halves, thirds, ... and per cents."""
_BY_CHANCE = 3.0
"""A share may lie this many standard errors from the round one that is offered for it."""


@dataclass(frozen=True, kw_only=True)
class Stage:
    start: int
    """The split holds from this time, in ticks."""
    users: Floats
    """This counts each arm's new users."""

    @property
    def shares(self) -> Floats:
        shares: Floats = self.users / self.users.sum()
        return shares

    @property
    def weights(self) -> list[int]:
        """The simplest whole numbers that these users could have come from."""
        is_used = self.users > 0
        tried = [is_used.astype(float)]
        tried += [np.where(is_used, np.maximum(np.round(n * self.shares), 1), 0) for n in _PARTS]
        weights = next((each for each in tried if self._fits(each)), self.users).astype(int)
        simplest: list[int] = (weights // max(np.gcd.reduce(weights), 1)).tolist()
        return simplest

    def _fits(self, weights: Floats) -> bool:
        shares = weights / weights.sum()
        error = np.sqrt(shares * (1 - shares) / self.users.sum())
        return bool(np.all(np.abs(self.shares - shares) <= _BY_CHANCE * error))


def found_stages(arrivals: Arrivals) -> list[Stage]:
    cuts = cuts_between_strata(arrivals)
    counts = arrivals.between(cuts)
    firsts = cuts[[0, *_without_weak_cuts(counts, changes_in(counts, SEEN))]]
    users = arrivals.between(firsts).T
    return [
        Stage(start=int(start), users=own)
        for start, own in zip(arrivals.starts[firsts], users, strict=True)
    ]


def _without_weak_cuts(counts: Floats, cuts: list[int]) -> list[int]:
    """Halving may first cut between two true changes. Its neighbours then show no difference."""
    kept: list[int] = []
    for cut, following in zip(cuts, [*cuts[1:], counts.shape[1]], strict=False):
        before = counts[:, kept[-1] if kept else 0 : cut].sum(1)
        after = counts[:, cut:following].sum(1)
        if changes_in(np.stack([before, after], 1), SEEN):
            kept.append(cut)
    return kept
