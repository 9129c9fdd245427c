"""The commands that study a design: `abcore check`, `simulate` and `plan`."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

import tomli_w

from abcore.analysis.pipeline import notes_of
from abcore.analysis.planning import PowerAnalysis, plan_experiment
from abcore.app.cli.output import print_json, progress_line, tell, write_file
from abcore.app.cli.parser import OF_A_LOG, description, given, plan_settings
from abcore.config.documents import merged_settings, read_document
from abcore.config.notation import FIXED_SETTINGS
from abcore.config.plan import Plan
from abcore.config.requests import AATestRequest, PowerRequest
from abcore.config.spec import Spec
from abcore.config.values import written
from abcore.core.formatting import quoted
from abcore.core.messages import OPPOSITES, as_flag, refusal
from abcore.experiments import launching, saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.inputs import resolve_inputs
from abcore.experiments.record import About
from abcore.experiments.replanning import under_changes
from abcore.experiments.store.repository import Store
from abcore.report.aa_test import aa_test_payload, aa_test_text
from abcore.report.power import length_and_power, power_analysis_payload, power_analysis_text
from abcore.report.simulation import simulation_payload, simulation_text
from abcore.report.text import guesses, note_lines
from abcore.simulation import aa_test
from abcore.simulation.examples import SimulatedLog
from abcore.simulation.runner import contestants, run
from abcore.simulation.splits import Split


def check(arguments: Namespace) -> None:
    request = AATestRequest.parse(given(arguments, AATestRequest.options()))
    draft = _draft(arguments)
    with progress_line() as progress:
        reading = draft.reading(progress)
        if arguments.report and len(reading.data.arms) < 2:
            raise refusal("report_without_arms")
        checked = aa_test.run_aa_test(reading, request, progress)
    if arguments.report:
        report = draft.named_after_data().report(checked)
        write_file(arguments, arguments.report, report.encode())
    if arguments.json:
        print_json(aa_test_payload(checked))
    else:
        print(aa_test_text(checked), flush=True)
    tell(guesses(reading.guessed))
    tell(note_lines(note for note in notes_of(reading) if note.code != "buyers_only"))


def _draft(arguments: Namespace) -> Experiment:
    """Flags may vary a saved plan here, and nothing of that goes on its record."""
    settings = plan_settings(arguments)
    has_data = arguments.files or ("tables" in settings and not arguments.saved)
    if bool(has_data) == bool(arguments.saved):
        raise refusal("file_or_saved")
    if arguments.saved:
        varied, _ = under_changes(saved.load(Store(), arguments.saved), settings)
        return Experiment.draft(varied.name, varied.pipeline.inputs, varied.plan)
    plan, inputs = resolve_inputs(Plan.parse(settings), arguments.files, arguments.assignments)
    return Experiment.draft("", inputs, plan).needing_no_arms()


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
    with progress_line() as progress:
        verdict = Experiment.draft("", log.inputs(), log.plan).analysed(progress).verdict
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


def plan(arguments: Namespace) -> None:
    of_the_log = given(arguments, OF_A_LOG)
    asked = Plan.parse(merged_settings(arguments.plan, of_the_log))
    if not (arguments.files or asked.tables):
        for option in (name for name in of_the_log if name != "margin"):
            raise refusal("needs_a_log", option=option)
    with progress_line() as progress:
        asked, log = launching.past_log(asked, arguments.files or None, progress)
    if log:
        flags = [as_flag(name, written(value)) for name, value in log.averages.items()]
        tell(f"The log's averages: {' '.join(flags)}")
    with progress_line() as progress:
        planned = plan_experiment(given(arguments, PowerRequest.options()), asked, log, progress)
    if arguments.out or arguments.launch is not None:
        _fix(arguments, planned)
    if arguments.json:
        print_json(power_analysis_payload(planned))
    else:
        print(power_analysis_text(planned))


def _fix(arguments: Namespace, planned: PowerAnalysis) -> None:
    settings = launching.fixed_settings(planned)
    if arguments.out:
        _require_nothing_lost(Path(arguments.out).expanduser(), settings)
        write_file(arguments, arguments.out, tomli_w.dumps(settings).encode())
    if arguments.launch is not None:
        about = About(name=arguments.launch, **description(arguments))
        waiting = launching.planned_experiment(about, settings)
        Store().write_planned(waiting)
        command = f"abcore update {shlex.quote(waiting.name)} FILE"
        tell(f"Started {quoted(waiting.name)}. Give it its first data with: {command}")
    tell(f"The plan is fixed at {length_and_power(planned)}.")


def _require_nothing_lost(path: Path, settings: dict[str, Any]) -> None:
    """A plan that the planner wrote may be written again, but not one that someone has added to."""
    if path.is_file() and path.stat().st_size:
        before = read_document(path)
        added = before.keys() - {*FIXED_SETTINGS, "method", "fixed"}
        if "fixed" not in before or any(before[key] != settings.get(key) for key in added):
            raise refusal("already_exists", path=path)
