"""Checks on a formula's arguments, and the numerical inverse of a radius."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from abcore.base.arrays import Bools, Floats
from abcore.messages import InputError, say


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
