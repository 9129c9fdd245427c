"""`abcore check`."""

from argparse import Namespace

from abcore.analysis.judged import judge
from abcore.analysis.measured import measure
from abcore.api import options_of, settings_of
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import given
from abcore.errors import InputError
from abcore.ingest.read import open_files, read
from abcore.options import Options
from abcore.options.check import CheckRequest
from abcore.simulation import resplit
from abcore.store import actions
from abcore.store.repository import Store
from abcore.views.check import check_html, check_payload, check_text
from abcore.views.report import report_html
from abcore.views.text import guesses, note_lines, printable


def check(arguments: Namespace) -> None:
    request, settings = CheckRequest.parse(given(arguments, CheckRequest)), given(arguments, Options)
    if bool(arguments.files) == bool(arguments.saved):
        raise InputError("Give either a file, or --saved NAME.")
    with progress_line() as progress:
        if arguments.saved:
            experiment = Store().load(arguments.saved)
            options = experiment.measured.options.changed(**settings_of(arguments.plan, settings))
            reading = actions.reread(actions.stored_data(Store(), experiment), options, progress)
        else:
            options = options_of(arguments.plan, settings)
            reading = read(
                open_files(arguments.files, arguments.assignments, options.sheet), options, progress, needs_arms=False
            )
        if arguments.report and len(reading.data.arms) < 2:
            raise InputError("--report describes an experiment, and this log has no arms. Use --json, or leave it out.")
        checked = resplit.check(reading, reading.options, request, progress)
    if arguments.report:
        report = report_html(
            judge(measure(reading)), arguments.saved or reading.account.files[0], checked=check_html(checked)
        )
        write_file(arguments.report, report.encode(), [*arguments.files, arguments.assignments, arguments.plan])
    if arguments.json:
        print_json(check_payload(checked))
    else:
        print(check_text(checked), flush=True)
    tell(printable(guesses(reading.guessed)))
    tell(note_lines(note for note in reading.notes if note.code != "buyers_only"))
