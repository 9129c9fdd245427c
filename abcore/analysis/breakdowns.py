"""The primary metric by segment, and by time since entry. Neither decides anything."""

from dataclasses import dataclass, replace

from abcore.analysis.judged import Analysis
from abcore.inference.bands import Band, bands_of
from abcore.inference.sample_ratio import failing_look
from abcore.methods.table import METHODS
from abcore.sums.contrast import contrast_of
from abcore.sums.looks import Looks


@dataclass(frozen=True, kw_only=True)
class Segment:
    name: str
    bands: dict[int, Band]
    split_failed: bool


def segments(analysis: Analysis) -> list[Segment]:
    """Spending bands with alpha shared between the segments, so that all hold together."""
    by_name = analysis.measured.segments
    settings = replace(analysis.settings, error=analysis.settings.error / max(len(by_name), 1))
    found = []
    for name, looks in by_name.items():
        contrasts = analysis.primary.kind.contrasts(looks, analysis.control)
        bands = bands_of(contrasts, METHODS["spending"], settings)
        failed_at = failing_look(looks.entered, analysis.shares, tests=len(by_name))
        found.append(Segment(name=name, bands=bands, split_failed=failed_at is not None))
    return found


def has_ages(analysis: Analysis) -> bool:
    return analysis.primary.looks.by_age is not None and analysis.timeline.count > 1


def by_age(analysis: Analysis) -> dict[int, Band]:
    """For each arm, the difference in each period since entry, for ages up to the horizon.

    A user reaches each age once, so the normal mixture is valid however often it is looked at.
    Alpha is shared between all the ages that the plan could show.
    """
    moments = analysis.primary.looks.by_age
    if moments is None or not has_ages(analysis):
        return {}
    horizon = analysis.settings.horizon
    ages = min(horizon, analysis.plan.primary.window or horizon)
    looks = Looks(moments=moments[:, :ages], entered=moments.users[:, :ages])
    contrasts = {arm: contrast_of(looks, analysis.control, arm) for arm in analysis.primary.bands}
    settings = replace(analysis.settings, error=analysis.settings.error / ages)
    return bands_of(contrasts, METHODS["mixture"], settings)
