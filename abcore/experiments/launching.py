"""Fixing a plan before there are data, and starting an experiment with it."""

from typing import Any

from abcore.base import timeline
from abcore.planning.planner import Planned
from abcore.plans.fixing import OF_THE_METRIC, Fixed
from abcore.plans.plan import Plan, ResolvedPlan
from abcore.store.record import About
from abcore.store.waiting import Waiting


def length_of(planned: Planned, *, is_stated: bool) -> int:
    """The days that were asked for; or, if none were, the days that the plan needs."""
    needed = planned.methods[0].days
    return planned.request.horizon if is_stated or not needed else needed


def fixed_settings(planned: Planned, days: int, log: ResolvedPlan | None = None) -> dict[str, Any]:
    """A plan's settings, with the record that they were fixed now. The effect is the margin.

    `log` is the plan under which a log was read for the planner, whose metric is then fixed too.
    """
    request = planned.request
    settings: dict[str, Any] = {
        "horizon": days,
        "alpha": request.alpha,
        "margin": str(request.effect),
        "control_share": request.control_share or 1 / request.arms,
    }
    settings |= _metric_of(log) if log else {}
    if request.population != "iid" and not request.effect.is_percent:
        settings["metric"] = "per-period"  # The planner's amounts are then a day's.
    method = planned.methods[0].method.name
    fixed = Fixed(timeline.now(), tuple(settings.items()))
    return settings | {"method": method, "fixed": fixed.to_dict()}


def _metric_of(log: ResolvedPlan) -> dict[str, Any]:
    """Give the metric's settings as single values, which is what the record of fixing holds."""
    if log.data.summary:
        return {}
    own = log.restated().to_dict()
    found = {name: own[name] for name in OF_THE_METRIC if name in own}
    joiners = {"value": ",", "event": "=", "trigger": "="}
    return {k: joiners[k].join(each) if k in joiners else each for k, each in found.items()}


def waiting_for_data(about: About, settings: dict[str, Any]) -> Waiting:
    return Waiting(**about.checked().described(), settings=settings)


def joined(plan: ResolvedPlan, waiting: Waiting) -> ResolvedPlan:
    """The plan of the first data, answerable to what was fixed, wherever it departs from that."""
    fixed = Plan.parse(waiting.settings)
    share = plan.design.control_share or fixed.design.control_share
    return plan.with_decision(fixed=fixed.decision.fixed).with_design(control_share=share)
