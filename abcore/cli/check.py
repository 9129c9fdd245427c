"""`abcore check`."""

from argparse import Namespace

from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import given, plan_settings
from abcore.experiments import saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.gathering import gathered
from abcore.experiments.replanning import under_changes
from abcore.messages import refusal
from abcore.pipeline import notes_of
from abcore.plans.check import CheckRequest
from abcore.plans.plan import Plan
from abcore.simulation import resplit
from abcore.store.repository import Store
from abcore.views.check import check_payload, check_text
from abcore.views.text import guesses, note_lines


def check(arguments: Namespace) -> None:
    request = CheckRequest.parse(given(arguments, CheckRequest.options()))
    draft = _draft(arguments)
    with progress_line() as progress:
        reading = draft.reading(progress)
        if arguments.report and len(reading.data.arms) < 2:
            raise refusal("report_without_arms")
        checked = resplit.check(reading, request, progress)
    if arguments.report:
        report = draft.named_after_data().report(checked)
        write_file(arguments, arguments.report, report.encode())
    if arguments.json:
        print_json(check_payload(checked))
    else:
        print(check_text(checked), flush=True)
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
    plan, inputs = gathered(Plan.parse(settings), arguments.files, arguments.assignments)
    return Experiment.draft("", inputs, plan).needing_no_arms()
