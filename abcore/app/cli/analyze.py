"""`abcore analyze`."""

from argparse import Namespace
from importlib import import_module
from threading import Thread

from abcore.app.cli.output import print_result, progress_line, write_file
from abcore.app.cli.parser import plan_settings
from abcore.config.plan import Plan
from abcore.config.tables import ASSIGNMENTS, EVENTS
from abcore.core.messages import refusal
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import resolve_inputs
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.spark import SparkSource
from abcore.report.data import left_out_csv


def uses_spark(arguments: Namespace) -> bool:
    return bool(arguments.engine == "spark")


def in_spark(arguments: Namespace, plan: Plan) -> tuple[Plan, Inputs]:
    for option in ("left_out", "follow", "append", "refresh_every"):
        if getattr(arguments, option, None):
            raise refusal("needs_local_rows", option=option)
    if plan.tables or any(
        "=" in name and "/" not in name.partition("=")[0] for name in arguments.files
    ):
        master = arguments.spark_master
        return resolve_inputs(plan, arguments.files, arguments.assignments, spark_master=master)
    if not arguments.files:
        raise refusal("spark_mixed")
    names = {EVENTS: arguments.files}
    if arguments.assignments:
        names[ASSIGNMENTS] = [arguments.assignments]
    master = arguments.spark_master
    return plan, Inputs({name: [SparkSource.load(own, master)] for name, own in names.items()})


def analyze(arguments: Namespace) -> None:
    plan = Plan.parse(plan_settings(arguments))
    # SciPy loads its parts on first use. This one's quarter of a second is best spent meanwhile.
    Thread(target=import_module, args=["scipy.special"]).start()
    if uses_spark(arguments):
        plan, inputs = in_spark(arguments, plan)
    else:
        plan, inputs = resolve_inputs(plan, arguments.files, arguments.assignments)
    with progress_line() as progress:
        experiment = Experiment.draft("", inputs, plan).analysed(progress)
        steps = experiment.bridge(progress) if arguments.bridge else []
    if arguments.left_out:
        write_file(arguments, arguments.left_out, left_out_csv(experiment.reading()))
    experiment.pipeline.release()
    print_result(arguments, experiment.named_after_data(), steps)
