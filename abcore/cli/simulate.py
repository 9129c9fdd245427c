"""`abcore simulate`."""

import shlex
from argparse import Namespace
from typing import Any

from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.experiments.experiment import Experiment
from abcore.messages import refusal
from abcore.messages.message import OPPOSITES, as_flag
from abcore.plans.spec import Spec
from abcore.plans.values import written
from abcore.simulation.contestants import contestants
from abcore.simulation.logs import SimulatedLog
from abcore.simulation.runner import run
from abcore.simulation.splits import Split
from abcore.views.simulation import simulation_payload, simulation_text


def simulate(arguments: Namespace) -> None:
    spec = Spec.read(arguments.spec)
    logged = {"log": _write_log(arguments, spec)} if arguments.log else {}
    with progress_line() as progress:
        simulated = run(spec, progress)
    if arguments.json:
        print_json(simulation_payload(simulated) | logged)
    else:
        print(simulation_text(simulated))


def _write_log(arguments: Namespace, spec: Spec) -> dict[str, Any]:
    """Write one simulated run as a log. Returns its verdict, and the flags that give that again."""
    split = next((each for each in contestants(spec) if isinstance(each, Split)), None)
    if split is None:
        raise refusal("no_split_to_log")
    log = SimulatedLog.of(split, spec.seed)
    verdict = Experiment.draft("", log.inputs(), log.plan).verdict
    write_file(arguments, arguments.log, log.csv())
    flags = []
    for name, value in split.plan.changed(split_from=None).to_dict().items():
        said = written(value)
        flags += [as_flag(name, said)] if name in OPPOSITES else [as_flag(name), said]
    for change in log.plan.design.split_from:  # The log has dates where the spec has periods.
        flags += [as_flag("split_from"), str(change)]
    command = shlex.join(["abcore", "analyze", arguments.log, *flags])
    tell(f"That simulated run ends '{verdict.headline}'. To see it: {command}")
    return {"verdict": verdict.to_dict(), "flags": flags}
