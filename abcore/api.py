"""The public functions. Keywords match the command line's flags; docs/reference.md lists them."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from abcore.analysis.judged import Analysis, judge
from abcore.analysis.study import Study
from abcore.errors import InputError
from abcore.ingest.read import open_files, read
from abcore.options import Options
from abcore.options.analysis import plan_settings
from abcore.options.check import CheckRequest
from abcore.options.declare import read_document
from abcore.options.planning import PlanRequest
from abcore.options.spec import Spec
from abcore.result import CheckResult, PlanResult, Result, SimulationResult

if TYPE_CHECKING:
    from abcore.ingest.opening import Sources

__all__ = [
    "Result",
    "analyze",
    "check",
    "options_of",
    "plan",
    "save",
    "settings_of",
    "simulate",
    "spark_analysis",
    "spec_of",
]

Document: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any]"


def _document(source: Document) -> Mapping[str, Any]:
    return source if isinstance(source, Mapping) else read_document(os.fspath(source))


def settings_of(plan: "Document | None", given: Mapping[str, Any]) -> dict[str, Any]:
    """A plan file's settings, overridden by any that are given."""
    settings = {} if plan is None else plan_settings(_document(plan))
    return settings | plan_settings({name: value for name, value in given.items() if value is not None})


def options_of(plan: "Document | None", given: Mapping[str, Any]) -> Options:
    return Options.parse(settings_of(plan, given))


def spec_of(spec: Document) -> Spec:
    return Spec.parse(_document(spec), str)


def _is_spark(data: object) -> bool:
    return type(data).__module__.startswith("pyspark.sql")


def spark_analysis(events: Any, assignments: Any, options: Options, name: str = "Spark DataFrame") -> Analysis:
    from abcore.ingest.spark import SparkShards, open_spark

    if not _is_spark(events) or not (assignments is None or _is_spark(assignments)):
        raise InputError("With Spark, the events and the assignments must both be Spark DataFrames.")
    started = datetime.now(UTC)
    study = Study.of(open_spark(events, assignments, name), options)
    if isinstance(shards := getattr(study.reading.data, "shards", None), SparkShards):
        shards.release()
    return judge(study.analysis.measured, now=started)


def analyze(
    data: "Sources", *, assignments: "Sources | None" = None, plan: "Document | None" = None, **options: Any
) -> Result:
    """Bands at every look and a stop-or-continue verdict, from a file, a folder, a list of files, or a pandas or
    Spark DataFrame.

    Whatever is left out is guessed, and reported in the result. Raises `InputError` for input that cannot be used.
    """
    parsed = options_of(plan, options)
    if _is_spark(data) or _is_spark(assignments):
        return Result(spark_analysis(data, assignments, parsed))
    return Result(Study.of(open_files(data, assignments, parsed.sheet), parsed).analysis)


def save(name: str, result: Result, *, hypothesis: str = "", replace: bool = False) -> None:
    """Keep a result's plan and per-look sums, without its rows, for the dashboard and `abcore show`.

    With `replace`, it becomes the latest data of the experiment already saved under that name.
    """
    from abcore.store import actions, updates
    from abcore.store.repository import Store
    from abcore.store.sources import Data

    store, analysis = Store(), result._analysis
    if replace:
        updates.with_sums(store, store.load(name), analysis)
    else:
        actions.save(
            store, name, analysis.measured, analysis.options, Data([]), hypothesis=hypothesis, taken_at=analysis.now
        )


def check(
    data: "Sources", *, assignments: "Sources | None" = None, plan: "Document | None" = None, **options: Any
) -> CheckResult:
    """How often a plan names a false winner on your own users, split again at random; and its power for a `lift`.

    It takes `analyze`'s keywords, and `lift`, `runs` and `seed`. The log needs no arms.
    """
    from abcore.simulation import resplit

    if _is_spark(data):
        raise InputError(
            "check replays users' own rows, which stay in Spark. Give it a sample of whole "
            "users, as a pandas DataFrame."
        )
    request = CheckRequest.parse({name: options.pop(name, None) for name in CheckRequest.declarations()})
    parsed = options_of(plan, options)
    reading = read(open_files(data, assignments, parsed.sheet), parsed, needs_arms=False)
    return CheckResult(resplit.check(reading, reading.options, request))


def simulate(spec: Document) -> SimulationResult:
    """Run a simulation spec, given as a TOML or JSON file or as a mapping."""
    from abcore.simulation.runner import run

    return SimulationResult(run(spec_of(spec)))


def plan(**request: Any) -> PlanResult:
    """Users, days and the smallest detectable effect for each method: `plan(baseline=0.1, effect="5%", users=4000)`."""
    from abcore.planning.planner import make_plan

    return PlanResult(make_plan(PlanRequest.parse(request)))
