"""A metric as a weight for each of a user's values.

Ratios (by the delta method), covariates and clusters are all linear in that short vector.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Floats, previous
from abcore.sums import clusters
from abcore.sums.covariates import ROUNDING, covariates_among, slopes
from abcore.sums.moments import VALUE, Moments, outer

Estimate = tuple[Floats, Mapping[str, Floats | float]]
"""A group's metric at each look, and its gradient in the means of the named values."""


def plain_mean(moments: Moments) -> Estimate:
    return moments.mean_of(VALUE), {VALUE: 1}


@dataclass(frozen=True, kw_only=True)
class Linear:
    """Arrays start with an axis of two: the control, then the arm."""

    mean: Floats
    unadjusted: Floats
    """The means before any covariate is taken out."""
    weights: Floats
    """The weights are shaped like the moments' means."""
    widening: Floats | float = 1.0
    """What the spread must be multiplied by, for clusters of unlike sizes."""
    effective: Floats | None = None
    """Each side is worth this many clusters of equal size."""

    @property
    def spread_weights(self) -> Floats:
        widened: Floats = self.weights * np.asarray(self.widening)[..., None]
        return widened


@dataclass(frozen=True)
class Estimator:
    estimate: Callable[[Moments], Estimate] = plain_mean
    adjust: bool = True
    """Whether to apply the covariate, if there is one."""

    def linear(self, moments: Moments, means: Floats | None = None) -> Linear:
        """About the two sides' own means, or about `means`."""
        about = moments if means is None else replace(moments, mean=means)
        sides = clusters.per_user(about)
        mean, gradient = self.estimate(sides)
        unadjusted, weights = mean, sides.vector(gradient, otherwise=0)
        if self.adjust and covariates_among(moments.names):
            pooled = clusters.per_user(moments.pooled(0))
            slope = slopes(pooled, pooled.vector(self.estimate(pooled)[1], otherwise=0))
            centre = pooled if means is None else clusters.per_user(about.pooled(0))
            mean = mean - (slope * (sides.mean - centre.mean)).sum(-1)
            weights -= slope
        linear = Linear(
            mean=mean, unadjusted=unadjusted, weights=clusters.on_totals(weights, about)
        )
        if not clusters.are_clusters(moments):
            return linear
        factor, effective = clusters.unevenness(moments)
        return replace(linear, widening=np.sqrt(factor), effective=effective)


def weighted_squares(moments: Moments, weights: Floats, mean: Floats) -> Floats:
    """0 where all that is left is rounding, of the values or of terms that cancel."""
    terms = outer(weights, weights) * moments.squares
    squares = terms.sum((-2, -1))
    of_values = moments.users * (ROUNDING * np.nan_to_num(mean)) ** 2
    of_terms = ROUNDING * np.abs(terms).sum((-2, -1))
    return np.where(squares > np.maximum(of_values, of_terms), squares, 0)


def weighted_cross(moments: Moments, weights: Floats) -> Floats:
    cross: Floats = (outer(previous(weights, axis=-2), weights) * moments.cross).sum((-2, -1))
    return cross
