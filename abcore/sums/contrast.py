"""One arm against the control, reduced to one number a user. This is all that a method sees.

Ratios (by the delta method) and covariates are linear in a user's short vector of values, so both
come down to a weight for each of its entries.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.base.arrays import Bools, Floats, divide, previous
from abcore.sums.covariates import ROUNDING, slopes
from abcore.sums.looks import Looks
from abcore.sums.moments import VALUE, Moments, outer

Estimate = tuple[Floats, Mapping[str, Floats | float]]
"""A group's metric at each look, and its gradient in the means of the named values."""


def plain_mean(moments: Moments) -> Estimate:
    return moments.mean_of(VALUE), {VALUE: 1}


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """Arrays are shaped (2, ..., looks): the control, then the arm."""

    users: Floats
    nonzero: Floats
    mean: Floats
    squares: Floats
    cross: Floats
    within: Floats | None = None
    is_observed_once: Bools
    """Whether, up to each look, no user's value has changed since entry. Shaped (..., looks)."""
    sums_periods: bool = False
    """Whether a user's value is the sum of the periods' values, and not their mean."""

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
        """The larger of Welch's and the pooled: Welch's alone fails on skewed, uneven arms."""
        welch = divide(variances, self.users).sum(0)
        pooled = divide(self.pooled(variances), self.users).sum(0)
        larger: Floats = np.maximum(welch, pooled)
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
    def present(self) -> Floats:
        """Users, with NaN for an empty arm. The planner's expected numbers can be fractions."""
        return np.where(self.users >= 1, self.users, np.nan)

    @property
    def periods(self) -> Floats:
        return np.arange(1.0, self.users.shape[-1] + 1)

    @property
    def period_scale(self) -> Floats:
        """At each look, the metric as a multiple of the paper's mean per period."""
        return self.periods if self.sums_periods else np.ones(len(self.periods))


def contrast_of(
    looks: Looks,
    control: int,
    arm: int,
    estimator: Callable[[Moments], Estimate] = plain_mean,
    *,
    adjust: bool = True,
) -> Contrast:
    """`adjust` applies the covariate, if there is one."""
    both = [control, arm]
    moments = looks.moments[both]
    mean, gradient = estimator(moments)
    weights = moments.vector(gradient, otherwise=0)
    if looks.has_covariate and adjust:
        pooled = moments.pooled(0)
        slope = slopes(pooled, pooled.vector(estimator(pooled)[1], otherwise=0))
        mean = mean - (slope * (moments.mean - pooled.mean)).sum(-1)
        weights -= slope
    is_observed_once = np.zeros(mean.shape[1:], bool)
    if looks.returning is not None:
        is_observed_once = looks.returning[both].sum(0) == 0
    return Contrast(
        users=moments.users,
        nonzero=moments.nonzero,
        mean=np.where(moments.users > 0, mean, np.nan),
        squares=_weighted_squares(moments, weights, mean),
        cross=(outer(previous(weights, axis=-2), weights) * moments.cross).sum((-2, -1)),
        within=None if looks.within is None else looks.within[both],
        is_observed_once=is_observed_once,
    )


def _weighted_squares(moments: Moments, weights: Floats, mean: Floats) -> Floats:
    """0 where all that is left is rounding, of the values or of terms that cancel."""
    terms = outer(weights, weights) * moments.squares
    squares = terms.sum((-2, -1))
    of_values = moments.users * (ROUNDING * np.nan_to_num(mean)) ** 2
    of_terms = ROUNDING * np.abs(terms).sum((-2, -1))
    return np.where(squares > np.maximum(of_values, of_terms), squares, 0)
