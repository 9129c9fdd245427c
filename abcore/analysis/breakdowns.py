"""The primary metric by segment, and by time since entry. Neither decides anything."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.base.arrays import divide
from abcore.inference.bands import Band, bands_of
from abcore.inference.sample_ratio import failing_look
from abcore.methods.table import METHODS
from abcore.sums.comparing import contrast_of
from abcore.sums.looks import Looks, Strata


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
        compared = replace(looks, stratified_from=analysis.assignment.stratified_from)
        contrasts = analysis.primary.kind.contrasts(compared, analysis.control)
        bands = bands_of(contrasts, METHODS["spending"], settings)
        found.append(Segment(name=name, bands=bands, split_failed=_is_uneven(analysis, looks)))
    return found


def _is_uneven(analysis: Analysis, segment: Looks) -> bool:
    """Where the shares changed, a segment is held to everyone's shares when its users entered."""
    assignment, tests = analysis.assignment, len(analysis.measured.segments)
    if not (assignment.changed or assignment.schedule.has_changes):
        return bool(failing_look(segment.entered, assignment.schedule.shares[0], tests))
    new = np.diff(assignment.entered, prepend=0)
    expected = divide(new, new.sum(0), 0) @ np.diff(segment.entered.sum(0), prepend=0)
    if not expected.sum() > 0:
        return False
    return bool(failing_look(segment.entered[:, -1:], expected / expected.sum(), tests))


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
    if (strata := analysis.primary.looks.strata) and strata.by_age:
        looks = replace(
            looks,
            strata=Strata(moments=strata.by_age.head(ages)),
            stratified_from=dict.fromkeys(analysis.assignment.stratified_from, 0),
        )
    contrasts = {arm: contrast_of(looks, analysis.control, arm) for arm in analysis.primary.bands}
    settings = replace(analysis.settings, error=analysis.settings.error / ages)
    return bands_of(contrasts, METHODS["mixture"], settings)
