"""`abcore plan`."""

import shlex
from argparse import Namespace
from typing import Any

import tomli_w

from abcore.base.figures import counted, quoted
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import OF_A_LOG, description, given
from abcore.experiments import launching
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import gathered
from abcore.messages import refusal
from abcore.messages.message import as_flag
from abcore.planning.planner import Planned, make_plan
from abcore.plans.plan import Plan
from abcore.plans.planning import PlanRequest
from abcore.plans.values import written
from abcore.store.record import About
from abcore.store.repository import Store
from abcore.views.planning import planned_payload, planned_text


def plan(arguments: Namespace) -> None:
    request = PlanRequest.parse(_from_log(arguments) | given(arguments, PlanRequest.options()))
    with progress_line() as progress:
        planned = make_plan(request, progress)
    if arguments.out or arguments.launch is not None:
        _fix(arguments, planned)
    if arguments.json:
        print_json(planned_payload(planned))
    else:
        print(planned_text(planned))


def _from_log(arguments: Namespace) -> dict[str, Any]:
    settings = given(arguments, OF_A_LOG)
    if not arguments.files:
        for option in settings:
            raise refusal("needs_a_log", option=option)
        return {}
    asked, inputs = gathered(Plan.parse(settings), arguments.files)
    log = Experiment.draft("", inputs, asked)
    with progress_line() as progress:
        found = log.needing_no_arms().planner_inputs(progress)
    flags = [as_flag(name, written(value)) for name, value in found.items() if value is not None]
    tell(f"From the log: {' '.join(flags)}")
    return found


def _fix(arguments: Namespace, planned: Planned) -> None:
    days = launching.length_of(planned, is_stated=arguments.horizon is not None)
    settings = launching.fixed_settings(planned, days)
    if arguments.out:
        write_file(arguments, arguments.out, tomli_w.dumps(settings).encode())
    if arguments.launch is not None:
        about = About(name=arguments.launch, **description(arguments))
        waiting = launching.waiting_for_data(about, settings)
        Store().write_waiting(waiting)
        command = f"abcore update {shlex.quote(waiting.name)} FILE"
        tell(f"Started {quoted(waiting.name)}. Give it its first data with: {command}")
    tell(f"The plan is fixed at {counted(days, 'day')}.")
