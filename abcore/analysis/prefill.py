"""What a log says about the next experiment on the same users."""

import math
from datetime import datetime
from typing import Any

from abcore.analysis.measured import Measured
from abcore.inference.method import Population
from abcore.inference.sigmas import estimated_variances
from abcore.messages import refusal
from abcore.metrics.kinds import kind_of
from abcore.plans.planning import MAX_DAYS
from abcore.schema.arms import control_arm
from abcore.sums.clusters import are_clusters, members


def request_like(measured: Measured, now: datetime) -> dict[str, Any]:
    """The planner's inputs, from the control's level and spread and the traffic so far.

    A log without arms is all control. Outside the paper's per-period model, users count as
    observed once, with today's values. A file without time says nothing of traffic.
    """
    plan, arms, timeline, looks = measured.plan, measured.arms, measured.timeline, measured.looks[0]
    look, kind = timeline.ended(now) or timeline.count, kind_of(plan.primary)
    if kind.is_ranked:
        raise refusal("plan_of_quantile")
    at = look - 1
    control = arms.index(control_arm(arms, plan.design.control)) if len(arms) > 1 else 0
    contrast = kind.contrast(looks, control, control).observed
    baseline, variance = contrast.mean[0, at], contrast.user_variance[0, at]
    if not variance > 0:
        raise refusal("nothing_to_plan_from")
    # Users who are randomised together say as little as fewer users with a wider spread would.
    cluster_size = members(looks.moments)[:, at].sum() / looks.moments.users[:, at].sum()
    variance *= cluster_size
    users, days = looks.entered[:, at].sum() * cluster_size, measured.days_to(look)

    population, sigma_user, sigma_noise = "iid", None, variance**0.5
    is_panel = Population.of(looks, averages_periods=kind.averages_periods).is_panel
    if is_panel and at and timeline.unit in ("day", "period"):
        population = "static" if looks.is_fixed_cohort else "growing"
        sigma_user, sigma_noise = (each[0, at] ** 0.5 for each in estimated_variances(contrast))
        baseline /= contrast.period_scale[at]
    elif kind.is_rate and not (looks.has_covariate or are_clusters(looks.moments)):
        sigma_noise = None
    found: dict[str, Any] = {
        "population": population,
        "baseline": _rounded(baseline),
        "sigma_user": _rounded(sigma_user),
        "sigma_noise": _rounded(sigma_noise),
        "arms": max(len(arms), 2),
        "alpha": plan.decision.alpha,
    }
    if timeline.is_single_look or timeline.counts_uploads:
        return found
    wait = measured.looks_to_wait * 7 / timeline.looks_in_a_week
    found["wait"] = min(math.ceil(wait), MAX_DAYS - 1) if plan.primary.complete_windows else None
    return found | {"users": _rounded(users if population == "static" else users / days)}


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
