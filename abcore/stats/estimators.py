"""From moments to a metric's estimate, with clusters as units and with covariates (CUPED)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints, divide, previous
from abcore.stats.kernel import total_by_slot
from abcore.stats.moments import VALUE, Moments, StepFunctions, outer

MEMBERS = "members"
MEMBERS_SQUARED = "members squared"
CLUSTER_VALUES = (MEMBERS, MEMBERS_SQUARED)


def summed_by_cluster(steps: StepFunctions, cluster_of_user: Ints, looks: int) -> StepFunctions:
    """Each cluster's totals of its users' values, and its size."""
    place = cluster_of_user[steps.user].astype(np.int64) * looks + steps.look
    places, item = np.unique(place, return_inverse=True)
    changes = {
        name: values - np.where(steps.is_first, 0, previous(values))
        for name, values in steps.values.items()
    }
    changes[MEMBERS] = steps.is_first.astype(float)
    by_item = {name: total_by_slot(item, each, places.shape) for name, each in changes.items()}
    totals = StepFunctions(user=places // looks, look=places % looks, values=by_item).accumulated()
    return totals.with_values({MEMBERS_SQUARED: totals.values[MEMBERS] ** 2})


def are_clusters(moments: Moments) -> bool:
    return MEMBERS in moments.names


def members(moments: Moments) -> Floats:
    """Count the users, whether the units are users or clusters."""
    if not are_clusters(moments):
        return moments.users
    return np.round(moments.users * moments.mean_of(MEMBERS))


def per_user(moments: Moments) -> Moments:
    """Turn clusters' moments into means per user, with the squares of the clusters' parts."""
    if not are_clusters(moments):
        return moments
    slopes = _jacobian(moments)
    return replace(
        moments,
        mean=divide(moments.mean, moments.mean_of(MEMBERS)[..., None], 0),
        squares=slopes @ moments.squares @ slopes.swapaxes(-1, -2),
    )


def on_totals(weights: Floats, moments: Moments) -> Floats:
    """A gradient in the means per user, as one in the means per cluster."""
    if not are_clusters(moments):
        return weights
    found: Floats = np.einsum("...i,...ij->...j", weights, _jacobian(moments))
    return found


def _jacobian(moments: Moments) -> Floats:
    size = moments.mean_of(MEMBERS)[..., None]
    slopes = np.zeros(moments.squares.shape) + np.eye(len(moments.names))
    slopes[..., moments.names.index(MEMBERS)] -= divide(moments.mean, size, 0)
    return divide(slopes, size[..., None], 0)


def unevenness(moments: Moments) -> tuple[Floats, Floats]:
    """Allow for clusters of unlike sizes.

    It gives a factor for the variance, and the number of equal clusters that they are worth (Kish).

    A large cluster pulls the mean towards itself, which hides its own residual. The factor undoes
    that for the worst case, in which a cluster's users all move together.
    """
    count = moments.users
    size, square = moments.mean_of(MEMBERS), moments.mean_of(MEMBERS_SQUARED)
    first, second = (moments.names.index(name) for name in CLUSTER_VALUES)
    users, squares = count * size, count * square
    cubes = moments.squares[..., first, second] + count * size * square
    kept = 1 - 2 * divide(cubes, users * squares, 0) + divide(squares, users**2, 0)
    factor = (1 - divide(1, count, 1)) / np.maximum(kept, 1e-9)
    return np.maximum(factor, 1), divide(users**2, squares, 0)


COVARIATE = "covariate"
NO_COVARIATE = "no covariate"
COVARIATE_VALUES = (COVARIATE, NO_COVARIATE)
ROUNDING = 1e-11
"""A spread this small beside the values themselves is rounding, not variation."""


def covariates_among(names: Sequence[str]) -> list[str]:
    """With several covariates or with labels, the values' names go on to say which."""
    return [name for name in names if name.startswith(COVARIATE_VALUES)]


def varies(moments: Moments, name: str) -> Bools:
    """Whether a value differs between users."""
    rounding = moments.users * (ROUNDING * moments.mean_of(name)) ** 2
    return np.greater(moments.squares_of(name), rounding)


def slopes(pooled: Moments, gradient: Floats) -> Floats:
    """Least squares of the metric on the covariates. Shaped like `mean`, 0 for other values."""
    names = covariates_among(pooled.names)
    places = [pooled.names.index(name) for name in names]
    with_all = pooled.squares[..., places, :]
    own = with_all[..., places]
    spread = np.sqrt(np.maximum(np.diagonal(own, axis1=-2, axis2=-1), 0))
    scale = divide(np.stack([varies(pooled, name) for name in names], axis=-1), spread, 0)
    scales = outer(scale, scale)
    inverse = np.linalg.pinv(own * scales, rcond=1e-9, hermitian=True) * scales
    found = np.zeros(pooled.mean.shape)
    found[..., places] = np.einsum("...ij,...jk,...k->...i", inverse, with_all, gradient)
    return found


# A metric as a weight for each of a user's values.
#
# Ratios (by the delta method), covariates and clusters are all linear in that short vector.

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
        sides = per_user(about)
        mean, gradient = self.estimate(sides)
        unadjusted, weights = mean, sides.vector(gradient, otherwise=0)
        if self.adjust and covariates_among(moments.names):
            pooled = per_user(moments.pooled(0))
            slope = slopes(pooled, pooled.vector(self.estimate(pooled)[1], otherwise=0))
            centre = pooled if means is None else per_user(about.pooled(0))
            mean = mean - (slope * (sides.mean - centre.mean)).sum(-1)
            weights -= slope
        linear = Linear(mean=mean, unadjusted=unadjusted, weights=on_totals(weights, about))
        if not are_clusters(moments):
            return linear
        factor, effective = unevenness(moments)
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
