"""Decision time and regret of the paper's policies: Theorems 12, 13 and 18, and their lemmas.

A `_bound` inverts the radius numerically and is the one to quote. A `_closed_form` is the printed
bound, repaired. An `asymptotic` form drops terms that dominate at any real delta: it can be 20
times too small and is no bound. Each returns (time, regret), with time in pulls or users of both
arms.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from abcore.bounds.concentration import (
    at_least,
    corollary10_radius,
    first_integer,
    positive,
    probability,
    proposition11_radius,
    require,
)
from abcore.core.arrays import Floats, divide

FORCED_PULLS = 3
_GAMMA = {"ucb": 4.0, "etc": 8.0, "etc-prime": 16.0}


def _constants(exploration: ArrayLike) -> tuple[Floats, Floats]:
    """Lemma 14's g and q, written in 1/exploration so that infinity needs no special case."""
    factor = at_least(exploration, 1, "exploration")
    gap = (1 - 1 / factor) ** 2
    return np.minimum((factor + 1) ** 2, divide(16, gap, np.inf)), divide(
        (1 + 1 / factor) ** 2, gap, np.inf
    )


def lemma14_pulls(
    radius: Callable[[Floats], Floats], gap: ArrayLike, *, exploration: ArrayLike
) -> tuple[Floats, Floats]:
    """Lemma 14: the most pulls of the better and of the worse arm before UCB decides.

    At exploration 1 only the worse arm's pulls are bounded.

    Args:
        radius: An arm's radius as a function of its pulls. It must shrink.
        gap: The true difference between the arms' means.
        exploration: UCB's factor on the radius, from 1 to infinity.

    Example:
        >>> better, worse = lemma14_pulls(lambda n: 3 / n**0.5, 0.5, exploration=2)
        >>> print(f"{better:.0f}, {worse:.0f}")
        2926, 325
    """
    g, q = _constants(exploration)
    enough = positive(gap, "gap") / np.sqrt(g)
    worse = first_integer(lambda n: radius(n) < enough, FORCED_PULLS)
    reached = np.where(np.isfinite(worse), radius(np.minimum(worse, 2.0**52)), 0) / np.sqrt(q)
    return first_integer(lambda n: radius(n) < reached, FORCED_PULLS), worse


def lemma15_time(a: ArrayLike, b: ArrayLike) -> Floats:
    """Lemma 15: every t from this one on has t >= a + b log log t. Needs a >= b > e.

    Args:
        a: The constant term.
        b: The factor of log log t.

    Example:
        >>> time = lemma15_time(100, 20)
        >>> print(f"{time:.0f}")
        133
    """
    a, b = positive(a, "a"), positive(b, "b")
    require((a >= b) & (b > np.e), "domain.lemma15")
    time: Floats = a + b * np.log(np.log(np.maximum(2 * a, 2 * b * np.log(2 * b))))
    return time


def theorem12_radius(pulls: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """The radius of one arm's mean under UCB.

    Args:
        pulls: How often the arm has been chosen.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> radius = theorem12_radius(1000, sigma=1, delta=0.01)
        >>> print(f"{radius:.3g}")
        0.135
    """
    return corollary10_radius(pulls, sigma=sigma, delta=probability(delta, "delta") / 2)


def theorem12_bound(
    gap: ArrayLike, *, sigma: ArrayLike, exploration: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 12: UCB's decision time and regret.

    Args:
        gap: The true difference between the arms' means.
        sigma: The standard deviation of one value.
        exploration: UCB's factor on the radius, from 1 to infinity.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> time, regret = theorem12_bound(0.5, sigma=1, exploration=2, delta=0.01)
        >>> print(f"{time:.0f}, {regret:.0f}")
        6899, 326
    """
    better, worse = lemma14_pulls(
        lambda n: theorem12_radius(n, sigma=sigma, delta=delta), gap, exploration=exploration
    )
    return better + worse, np.multiply(gap, worse)


def theorem12_closed_form(
    gap: ArrayLike, *, sigma: ArrayLike, exploration: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 12 through Lemma 15. Needs exploration above 1 and delta <= 2/e^2.

    Args:
        gap: The true difference between the arms' means.
        sigma: The standard deviation of one value.
        exploration: UCB's factor on the radius, from 1 to infinity.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> time, regret = theorem12_closed_form(0.5, sigma=1, exploration=2, delta=0.01)
        >>> print(f"{time:.0f}, {regret:.0f}")
        7188, 340
    """
    g, q = _constants(exploration)
    require(np.isfinite(q), "domain.theorem12")
    log = np.log(2 / probability(delta, "delta"))
    c1 = 2 * (positive(sigma, "sigma") / positive(gap, "gap")) ** 2 * g + 1
    worse, better = (lemma15_time(c * log, 2 * c) for c in (c1, q * c1 + 1))
    return better + worse, np.multiply(gap, worse)


def theorem13_radius(pulls: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> Floats:
    """The radius of the difference under ETC, after `pulls` of each arm.

    Args:
        pulls: How often the arm has been chosen.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> radius = theorem13_radius(1000, sigma=1, delta=0.01)
        >>> print(f"{radius:.3g}")
        0.184
    """
    return 2**0.5 * corollary10_radius(pulls, sigma=sigma, delta=delta)


def theorem13_bound(gap: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike) -> tuple[Floats, Floats]:
    """Theorem 13: ETC's decision time and regret.

    Args:
        gap: The true difference between the arms' means.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> time, regret = theorem13_bound(0.5, sigma=1, delta=0.01)
        >>> print(f"{time:.0f}, {regret:.0f}")
        1060, 265
    """
    gap = positive(gap, "gap")
    pulls = first_integer(
        lambda n: theorem13_radius(n, sigma=sigma, delta=delta) < gap / 2, FORCED_PULLS
    )
    return 2 * pulls, gap * pulls


def theorem13_closed_form(
    gap: ArrayLike, *, sigma: ArrayLike, delta: ArrayLike
) -> tuple[Floats, Floats]:
    """Theorem 13 through Lemma 15, which rules out gaps above 3.4 sigma.

    Args:
        gap: The true difference between the arms' means.
        sigma: The standard deviation of one value.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> time, regret = theorem13_closed_form(0.5, sigma=1, delta=0.01)
        >>> print(f"{time:.0f}, {regret:.0f}")
        1099, 275
    """
    c = 16 * (positive(sigma, "sigma") / positive(gap, "gap")) ** 2
    pulls = lemma15_time(c * -np.log(probability(delta, "delta")), 2 * c) + 1
    return 2 * pulls, np.multiply(gap, pulls)


def lemma16_users(
    gap: ArrayLike,
    *,
    gamma: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    delta: ArrayLike,
) -> Floats:
    """Lemma 16's root, found numerically: the users at which Proposition 11's radius is enough.

    Args:
        gap: The true difference between the arms' means.
        gamma: The radius must fall below gap / sqrt(gamma).
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> users = lemma16_users(0.5, gamma=8, sigma_user=1, sigma_noise=2, delta=0.05)
        >>> print(f"{users:.0f}")
        2922
    """
    enough = positive(gap, "gap") / np.sqrt(positive(gamma, "gamma"))
    return first_integer(
        lambda n: (
            proposition11_radius(n, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta)
            < enough
        )
    )


def lemma16_asymptotic_users(
    gap: ArrayLike,
    *,
    gamma: ArrayLike,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    delta: ArrayLike,
) -> Floats:
    """Lemma 16 as delta tends to 0.

    Args:
        gap: The true difference between the arms' means.
        gamma: The radius must fall below gap / sqrt(gamma).
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> users = lemma16_asymptotic_users(0.5, gamma=8, sigma_user=1, sigma_noise=2, delta=0.05)
        >>> print(f"{users:.0f}")
        196
    """
    log, sr2 = -np.log(probability(delta, "delta")), positive(sigma_user, "sigma_user") ** 2
    require(log >= 1, "domain.lemma16")
    leading = 2 * positive(gamma, "gamma") * sr2 / positive(gap, "gap") ** 2
    users: Floats = leading * log + at_least(sigma_noise, 0, "sigma_noise") ** 2 / sr2 * np.log(log)
    return users


def corollary17_users(
    gap: ArrayLike, *, policy: str, sigma_user: ArrayLike, sigma_noise: ArrayLike, delta: ArrayLike
) -> Floats:
    """Corollary 17: the most users in the worse arm. The ETC policies decide at twice this.

    Args:
        gap: The true difference between the arms' means.
        policy: "ucb", "etc" or "etc-prime".
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> users = corollary17_users(0.5, policy="etc", sigma_user=1, sigma_noise=2, delta=0.05)
        >>> print(f"{users:.0f}")
        2922
    """
    require(policy in _GAMMA, "domain.policy")
    return lemma16_users(
        gap, gamma=_GAMMA[policy], sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta
    )


def theorem18_bound(
    gap: ArrayLike,
    *,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    exploration: ArrayLike,
    delta: ArrayLike,
) -> tuple[Floats, Floats]:
    """Theorem 18: UCB-MM's decision time, and its regret charged once a user.

    Args:
        gap: The true difference between the arms' means.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        exploration: UCB's factor on the radius, from 1 to infinity.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> time, regret = theorem18_bound(
        ...     0.5, sigma_user=1, sigma_noise=2, exploration=2, delta=0.05
        ... )
        >>> print(f"{time:.0f}, {regret:.0f}")
        40871, 1665
    """
    better, worse = lemma14_pulls(
        lambda n: proposition11_radius(
            n, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta
        ),
        gap,
        exploration=exploration,
    )
    return better + worse, np.multiply(gap, worse)


def theorem18_asymptotic(
    gap: ArrayLike,
    *,
    sigma_user: ArrayLike,
    sigma_noise: ArrayLike,
    exploration: ArrayLike,
    delta: ArrayLike,
) -> tuple[Floats, Floats]:
    """Theorem 18 as delta tends to 0.

    Args:
        gap: The true difference between the arms' means.
        sigma_user: The standard deviation of users' own means.
        sigma_noise: A user's standard deviation between periods.
        exploration: UCB's factor on the radius, from 1 to infinity.
        delta: The paper's constant, above 0 and at most 1.

    Example:
        >>> time, regret = theorem18_asymptotic(
        ...     0.5, sigma_user=1, sigma_noise=2, exploration=2, delta=0.05
        ... )
        >>> print(f"{time:.0f}, {regret:.0f}")
        2199, 112
    """
    g, q = _constants(exploration)
    step = (positive(gap, "gap") / positive(sigma_user, "sigma_user")) ** 2 / 2
    worse, better = (
        lemma16_asymptotic_users(
            gap, gamma=gamma, sigma_user=sigma_user, sigma_noise=sigma_noise, delta=delta
        )
        for gamma in (g + step, q * (g + step) + step)
    )
    return better + worse, np.multiply(gap, worse)
