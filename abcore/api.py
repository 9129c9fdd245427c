"""The public functions. Keywords match the command line's flags; docs/reference.md lists them."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from abcore.analysis.study import Study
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

__all__ = ["Result", "analyze", "check", "options_of", "plan", "settings_of", "simulate", "spec_of"]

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


def analyze(
    data: "Sources", *, assignments: "Sources | None" = None, plan: "Document | None" = None, **options: Any
) -> Result:
    """Bands at every look and a stop-or-continue verdict, from a file, a folder, a list of files or a DataFrame.

    Whatever is left out is guessed, and reported in the result. Raises `InputError` for input that cannot be used.
    """
    parsed = options_of(plan, options)
    return Result(Study.of(open_files(data, assignments, parsed.sheet), parsed).analysis)


def check(
    data: "Sources", *, assignments: "Sources | None" = None, plan: "Document | None" = None, **options: Any
) -> CheckResult:
    """How often a plan names a false winner on your own users, split again at random; and its power for a `lift`.

    It takes `analyze`'s keywords, and `lift`, `runs` and `seed`. The log needs no arms.
    """
    from abcore.simulation import resplit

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
