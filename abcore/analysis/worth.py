"""What a result says of the future: an arm's worth, and the next experiment's inputs."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.config.requests import MAX_DAYS
from abcore.core.messages import refusal
from abcore.ingest.columns.arms import control_arm
from abcore.metrics.registry import kind_of
from abcore.stats.bands import Band
from abcore.stats.estimators import are_clusters, members
from abcore.stats.forecasts import Pace, planned_effect, share_kept
from abcore.stats.method import Population
from abcore.stats.paper_methods import estimated_variances
from abcore.stats.stopping import Outcome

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


def expected_effect(analysis: Analysis, evaluated: MetricResult, arm: int) -> Expected | None:
    """Give the effect to expect after launch, or None if there is no band that can be trusted."""
    if evaluated.kind.is_ranked:
        return None
    band, look, evaluator = (
        evaluated.bands[arm],
        analysis.shown_look(evaluated),
        evaluated.evaluator,
    )
    error = np.sqrt(band.contrast.variance[look - 1])
    if band.closed[look - 1] or not error > 0 or analysis.decision.outcome == Outcome.CHECK_DATA:
        return None
    typical_lift = analysis.plan.inference.typical_lift
    if typical_lift and evaluated.metric.is_primary:
        typical = typical_lift * abs(band.contrast.mean[0, look - 1]) / error
    else:
        pace = evaluator.pace(band, look)
        if not pace and analysis.timeline.counts_uploads:
            pace = Pace(narrowing=0)  # A first upload may well be all that there is to come.
        typical = planned_effect(
            band, evaluator.method, evaluator.settings_alone, look=look, pace=pace
        )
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
    by_look = primary.statistics.people.sum(0)[:look]
    served = by_look.sum() if primary.kind.averages_periods else by_look[-1]
    if timeline.is_single_look or timeline.counts_uploads or analysis.plan.design.cohort:
        return served, "experiment"
    if primary.kind.is_rate and look > 1 and primary.statistics.is_fixed_cohort:
        return served, "experiment"  # These users cannot convert again next month.
    days = analysis.aggregates.days_to(look)
    if primary.metric.complete_windows:
        waiting = analysis.aggregates.looks_to_wait * 7 / timeline.looks_in_a_week
        days = max(days - waiting, days / look)  # Later arrivals are not counted yet.
    return served * DAYS_IN_A_MONTH / days, "month" if timeline.is_dated else "30 periods"


def request_like(aggregates: Aggregates, now: datetime) -> dict[str, Any]:
    """The planner's inputs, from the control's level and spread and the traffic so far.

    A log without arms is all control. Outside the paper's per-period model, users count as
    observed once, with today's values. A file without time says nothing of traffic.
    """
    plan, arms, timeline, statistics = (
        aggregates.plan,
        aggregates.arms,
        aggregates.timeline,
        aggregates.statistics[0],
    )
    look, kind = timeline.ended(now) or timeline.count, kind_of(plan.primary)
    if kind.is_ranked:
        raise refusal("plan_of_quantile")
    at = look - 1
    control = arms.index(control_arm(arms, plan.design.control)) if len(arms) > 1 else 0
    contrast = kind.contrast(statistics, control, control).observed
    baseline, variance = contrast.mean[0, at], contrast.user_variance[0, at]
    if not variance > 0:
        raise refusal("nothing_to_plan_from")
    # Users who are randomised together say as little as fewer users with a wider spread would.
    cluster_size = members(statistics.moments)[:, at].sum() / statistics.moments.users[:, at].sum()
    variance *= cluster_size
    users, days = statistics.entered[:, at].sum() * cluster_size, aggregates.days_to(look)

    population, sigma_user, sigma_noise = "iid", None, variance**0.5
    is_panel = Population.of(statistics, averages_periods=kind.averages_periods).is_panel
    if is_panel and at and timeline.grain in ("day", "period"):
        population = "static" if statistics.is_fixed_cohort else "growing"
        sigma_user, sigma_noise = (each[0, at] ** 0.5 for each in estimated_variances(contrast))
        baseline /= contrast.period_scale[at]
    elif kind.is_rate and not (statistics.has_covariate or are_clusters(statistics.moments)):
        sigma_noise = None
    found: dict[str, Any] = {
        "population": population,
        "baseline": _rounded(baseline),
        "sigma_user": _rounded(sigma_user),
        "sigma_noise": _rounded(sigma_noise),
        "arms": max(len(arms), 2),
        "alpha": plan.inference.alpha,
    }
    if timeline.is_single_look or timeline.counts_uploads:
        return found
    wait = aggregates.looks_to_wait * 7 / timeline.looks_in_a_week
    found["wait"] = min(math.ceil(wait), MAX_DAYS - 1) if plan.primary.complete_windows else None
    return found | {"users": _rounded(users if population == "static" else users / days)}


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
