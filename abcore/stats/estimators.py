"""From moments to a metric's estimate, with clusters as units and with covariates (CUPED)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints, divide, previous
from abcore.stats.kernel import total_by_slot
from abcore.stats.moments import VALUE, Moments, StepFunctions, Steps, outer

MEMBERS = "members"
MEMBERS_SQUARED = "members squared"
CLUSTER_VALUES = (MEMBERS, MEMBERS_SQUARED)


def summed_by_cluster(steps: StepFunctions, cluster_of_user: Ints, looks: int) -> StepFunctions:
    """Each cluster's totals of its users' values, and its size."""
    place = cluster_of_user[steps.at.user].astype(np.int64) * looks + steps.at.look
    places, item = np.unique(place, return_inverse=True)
    changes = {
        name: values - np.where(steps.at.is_first, 0, previous(values))
        for name, values in steps.values.items()
    }
    changes[MEMBERS] = steps.at.is_first.astype(float)
    by_item = {name: total_by_slot(item, each, places.shape) for name, each in changes.items()}
    totals = StepFunctions(Steps(places // looks, places % looks), by_item).accumulated()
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
HISTORY = f"{COVARIATE}, past "
"""The names of a metric's own values before the experiment start with this."""
ROUNDING = 1e-11
"""A spread this small beside the values themselves is rounding, not variation."""


def covariates_among(names: Sequence[str]) -> list[str]:
    """With several covariates or with labels, the values' names go on to say which."""
    return [name for name in names if name.startswith(COVARIATE_VALUES)]


def varies(moments: Moments, name: str) -> Bools:
    """Whether a value differs between users."""
    rounding = moments.users * (ROUNDING * moments.mean_of(name)) ** 2
    return np.greater(moments.squares_of(name), rounding)


@dataclass(frozen=True, kw_only=True)
class Regression:
    """Least squares of the metric on the covariates, with a level of its own for each side.

    Without those levels, the slopes would take up part of the effect.
    """

    slopes: Floats
    """They are shaped like a side's means, with 0 for the other values."""
    fitted: Floats
    """This is the number of slopes that the data could tell apart."""
    widening: Floats
    """The residuals' variance is multiplied by this, since the slopes are only estimates."""

    @staticmethod
    def of(within: Moments, freedom: Floats, gradient: Floats, sides: Moments) -> "Regression":
        """`within` has the products about each group's own means, with `freedom` degrees."""
        names = covariates_among(within.names)
        places = [within.names.index(name) for name in names]
        with_all = within.squares[..., places, :]
        own = with_all[..., places]
        spread = np.sqrt(np.maximum(np.diagonal(own, axis1=-2, axis2=-1), 0))
        scale = divide(np.stack([varies(within, name) for name in names], axis=-1), spread, 0)
        scales = outer(scale, scale)
        inverse = np.linalg.pinv(own * scales, rcond=1e-9, hermitian=True) * scales
        slopes = np.zeros(within.mean.shape)
        slopes[..., places] = np.einsum("...ij,...jk,...k->...i", inverse, with_all, gradient)

        fitted = np.einsum("...ij,...ji->...", inverse, own).round()
        gap = (sides.mean[1] - sides.mean[0])[..., places]
        size = divide(sides.users.prod(0), sides.users.sum(0), 0)
        of_imbalance = 1 + size * np.einsum("...i,...ij,...j->...", gap, inverse, gap)
        of_residuals = divide(freedom, np.maximum(freedom - fitted, 0), 0)
        widening = np.where(fitted > 0, of_residuals * of_imbalance, 1)
        return Regression(slopes=slopes, fitted=fitted, widening=widening)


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
    widening: Floats
    """What the spread must be multiplied by, for fitted slopes and clusters of unlike sizes."""
    effective: Floats | None = None
    """Each side is worth this many units, given fitted slopes and clusters of unlike sizes."""

    @property
    def spread_weights(self) -> Floats:
        widened: Floats = self.weights * self.widening[..., None]
        return widened


@dataclass(frozen=True)
class Estimator:
    estimate: Callable[[Moments], Estimate] = plain_mean
    adjust: bool = True
    """Whether to apply the covariate, if there is one."""

    def linear(
        self, moments: Moments, means: Floats | None = None, strata: Moments | None = None
    ) -> Linear:
        """About the two sides' own means, or about `means` if they are compared within `strata`."""
        about = moments if means is None else replace(moments, mean=means)
        sides = per_user(about)
        mean, gradient = self.estimate(sides)
        unadjusted, weights = mean, sides.vector(gradient, otherwise=0)
        factor, effective = unevenness(moments) if are_clusters(moments) else (np.ones(1), None)
        if self.adjust and covariates_among(moments.names):
            fit = self._regression(moments, strata or moments[:, None], sides)
            mean = mean - (fit.slopes * (sides.mean - per_user(about.pooled(0)).mean)).sum(-1)
            weights -= fit.slopes
            units = moments.users if effective is None else effective
            factor, effective = factor * fit.widening, np.maximum(units - fit.fitted / 2, 2)
        return Linear(
            mean=mean,
            unadjusted=unadjusted,
            weights=on_totals(weights, about),
            widening=np.sqrt(factor),
            effective=effective,
        )

    def _regression(self, moments: Moments, strata: Moments, sides: Moments) -> Regression:
        pooled = per_user(moments.pooled(0))
        by_side = per_user(replace(moments, squares=strata.squares.sum(1)))
        return Regression.of(
            within=replace(pooled, squares=by_side.squares.sum(0)),
            freedom=np.maximum(strata.users - 1, 0).sum((0, 1)),
            gradient=pooled.vector(self.estimate(pooled)[1], otherwise=0),
            sides=sides,
        )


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
