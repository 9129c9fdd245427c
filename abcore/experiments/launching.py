"""Planning a next experiment, fixing its plan before there are data, and starting it."""

from typing import Any

from abcore.analysis.past_logs import PastLog
from abcore.analysis.planning import PowerAnalysis
from abcore.config.notation import OF_THE_METRIC, Fixed
from abcore.config.plan import PARTS, Plan, ResolvedPlan
from abcore.config.values import NO_COLUMN
from abcore.core import timeline
from abcore.core.messages import refusal
from abcore.core.work import Progress, no_progress
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import resolve_inputs
from abcore.experiments.record import About
from abcore.experiments.store.repository import PlannedExperiment

_CARRIED = (*PARTS["metric"], "metrics", "cluster", "min_looks", "futility")
"""These settings of the plan go on to the next experiment. How a past log was read does not."""
_OF_THE_LAST_TEST = ("horizon", "margin", "goal", "split", "control_share", "fixed")


def past_log(
    plan: Plan, data: object, progress: Progress = no_progress
) -> tuple[Plan, PastLog | None]:
    """Read the log that was given or that the plan's tables name, if there is one."""
    if data is None and not plan.tables:
        return plan, None
    asked, inputs = resolve_inputs(plan, data)
    draft = Experiment.draft("", inputs, asked)
    log = draft.as_past_log(progress)
    draft.pipeline.release()
    return asked, log


def next_plan(plan: Plan) -> Plan:
    """Keep an experiment's metrics and method for a next one, whose data may have a history."""
    return plan.without_declined().changed(**dict.fromkeys(_OF_THE_LAST_TEST))


def fixed_settings(planned: PowerAnalysis) -> dict[str, Any]:
    """Give the settings that were planned for, with the record that they were fixed now."""
    request = planned.request
    if not planned.length:
        raise refusal("no_length_to_fix", option="horizon")
    carried = {name: each for name, each in planned.plan.to_dict().items() if name in _CARRIED}
    fixed: dict[str, Any] = _metric_of(planned) | {
        "horizon": planned.length,
        "alpha": request.alpha,
        "margin": str(planned.margin),
        "control_share": request.control_share or 1 / request.arms,
        "goal": request.goal,
    }
    every = (planned.log.plan if planned.log else planned.plan).data.every
    if every not in (None, "day"):  # A window, a delay and the earliest verdict count in these.
        carried["every"] = every
    if request.population != "iid" and not request.effect.is_percent:
        fixed["metric"] = "per-period"  # The planner's amounts are then a day's.
    record = Fixed(timeline.now(), tuple(fixed.items())).to_dict()
    return carried | fixed | {"method": planned.plan.inference.method, "fixed": record}


def _metric_of(planned: PowerAnalysis) -> dict[str, Any]:
    """Give the metric's settings as single values, which is what the record of fixing holds.

    A covariate that the log had is among them, since the days count on it. That it had none is not.
    """
    log = planned.log
    if log and log.plan.data.summary:
        return {}
    own = (log.plan.restated() if log else planned.plan).to_dict()
    if own.get("covariate") == NO_COLUMN:
        del own["covariate"]
    found = {name: own[name] for name in OF_THE_METRIC if name in own}
    joiners = {"event": "=", "trigger": "="}
    return {
        name: joiners.get(name, ",").join(each) if isinstance(each, list) else each
        for name, each in found.items()
    }


def planned_experiment(about: About, settings: dict[str, Any]) -> PlannedExperiment:
    return PlannedExperiment(**about.checked().described(), settings=settings)


def joined_to_planned(plan: ResolvedPlan, waiting: PlannedExperiment) -> ResolvedPlan:
    """The plan of the first data, answerable to what was fixed, wherever it departs from that."""
    fixed = Plan.parse(waiting.settings)
    share = plan.design.control_share or fixed.design.control_share
    return plan.with_inference(fixed=fixed.inference.fixed).with_design(control_share=share)
