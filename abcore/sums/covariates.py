"""Adjustment for what was known of users at entry (CUPED)."""

from collections.abc import Sequence

import numpy as np

from abcore.base.arrays import Bools, Floats, divide
from abcore.sums.moments import Moments, outer

COVARIATE = "covariate"
NO_COVARIATE = "no covariate"
NAMES = (COVARIATE, NO_COVARIATE)
ROUNDING = 1e-11
"""A spread this small beside the values themselves is rounding, not variation."""


def covariates_among(names: Sequence[str]) -> list[str]:
    """With several covariates or with labels, the values' names go on to say which."""
    return [name for name in names if name.startswith(NAMES)]


def varies(moments: Moments, name: str) -> Bools:
    """Whether a value differs between users."""
    rounding = moments.users * (ROUNDING * moments.mean_of(name)) ** 2
    return np.greater(moments.squares_of(name), rounding)


def slopes(pooled: Moments, gradient: Floats) -> Floats:
    """Least squares of the metric on the covariates. Shaped like `mean`, 0 for other values."""
    names = covariates_among(pooled.names)
    places = [pooled.names.index(name) for name in names]
    with_all = pooled.squares[..., places, :]
    own = with_all[..., places]
    spread = np.sqrt(np.maximum(np.diagonal(own, axis1=-2, axis2=-1), 0))
    scale = divide(np.stack([varies(pooled, name) for name in names], axis=-1), spread, 0)
    scales = outer(scale, scale)
    inverse = np.linalg.pinv(own * scales, rcond=1e-9, hermitian=True) * scales
    found = np.zeros(pooled.mean.shape)
    found[..., places] = np.einsum("...ij,...jk,...k->...i", inverse, with_all, gradient)
    return found
