"""One arm against the control, reduced to one number a user.

Ratios (by the delta method) and covariates (CUPED) are linear in a user's short vector of values, so both come down
to a weight for each of its entries. Every method then sees plain means, squares and products with the look before.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.arrays import Bools, Floats, divide, previous
from abcore.looks.moments import Moments, outer
from abcore.looks.sums import Looks

# A spread this small beside the values themselves is rounding, not variation.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Pair:
    """Arrays are shaped (2, ..., looks): the control, then the arm."""

    metric: str
    users: Floats
    nonzero: Floats
    mean: Floats
    squares: Floats
    cross: Floats
    within: Floats | None
    is_observed_once: Bools
    """Whether, up to each look, no user's value has changed since entry. Shaped (..., looks)."""

    @cached_property
    def estimate(self) -> Floats:
        difference: Floats = self.mean[1] - self.mean[0]
        return difference

    @cached_property
    def user_variance(self) -> Floats:
        return divide(self.squares, np.maximum(self.users - 1, 0))

    @cached_property
    def mean_variance(self) -> Floats:
        """Each arm's own squared standard error."""
        return divide(self.user_variance, self.users)

    @cached_property
    def variance(self) -> Floats:
        return self.difference_variance(self.user_variance)

    def pooled(self, variances: Floats) -> Floats:
        weights = np.maximum(self.users - 1, 0)
        return divide((weights * variances).sum(0), weights.sum(0))

    def difference_variance(self, variances: Floats) -> Floats:
        """The larger of Welch's and the pooled variance: Welch's alone fails on skewed data split unevenly."""
        welch = divide(variances, self.users).sum(0)
        larger: Floats = np.maximum(welch, divide(self.pooled(variances), self.users).sum(0))
        return larger

    @property
    def degrees_of_freedom(self) -> Floats:
        shares = divide(self.mean_variance, self.mean_variance.sum(0))
        return divide(1, divide(shares**2, self.users - 1).sum(0))

    @property
    def correlation(self) -> Floats:
        """Of each look's estimate with the one before; NaN where unknown."""
        covariance = divide(self.cross, previous(self.users) * self.users).sum(0)
        spread = np.sqrt(divide(self.squares, self.users**2).sum(0))
        return divide(covariance, previous(spread) * spread)

    @property
    def periods(self) -> Floats:
        return np.arange(1.0, self.users.shape[-1] + 1)


def pair_of(looks: Looks, control: int, arm: int, *, adjust: bool = True) -> Pair:
    both = [control, arm]
    moments = looks.moments[both]
    mean, weights = _metric(moments, looks.metric)
    if looks.has_covariate and adjust:
        pooled = moments.pooled(0)
        slope = _slope(pooled, _metric(pooled, looks.metric)[1])
        mean = mean - (slope * (moments.mean - pooled.mean)[..., -2:]).sum(-1)
        weights[..., -2:] = -slope
    terms = outer(weights, weights) * moments.squares
    squares = terms.sum((-2, -1))
    noise = np.maximum(moments.users * (_ROUNDING * np.nan_to_num(mean)) ** 2, _ROUNDING * np.abs(terms).sum((-2, -1)))
    if looks.returning is None:
        is_once = np.zeros(mean.shape[1:], bool)
    else:
        is_once = looks.returning[both].sum(0) == 0
        is_once[..., 1:] &= looks.metric != "per-period"
    return Pair(
        looks.metric,
        moments.users,
        moments.nonzero,
        np.where(moments.users > 0, mean, np.nan),
        np.where(squares > noise, squares, 0),
        (outer(previous(weights, axis=-2), weights) * moments.cross).sum((-2, -1)),
        None if looks.within is None else looks.within[both],
        is_once,
    )


def _metric(moments: Moments, metric: str) -> tuple[Floats, Floats]:
    """The metric, and its gradient in the mean vector."""
    weights = np.zeros(moments.mean.shape)
    if metric != "ratio":
        weights[..., 0] = 1
        return moments.mean[..., 0], weights
    top, bottom = moments.mean[..., 0], moments.mean[..., 1]
    weights[..., 0], weights[..., 1] = divide(1, bottom, 0), divide(-top, bottom**2, 0)
    return divide(top, bottom), weights


def varying(moments: Moments) -> Bools:
    """Whether each entry of the vector differs between users."""
    squares = np.diagonal(moments.squares, axis1=-2, axis2=-1)
    varies: Bools = squares > moments.users[..., None] * (_ROUNDING * moments.mean) ** 2
    return varies


def _slope(pooled: Moments, weights: Floats) -> Floats:
    """Least squares of the metric on the covariate and its missing-value indicator, over both arms together."""
    own = pooled.squares[..., -2:, -2:]
    spread = np.sqrt(np.maximum(np.diagonal(own, axis1=-2, axis2=-1), 0))
    scale = divide(varying(pooled)[..., -2:], spread, 0)
    inverse = np.linalg.pinv(own * outer(scale, scale), rcond=1e-9, hermitian=True) * outer(scale, scale)
    slope: Floats = np.einsum("...ij,...jk,...k->...i", inverse, pooled.squares[..., -2:, :], weights)
    return slope
