"""`abcore plan`."""

import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from abcore.base.figures import counted, percent, quoted
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import OF_A_LOG, description, given
from abcore.experiments import launching
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import gathered
from abcore.messages import refusal
from abcore.messages.message import as_flag
from abcore.planning.planner import Planned, make_plan
from abcore.plans.documents import read_document
from abcore.plans.fixing import FIXED_SETTINGS
from abcore.plans.plan import Plan, ResolvedPlan
from abcore.plans.planning import PlanRequest
from abcore.plans.values import written
from abcore.store.record import About
from abcore.store.repository import Store
from abcore.views.planning import planned_payload, planned_text


def plan(arguments: Namespace) -> None:
    log = _log(arguments)
    request = PlanRequest.parse(_from_log(log) | given(arguments, PlanRequest.options()))
    with progress_line() as progress:
        planned = make_plan(request, progress)
        if (arguments.out or arguments.launch is not None) and arguments.horizon is None:
            days = launching.length_of(planned, is_stated=False)
            planned = make_plan(replace(request, horizon=days), progress)
    if arguments.out or arguments.launch is not None:
        _fix(arguments, planned, log.measured_plan() if log else None)
    if arguments.json:
        print_json(planned_payload(planned))
    else:
        print(planned_text(planned))


def _log(arguments: Namespace) -> Experiment | None:
    settings = given(arguments, OF_A_LOG)
    if not arguments.files:
        for option in settings:
            raise refusal("needs_a_log", option=option)
        return None
    asked, inputs = gathered(Plan.parse(settings), arguments.files)
    return Experiment.draft("", inputs, asked).needing_no_arms()


def _from_log(log: Experiment | None) -> dict[str, Any]:
    if not log:
        return {}
    with progress_line() as progress:
        found = log.planner_inputs(progress)
    flags = [as_flag(name, written(value)) for name, value in found.items() if value is not None]
    tell(f"From the log: {' '.join(flags)}")
    return found


def _fix(arguments: Namespace, planned: Planned, log: ResolvedPlan | None) -> None:
    days = planned.request.horizon
    settings = launching.fixed_settings(planned, days, log)
    if arguments.out:
        _require_nothing_lost(Path(arguments.out).expanduser())
        write_file(arguments, arguments.out, tomli_w.dumps(settings).encode())
    if arguments.launch is not None:
        about = About(name=arguments.launch, **description(arguments))
        waiting = launching.waiting_for_data(about, settings)
        Store().write_waiting(waiting)
        command = f"abcore update {shlex.quote(waiting.name)} FILE"
        tell(f"Started {quoted(waiting.name)}. Give it its first data with: {command}")
    power = percent(planned.methods[0].power_by_day[-1])
    tell(f"The plan is fixed at {counted(days, 'day')}, in which its power is {power}.")


def _require_nothing_lost(path: Path) -> None:
    """A plan that the planner wrote may be written again, but not one that someone has added to."""
    if path.is_file() and path.stat().st_size:
        written_before = read_document(path)
        if "fixed" not in written_before or written_before.keys() - {
            *FIXED_SETTINGS,
            "method",
            "fixed",
        }:
            raise refusal("already_exists", path=path)
