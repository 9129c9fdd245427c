"""From sufficient statistics to a contrast: plain, or within entry periods to allow for ramps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from abcore.core.arrays import Floats, divide, previous
from abcore.stats import estimators
from abcore.stats.contrast import Contrast
from abcore.stats.estimators import ROUNDING, Estimator, weighted_cross, weighted_squares
from abcore.stats.moments import Moments
from abcore.stats.products import Products, symmetric
from abcore.stats.quantiles import BY_LOOK, Ranked
from abcore.stats.sufficient import Statistics, Strata

# A comparison within entry periods, which stays fair when the arms' shares change.
#
# It is the mean of the strata's own differences, each weighted by n_A n_B / n. docs/methods.md has
# the formulas.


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
        self.linear = estimator.linear(whole, means, strata)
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
    members = None if plain.members is None else terms.total(estimators.members(strata.moments))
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


# Stored sums that were compared plainly at first, and within entry periods from some look on.
#
# No analysis of rows does that. A migration marks such sums, so that their estimates stand until
# their rows are read again.

_ARRAYS = ("users", "nonzero", "mean", "squares", "cross")


def as_stored(within: Contrast, plain_looks: int) -> Contrast:
    """The comparison within entry periods, with its first looks replaced by the plain ones."""
    plain = within.observed
    if not plain_looks:
        return within
    if plain_looks >= plain.users.shape[-1]:
        return plain

    def joined(name: str, before: object = plain, after: object = within) -> Any:
        first, rest = getattr(before, name), getattr(after, name)
        return np.concatenate([first[:, :plain_looks], rest[:, plain_looks:]], axis=1)

    shared: dict[str, Any] = {name: joined(name) for name in _ARRAYS}
    shared["cross"][:, plain_looks] = np.nan
    shared |= {
        "members": None if plain.members is None else joined("members"),
        "covariance": _switched_covariance(plain.covariance, within.covariance, plain_looks),
        "plain": plain,
        "plain_looks": plain_looks,
    }
    if not (isinstance(plain, Ranked) and isinstance(within, Ranked)):
        return _Switched(**shared, is_observed_once=plain.is_observed_once, later=within)
    ranks = {name: joined(name, plain.ranks, within.ranks) for name in BY_LOOK}
    sized = plain if plain.effective is not None else replace(plain, effective=plain.users)
    effective = joined("effective", sized)
    return replace(within, **shared, ranks=replace(within.ranks, **ranks), effective=effective)


@dataclass(frozen=True, kw_only=True)
class _Switched(Contrast):
    later: Contrast

    def _joined(self, name: str) -> Floats:
        before, after = getattr(self.plain, name), getattr(self.later, name)
        return np.asarray(np.where(self.is_stratified, after, before))

    @cached_property
    def mean_variance(self) -> Floats:
        return self._joined("mean_variance")

    @cached_property
    def variance(self) -> Floats:
        return self._joined("variance")

    @property
    def degrees_of_freedom(self) -> Floats:
        return self._joined("degrees_of_freedom")

    @property
    def correlation(self) -> Floats:
        correlation = self._joined("correlation")
        correlation[self.plain_looks] = np.nan
        return correlation


def _switched_covariance(plain: Floats | None, within: Floats | None, since: int) -> Floats | None:
    """Nothing is known between a look before the switch and one after it."""
    if plain is None or within is None or len(within) <= since:
        return None if plain is None else plain[:since, :since]
    both = np.full(within.shape, np.nan)
    both[:since, :since] = plain[:since, :since]
    both[since:, since:] = within[since:, since:]
    return both


PLAIN_MEAN = Estimator()


def contrast_of(
    statistics: Statistics, control: int, arm: int, estimator: Estimator = PLAIN_MEAN
) -> Contrast:
    both = [control, arm]
    contrast = _plain(statistics, both, estimator)
    if statistics.is_stratified and statistics.strata:
        within = stratified(
            contrast, statistics.moments[both], statistics.strata[both].joined(), estimator
        )
        contrast = as_stored(within, statistics.plain_looks_of(control, arm))
    if not statistics.typical:
        return contrast
    typical = replace(statistics.typical, is_stratified=statistics.is_stratified)
    by_run = contrast_of(typical, control, arm, estimator).covariance
    return contrast if by_run is None else replace(contrast, covariance=by_run.sum(0))


def _plain(statistics: Statistics, both: list[int], estimator: Estimator) -> Contrast:
    moments = statistics.moments[both]
    linear = estimator.linear(moments)
    weights = linear.spread_weights
    is_observed_once = np.zeros(linear.mean.shape[1:], bool)
    if statistics.returning is not None:
        is_observed_once = statistics.returning[both].sum(0) == 0
    return Contrast(
        users=moments.users,
        nonzero=moments.nonzero,
        mean=np.where(moments.users > 0, linear.mean, np.nan),
        unadjusted=np.where(moments.users > 0, linear.unadjusted, np.nan),
        squares=weighted_squares(moments, weights, linear.mean),
        cross=weighted_cross(moments, weights),
        covariance=_covariance(statistics, both, weights),
        within=None if statistics.within is None else statistics.within[both],
        is_observed_once=is_observed_once,
        members=estimators.members(moments) if estimators.are_clusters(moments) else None,
        effective=linear.effective,
    )


def _covariance(statistics: Statistics, both: list[int], weights: Floats) -> Floats | None:
    if statistics.products is None:
        return None
    per_user = divide(weights, statistics.moments.users[both][..., None], 0)
    return symmetric(statistics.products[both].weighted(per_user).sum(0))
