"""The primary metric by segment, and by time since entry. Both are exploratory: neither decides anything."""

from dataclasses import dataclass, replace

from abcore.analysis.judged import Analysis
from abcore.inference.bands import Band, bands_of
from abcore.inference.methods import METHODS
from abcore.inference.sample_ratio import failing_look
from abcore.looks.sums import Looks


@dataclass(frozen=True)
class Segment:
    name: str
    bands: dict[int, Band]
    split_failed: bool


def segments(analysis: Analysis) -> list[Segment]:
    """Spending bands with alpha shared between the segments, so that all hold together at every look."""
    found = analysis.measured.segments
    settings = replace(analysis.settings, error=analysis.settings.error / max(len(found), 1))
    return [
        Segment(
            name,
            bands_of(looks, analysis.control, METHODS["spending"], settings),
            failing_look(looks.entered, analysis.shares, len(found)) is not None,
        )
        for name, looks in found.items()
    ]


def by_age(analysis: Analysis) -> dict[int, Band] | None:
    """The difference in each period since entry, for ages up to the horizon.

    A user reaches each age once, so the normal mixture is valid however often it is looked at. Alpha is shared
    between all the ages that the plan could show.
    """
    moments = analysis.primary.looks.by_age
    if moments is None or analysis.timeline.count < 2:
        return None
    ages = min(analysis.settings.horizon, analysis.options.window or analysis.settings.horizon)
    moments = moments[:, :ages]
    settings = replace(analysis.settings, error=analysis.settings.error / ages)
    return bands_of(Looks("mean", moments, moments.users), analysis.control, METHODS["mixture"], settings)
