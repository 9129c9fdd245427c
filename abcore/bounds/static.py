"""Tests on a fixed cohort: Proposition 19 and Theorem 20, for arms of any sizes.

Sizes returned count both arms together; `share` is the part of the cohort in one arm.
"""

import numpy as np
from numpy.typing import ArrayLike

from abcore.bounds.concentration import (
    at_least,
    first_integer,
    iterated_log,
    positive,
    probability,
    require,
    variance,
)
from abcore.core.arrays import Floats


def _inverse_size(n_control: ArrayLike, n_arm: ArrayLike) -> Floats:
    return 1 / positive(n_control, "n_control") + 1 / positive(n_arm, "n_arm")


def _imbalance(share: ArrayLike) -> Floats:
    share = np.asarray(share, dtype=float)
    require((share > 0) & (share < 1), "domain.share")
    imbalance: Floats = 1 / (share * (1 - share))
    return imbalance


def _mean_variance(horizon: ArrayLike, sigma_user: ArrayLike, sigma_noise: ArrayLike) -> Floats:
    return variance(sigma_user, "sigma_user") + variance(sigma_noise, "sigma_noise") / at_least(
        horizon, 1, "horizon"
    )


def proposition19_radius(
    horizon: ArrayLike,
    *,
    n_control: ArrayLike,
    n_arm: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    alpha: ArrayLike,
) -> Floats:
    """Proposition 19: the two-sided radius of the difference, at one horizon chosen beforehand.

    Args:
        horizon: The period of the one test.
        n_control: Users in the control.
        n_arm: Users in the other arm.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        alpha: The total two-sided error.

    Example:
        >>> radius = proposition19_radius(
        ...     28, n_control=500, n_arm=500, sigma_user=1, sigma_noise=2, alpha=0.05
        ... )
        >>> print(f"{radius:.3g}")
        0.184
    """
    spread = _mean_variance(horizon, sigma_user, sigma_noise) * _inverse_size(n_control, n_arm)
    return np.sqrt(2 * spread * np.log(2 / probability(alpha, "alpha")))


def proposition19_users(
    gap: ArrayLike,
    *,
    horizon: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    alpha: ArrayLike,
    share: ArrayLike = 0.5,
) -> Floats:
    """The cohort with which Proposition 19 finds `gap` whenever its bound holds.

    Twice the radius is then within the gap.

    Args:
        gap: The true difference between the arms' means.
        horizon: The period of the one test.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        alpha: The total two-sided error.
        share: The part of the cohort that is in one arm.

    Example:
        >>> users = proposition19_users(0.2, horizon=28, sigma_user=1, sigma_noise=2, alpha=0.05)
        >>> print(f"{users:.0f}")
        3373
    """
    spread = _mean_variance(horizon, sigma_user, sigma_noise) * _imbalance(share)
    users: Floats = np.ceil(
        8 * spread * np.log(2 / probability(alpha, "alpha")) / positive(gap, "gap") ** 2
    )
    return users


def theorem20_terms(
    t: ArrayLike,
    *,
    n_control: ArrayLike,
    n_arm: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    delta: ArrayLike,
) -> tuple[Floats, Floats]:
    """The two terms of Theorem 20's radius.

    The first is the users' own differences, which never shrink. The second is the noise.

    Args:
        t: Observations or periods so far, from 1.
        n_control: Users in the control.
        n_arm: Users in the other arm.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> floor, noise = theorem20_terms(
        ...     28, n_control=500, n_arm=500, sigma_user=1, sigma_noise=2, delta=0.01
        ... )
        >>> print(f"{floor:.3f}, {noise:.3f}")
        0.206, 0.096
    """
    h, delta = _inverse_size(n_control, n_arm), probability(delta, "delta")
    floor = np.sqrt(2 * variance(sigma_user, "sigma_user") * h * np.log(2 / delta))
    noise = np.sqrt(
        2 * variance(sigma_noise, "sigma_noise") * h * iterated_log(t, delta / 3) / np.asarray(t)
    )
    return floor + np.zeros_like(noise), noise


def theorem20_radius(
    t: ArrayLike,
    *,
    n_control: ArrayLike,
    n_arm: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    delta: ArrayLike,
) -> Floats:
    """Theorem 20: a radius of the difference for every period at once.

    `calibrate("theorem20", alpha)` gives its delta.

    Args:
        t: Observations or periods so far, from 1.
        n_control: Users in the control.
        n_arm: Users in the other arm.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> radius = theorem20_radius(
        ...     28, n_control=500, n_arm=500, sigma_user=1, sigma_noise=2, delta=0.01
        ... )
        >>> print(f"{radius:.3g}")
        0.302
    """
    floor, noise = theorem20_terms(
        t,
        n_control=n_control,
        n_arm=n_arm,
        sigma_user=sigma_user,
        sigma_noise=sigma_noise,
        delta=delta,
    )
    return floor + noise


def theorem20_minimum_users(
    gap: ArrayLike, *, sigma_user: ArrayLike, delta: ArrayLike, share: ArrayLike = 0.5
) -> Floats:
    """The smallest cohort with which Theorem 20 is sure to find `gap` in the end.

    Args:
        gap: The true difference between the arms' means.
        sigma_user: The standard deviation of users' own means.
        delta: The paper's constant, above 0 and at most 1.
        share: The part of the cohort that is in one arm.

    Example:
        >>> users = theorem20_minimum_users(0.2, sigma_user=1, delta=0.01)
        >>> print(f"{users:.0f}")
        4239
    """
    spread = variance(sigma_user, "sigma_user") * _imbalance(share)
    users: Floats = (
        np.floor(8 * spread * np.log(2 / probability(delta, "delta")) / positive(gap, "gap") ** 2)
        + 1
    )
    return users


def theorem20_period(
    gap: ArrayLike,
    *,
    n_control: ArrayLike,
    n_arm: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    delta: ArrayLike,
) -> Floats:
    """The period by which Theorem 20 is sure to have found `gap`; infinite for too small a cohort.

    Args:
        gap: The true difference between the arms' means.
        n_control: Users in the control.
        n_arm: Users in the other arm.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> period = theorem20_period(
        ...     0.5, n_control=900, n_arm=900, sigma_user=1, sigma_noise=2, delta=0.01
        ... )
        >>> print(f"{period:.0f}")
        15
    """
    half_gap = positive(gap, "gap") / 2
    return first_integer(
        lambda t: (
            theorem20_radius(
                t,
                n_control=n_control,
                n_arm=n_arm,
                sigma_user=sigma_user,
                sigma_noise=sigma_noise,
                delta=delta,
            )
            < half_gap
        )
    )
