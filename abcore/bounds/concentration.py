"""One-sided anytime bounds on a mean: Lemmas 8 and 9, Corollary 10 and Proposition 11."""

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from abcore.core.arrays import Bools, Floats, divide
from abcore.core.messages import InputError, say

# Checks on a formula's arguments, and the numerical inverse of a radius.


def require(holds: ArrayLike, key: str, **facts: str | float) -> None:
    if not np.all(holds):
        raise InputError(say(key, option=None, **facts))


# NaN passes these checks and comes out as NaN: it is how callers mark a look that has no band.
def at_least(value: ArrayLike, least: float, name: str) -> Floats:
    array = np.asarray(value, dtype=float)
    require(~(array < least), "domain.at_least", name=name, least=least)
    return array


def positive(value: ArrayLike, name: str) -> Floats:
    array = np.asarray(value, dtype=float)
    require(~(array <= 0), "domain.positive", name=name)
    return array


def probability(value: ArrayLike, name: str) -> Floats:
    array = np.asarray(value, dtype=float)
    require((array > 0) & (array <= 1), "domain.probability", name=name)
    return array


def variance(sigma: ArrayLike, name: str = "sigma") -> Floats:
    return at_least(sigma, 0, name) ** 2


def first_integer(holds: Callable[[Floats], Bools], start: int = 1) -> Floats:
    """The first integer from `start` at which a condition holds for good, or else infinity."""
    found = np.asarray(holds(np.asarray(float(start))))
    low, high = np.full(found.shape, start - 1.0), np.full(found.shape, float(start))
    while not found.all() and high.max() < 2.0**52:
        low, high = np.where(found, low, high), np.where(found, high, 2 * high)
        found = np.asarray(holds(high))
    while np.any(high - low > 1):
        middle = np.ceil((low + high) / 2)
        there = holds(middle)
        low, high = np.where(there, low, middle), np.where(there, middle, high)
    return np.where(found, high, np.inf)[()]


# The bounds.

LOG2 = float(np.log(2))


def chord_factor(ratio: Floats) -> Floats:
    """The paper's phi: the price of covering an interval whose ends are in this ratio."""
    factor: Floats = (1 + np.sqrt(ratio)) ** 2 / (4 * np.sqrt(ratio))
    return factor


def iterated_log(t: ArrayLike, delta: ArrayLike) -> Floats:
    """log(log(t)^2 / delta), with t = 1 read as 2: as printed it is undefined there."""
    inside = np.log(np.maximum(at_least(t, 1, "t"), 2)) ** 2 / probability(delta, "delta")
    require(~(inside <= 1), "domain.iterated_log")
    result: Floats = np.log(inside)
    return result


def lemma8_radius(
    t: ArrayLike, *, first: ArrayLike, last: ArrayLike, sigma: ArrayLike, delta: ArrayLike
) -> Floats:
    """Lemma 8: a radius for every t in an interval.

    A mean of t sub-Gaussian terms exceeds it somewhere there with probability at most delta.

    Args:
        t: Observations or periods so far, from 1.
        first: The first t that the bound covers.
        last: The last t that it covers.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> radius = lemma8_radius(500, first=100, last=1000, sigma=1, delta=0.05)
        >>> print(f"{radius:.3g}")
        0.128
    """
    t, first, last = at_least(t, 1, "t"), at_least(first, 1, "first"), at_least(last, 1, "last")
    require((first <= t) & (t <= last), "domain.lemma8")
    return np.sqrt(
        2 * variance(sigma) / t * -np.log(probability(delta, "delta")) * chord_factor(last / first)
    )


def lemma9_radius(
    t: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike, power: ArrayLike = 2
) -> Floats:
    """Lemma 9: a radius for every t at once, with log2(1) read as 1.

    `lemma9_failure` gives its failure rate.

    Args:
        t: Observations or periods so far, from 1.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.
        power: The power of the logarithm.

    Example:
        >>> radius = lemma9_radius(1000, sigma=1, delta=0.001)
        >>> print(f"{radius:.3g}")
        0.152
    """
    t = at_least(t, 1, "t")
    inside = np.log2(np.maximum(t, 2)) ** positive(power, "power") / probability(delta, "delta")
    return np.sqrt(2 * variance(sigma) / t * np.log(inside))


def lemma9_failure(delta: ArrayLike, *, power: ArrayLike = 2, form: int = 2) -> Floats:
    """Lemma 9's failure rate.

    With power 2, its two forms need delta below 7.8e-8 and 0.0183.

    Args:
        delta: The paper's constant, above 0 and at most 1.
        power: The power of the logarithm.
        form: Which of the paper's two forms: 1 or 2.

    Example:
        >>> rate = lemma9_failure(0.001)
        >>> print(f"{rate:.3g}")
        0.0407
    """
    delta, a = probability(delta, "delta"), positive(power, "power")
    require(form in (1, 2), "domain.form")
    if form == 1:
        log = np.log(LOG2 / delta)
        require((a < log / 8) & (a * log > log + 1), "domain.lemma9", form=form)
        scale = np.exp(a / 2) / LOG2**a
        constant = scale / np.sqrt(8 * a) / (a * (1 - a / (2 * log)) - 1)
        require(constant > 0, "domain.lemma9", form=form)
        rate: Floats = delta * (constant * np.sqrt(log) + scale + 1)
        return rate
    log = -np.log(delta)
    require((a <= log / 2) & (a * log >= log + 1), "domain.lemma9", form=form)
    constant = (2 * np.e / a) ** (a / 2) * scipy.special.zeta(a - a**2 / (2 * log))
    require(np.isfinite(constant) & (constant > 0), "domain.lemma9", form=form)
    second: Floats = delta * (constant * log ** (a / 2) + 1 + np.sqrt(8 * a / log))
    return second


def corollary10_radius(t: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """Corollary 10: a radius for every t at once.

    It fails with probability `corollary10_failure`, not delta.

    Args:
        t: Observations or periods so far, from 1.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> radius = corollary10_radius(1000, sigma=1, delta=0.01)
        >>> print(f"{radius:.3g}")
        0.13
    """
    radius: Floats = np.sqrt(
        2 * variance(sigma) * iterated_log(t, delta) / np.asarray(t, dtype=float)
    )
    return radius


def corollary10_failure(delta: ArrayLike) -> Floats:
    """A failure rate of Corollary 10 that holds for every delta.

    It is Lemma 8, summed over epochs that grow by 2^k. Every k gives a valid bound, so taking the
    best on a grid loses nothing in rigour.

    Args:
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> rate = corollary10_failure(0.01)
        >>> print(f"{rate:.3g}")
        0.0591
    """
    d = probability(delta, "delta") / LOG2**2
    k = np.geomspace(0.05, 4.5, 1500)
    p = 1 / chord_factor(2**k)
    epochs = (d[..., None] / k**2) ** p * scipy.special.zeta(2 * p, 1 / k)
    rate: Floats = np.minimum(d + epochs.min(axis=-1), 1)
    return rate


def corollary10_printed_failure(delta: ArrayLike, *, form: int = 2) -> Floats:
    """The paper's own failure rates for Corollary 10, repaired.

    The two forms need delta below 3.7e-8 and 0.0088.

    Args:
        delta: The paper's constant, above 0 and at most 1.
        form: Which of the paper's two forms: 1 or 2.

    Example:
        >>> rate = corollary10_printed_failure(0.001)
        >>> print(f"{rate:.3g}")
        0.102
    """
    d = probability(delta, "delta") / LOG2**2
    require(form in (1, 2), "domain.form")
    is_covered = d < LOG2 * np.exp(-16) if form == 1 else d <= np.exp(-4)
    require(is_covered, "domain.corollary10", form=form)
    if form == 1:
        rate: Floats = d * (1.6165 * np.sqrt(np.log(LOG2 / d)) + np.e / LOG2**2 + 1)
        return rate
    second: Floats = d * (7.11 * -np.log(d) + 5)
    return second


def proposition11_radius(
    users: ArrayLike,
    *,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    delta: ArrayLike,
    inverse_ages: ArrayLike = 0,
) -> Floats:
    """Proposition 11: a radius for the mean of users' running means, as users keep arriving.

    The paper assumes one arrival a period. The radius is infinite without noise.

    Args:
        users: Users in the arm so far.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.
        inverse_ages: For users who arrive in batches, the sum of 1/age over them, at the period
            when the last arrived.

    Example:
        >>> radius = proposition11_radius(1000, sigma_user=1, sigma_noise=2, delta=0.05)
        >>> print(f"{radius:.3g}")
        0.286
    """
    n = at_least(users, 1, "users")
    sr2, se2 = variance(sigma_user, "sigma_user"), variance(sigma_noise, "sigma_noise")
    ages = np.maximum(1 + np.log(n), inverse_ages)
    log = np.log(36 * n**4 * np.maximum(1, divide(n * sr2, se2, 1)) / probability(delta, "delta"))
    return np.where(se2 == 0, np.inf, np.sqrt(2 * (sr2 + se2 * ages / n) / n * log))[()]
