"""`abcore simulate` and `abcore plan`."""

import shlex
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from abcore.api import spec_of
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import given
from abcore.errors import InputError
from abcore.options.declare import flag_of
from abcore.options.planning import PlanRequest
from abcore.options.spec import Spec
from abcore.planning.planner import make_plan
from abcore.simulation.checks import contestants
from abcore.simulation.runner import run
from abcore.simulation.single import event_log, log_csv, study_of
from abcore.simulation.splits import Split
from abcore.views.planning import plan_payload, plan_text
from abcore.views.simulation import simulation_payload, simulation_text
from abcore.views.tables import written
from abcore.views.text import printable
from abcore.views.verdict import verdict_of


def _write_log(spec: Spec, path: str, spec_path: str) -> dict[str, Any]:
    split = next((each for each in contestants(spec) if isinstance(each, Split)), None)
    if split is None:
        raise InputError(
            '--log writes a run of a fixed split, and the spec has none. Add a strategy with policy = "split".'
        )
    log = event_log(split, spec.seed)
    verdict = verdict_of(study_of(log, split.options).analysis)
    write_file(path, log_csv(log), [spec_path])
    flags = [word for name, value in split.options.to_dict().items() for word in (flag_of(name), written(value))]
    tell(
        printable(
            f"That simulated run ends '{verdict.headline}'. To see it: "
            f"{shlex.join(['abcore', 'analyze', path, *flags])}"
        )
    )
    return {"log": {"verdict": asdict(verdict), "flags": flags}}


def simulate(arguments: Namespace) -> None:
    spec = spec_of(arguments.spec)
    logged = _write_log(spec, arguments.log, arguments.spec) if arguments.log else {}
    with progress_line() as progress:
        simulated = run(spec, progress)
    if arguments.json:
        print_json(simulation_payload(simulated) | logged)
    else:
        print(simulation_text(simulated))


def plan(arguments: Namespace) -> None:
    with progress_line() as progress:
        planned = make_plan(PlanRequest.parse(given(arguments, PlanRequest)), progress)
    if arguments.json:
        print_json(plan_payload(planned))
    else:
        print(plan_text(planned))
