"""Tests on a fixed cohort: Proposition 19 and Theorem 20, for arms of any sizes.

Sizes returned count both arms together; `share` is the part of the cohort in one arm.
"""

import numpy as np
from numpy.typing import ArrayLike

from abcore.arrays import Floats
from abcore.bounds.concentration import iterated_log
from abcore.bounds.domain import at_least, first_integer, positive, probability, require, variance


def _inverse_size(n_control: ArrayLike, n_arm: ArrayLike) -> Floats:
    return 1 / positive(n_control, "n_control") + 1 / positive(n_arm, "n_arm")


def _imbalance(share: ArrayLike) -> Floats:
    share = np.asarray(share, dtype=float)
    require((share > 0) & (share < 1), "share must be between 0 and 1, such as 0.5.")
    imbalance: Floats = 1 / (share * (1 - share))
    return imbalance


def _mean_variance(horizon: ArrayLike, sigma_user: ArrayLike, sigma_noise: ArrayLike) -> Floats:
    return variance(sigma_user, "sigma_user") + variance(sigma_noise, "sigma_noise") / at_least(horizon, 1, "horizon")


def proposition19_radius(
    horizon: ArrayLike,
    *,
    n_control: ArrayLike,
    n_arm: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    alpha: ArrayLike,
) -> Floats:
    """Proposition 19: the two-sided radius of the difference, valid at one horizon chosen beforehand."""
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
    """The cohort with which Proposition 19 finds `gap` whenever its bound holds: twice the radius is within the gap."""
    spread = _mean_variance(horizon, sigma_user, sigma_noise) * _imbalance(share)
    users: Floats = np.ceil(8 * spread * np.log(2 / probability(alpha, "alpha")) / positive(gap, "gap") ** 2)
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
    """The two terms of Theorem 20's radius: the users' own differences, which never shrink, and the noise."""
    h, delta = _inverse_size(n_control, n_arm), probability(delta, "delta")
    floor = np.sqrt(2 * variance(sigma_user, "sigma_user") * h * np.log(2 / delta))
    noise = np.sqrt(2 * variance(sigma_noise, "sigma_noise") * h * iterated_log(t, delta / 3) / np.asarray(t))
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
    """Theorem 20: a radius of the difference for every period at once. `calibrate("theorem20", alpha)` gives delta."""
    floor, noise = theorem20_terms(
        t, n_control=n_control, n_arm=n_arm, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta
    )
    return floor + noise


def theorem20_minimum_users(
    gap: ArrayLike, *, sigma_user: ArrayLike, delta: ArrayLike, share: ArrayLike = 0.5
) -> Floats:
    """The smallest cohort with which Theorem 20 is sure to find `gap` in the end."""
    spread = variance(sigma_user, "sigma_user") * _imbalance(share)
    users: Floats = np.floor(8 * spread * np.log(2 / probability(delta, "delta")) / positive(gap, "gap") ** 2) + 1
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
    """The period by which Theorem 20 is sure to have found `gap`; infinite when the cohort is too small."""
    half_gap = positive(gap, "gap") / 2
    return first_integer(
        lambda t: (
            theorem20_radius(
                t, n_control=n_control, n_arm=n_arm, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta
            )
            < half_gap
        )
    )
