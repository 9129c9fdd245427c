"""Array types, and the operations on them that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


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
