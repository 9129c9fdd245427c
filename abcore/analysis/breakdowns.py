"""A result in its parts: by time since entry, by funnel step and by segment.

None decides anything.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.core.arrays import Bools, Floats, divide, first_true
from abcore.stats.bands import Band, bands_of, by_cochrans_q, by_overlap, by_walds_test
from abcore.stats.comparison import contrast_of
from abcore.stats.estimators import are_clusters
from abcore.stats.method import Settings
from abcore.stats.registry import METHODS
from abcore.stats.sufficient import Statistics, Strata
from abcore.stats.traffic import failing_look


def has_ages(analysis: Analysis) -> bool:
    return analysis.primary.statistics.by_age is not None and analysis.timeline.count > 1


def by_age(analysis: Analysis) -> dict[int, Band]:
    """Give each arm a band for its difference in each period since entry, up to the horizon.

    A user reaches each age once, so the normal mixture is valid however often it is looked at.
    Alpha is shared between all the ages that the plan could show.
    """
    moments = analysis.primary.statistics.by_age
    if moments is None or not has_ages(analysis):
        return {}
    horizon, window = analysis.settings.horizon, analysis.plan.primary.window
    ages = min(horizon, window if isinstance(window, int) else horizon)
    statistics = Statistics(moments=moments[:, :ages], entered=moments.users[:, :ages])
    whole = analysis.primary.statistics
    if (strata := whole.strata) and strata.by_age:
        statistics = replace(
            statistics,
            strata=Strata(moments=strata.by_age.head(ages), may_join=strata.may_join),
            is_stratified=whole.is_stratified,
        )
    if whole.plain_looks is not None:  # Ages are all of the last look.
        statistics = replace(
            statistics, plain_looks=np.where(whole.plain_looks < whole.count, 0, ages)
        )
    contrasts = {
        arm: contrast_of(statistics, analysis.control, arm) for arm in analysis.primary.bands
    }
    settings = replace(analysis.settings, error=analysis.settings.error / ages)
    return bands_of(contrasts, METHODS["mixture"], settings)


@dataclass(frozen=True, kw_only=True)
class FunnelStep:
    name: str
    bands: dict[int, Band]
    """Each arm has a band for reaching this step, over all of its users."""
    continued: dict[int, Floats]
    """For each arm, this is the share who went on from the step before, shaped (2, looks).

    They are not the same users in both arms, so it only describes.
    """


def steps_of(evaluated: MetricResult) -> list[FunnelStep]:
    """List a funnel's steps. Any other metric has none."""
    if not evaluated.metric.funnel:
        return []
    earlier = evaluated.statistics.steps
    by_step = [*(evaluated.exploratory(each, len(earlier)) for each in earlier), evaluated.bands]
    reached = [{arm: band.contrast.observed_mean for arm, band in own.items()} for own in by_step]
    everyone: dict[int, Floats] = dict.fromkeys(evaluated.bands, np.ones(1))
    before = [everyone, *reached]
    return [
        FunnelStep(
            name=name,
            bands=by_step[place],
            continued={
                arm: divide(reached[place][arm], before[place][arm]) for arm in evaluated.bands
            },
        )
        for place, name in enumerate(evaluated.metric.funnel.labels)
    ]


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


def segments(analysis: Analysis, evaluated: MetricResult) -> list[Segment]:
    return [
        Segment(
            by=by,
            name=name,
            bands=bands,
            split_failed=_is_uneven(analysis, evaluated, evaluated.statistics.segments[by, name]),
        )
        for (by, name), bands in evaluated.segment_bands.items()
    ]


def heterogeneity(analysis: Analysis, evaluated: MetricResult) -> list[Heterogeneity]:
    """Test each column and arm for an effect that differs by segment. The tests share alpha."""
    columns = list(dict.fromkeys(by for by, _ in evaluated.segment_bands))
    settings = evaluated.evaluator.settings
    settings = replace(settings, error=settings.error / max(len(columns), 1))
    found = []
    for column in columns:
        own = [bands for (by, _), bands in evaluated.segment_bands.items() if by == column]
        for arm in evaluated.bands:
            bands = [each[arm] for each in own]
            test = _test_for(analysis, evaluated, column, arm, bands, settings)
            differs, lift_differs = test(as_lift=False), test(as_lift=True)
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


def _test_for(
    analysis: Analysis,
    evaluated: MetricResult,
    column: str,
    arm: int,
    bands: Sequence[Band],
    settings: Settings,
) -> Callable[..., Bools]:
    """Choose the sharpest test that holds.

    Where clusters span segments, the correlations are those of plain means, which a ramp biases.
    """
    statistics = evaluated.statistics
    if evaluated.kind.is_ranked:
        return partial(by_overlap, bands)
    if not _shares_clusters(statistics, column):
        return partial(by_cochrans_q, bands, settings)
    if column not in statistics.correlations or analysis.assignment.changed:
        return partial(by_overlap, bands)
    parts = (each for (by, _), each in statistics.segments.items() if by == column)
    plain = [
        replace(band, contrast=evaluated.kind.contrast(part, analysis.control, arm, adjust=False))
        for band, part in zip(bands, parts, strict=True)
    ]
    correlations = statistics.correlations[column][[analysis.control, arm]]
    return partial(by_walds_test, plain, correlations, settings)


def _first(holds: Bools, analysis: Analysis) -> int | None:
    return int(first_true(holds[: analysis.ended])) + 1 or None


def _shares_clusters(statistics: Statistics, column: str) -> bool:
    """Whether a cluster lies in several segments, whose estimates are then not independent."""
    apart = sum(
        each.entered[:, -1].sum() for (by, _), each in statistics.segments.items() if by == column
    )
    return are_clusters(statistics.moments) and bool(apart > statistics.entered[:, -1].sum())


def _is_uneven(analysis: Analysis, evaluated: MetricResult, segment: Statistics) -> bool:
    """A segment is held to the planned shares, so that a fault in another never blames it.

    Where the shares changed and none were stated, it must fit either an even split or everyone's.
    """
    assignment, tests = analysis.assignment, len(evaluated.statistics.segments)
    new_users = np.diff(segment.entered.sum(0), prepend=0)

    def departs_from(counts_by_look: Floats) -> bool:
        expected = divide(counts_by_look, counts_by_look.sum(0), 0) @ new_users
        if not expected.sum() > 0:
            return False
        return bool(failing_look(segment.entered[:, -1:], expected / expected.sum(), tests))

    if assignment.schedule.has_changes and not analysis.plan.primary.trigger:
        return departs_from(assignment.planned_by_look)
    everyone = np.diff(evaluated.statistics.entered, prepend=0)
    if assignment.schedule.has_changes:  # Those triggered at a look were assigned at any before.
        return departs_from(everyone)
    is_off_plan = bool(failing_look(segment.entered, assignment.schedule.shares[0], tests))
    if assignment.changed and not assignment.is_stated:
        return is_off_plan and departs_from(everyone)
    return is_off_plan
