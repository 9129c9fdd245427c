"""Anytime bounds on one mean: Lemmas 8 and 9, Corollary 10 and Proposition 11. All are one-sided."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from abcore.arrays import Floats, divide
from abcore.bounds.domain import at_least, positive, probability, require, variance

LOG2 = float(np.log(2))


def chord_factor(ratio: Floats) -> Floats:
    """The paper's phi: the price of covering an interval whose ends are in this ratio."""
    factor: Floats = (1 + np.sqrt(ratio)) ** 2 / (4 * np.sqrt(ratio))
    return factor


def iterated_log(t: ArrayLike, delta: ArrayLike) -> Floats:
    """log(log(t)^2 / delta), with t = 1 read as 2: as printed it is undefined there."""
    inside = np.log(np.maximum(at_least(t, 1, "t"), 2)) ** 2 / probability(delta, "delta")
    require(~(inside <= 1), "delta is too large for this bound to exist at t = 1 and 2. Use a delta below 0.48.")
    result: Floats = np.log(inside)
    return result


def lemma8_radius(t: ArrayLike, *, first: ArrayLike, last: ArrayLike, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """Lemma 8: a mean of t sub-Gaussian terms exceeds this somewhere in [first, last] with probability <= delta."""
    t, first, last = at_least(t, 1, "t"), at_least(first, 1, "first"), at_least(last, 1, "last")
    require((first <= t) & (t <= last), "Lemma 8 covers only t from first to last. Widen the interval.")
    return np.sqrt(2 * variance(sigma) / t * -np.log(probability(delta, "delta")) * chord_factor(last / first))


def lemma9_radius(t: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike, power: ArrayLike = 2) -> Floats:
    """Lemma 9: a radius for every t at once, with log2(1) read as 1. `lemma9_failure` gives its failure rate."""
    t = at_least(t, 1, "t")
    inside = np.log2(np.maximum(t, 2)) ** positive(power, "power") / probability(delta, "delta")
    return np.sqrt(2 * variance(sigma) / t * np.log(inside))


def lemma9_failure(delta: ArrayLike, *, power: ArrayLike = 2, form: int = 2) -> Floats:
    """Lemma 9's failure rate, in either of its forms. With power 2 they need delta below 7.8e-8 and 0.0183."""
    delta, a = probability(delta, "delta"), positive(power, "power")
    require(form in (1, 2), "form must be 1 or 2.")
    outside = f"Form {form} of Lemma 9 does not cover this delta and power. Use a smaller delta."
    if form == 1:
        log = np.log(LOG2 / delta)
        require((a < log / 8) & (a * log > log + 1), outside)
        scale = np.exp(a / 2) / LOG2**a
        constant = scale / np.sqrt(8 * a) / (a * (1 - a / (2 * log)) - 1)
        require(constant > 0, outside)
        rate: Floats = delta * (constant * np.sqrt(log) + scale + 1)
        return rate
    log = -np.log(delta)
    require((a <= log / 2) & (a * log >= log + 1), outside)
    constant = (2 * np.e / a) ** (a / 2) * scipy.special.zeta(a - a**2 / (2 * log))
    require(np.isfinite(constant) & (constant > 0), outside)
    second: Floats = delta * (constant * log ** (a / 2) + 1 + np.sqrt(8 * a / log))
    return second


def corollary10_radius(t: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """Corollary 10: a radius for every t at once. It fails with probability `corollary10_failure`, not delta."""
    radius: Floats = np.sqrt(2 * variance(sigma) * iterated_log(t, delta) / np.asarray(t, dtype=float))
    return radius


def corollary10_failure(delta: ArrayLike) -> Floats:
    """A failure rate of Corollary 10 that holds for every delta: Lemma 8 summed over geometric epochs.

    Epochs grow by 2^k. Every k gives a valid bound, so taking the best on a grid loses nothing in rigour.
    """
    d = probability(delta, "delta") / LOG2**2
    k = np.geomspace(0.05, 4.5, 1500)
    p = 1 / chord_factor(2**k)
    epochs = (d[..., None] / k**2) ** p * scipy.special.zeta(2 * p, 1 / k)
    rate: Floats = np.minimum(d + epochs.min(axis=-1), 1)
    return rate


def corollary10_printed_failure(delta: ArrayLike, *, form: int = 2) -> Floats:
    """The paper's own failure rates for Corollary 10, repaired. They need delta below 3.7e-8 and 0.0088."""
    d = probability(delta, "delta") / LOG2**2
    require(form in (1, 2), "form must be 1 or 2.")
    require(d < LOG2 * np.exp(-16) if form == 1 else d <= np.exp(-4), f"Form {form} needs a smaller delta.")
    if form == 1:
        rate: Floats = d * (1.6165 * np.sqrt(np.log(LOG2 / d)) + np.e / LOG2**2 + 1)
        return rate
    second: Floats = d * (7.11 * -np.log(d) + 5)
    return second


def proposition11_radius(
    users: ArrayLike, *, sigma_user: ArrayLike, sigma_noise: ArrayLike, delta: ArrayLike, inverse_ages: ArrayLike = 0
) -> Floats:
    """Proposition 11: a radius for the mean of users' running means, as users keep arriving.

    The paper assumes one arrival a period. For batches give `inverse_ages`, the sum of 1/age over users at the
    period when the last of them arrived. The radius is infinite without noise.
    """
    n = at_least(users, 1, "users")
    sr2, se2 = variance(sigma_user, "sigma_user"), variance(sigma_noise, "sigma_noise")
    ages = np.maximum(1 + np.log(n), inverse_ages)
    log = np.log(36 * n**4 * np.maximum(1, divide(n * sr2, se2, 1)) / probability(delta, "delta"))
    return np.where(se2 == 0, np.inf, np.sqrt(2 * (sr2 + se2 * ages / n) / n * log))[()]
