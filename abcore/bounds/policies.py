"""Decision time and regret of the paper's policies: Lemmas 14 to 16, Corollary 17, Theorems 12, 13 and 18.

A `_bound` inverts the radius numerically and is the one to quote. A `_closed_form` is the printed bound, repaired.
An `asymptotic` form drops terms that dominate at any real delta: it can be 20 times too small and is no bound.
Each returns (time, regret), with time in pulls or users of both arms.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from abcore.arrays import Floats, divide
from abcore.bounds.concentration import corollary10_radius, proposition11_radius
from abcore.bounds.domain import at_least, first_integer, positive, probability, require
from abcore.errors import InputError

FORCED_PULLS = 3
_GAMMA = {"ucb": 4.0, "etc": 8.0, "etc-prime": 16.0}


def _constants(exploration: ArrayLike) -> tuple[Floats, Floats]:
    """Lemma 14's g and q, written in 1/exploration so that infinity needs no special case."""
    factor = at_least(exploration, 1, "exploration")
    gap = (1 - 1 / factor) ** 2
    return np.minimum((factor + 1) ** 2, divide(16, gap, np.inf)), divide((1 + 1 / factor) ** 2, gap, np.inf)


def lemma14_pulls(
    radius: Callable[[Floats], Floats], gap: ArrayLike, *, exploration: ArrayLike
) -> tuple[Floats, Floats]:
    """Lemma 14: the most pulls of the (better, worse) arm before UCB decides, for any shrinking `radius(n)`.

    At exploration 1 only the worse arm's pulls are bounded.
    """
    g, q = _constants(exploration)
    enough = positive(gap, "gap") / np.sqrt(g)
    worse = first_integer(lambda n: radius(n) < enough, FORCED_PULLS)
    reached = np.where(np.isfinite(worse), radius(np.minimum(worse, 2.0**52)), 0) / np.sqrt(q)
    return first_integer(lambda n: radius(n) < reached, FORCED_PULLS), worse


def lemma15_time(a: ArrayLike, b: ArrayLike) -> Floats:
    """Lemma 15: every t from this one on has t >= a + b log log t. Needs a >= b > e."""
    a, b = positive(a, "a"), positive(b, "b")
    require((a >= b) & (b > np.e), "Lemma 15 needs a >= b > e. Use a smaller gap or delta, or the numerical bound.")
    time: Floats = a + b * np.log(np.log(np.maximum(2 * a, 2 * b * np.log(2 * b))))
    return time


def theorem12_radius(pulls: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """The radius of one arm's mean under UCB."""
    return corollary10_radius(pulls, sigma=sigma, delta=probability(delta, "delta") / 2)


def theorem12_bound(
    gap: ArrayLike, *, sigma: ArrayLike, exploration: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 12: UCB's decision time and regret."""
    better, worse = lemma14_pulls(lambda n: theorem12_radius(n, sigma=sigma, delta=delta), gap, exploration=exploration)
    return better + worse, np.multiply(gap, worse)


def theorem12_closed_form(
    gap: ArrayLike, *, sigma: ArrayLike, exploration: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 12 through Lemma 15. Needs exploration above 1 and delta <= 2/e^2."""
    g, q = _constants(exploration)
    require(np.isfinite(q), "The closed form of Theorem 12 needs exploration above 1.")
    log = np.log(2 / probability(delta, "delta"))
    c1 = 2 * (positive(sigma, "sigma") / positive(gap, "gap")) ** 2 * g + 1
    worse, better = (lemma15_time(c * log, 2 * c) for c in (c1, q * c1 + 1))
    return better + worse, np.multiply(gap, worse)


def theorem13_radius(pulls: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """The radius of the difference under ETC, after `pulls` of each arm."""
    return 2**0.5 * corollary10_radius(pulls, sigma=sigma, delta=delta)


def theorem13_bound(gap: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats]:
    """Theorem 13: ETC's decision time and regret."""
    gap = positive(gap, "gap")
    pulls = first_integer(lambda n: theorem13_radius(n, sigma=sigma, delta=delta) < gap / 2, FORCED_PULLS)
    return 2 * pulls, gap * pulls


def theorem13_closed_form(gap: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats]:
    """Theorem 13 through Lemma 15, which rules out gaps above 3.4 sigma."""
    c = 16 * (positive(sigma, "sigma") / positive(gap, "gap")) ** 2
    pulls = lemma15_time(c * -np.log(probability(delta, "delta")), 2 * c) + 1
    return 2 * pulls, np.multiply(gap, pulls)


def lemma16_users(
    gap: ArrayLike, *, gamma: ArrayLike, sigma_user: ArrayLike, sigma_noise: ArrayLike, delta: ArrayLike
) -> Floats:
    """Lemma 16's root, found numerically: the first n at which Proposition 11's radius is under gap / sqrt(gamma)."""
    enough = positive(gap, "gap") / np.sqrt(positive(gamma, "gamma"))
    return first_integer(
        lambda n: proposition11_radius(n, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta) < enough
    )


def lemma16_asymptotic_users(
    gap: ArrayLike, *, gamma: ArrayLike, sigma_user: ArrayLike, sigma_noise: ArrayLike, delta: ArrayLike
) -> Floats:
    """Lemma 16 as delta tends to 0."""
    log, sr2 = -np.log(probability(delta, "delta")), positive(sigma_user, "sigma_user") ** 2
    require(log >= 1, "The asymptotic form needs delta <= 1/e.")
    leading = 2 * positive(gamma, "gamma") * sr2 / positive(gap, "gap") ** 2
    users: Floats = leading * log + at_least(sigma_noise, 0, "sigma_noise") ** 2 / sr2 * np.log(log)
    return users


def corollary17_users(
    gap: ArrayLike, *, policy: str, sigma_user: ArrayLike, sigma_noise: ArrayLike, delta: ArrayLike
) -> Floats:
    """Corollary 17: the most users in the worse arm under "ucb", "etc" or "etc-prime". The ETCs decide at twice it."""
    if policy not in _GAMMA:
        raise InputError("policy must be 'ucb', 'etc' or 'etc-prime'.")
    return lemma16_users(gap, gamma=_GAMMA[policy], sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta)


def theorem18_bound(
    gap: ArrayLike, *, sigma_user: ArrayLike, sigma_noise: ArrayLike, exploration: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 18: UCB-MM's decision time, and its regret charged once a user."""
    better, worse = lemma14_pulls(
        lambda n: proposition11_radius(n, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta),
        gap,
        exploration=exploration,
    )
    return better + worse, np.multiply(gap, worse)


def theorem18_asymptotic(
    gap: ArrayLike, *, sigma_user: ArrayLike, sigma_noise: ArrayLike, exploration: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 18 as delta tends to 0."""
    g, q = _constants(exploration)
    step = (positive(gap, "gap") / positive(sigma_user, "sigma_user")) ** 2 / 2
    worse, better = (
        lemma16_asymptotic_users(gap, gamma=gamma, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta)
        for gamma in (g + step, q * (g + step) + step)
    )
    return better + worse, np.multiply(gap, worse)
