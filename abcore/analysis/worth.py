"""What an arm can be expected to bring after launch. None of this decides anything."""

from dataclasses import dataclass

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.inference.bands import Band
from abcore.inference.decision import Outcome
from abcore.planning.pace import Pace
from abcore.planning.shrinking import planned_effect, share_kept

DAYS_IN_A_MONTH = 30


@dataclass(frozen=True, kw_only=True)
class Expected:
    """Today's estimate, shrunk toward zero."""

    difference: float
    lift: float


@dataclass(frozen=True, kw_only=True)
class Worth:
    """The change in the metric's total, if all of the experiment's traffic went to one arm."""

    expected: float
    worst: float
    best: float
    per: str
    """ "month"; "30 periods" where time has no dates; "experiment" where traffic is unknown."""


def expected_effect(analysis: Analysis, scored: Scored, arm: int) -> Expected | None:
    """Give the effect to expect after launch, or None if there is no band that can be trusted."""
    if scored.kind.is_ranked:
        return None
    band, look, scorer = scored.bands[arm], analysis.shown_look(scored), scored.scorer
    error = np.sqrt(band.contrast.variance[look - 1])
    if band.closed[look - 1] or not error > 0 or analysis.decision.outcome == Outcome.CHECK_DATA:
        return None
    typical_lift = analysis.plan.decision.typical_lift
    if typical_lift and scored.metric.is_primary:
        typical = typical_lift * abs(band.contrast.mean[0, look - 1]) / error
    else:
        pace = scorer.pace(band, look)
        if not pace and analysis.timeline.counts_uploads:
            pace = Pace(narrowing=0)  # A first upload may well be all that there is to come.
        typical = planned_effect(band, scorer.method, scorer.settings_alone, look=look, pace=pace)
    kept = share_kept(typical)
    difference, lift = (_shrunk(band, look, kept, as_lift=each) for each in (False, True))
    return Expected(difference=difference, lift=lift)


def _shrunk(band: Band, look: int, kept: float, *, as_lift: bool) -> float:
    """No further than the band's end: a result so far from zero has refuted what was assumed."""
    estimate, low, high = (each[look - 1] for each in band.figures(as_lift=as_lift))
    return float(np.fmin(np.fmax(kept * estimate, low), high) if np.isfinite(estimate) else np.nan)


def worth_of(analysis: Analysis, arm: int) -> Worth | None:
    """Give an arm's worth in the primary metric.

    It is None without a band, or if values have no total.
    """
    primary = analysis.primary
    expected = expected_effect(analysis, primary, arm)
    if not expected or not (primary.kind.adds_up or analysis.plan.data.summary):
        return None
    look = analysis.shown_look(primary)
    scale, per = _traffic(analysis, look)
    band = primary.bands[arm]
    worst, best = (scale * band.low[look - 1], scale * band.high[look - 1])[:: primary.metric.sign]
    return Worth(expected=scale * expected.difference, worst=worst, best=best, per=per)


def _traffic(analysis: Analysis, look: int) -> tuple[float, str]:
    """What a difference per user is multiplied by, and the stretch of time that this covers."""
    primary, timeline = analysis.primary, analysis.timeline
    by_look = primary.looks.people.sum(0)[:look]
    served = by_look.sum() if primary.kind.averages_periods else by_look[-1]
    if timeline.is_single_look or timeline.counts_uploads or analysis.plan.design.cohort:
        return served, "experiment"
    if primary.kind.is_rate and look > 1 and primary.looks.is_fixed_cohort:
        return served, "experiment"  # These users cannot convert again next month.
    days = analysis.measured.days_to(look)
    if primary.metric.complete_windows:
        waiting = analysis.measured.looks_to_wait * 7 / timeline.looks_in_a_week
        days = max(days - waiting, days / look)  # Later arrivals are not counted yet.
    return served * DAYS_IN_A_MONTH / days, "month" if timeline.is_dated else "30 periods"
