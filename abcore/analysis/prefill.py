"""What a log says about the next experiment on the same users."""

from typing import Any

from abcore.analysis.judged import Analysis
from abcore.errors import InputError
from abcore.inference.sigmas import estimated_variances, period_scale


def request_like(analysis: Analysis) -> dict[str, Any]:
    """The planner's inputs, from the control's level and spread and the traffic so far.

    Outside the paper's per-period model, users count as observed once, with the values that they have today.
    """
    pair, looks, timeline = analysis.primary.bands[analysis.leading_arm].pair, analysis.primary.looks, analysis.timeline
    at = analysis.current - 1
    if not pair.user_variance[0, at] > 0:
        raise InputError("The open experiment's control has no spread to plan from yet. Type the figures in.")
    users, days = (
        float(looks.moments.users[:, at].sum()),
        analysis.current * (7 / timeline.looks_in_a_week if timeline.is_dated else 1),
    )
    found: dict[str, Any] = {
        "population": "iid",
        "users": users / days,
        "baseline": pair.mean[0, at],
        "sigma_user": None,
    }
    if looks.within is not None and at and timeline.unit in ("day", "period"):
        between, within = (each[0, at] for each in estimated_variances(pair))
        found |= {"population": "static", "users": users} if looks.is_fixed_cohort else {"population": "growing"}
        found |= {
            "baseline": pair.mean[0, at] / period_scale(pair)[: at + 1][-1],
            "sigma_user": between**0.5,
            "sigma_noise": within**0.5,
        }
    else:
        is_rate = looks.metric == "conversion" and not looks.has_covariate
        found["sigma_noise"] = None if is_rate else pair.user_variance[0, at] ** 0.5
    rounded = {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in found.items()}
    return rounded | {"arms": len(analysis.arms), "alpha": analysis.options.alpha}
