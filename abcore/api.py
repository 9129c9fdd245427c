"""The public functions and their results. Their keywords are the command line's flags.

Charts and pandas load only when they are asked for.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from abcore.analysis.bridge import Step
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.analysis.pipeline import Pipeline
from abcore.analysis.planning import PowerAnalysis, plan_experiment
from abcore.config.documents import Document, merged_settings
from abcore.config.options import Option
from abcore.config.plan import OPTIONS, Plan
from abcore.config.requests import AATestRequest, PowerRequest
from abcore.config.spec import Spec
from abcore.core.messages import Note, refusal
from abcore.experiments import actions, launching, saved, updates
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import resolve_inputs
from abcore.experiments.record import About
from abcore.experiments.store.repository import Store
from abcore.ingest.columns.arms import find_arm
from abcore.report.aa_test import aa_test_payload, aa_test_text
from abcore.report.data import FIGURES, flat_rows, payload
from abcore.report.naming import title_of
from abcore.report.power import method_figures, power_analysis_payload, power_analysis_text
from abcore.report.simulation import simulation_payload, simulation_text
from abcore.report.text import analysis_text, blocks, bridge_text
from abcore.report.verdict import Verdict, verdict_of
from abcore.simulation import aa_test
from abcore.simulation.aa_test import AATest
from abcore.simulation.runner import Simulated, run

__all__ = ["Result", "analyze", "check", "load", "plan", "save", "simulate"]


F = TypeVar("F", bound=Callable[..., Any])


def taking(*groups: Mapping[str, Option]) -> Callable[[F], F]:
    """List options in the signature and the docstring of a function that has `**options`."""
    options = {
        name: each for group in groups for name, each in group.items() if not each.in_files_only
    }

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        named = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in options
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *named, rest])
        described = "\n".join(_described(name, each) for name, each in options.items())
        function.__doc__ = f"{inspect.getdoc(function)}\n\nOptions:\n{described}\n"
        return function

    return decorate


def _described(name: str, option: Option) -> str:
    said = f"{name}: {option.help}"
    if option.choices:
        said += f" One of {', '.join(map(repr, option.choices))}."
    elif option.metavar:
        said += f" Written {option.metavar}."
    return textwrap.fill(said, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)


if TYPE_CHECKING:
    import pandas as pd


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)


class Result:
    """An analysed experiment, as `abcore.analyze` returns it.

    Example:
        >>> import abcore
        >>> result = abcore.analyze("tests/data/shop.csv", value="revenue")
        >>> result.verdict.action, result.verdict.arm
        ('stop', 'variant')
        >>> result.to_frame().columns[:5].tolist()
        ['metric', 'arm', 'control', 'look', 'period']
        >>> result.to_html("New checkout").startswith("<!doctype html>")
        True
    """

    def __init__(self, analysis: Analysis, bridge: Sequence[Step] = ()) -> None:
        self._analysis = analysis
        self._bridge = bridge

    @property
    def verdict(self) -> Verdict:
        """Whether to stop, and why."""
        return verdict_of(self._analysis)

    @property
    def notes(self) -> tuple[Note, ...]:
        """Remarks on the data and the verdict, the most urgent first."""
        return self._analysis.notes

    def to_dict(self) -> dict[str, Any]:
        """What `abcore analyze --json` prints."""
        return payload(self._analysis, self._bridge)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each metric, arm and look."""
        figures = [*FIGURES, "observed_control", "observed_arm", "standard_error"]
        return _frame(flat_rows(self._analysis)).astype(dict.fromkeys(figures, float))

    def to_html(self, title: str = "Experiment") -> str:
        """The report, as one page that opens offline.

        Args:
            title: Its heading.
        """
        return Experiment.of_sums(title, self._analysis).report(bridge=self._bridge)

    def plot(self, arm: str | None = None, *, metric: str | None = None) -> Any:
        """A Plotly figure of an arm's band over time.

        Args:
            arm: The arm's label. Default: the leading arm.
            metric: The name that the plan gives a metric. Default: the primary one.
        """
        from abcore.report.charts.band import band_chart

        analysis, chosen = self._analysis, self._analysis.leading_arm
        if arm is not None:
            compared = [analysis.arms[index] for index in analysis.primary.bands]
            chosen = analysis.arms.index(find_arm(compared, str(arm), "arm"))
        evaluated = analysis.primary if metric is None else self._metric_named(metric)
        return band_chart(analysis, chosen, evaluated=evaluated).figure()

    def _metric_named(self, name: str) -> MetricResult:
        analysis = self._analysis
        named = {each.metric.name or title_of(analysis, each): each for each in analysis.metrics}
        for own, evaluated in named.items():
            if own.casefold() == str(name).casefold():
                return evaluated
        raise refusal("no_metric_to_plot", name=str(name), metrics=list(named))

    def _repr_html_(self) -> str:
        from abcore.report.markup import notebook_cell

        return str(notebook_cell(self._analysis))

    def __repr__(self) -> str:
        return blocks(
            analysis_text(self._analysis, self.notes), bridge_text(self._analysis, self._bridge)
        )


class CheckResult:
    """A plan's false winners and power on re-splits of a log."""

    def __init__(self, checked: AATest) -> None:
        self._checked = checked

    def to_dict(self) -> dict[str, Any]:
        """What `abcore check --json` prints."""
        return aa_test_payload(self._checked)

    def plot(self) -> Any:
        """A Plotly figure of the false winners by each look."""
        from abcore.report.charts.studies import false_winners_chart

        return false_winners_chart(self._checked)

    def __repr__(self) -> str:
        return aa_test_text(self._checked)


class SimulationResult:
    """Many simulated runs of each strategy."""

    def __init__(self, simulated: Simulated) -> None:
        self._simulated = simulated

    def to_dict(self) -> dict[str, Any]:
        """What `abcore simulate --json` prints."""
        return simulation_payload(self._simulated)

    def to_frame(self) -> "pd.DataFrame":
        """Give a DataFrame with a row for each strategy."""
        return _frame(self.to_dict()["strategies"])

    def plot(self) -> Any:
        """A Plotly figure of the runs that have named a winner by each period."""
        from abcore.report.charts.studies import winners_chart

        return winners_chart(self._simulated)

    def __repr__(self) -> str:
        return simulation_text(self._simulated)


class PlanResult:
    """What each method needs."""

    def __init__(self, planned: PowerAnalysis) -> None:
        self._planned = planned

    def to_dict(self) -> dict[str, Any]:
        """What `abcore plan --json` prints."""
        return power_analysis_payload(self._planned)

    def to_frame(self) -> "pd.DataFrame":
        """Give a DataFrame with a row for each method."""
        return _frame([method_figures(plan) for plan in self._planned.methods])

    def plot(self) -> Any:
        """A Plotly figure of each method's power by day."""
        from abcore.report.charts.studies import power_chart

        return power_chart(self._planned)

    def __repr__(self) -> str:
        return power_analysis_text(self._planned)


@taking(OPTIONS)
def analyze(
    data: object = None,
    *,
    assignments: object = None,
    plan: Document | None = None,
    bridge: bool = False,
    **options: Any,
) -> Result:
    """Give bands at every look, and a verdict: stop or continue.

    Whatever is left out is guessed, and the result says what was.

    Args:
        data: A file, a folder or a list of files; a pandas, Polars or Spark DataFrame or an Arrow
            table; or a mapping of tables' names to any of those. It is left out where the plan's
            tables say where they are.
        assignments: Who is in which arm, where that is a second table, in the same forms.
        plan: A plan file's path, or its contents as a mapping. Keywords override it.
        bridge: Also list the steps from a plain pivot of the data to the result.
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
    asked, inputs = resolve_inputs(Plan.parse(merged_settings(plan, options)), data, assignments)
    experiment = Experiment.draft("Experiment", inputs, asked).analysed()
    steps = experiment.bridge() if bridge else []
    experiment.pipeline.release()
    return Result(experiment.analysis, steps)


@taking(AATestRequest.options(), OPTIONS)
def check(
    data: object = None, *, assignments: object = None, plan: Document | None = None, **options: Any
) -> CheckResult:
    """Find how often a plan names a false winner on your own users, split again at random.

    It also finds how often the plan detects a true lift.

    Args:
        data: As `analyze` takes them, but not in Spark. They need no arms.
        assignments: Who is in which arm, as `analyze` takes it.
        plan: A plan file's path, or its contents as a mapping.
        **options: The options below, in the forms that `analyze` takes.

    Raises:
        InputError: The data or a setting cannot be used.

    Example:
        >>> import abcore
        >>> result = abcore.check("tests/data/shop.csv", value="revenue", runs=200)
        >>> result.to_dict()["within_alpha"]
        True
    """
    request = AATestRequest.parse(
        {name: options.pop(name, None) for name in AATestRequest.options()}
    )
    asked, inputs = resolve_inputs(Plan.parse(merged_settings(plan, options)), data, assignments)
    pipeline = Pipeline(inputs, needs_arms=False)
    if any(table.is_in_spark for table in pipeline.tables(asked)):
        raise refusal("check_on_spark")
    return CheckResult(aa_test.run_aa_test(pipeline.reading(asked), request))


@taking(PowerRequest.options())
def plan(*, data: object = None, plan: Document | None = None, **options: Any) -> PlanResult:
    """Users, days and the smallest detectable effect, for each method.

    `users` and `effect` are required, unless a log gives the users.

    Args:
        data: A past log, in any form that `analyze` takes, with or without arms. It is replayed
            day by day, unless the baseline or the sigmas are stated.
        plan: The metric, its guardrails and how to read the log: a plan file's path, or
            `analyze`'s keywords as a mapping. Its margin is the effect, if none is given.
        **options: The options below.

    Raises:
        InputError: A setting is missing, or cannot be used.

    Example:
        >>> import abcore
        >>> result = abcore.plan(baseline=0.1, effect="20%", users=1000, horizon=14)
        >>> result.to_dict()["methods"][0]["days"]
        9
    """
    asked, log = launching.past_log(Plan.parse(merged_settings(plan, {})), data)
    return PlanResult(plan_experiment(options, asked, log))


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


def save(name: str, result: Result, *, hypothesis: str = "", replace: bool = False) -> None:
    """Keep a result's plan and sums, without its rows, for the dashboard and `abcore show`.

    Args:
        name: What the experiment is called.
        result: What `analyze` returned.
        hypothesis: What the team expects, and why.
        replace: Make it the latest data of the experiment already saved under that name.

    Raises:
        InputError: The name is taken; or with `replace`, the plan is not the saved one.

    Example:
        >>> import abcore
        >>> result = abcore.analyze("tests/data/shop.csv", value="revenue")
        >>> abcore.save("New checkout", result, hypothesis="Fewer steps sell more.")
    """
    store, analysis = Store(), result._analysis
    if replace:
        updates.replacement_of_sums(saved.load(store, name), analysis).apply(store)
    else:
        actions.save(
            store, Experiment.of_sums(name, analysis), About(name=name, hypothesis=hypothesis)
        )


def load(name: str) -> Result:
    """Give a saved experiment's result as it is stored, without reading its sources again.

    Args:
        name: What the experiment is called.

    Raises:
        InputError: No experiment has that name, or it has no data yet.

    Example:
        >>> import abcore
        >>> abcore.save("Banner", abcore.analyze("tests/data/shop.csv", value="revenue"))
        >>> abcore.load("Banner").verdict.headline
        'Stop: ship variant'
    """
    return Result(saved.load(Store(), name).analysis)
