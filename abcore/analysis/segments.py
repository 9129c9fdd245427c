"""A metric by segment, and whether its effect differs between them. Neither decides anything."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.base.arrays import Bools, Floats, divide, first_true
from abcore.inference.bands import Band
from abcore.inference.heterogeneity import by_cochrans_q, by_overlap
from abcore.inference.sample_ratio import failing_look
from abcore.sums.clusters import are_clusters
from abcore.sums.looks import Looks


@dataclass(frozen=True, kw_only=True)
class Segment:
    by: str
    name: str
    bands: dict[int, Band]
    split_failed: bool


@dataclass(frozen=True, kw_only=True)
class Heterogeneity:
    by: str
    arm: int
    tested: int
    """This many segments have a band today."""
    look: int | None
    """The first at which the differences were shown to be unlike."""
    lift_look: int | None
    """This is the first look at which the lifts were shown to be unlike."""


def segments(analysis: Analysis, scored: Scored) -> list[Segment]:
    return [
        Segment(
            by=by,
            name=name,
            bands=bands,
            split_failed=_is_uneven(analysis, scored, scored.looks.segments[by, name]),
        )
        for (by, name), bands in scored.segment_bands.items()
    ]


def heterogeneity(analysis: Analysis, scored: Scored) -> list[Heterogeneity]:
    """Test each column and arm for an effect that differs by segment. The tests share alpha."""
    columns = list(dict.fromkeys(by for by, _ in scored.segment_bands))
    settings = scored.scorer.settings
    settings = replace(settings, error=settings.error / max(len(columns), 1))
    found = []
    for column in columns:
        own = [bands for (by, _), bands in scored.segment_bands.items() if by == column]
        suits_q = not scored.kind.is_ranked and not _shares_clusters(scored.looks, column)
        for arm in scored.bands:
            bands = [each[arm] for each in own]
            differs, lift_differs = (
                by_cochrans_q(bands, settings, as_lift=as_lift)
                if suits_q
                else by_overlap(bands, as_lift=as_lift)
                for as_lift in (False, True)
            )
            found.append(
                Heterogeneity(
                    by=column,
                    arm=arm,
                    tested=sum(not band.closed[analysis.current - 1] for band in bands),
                    look=_first(differs, analysis),
                    lift_look=_first(lift_differs, analysis),
                )
            )
    return found


def _first(holds: Bools, analysis: Analysis) -> int | None:
    return int(first_true(holds[: analysis.ended])) + 1 or None


def _shares_clusters(looks: Looks, column: str) -> bool:
    """Whether a cluster lies in several segments, whose estimates are then not independent."""
    apart = sum(
        each.entered[:, -1].sum() for (by, _), each in looks.segments.items() if by == column
    )
    return are_clusters(looks.moments) and bool(apart > looks.entered[:, -1].sum())


def _is_uneven(analysis: Analysis, scored: Scored, segment: Looks) -> bool:
    """A segment is held to the planned shares, so that a fault in another never blames it.

    Where the shares changed and none were stated, it must fit either an even split or everyone's.
    """
    assignment, tests = analysis.assignment, len(scored.looks.segments)
    new_users = np.diff(segment.entered.sum(0), prepend=0)

    def departs_from(counts_by_look: Floats) -> bool:
        expected = divide(counts_by_look, counts_by_look.sum(0), 0) @ new_users
        if not expected.sum() > 0:
            return False
        return bool(failing_look(segment.entered[:, -1:], expected / expected.sum(), tests))

    if assignment.schedule.has_changes and not analysis.plan.primary.trigger:
        return departs_from(assignment.planned_by_look)
    everyone = np.diff(scored.looks.entered, prepend=0)
    if assignment.schedule.has_changes:  # Those triggered at a look were assigned at any before.
        return departs_from(everyone)
    is_off_plan = bool(failing_look(segment.entered, assignment.schedule.shares[0], tests))
    if assignment.changed and not assignment.is_stated:
        return is_off_plan and departs_from(everyone)
    return is_off_plan
