"""A comparison within entry periods, which stays fair when the arms' shares change.

It is the mean of the strata's own differences, each weighted by n_A n_B / n. docs/methods.md has
the formulas.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.base.arrays import Floats, divide, previous
from abcore.sums import clusters
from abcore.sums.contrast import Contrast
from abcore.sums.covariates import ROUNDING
from abcore.sums.linear import Estimator, weighted_cross, weighted_squares
from abcore.sums.looks import Strata
from abcore.sums.moments import Moments
from abcore.sums.products import Products, symmetric


@dataclass(frozen=True, kw_only=True)
class Stratified(Contrast):
    """Its means are weighted so that both sides have the same mix of entry periods."""

    own_variance: Floats
    """Each side's part of the variance, from its own residuals."""
    pooled_variance: Floats
    with_look_before: Floats
    """This is the covariance of each look's estimate with the one before."""

    @cached_property
    def mean_variance(self) -> Floats:
        return self.own_variance

    @cached_property
    def variance(self) -> Floats:
        larger: Floats = np.maximum(self.own_variance.sum(0), self.pooled_variance)
        return larger

    @property
    def degrees_of_freedom(self) -> Floats:
        sizes = self.users if self.effective is None else np.minimum(self.users, self.effective)
        fewest: Floats = sizes.min(0)
        return fewest - 1

    @property
    def correlation(self) -> Floats:
        spread = np.sqrt(self.own_variance.sum(0))
        return divide(self.with_look_before, previous(spread) * spread)


class _Terms:
    """Each user's part in the estimate is `scale * residual`.

    Arrays are shaped (2, strata, ..., looks), unless they are of a whole stratum or a whole side.
    """

    def __init__(self, whole: Moments, strata: Moments, estimator: Estimator) -> None:
        self.strata = strata
        size = strata.users.sum(0)
        self.share = divide(strata.users[1], size, 0)
        weight = size * self.share * (1 - self.share)
        self.is_shared = weight > 0
        self.total_weight = weight.sum(0)
        self.unbiasing = np.where(self.is_shared, divide(size, size - 1, 0), 0)
        side = np.stack([-self.share, 1 - self.share])
        self.scale = divide(np.sqrt(self.unbiasing) * side, self.total_weight, 0)

        means = (divide(weight, self.total_weight, 0)[..., None] * strata.mean).sum(1)
        self.linear = estimator.linear(whole, means)
        self.weights = self.linear.spread_weights[:, None]
        from_side = ((strata.mean - means[:, None]) * self.weights).sum(-1)
        self.offset = side * (from_side[1] - from_side[0])
        """The mean residual. The stratum's difference is not quite the overall one."""

    @cached_property
    def squares(self) -> Floats:
        """Give the sums of squares of the residuals."""
        level = np.nan_to_num(self.linear.mean)[:, None]
        offset = np.where(np.abs(self.offset) > ROUNDING * np.abs(level).max(0), self.offset, 0)
        of_offset: Floats = self.strata.users * offset**2
        return weighted_squares(self.strata, self.weights, level) + of_offset

    def total(self, by_stratum: Floats) -> Floats:
        """Add up over the strata that have both sides."""
        found: Floats = np.where(self.is_shared, by_stratum, 0).sum(1)
        return found

    def pooled_variance(self) -> Floats:
        factor = self.unbiasing * self.share * (1 - self.share)
        return divide((factor * self.squares).sum((0, 1)), self.total_weight**2, 0)

    def with_look_before(self) -> Floats:
        strata = self.strata
        later = self.offset + ((strata.carried - strata.mean) * self.weights).sum(-1)
        products = weighted_cross(strata, self.weights)
        products += previous(strata.users * self.offset) * later
        found: Floats = (previous(self.scale) * self.scale * products).sum((0, 1))
        return found

    def covariance(self, products: Products) -> Floats:
        """`products` are of the first strata and looks."""
        first = (slice(None), slice(products.users.shape[1]), ..., slice(products.count))
        offset, scale = self.offset[first], self.scale[first]
        weights = self.weights[..., : products.count, :]
        mean = self.strata.mean[(*first, slice(None))]
        moved = np.einsum("...stv,...tv->...st", products.carried - mean[..., None, :, :], weights)
        later = offset[..., None, :] + moved
        pairs = products.weighted(weights) + (products.users * offset)[..., None] * later
        return symmetric((scale[..., None] * pairs * scale[..., None, :]).sum((0, 1)))


def stratified(plain: Contrast, whole: Moments, strata: Strata, estimator: Estimator) -> Stratified:
    """The comparison of two arms within these strata. `whole` are their sums over all strata."""
    terms = _Terms(whole, strata.moments, estimator)
    users = terms.total(strata.moments.users)
    members = None if plain.members is None else terms.total(clusters.members(strata.moments))
    return Stratified(
        users=users,
        nonzero=terms.total(strata.moments.nonzero),
        mean=np.where(users > 0, terms.linear.mean, np.nan),
        squares=terms.total(terms.squares),
        cross=plain.cross,
        covariance=terms.covariance(strata.products) if strata.products else None,
        within=plain.within,
        is_observed_once=plain.is_observed_once,
        members=members,
        effective=plain.effective,
        plain=plain,
        own_variance=(terms.scale**2 * terms.squares).sum(1),
        pooled_variance=terms.pooled_variance(),
        with_look_before=terms.with_look_before(),
    )
