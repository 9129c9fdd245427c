"""`abcore analyze`."""

from argparse import Namespace
from importlib import import_module
from threading import Thread

from abcore.cli.output import print_result, progress_line, write_file
from abcore.cli.parser import plan_settings
from abcore.experiments.experiment import Experiment
from abcore.messages import refusal
from abcore.plans.plan import Plan
from abcore.sources.inputs import Inputs
from abcore.sources.spark import SparkSource
from abcore.sources.table import Role
from abcore.views.spreadsheet import left_out_csv


def uses_spark(arguments: Namespace) -> bool:
    return bool(arguments.engine == "spark")


def spark_inputs(arguments: Namespace) -> Inputs:
    for option in ("left_out", "follow", "append"):
        if getattr(arguments, option, None):
            raise refusal("needs_local_rows", option=option)
    if not arguments.files:
        raise refusal("spark_mixed")
    names = {Role.EVENTS: arguments.files}
    if arguments.assignments:
        names[Role.ASSIGNMENTS] = [arguments.assignments]
    master = arguments.spark_master
    return Inputs({role: [SparkSource.load(own, master)] for role, own in names.items()})


def analyze(arguments: Namespace) -> None:
    plan = Plan.parse(plan_settings(arguments))
    # SciPy loads its parts on first use. This one's quarter of a second is best spent meanwhile.
    Thread(target=import_module, args=["scipy.special"]).start()
    if uses_spark(arguments):
        inputs = spark_inputs(arguments)
    else:
        inputs = Inputs.of(arguments.files, arguments.assignments)
    with progress_line() as progress:
        experiment = Experiment.draft("", inputs, plan).prepared(progress)
    if arguments.left_out:
        write_file(arguments, arguments.left_out, left_out_csv(experiment.reading()))
    experiment.pipeline.release()
    print_result(arguments, experiment.named_after_data())
