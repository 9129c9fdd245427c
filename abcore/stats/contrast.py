"""One arm against the control, reduced to one number a user. This is all that a method sees."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.core.arrays import Bools, Floats, divide, previous


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """Arrays are shaped (2, ..., looks): the control, then the arm."""

    users: Floats
    nonzero: Floats
    mean: Floats
    squares: Floats
    cross: Floats
    covariance: Floats | None = None
    """This is the covariance of the estimates at every two of the first looks, or NaN where
    unknown.
    """
    within: Floats | None = None
    is_observed_once: Bools
    """Whether, up to each look, no user's value has changed since entry. Shaped (..., looks)."""
    sums_periods: bool = False
    """Whether a user's value is the sum of the periods' values, and not their mean."""
    members: Floats | None = None
    """If `users` counts clusters, this counts the users in them."""
    effective: Floats | None = None
    """Each side is worth this many units, given fitted slopes and clusters of unlike sizes."""
    unadjusted: Floats | None = None
    """If `mean` is adjusted for covariates, these are the means without that."""
    plain: "Contrast | None" = None
    """If users are compared within entry periods, this compares all users at once."""
    plain_looks: int = 0
    """Sums from an earlier release may compare so many first looks plainly, as `plain` does.
    """

    @property
    def people(self) -> Floats:
        """Users, whatever the units."""
        return self.users if self.members is None else self.members

    @property
    def observed(self) -> "Contrast":
        """The plain comparison of all users, whatever their entry periods."""
        return self.plain or self

    @property
    def observed_mean(self) -> Floats:
        """Each side's level as the rows have it, with no weights and no covariate."""
        observed = self.observed
        return observed.mean if observed.unadjusted is None else observed.unadjusted

    @property
    def is_stratified(self) -> Bools:
        """This tells at each look whether users are compared within entry periods."""
        is_late = np.arange(self.users.shape[-1]) >= self.plain_looks
        return is_late & (self.plain is not None)

    @property
    def is_adjusted(self) -> Bools:
        """This tells at each look whether the estimate is of other means than the observed ones."""
        is_same = np.isclose(self.mean, self.observed_mean, rtol=1e-9, atol=0, equal_nan=True)
        return np.asarray(~is_same.all(0))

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
        sizes = self.users if self.effective is None else self.effective
        return divide(1, divide(shares**2, sizes - 1).sum(0))

    @property
    def correlation(self) -> Floats:
        """This is the correlation of each look's estimate with the one before, or NaN where
        unknown.
        """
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
