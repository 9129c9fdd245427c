"""Bands as bars across a common zero line."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from abcore.views.comparisons import Comparison, Ends

_WIDEST = 4
"""A band is cut at this many times the median reach, so that it does not flatten the others."""


class Bar(NamedTuple):
    """Places are in per cent of the width, with zero at 50."""

    low: float
    estimate: float
    high: float
    is_cut_low: bool
    is_cut_high: bool


def bars_of(comparisons: Sequence[Comparison]) -> list[Bar | None]:
    """Lifts share one scale. A band that has no lift gets its own, in its metric's units."""
    lifts = [each.lift_ends for each in comparisons if each.lift_ends]
    bars: list[Bar | None] = []
    for each in comparisons:
        if each.lift_ends:
            bars.append(_bar(each.lift_ends, _scale(lifts)))
        elif each.difference_ends:
            bars.append(_bar(each.difference_ends, _scale([each.difference_ends])))
        else:
            bars.append(None)
    return bars


def _scale(bands: Sequence[Ends]) -> float:
    """Every bar keeps its end that is nearest to zero, which is what tells its side."""
    reaches = [max(-band.low, band.high) for band in bands]
    nearest = max(max(band.low, -band.high) for band in bands)
    return max(min(max(reaches), _WIDEST * median(reaches)), 1.25 * nearest) or 1


def _bar(ends: Ends, scale: float) -> Bar:
    low, estimate, high = (round(50 + 50 * min(max(each / scale, -1), 1), 2) for each in ends)
    return Bar(low, estimate, high, is_cut_low=ends.low < -scale, is_cut_high=ends.high > scale)
