"""The half-width of the difference under each method."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import scipy

from abcore import bounds
from abcore.arrays import Floats, Ints, divide, previous
from abcore.bounds import spending as boundary
from abcore.inference.pair import Pair
from abcore.inference.settings import Settings
from abcore.inference.sigmas import estimated_variances, period_scale
from abcore.looks.sums import mean_inverse_age

MIN_USERS = 20
MIN_NONZERO = 10


class Closed(IntEnum):
    OPEN = 0
    EMPTY_ARM = 1
    ZERO_DENOMINATOR = 2
    FEW_USERS = 3
    FEW_NONZERO = 4
    NO_VARIATION = 5
    NOT_HORIZON = 6
    NO_NOISE = 7


CLOSED_REASONS = {
    Closed.EMPTY_ARM: "an arm has no users",
    Closed.ZERO_DENOMINATOR: "an arm's denominator sums to zero",
    Closed.FEW_USERS: f"an arm has fewer than {MIN_USERS} users",
    Closed.FEW_NONZERO: f"fewer than {MIN_NONZERO} users have a non-zero value",
    Closed.NO_VARIATION: "the values do not vary within either arm",
    Closed.NOT_HORIZON: "this method gives a band only at the planned horizon",
    Closed.NO_NOISE: "no variation within users can be measured yet",
}


@dataclass(frozen=True)
class Width:
    half: Floats
    arm_halves: Floats
    """Each arm's own half-width, shaped (2, ..., looks)."""
    closed: Ints
    is_finite_sample: bool = False


def closed_looks(pair: Pair, *, estimated: bool = True) -> Ints:
    reasons = {
        Closed.EMPTY_ARM: pair.users.min(0) == 0,
        Closed.ZERO_DENOMINATOR: np.isnan(pair.estimate),
        Closed.FEW_USERS: estimated & (pair.users.min(0) < MIN_USERS),
        Closed.FEW_NONZERO: estimated & (pair.nonzero.sum(0) < MIN_NONZERO),
        Closed.NO_VARIATION: estimated & ~(pair.variance > 0),
    }
    return np.select(list(reasons.values()), [int(reason) for reason in reasons], 0)


def _in_standard_errors(pair: Pair, multiplier: Floats, closed: Ints) -> Width:
    return Width(multiplier * np.sqrt(pair.variance), multiplier * np.sqrt(pair.mean_variance), closed)


def _present(pair: Pair) -> Floats:
    """The planner's expected numbers of users can be fractions."""
    return np.where(pair.users >= 1, pair.users, np.nan)


def _delta(statement: str, settings: Settings) -> float:
    return settings.delta or float(bounds.calibrate(statement, settings.error))


def spending(pair: Pair, settings: Settings) -> Width:
    closed = closed_looks(pair)
    if settings.is_single_look:
        critical: Floats = np.full(closed.shape, -scipy.special.ndtri(settings.error / 2))
    else:
        spent = boundary.error_spent(pair.periods, settings.horizon, settings.error)
        critical = boundary.critical_values(spent, pair.correlation, closed == 0)
    return _in_standard_errors(
        pair, -scipy.special.stdtrit(pair.degrees_of_freedom, scipy.special.ndtr(-critical)), closed
    )


def mixture(pair: Pair, settings: Settings) -> Width:
    return _in_standard_errors(
        pair, boundary.mixture_multiplier(_present(pair).sum(0), settings.error), closed_looks(pair)
    )


def iid(pair: Pair, settings: Settings) -> Width:
    """Corollary 10 on the difference. A known sigma serves only while it is the spread of a user's whole value."""
    users = _present(pair)
    smaller = users.min(0)
    multiplier = bounds.corollary10_radius(smaller, sigma=np.sqrt(smaller), delta=_delta("corollary10", settings))
    estimated = _in_standard_errors(pair, multiplier, closed_looks(pair))
    if settings.sigma_once is None:
        return estimated
    known, own = pair.is_observed_once, settings.sigma_once**2 / users
    return Width(
        np.where(known, multiplier * np.sqrt(own.sum(0)), estimated.half),
        np.where(known, multiplier * np.sqrt(own), estimated.arm_halves),
        np.where(known, closed_looks(pair, estimated=False), estimated.closed),
        bool(known.all() and np.array_equal(pair.users[0], pair.users[1])),
    )


def growing(pair: Pair, settings: Settings) -> Width:
    """Proposition 11 for each arm, with the sum of 1/age held from the look at which the arm last grew."""
    users, delta = _present(pair), _delta("proposition11-arms", settings)
    last_growth = np.maximum.accumulate(np.where(pair.users > previous(pair.users), pair.periods - 1, 0), axis=-1)
    ages = np.take_along_axis(mean_inverse_age(pair.users) * users, last_growth.astype(int), axis=-1)

    def radii(between: Floats, within: Floats) -> Floats:
        return bounds.proposition11_radius(
            users, sigma_user=np.sqrt(between), sigma_noise=np.sqrt(within), delta=delta, inverse_ages=ages
        )

    if settings.sigmas:
        halves = radii(*np.square(settings.sigmas))
    else:
        between, within = estimated_variances(pair)
        pooled = radii(pair.pooled(between), pair.pooled(within))
        own = np.where(within > 0, radii(between, within), pooled)
        halves = np.where(own.sum(0) > pooled.sum(0), own, pooled)
    closed = closed_looks(pair, estimated=not settings.sigmas)
    closed = np.where((closed == 0) & ~np.isfinite(halves.sum(0)), Closed.NO_NOISE, closed)
    return Width(halves.sum(0), halves, closed, bool(settings.sigmas))


def cohort_sigmas(pair: Pair, settings: Settings, first_share: float) -> tuple[Floats, Floats]:
    """The sigmas that, common to both arms, give the difference its variance under the Welch-or-pooled rule.

    At look 1 the two cannot be told apart, and `first_share` of the variance is put between users.
    """
    if settings.sigmas:
        ones = np.ones(pair.estimate.shape)
        return settings.sigmas[0] * ones, settings.sigmas[1] * ones
    between, within = estimated_variances(pair)
    between[..., 0] = first_share * pair.user_variance[..., 0]
    within[..., 0] = (1 - first_share) * pair.user_variance[..., 0]
    size = (1 / _present(pair)).sum(0)
    return np.sqrt(pair.difference_variance(between) / size), np.sqrt(pair.difference_variance(within) / size)


def _cohort_width(pair: Pair, settings: Settings, radius: Floats, closed: Ints) -> Width:
    own = 1 / _present(pair) if settings.sigmas else pair.mean_variance
    half = radius * period_scale(pair)
    arm_halves = half * np.sqrt(divide(own, own.sum(0) if settings.sigmas else pair.variance))
    return Width(half, arm_halves, closed, bool(settings.sigmas))


def static_terms(pair: Pair, settings: Settings) -> tuple[Floats, Floats]:
    """Theorem 20's two terms, per period. Look 1 takes the split of the variance that makes their sum largest."""
    delta, users = _delta("theorem20", settings), _present(pair)
    unit = np.square(bounds.theorem20_terms(1, n_control=1, n_arm=1, sigma_user=1, sigma_noise=1, delta=delta))
    between, within = cohort_sigmas(pair, settings, unit[0] / unit.sum())
    return bounds.theorem20_terms(
        pair.periods, n_control=users[0], n_arm=users[1], sigma_user=between, sigma_noise=within, delta=delta
    )


def static(pair: Pair, settings: Settings) -> Width:
    floor, noise = static_terms(pair, settings)
    return _cohort_width(pair, settings, floor + noise, closed_looks(pair, estimated=not settings.sigmas))


def static_fixed(pair: Pair, settings: Settings) -> Width:
    users, (between, within) = _present(pair), cohort_sigmas(pair, settings, 1)
    alpha = min(2 * settings.delta, 1) if settings.delta else settings.error
    radius = bounds.proposition19_radius(
        pair.periods, n_control=users[0], n_arm=users[1], sigma_user=between, sigma_noise=within, alpha=alpha
    )
    closed = np.where(
        pair.periods == settings.horizon, closed_looks(pair, estimated=not settings.sigmas), Closed.NOT_HORIZON
    )
    return _cohort_width(pair, settings, radius, closed)
