"""Whether an effect differs between segments, at an error that holds over all looks."""

from collections.abc import Sequence

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats, divide
from abcore.bounds.spending import error_spent
from abcore.inference.bands import Band
from abcore.inference.settings import Settings


def by_cochrans_q(bands: Sequence[Band], settings: Settings, *, as_lift: bool = False) -> Bools:
    """Tell at each look whether the effects differ, by Cochran's Q. Each look is tested at its own
    part of the error, among the segments with a band.

    A segment's variance is estimated, so it is widened as Student's t is at that look's level.
    """
    estimate, variance = np.stack([_effect(band, as_lift) for band in bands], axis=1)
    counts = np.stack([band.closed == 0 for band in bands]) & (variance > 0)
    level = _levels(counts.sum(0) > 1, settings)
    tail = np.where(level > 0, level, 0.5) / 2
    freedom = np.stack([band.contrast.degrees_of_freedom for band in bands])
    widening = (scipy.special.stdtrit(freedom, tail) / scipy.special.ndtri(tail)) ** 2
    weight = np.where(counts, divide(1, variance * widening), 0)
    estimate = np.where(counts, estimate, 0)
    common = divide((weight * estimate).sum(0), weight.sum(0), 0)
    q = (weight * (estimate - common) ** 2).sum(0)
    differs: Bools = scipy.special.chdtrc(np.maximum(counts.sum(0) - 1, 1), q) < level
    return differs


def by_overlap(bands: Sequence[Band], *, as_lift: bool = False) -> Bools:
    """Tell at each look whether bands that hold together share no point.

    This needs no independence.
    """
    _, low, high = np.stack([band.figures(as_lift=as_lift) for band in bands], axis=1)
    return np.asarray(np.fmax.reduce(low) > np.fmin.reduce(high))


def _effect(band: Band, as_lift: bool) -> tuple[Floats, Floats]:
    """Give the estimate and its variance. A lift is taken as the logarithm of the ratio."""
    contrast = band.contrast
    if not as_lift:
        return contrast.estimate, contrast.variance
    mean = np.where((contrast.mean > 0).all(0), contrast.mean, np.nan)
    larger_by = divide(contrast.variance, contrast.mean_variance.sum(0))
    return np.log(mean[1] / mean[0]), larger_by * (contrast.mean_variance / mean**2).sum(0)


def _levels(is_tested: Bools, settings: Settings) -> Floats:
    """What each tested look may spend: all that has come due since the last such look."""
    spent = np.full(len(is_tested), settings.error)
    if not settings.is_single_look:
        spent = error_spent(np.arange(1.0, len(is_tested) + 1), settings.horizon, settings.error)
    levels = np.zeros(len(is_tested))
    levels[is_tested] = np.diff(spent[is_tested], prepend=0)
    return levels
