"""`abcore analyze`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from abcore.analysis.judged import Analysis
from abcore.analysis.study import Study
from abcore.api import options_of
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import given
from abcore.ingest.read import open_files
from abcore.notes import Note
from abcore.options import Options
from abcore.views.payload import payload
from abcore.views.spreadsheet import left_out_csv
from abcore.views.text import analysis_text, note_lines


def study_of(arguments: Namespace) -> Study:
    options = options_of(arguments.plan, given(arguments, Options))
    with progress_line() as progress:
        return Study.of(open_files(arguments.files, arguments.assignments, options.sheet), options, progress)


def print_analysis(
    analysis: Analysis, as_json: bool, notes: Sequence[Note] = (), more: Mapping[str, Any] | None = None
) -> None:
    if as_json:
        print_json(payload(analysis, notes) | dict(more or {}))
    else:
        print(analysis_text(analysis, with_notes=False), flush=True)
    tell(note_lines([*notes, *analysis.notes]))


def analyze(arguments: Namespace) -> None:
    study, inputs = study_of(arguments), [*arguments.files, arguments.assignments, arguments.plan]
    if arguments.report:
        from abcore.views.report import report_html

        write_file(arguments.report, report_html(study.analysis, study.reading.account.files[0]).encode(), inputs)
    if arguments.left_out:
        write_file(arguments.left_out, left_out_csv(study.reading), inputs)
    print_analysis(study.analysis, arguments.json)
