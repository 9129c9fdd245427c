"""Always-valid p-values: the smallest alpha at which a band would exclude zero.

The chance that such a value ever falls under alpha, with no true effect, is that of the band ever
excluding zero. So it may be looked at as often as the band, and it always agrees with it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from abcore.core.arrays import Floats, divide
from abcore.stats.bands import Band

_SMALLEST = 1e-9
_LARGEST = 0.999
_TOLERANCE = 0.004
"""The search ends at a step this small, in normal quantiles. That is about 1% of a p-value."""
_MOST_STEPS = 30


def p_values(bands: Sequence[Band], look: int, alpha: float) -> Floats:
    """Give each band's p-value at a look, or NaN where there is no band.

    The bands must be of one method and one error, which is their share of `alpha`. A band that was
    given the paper's delta does not depend on alpha, and has no p-value.
    """
    found = np.full(len(bands), np.nan)
    places = [place for place, band in enumerate(bands) if not band.closed[look - 1]]
    settings = bands[0].settings
    if places and settings and not settings.delta:
        share = settings.error / alpha
        opened = [bands[place] for place in places]
        errors = _smallest_errors(opened, look, settings.error, share)
        alphas = np.where(errors / share > _LARGEST - _TOLERANCE, 1, errors / share)
        below, above = np.nextafter(alpha, [0, 1])
        is_clear = _clearances(opened, look) > 0
        found[places] = np.where(is_clear, np.minimum(alphas, below), np.maximum(alphas, above))
    return found


def _smallest_errors(bands: Sequence[Band], look: int, error: float, share: float) -> Floats:
    """Search by the secant method, for all the bands side by side.

    A band's width is nearly straight in the normal quantile of its error, so two steps mostly do.
    The ends of a band by ranks move in jumps, and are found by bisection.
    """
    loosest, start, strictest = -scipy.special.ndtri(
        np.array([_LARGEST * share, error, _SMALLEST * share]) / 2
    )
    clearance, quantile = _clearances(bands, look), np.full(len(bands), start)
    low, high = np.where(clearance > 0, start, loosest), np.where(clearance > 0, strictest, start)
    is_smooth = np.array([band.width.sides is None for band in bands])
    slope = np.array([band.half[look - 1] / (start + 1) for band in bands])
    for _ in range(_MOST_STEPS):
        step = divide(clearance, slope)
        is_usable = is_smooth & (slope > 0) & np.isfinite(step)
        guess = np.where(is_usable, np.clip(quantile + step, low, high), (low + high) / 2)
        moving = np.flatnonzero(np.abs(guess - quantile) > _TOLERANCE)
        if not len(moving):
            break
        errors = 2 * scipy.special.ndtr(-guess[moving])
        new = _clearances(_at_errors([bands[each] for each in moving.tolist()], errors), look)
        slope[moving] = (clearance[moving] - new) / (guess - quantile)[moving]
        quantile[moving], clearance[moving] = guess[moving], new
        low, high = np.where(clearance > 0, quantile, low), np.where(clearance > 0, high, quantile)
    smallest: Floats = 2 * scipy.special.ndtr(-guess)
    return smallest


def _at_errors(bands: Sequence[Band], errors: Floats) -> list[Band]:
    method, settings = bands[0].method, bands[0].settings
    assert method and settings
    contrasts = [band.contrast for band in bands]
    widths = method.widths(contrasts, [replace(settings, error=each) for each in errors])
    return list(map(Band, contrasts, widths))


def _clearances(bands: Sequence[Band], look: int) -> Floats:
    """Give how far each band's nearer end lies from zero. It is negative if zero is inside."""
    return np.array([max(band.low[look - 1], -band.high[look - 1]) for band in bands])
