"""Between the user's alpha and the paper's delta."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from abcore.bounds.concentration import corollary10_failure, probability, require
from abcore.core.arrays import Floats
from abcore.core.messages import refusal, suggestion


def _adaptive_entry_failure(delta: float, rho: float) -> float:
    """Proposition 11's failure rate when the data decide who enters. See docs/paper.md."""
    last = 2000
    n = np.arange(2.0, last + 1)[:, None]
    share = np.geomspace(1e-3, 0.9, 200)
    log = np.log(36 * n**4 * np.maximum(1, n * rho) / delta)
    age = np.ceil(n**2 / (share**2 * (n * rho + 1 + np.log(n))))
    head = ((n * age + 1) * np.exp(-log * (1 - share) ** 2) + n * np.exp(-log)).min(axis=1).sum()
    p, b = 0.95**2, delta / (36 * rho)
    tail = b**p * (1 / (0.05**2 * rho) + 2) * scipy.special.zeta(5 * p - 2, last + 1)
    tail += b * scipy.special.zeta(4, last + 1)
    return float(delta / (36 * max(1, rho)) + head + tail)


_ERRORS: dict[str, Callable[[float, float], float]] = {
    "corollary10": lambda delta, rho: 2 * float(corollary10_failure(delta)),
    "proposition11": lambda delta, rho: 2 * delta * float(scipy.special.zeta(4)) / 36,
    "proposition11-arms": lambda delta, rho: 4 * delta * float(scipy.special.zeta(4)) / 36,
    "theorem12": lambda delta, rho: 4 * float(corollary10_failure(delta / 2)),
    "theorem18": lambda delta, rho: 4 * _adaptive_entry_failure(delta, rho),
    "proposition19": lambda delta, rho: 2 * delta,
    "theorem20": lambda delta, rho: delta + 2 * float(corollary10_failure(delta / 3)),
}


def _error_of(statement: str, variance_ratio: float | None) -> Callable[[float], float]:
    if statement not in _ERRORS:
        raise refusal(
            "no_such_statement", statement=statement, suggestion=suggestion(statement, _ERRORS)
        )
    rho = variance_ratio or 0.0
    require(statement != "theorem18" or 0 < rho < np.inf, "domain.theorem18")
    return lambda delta: min(1.0, _ERRORS[statement](delta, rho))


def proved_error(
    statement: str, delta: ArrayLike, *, variance_ratio: float | None = None
) -> Floats:
    """The two-sided error that is proved when a statement is run with `delta`.

    Args:
        statement: corollary10 (also ETC), proposition11 (on a difference: ETC-MM),
            proposition11-arms (a radius for each of two arms), theorem12, theorem18, proposition19
            or theorem20.
        delta: The paper's constant, above 0 and at most 1.
        variance_ratio: sigma_user^2 / sigma_noise^2, which theorem18 needs.

    Example:
        >>> rate = proved_error("theorem20", 0.01)
        >>> print(f"{rate:.3g}")
        0.0507
    """
    errors: Floats = np.vectorize(_error_of(statement, variance_ratio))(
        probability(delta, "delta")
    )[()]
    return errors


def calibrate(statement: str, alpha: ArrayLike, *, variance_ratio: float | None = None) -> Floats:
    """The largest delta, at most 1, whose `proved_error` is within alpha.

    Args:
        statement: corollary10 (also ETC), proposition11 (on a difference: ETC-MM),
            proposition11-arms (a radius for each of two arms), theorem12, theorem18, proposition19
            or theorem20.
        alpha: The total two-sided error.
        variance_ratio: sigma_user^2 / sigma_noise^2, which theorem18 needs.

    Example:
        >>> delta = calibrate("theorem20", 0.05)
        >>> print(f"{delta:.3g}")
        0.00985
    """
    alpha = probability(alpha, "alpha")
    require(alpha < 1, "domain.alpha")
    deltas = [_calibrated(statement, float(each), variance_ratio) for each in alpha.flat]
    return np.reshape(deltas, alpha.shape)[()]


@lru_cache(maxsize=512)
def _calibrated(statement: str, alpha: float, variance_ratio: float | None) -> float:
    error = _error_of(statement, variance_ratio)
    if error(1.0) <= alpha:
        return 1.0
    low, high = np.log(alpha) - 60, 0.0
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if error(float(np.exp(middle))) <= alpha else (low, middle)
    return float(np.exp(low))
