"""`abcore.analyze`."""

from typing import Any

from abcore.api.keywords import taking
from abcore.api.results import Result
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import gathered
from abcore.plans.documents import Document, merged_settings
from abcore.plans.plan import OPTIONS, Plan


@taking(OPTIONS)
def analyze(
    data: object = None, *, assignments: object = None, plan: Document | None = None, **options: Any
) -> Result:
    """Give bands at every look, and a verdict: stop or continue.

    Whatever is left out is guessed, and the result says what was.

    Args:
        data: A file, a folder or a list of files; a pandas, Polars or Spark DataFrame or an Arrow
            table; or a mapping of tables' names to any of those. It is left out where the plan's
            tables say where they are.
        assignments: Who is in which arm, where that is a second table, in the same forms.
        plan: A plan file's path, or its contents as a mapping. Keywords override it.
        **options: The options below. Each takes its flag's text, or else a number, a list for
            "A,B", a mapping for "NAME=VALUE", or True or False. `metrics` is a list of mappings,
            each with a name, a role and a metric's options. `tables` maps names to the keys in
            docs/tables.md.

    Raises:
        InputError: The data or a setting cannot be used. Its message says how to mend that.

    Example:
        >>> import abcore
        >>> result = abcore.analyze("tests/data/shop.csv", value="revenue", horizon=28)
        >>> result.verdict.headline
        'Stop: ship variant'
    """
    asked, inputs = gathered(Plan.parse(merged_settings(plan, options)), data, assignments)
    experiment = Experiment.draft("Experiment", inputs, asked).analysed()
    experiment.pipeline.release()
    return Result(experiment.analysis)
