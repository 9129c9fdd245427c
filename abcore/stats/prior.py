"""What true effects are like before the data are seen, and what an estimate then says of one.

Most real effects are near zero, and a few are huge. So the prior is a mixture of normals around
zero. Its weights are rounded from a fit to the 381 results of the ASOS Digital Experiments Dataset
(Liu et al., 2021). No band and no verdict depends on it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from abcore.core.arrays import Floats, divide

_SPREADS = (1 / 6, 1 / 2, 2, 8)
"""The normals' standard deviations, as multiples of the effect that the plan finds."""
_WEIGHTS = (0.55, 0.30, 0.12, 0.03)
_TYPICAL = 1 / 3
"""Two in three of the mixture's effects lie within this multiple of the plan's effect."""
FEWEST_TO_FIT = 20
_LIFTS_TRIED = np.geomspace(1e-4, 10, 1200)


@dataclass(frozen=True)
class Prior:
    """A mixture of normals around zero. Effects and estimates are in standard errors.

    Example:
        >>> prior = Prior.for_plan(3)
        >>> prior.expected([1, 3, 17]).round(1).tolist()
        [0.4, 2.1, 16.9]
    """

    spreads: tuple[float, ...]
    weights: tuple[float, ...]

    @staticmethod
    def for_plan(effect: float) -> "Prior":
        """Scale the mixture to a plan that finds this effect with 80% power."""
        return Prior(tuple(effect * each for each in _SPREADS), _WEIGHTS)

    @staticmethod
    def with_typical(effect: float) -> "Prior":
        """Scale the mixture so that two in three effects lie within this one."""
        return Prior.for_plan(effect / _TYPICAL)

    def scaled(self, factor: float) -> "Prior":
        """Give the same prior in units that are `factor` times as small."""
        return Prior(tuple(factor * each for each in self.spreads), self.weights)

    def shares(self, estimate: ArrayLike) -> Floats:
        """Give the chance that the effect came from each normal, along a new last axis."""
        variances = np.square(self.spreads) + 1
        shares: Floats = scipy.special.softmax(_fits(estimate, variances, self.weights), axis=-1)
        return shares

    @property
    def kept(self) -> Floats:
        """Under each normal, this share of an estimate is to be expected of the effect."""
        variances = np.square(self.spreads)
        return divide(variances, variances + 1)

    def expected(self, estimate: ArrayLike) -> Floats:
        """Give the mean of the effect, given its estimate."""
        return np.asarray(self.shares(estimate) @ self.kept * np.asarray(estimate))

    def chance_positive(self, estimate: ArrayLike) -> Floats:
        """Give the chance that the effect is above zero, given its estimate."""
        by_normal = scipy.special.ndtr(np.multiply.outer(estimate, np.sqrt(self.kept)))
        return np.asarray((self.shares(estimate) * by_normal).sum(-1).clip(0, 1))


FLAT = Prior((1e6,), (1.0,))
"""Any effect is as likely as any other, however large."""


def _fits(estimates: ArrayLike, variances: Floats, weights: Sequence[float]) -> Floats:
    """Give the logarithm of each normal's weight times its density, up to a constant."""
    squares = np.square(estimates)[..., None]
    fits: Floats = np.log(weights) - (np.log(variances) + squares / variances) / 2
    return fits


def fitted_lift(lifts: Sequence[float], errors: Sequence[float]) -> float:
    """Find the likeliest typical lift, from finished experiments' estimates and standard errors.

    A rule for stopping does not enter a likelihood, so early stops need no correction here.
    """
    spreads = np.multiply.outer(_LIFTS_TRIED / _TYPICAL, _SPREADS)
    variances = spreads[:, None] ** 2 + np.square(errors)[:, None]
    likelihood = scipy.special.logsumexp(_fits(lifts, variances, _WEIGHTS), axis=-1).sum(1)
    return float(_LIFTS_TRIED[likelihood.argmax()])
