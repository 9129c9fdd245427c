"""What a log says about the next experiment on the same users."""

from typing import Any

from abcore.analysis.judged import Analysis
from abcore.inference.sigmas import estimated_variances
from abcore.messages import refusal


def request_like(analysis: Analysis) -> dict[str, Any]:
    """The planner's inputs, from the control's level and spread and the traffic so far.

    Outside the paper's per-period model, users count as observed once, with today's values.
    """
    primary, timeline, at = analysis.primary, analysis.timeline, analysis.current - 1
    contrast = primary.bands[analysis.leading_arm].contrast.observed
    baseline, variance = contrast.mean[0, at], contrast.user_variance[0, at]
    if not variance > 0:
        raise refusal("nothing_to_plan_from")
    users = primary.looks.moments.users[:, at].sum()
    days = analysis.current * 7 / timeline.looks_in_a_week

    population, sigma_user, sigma_noise = "iid", None, variance**0.5
    if primary.population.is_panel and at and timeline.unit in ("day", "period"):
        population = "static" if primary.looks.is_fixed_cohort else "growing"
        sigma_user, sigma_noise = (each[0, at] ** 0.5 for each in estimated_variances(contrast))
        baseline /= contrast.period_scale[at]
    elif primary.kind.is_rate and not primary.looks.has_covariate:
        sigma_noise = None
    return {
        "population": population,
        "users": _rounded(users if population == "static" else users / days),
        "baseline": _rounded(baseline),
        "sigma_user": _rounded(sigma_user),
        "sigma_noise": _rounded(sigma_noise),
        "arms": len(analysis.arms),
        "alpha": analysis.plan.decision.alpha,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")
