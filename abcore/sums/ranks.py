"""A quantile's order statistics, and the comparison of two arms by them.

Sums are kept before alpha is known, so each look keeps a ladder of order statistics around the
quantile. A band's end is the nearest rung at or beyond the rank that it needs.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats, Ints, divide
from abcore.sums.contrast import Contrast

_DISTANCES = np.r_[1:18:2, 19:35:0.5, 35:50, 50:70:2.5, 70, 80, 100, 120] / 10
RUNGS = np.r_[-_DISTANCES[::-1], 0, _DISTANCES]
"""The rungs lie so many standard errors of a share away from the quantile's own share."""
MIDDLE = len(_DISTANCES)
_NEAR = np.flatnonzero(np.abs(RUNGS) <= 4)
_A_STRETCH_ABOVE = np.searchsorted(RUNGS, RUNGS[_NEAR] + 0.55)
"""Even in the smallest arm that has a band, such rungs are more than one rank apart."""
PERCENTILES = np.arange(1, 100) / 100
FEWEST_BEYOND = 10
BY_LOOK = ("ladder", "worth", "people")


@dataclass(frozen=True, kw_only=True)
class Ranks:
    """Arrays are shaped (arms, looks), unless they say otherwise."""

    share: float
    of_clusters: bool
    """Whether clusters were randomised."""
    ladder: Floats
    """The values are shaped (arms, looks, rungs).

    A rung beyond the lowest or highest value is NaN.
    """
    worth: Floats
    """This many independent values would give a share the same variance."""
    people: Floats
    """The users who have a value."""
    percentiles: Floats | None = None
    """These are the percentiles at the last look, shaped (arms, percentiles)."""

    def arrays(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __getitem__(self, arms: list[int] | slice) -> "Ranks":
        percentiles = None if self.percentiles is None else self.percentiles[arms]
        by_look = {name: getattr(self, name)[arms] for name in BY_LOOK}
        return replace(self, **by_look, percentiles=percentiles)

    def head(self, count: int) -> "Ranks":
        by_look = {name: getattr(self, name)[:, :count] for name in BY_LOOK}
        return replace(self, **by_look, percentiles=None)


def rung_shares(share: float, worth: Floats) -> Floats:
    """The share of values at or below each rung."""
    shares: Floats = share + RUNGS * _standard_error(share, worth)[..., None]
    shares[..., MIDDLE] = share
    return shares


def _standard_error(share: float, worth: Floats) -> Floats:
    return np.sqrt(divide(share * (1 - share), worth))


@dataclass(frozen=True, kw_only=True)
class Ranked(Contrast):
    """Its means are the two quantiles. Its squares and products are not theirs, but those of the
    shares of values at or below them, which tell how alike two looks are."""

    ranks: Ranks

    @property
    def people(self) -> Floats:
        return self.ranks.people

    @property
    def degrees_of_freedom(self) -> Floats:
        """Ranks among independent values are exact. Otherwise their variance is estimated."""
        if self.effective is None:
            return np.full(self.estimate.shape, 1e9)
        fewest: Floats = self.effective.min(0)
        return np.maximum(fewest - 1, 1)

    @property
    def has_ties(self) -> Bools:
        """This tells at each look whether one value fills a good stretch of ranks near either arm's
        quantile.
        """
        ladder = self.ranks.ladder
        return np.asarray((ladder[..., _NEAR] == ladder[..., _A_STRETCH_ABOVE]).any((0, -1)))

    @property
    def has_few_beyond(self) -> Bools:
        beyond = self.ranks.worth * min(self.ranks.share, 1 - self.ranks.share)
        return np.asarray(beyond.min(0) < FEWEST_BEYOND - 1e-9)

    def reach(self, multiplier: Floats | float) -> Floats:
        """Give the distances of each arm's interval below and above its quantile, by the binomial
        law.

        Shaped (2 sides, 2 arms, looks), and NaN where the values run out.
        """
        tail = scipy.special.ndtr(-np.asarray(multiplier))
        count, share = np.floor(self.ranks.worth + 1e-9), self.ranks.share
        lowest = divide(_surely_under(tail, count, share) + 1, count)
        highest = 1 - divide(_surely_under(tail, count, 1 - share), count)
        error = _standard_error(share, self.ranks.worth)
        below = np.searchsorted(RUNGS, (lowest - share) / error, side="right") - 1
        above = np.searchsorted(RUNGS, (highest - share) / error)
        low = self._rung(np.where(np.isnan(lowest), -1, np.minimum(below, MIDDLE)))
        return np.stack([self.mean - low, self._rung(np.maximum(above, MIDDLE)) - self.mean])

    def _rung(self, place: Ints) -> Floats:
        """NaN off the ladder."""
        padded = np.pad(self.ranks.ladder, [(0, 0), (0, 0), (1, 1)], constant_values=np.nan)
        return np.take_along_axis(padded, place[..., None] + 1, axis=-1)[..., 0]


def _surely_under(tail: Floats, count: Floats, share: float) -> Floats:
    """The largest k with P(Binomial(count, share) <= k) <= tail; NaN if even 0 is likelier."""
    exists = (1 - share) ** count <= tail
    found = scipy.special.bdtrik(np.where(exists, tail, 0.5), np.maximum(count, 1), share)
    return np.where(exists, np.floor(found), np.nan)
