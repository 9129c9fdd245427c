"""Array types, and the two operations that every layer needs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Progress = Callable[[float, str], None]
"""Told the share of a long job that is done, and what is being done."""


def no_progress(share: float, doing: str) -> None:
    """The progress callback of callers who do not watch."""


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is zero."""
    top, bottom = np.broadcast_arrays(top, bottom)
    result: Floats = np.divide(top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom != 0)
    return result


def previous(values: NDArray[Any], first: float = 0, axis: int = -1) -> NDArray[Any]:
    """Each look's value one look earlier, with `first` before look 1."""
    earlier = np.roll(values, 1, axis)
    np.moveaxis(earlier, axis, 0)[:1] = first
    return earlier
