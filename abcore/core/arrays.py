"""Array types, and the operations on them that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Keys = Ints
"""These are hashes of ids, as unsigned numbers."""


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is zero."""
    quotient = np.full(np.broadcast(top, bottom).shape, float(otherwise))
    np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))
    return quotient


def previous(values: NDArray[Any], first: float = 0, axis: int = -1) -> NDArray[Any]:
    """Each look's value one look earlier, with `first` before look 1."""
    earlier = np.empty_like(values)
    target = earlier.swapaxes(axis, -1)
    target[..., :1] = first
    target[..., 1:] = values.swapaxes(axis, -1)[..., :-1]
    return earlier


def first_true(flags: ArrayLike) -> Ints:
    """The index of the first look at which something holds, or -1."""
    holds = np.asarray(flags)
    if not holds.shape[-1]:
        return np.full(holds.shape[:-1], -1)
    return np.where(holds.any(-1), holds.argmax(-1), -1)


def sorting_order(keys: Ints) -> Ints:
    """Give a stable `argsort` of keys that are not negative.

    Sorting the keys with their places packed in is several times faster.
    """
    bits = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + bits > 62:
        return np.argsort(keys, kind="stable")
    packed = keys << bits | np.arange(len(keys))
    packed.sort()
    return packed & ((1 << bits) - 1)


def distinct(keys: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Give `np.unique` with its inverse, for keys whose sorting order is known."""
    ordered = keys.take(order)
    is_new = ordered != previous(ordered, -1)
    inverse = np.empty(len(keys), np.intp)
    inverse[order] = is_new.cumsum() - 1
    return ordered.compress(is_new), inverse
