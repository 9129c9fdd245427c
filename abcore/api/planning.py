"""`abcore.plan` and `abcore.simulate`: what can be known before there are data."""

from typing import Any

from abcore.api.keywords import taking
from abcore.api.results import PlanResult, SimulationResult
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import gathered
from abcore.planning.planner import make_plan
from abcore.plans.documents import Document, merged_settings
from abcore.plans.plan import Plan
from abcore.plans.planning import PlanRequest
from abcore.plans.spec import Spec
from abcore.simulation.runner import run


@taking(PlanRequest.options())
def plan(*, data: object = None, plan: Document | None = None, **options: Any) -> PlanResult:
    """Users, days and the smallest detectable effect, for each method.

    `users` and `effect` are required, unless a log gives the users.

    Args:
        data: A log, in any form that `analyze` takes, with or without arms. It gives the baseline,
            the spread and the traffic, where those are left out.
        plan: How to read that log: a plan file's path, or `analyze`'s keywords as a mapping.
        **options: The options below.

    Raises:
        InputError: A setting is missing, or cannot be used.

    Example:
        >>> import abcore
        >>> result = abcore.plan(baseline=0.1, effect="20%", users=1000, horizon=14)
        >>> result.to_dict()["methods"][0]["days"]
        9
    """
    if data is not None or plan is not None:
        asked, inputs = gathered(Plan.parse(merged_settings(plan, {})), data)
        log = Experiment.draft("", inputs, asked)
        stated = {name: value for name, value in options.items() if value is not None}
        options = log.needing_no_arms().planner_inputs() | stated
    return PlanResult(make_plan(PlanRequest.parse(options)))


def simulate(spec: Document) -> SimulationResult:
    """Run each of a spec's strategies many times, in a world where the truth is known.

    Args:
        spec: A TOML or JSON file's path, or its contents as a mapping. docs/simulation.md lists
            the keys.

    Raises:
        InputError: The spec cannot run, or would take too long.

    Example:
        >>> import abcore
        >>> world = {"population": "iid", "means": {"A": 0, "B": 1}, "users": 100, "periods": 7}
        >>> result = abcore.simulate({"runs": 100, "world": world})
        >>> result.to_dict()["strategies"][0]["winner_rate"]
        1.0
    """
    return SimulationResult(run(Spec.read(spec)))
