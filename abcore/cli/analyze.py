"""`abcore analyze`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from abcore.analysis.judged import Analysis
from abcore.analysis.study import Study
from abcore.api import options_of, spark_analysis
from abcore.cli.output import print_json, progress_line, tell, write_file
from abcore.cli.parser import given
from abcore.errors import InputError
from abcore.ingest.read import open_files
from abcore.notes import Note
from abcore.options import Options
from abcore.options.declare import flag_of
from abcore.views.payload import payload
from abcore.views.spreadsheet import left_out_csv
from abcore.views.text import analysis_text, note_lines


def on_spark(arguments: Namespace, options: Options) -> Analysis:
    from abcore.ingest.spark import load

    for name in ("left_out", "follow", "append"):
        if getattr(arguments, name, None):
            raise InputError(
                f"{flag_of(name)} needs the rows on this machine, and cannot be used with --engine spark. Leave it out."
            )
    assignments = arguments.assignments and load([arguments.assignments], arguments.spark_master)
    return spark_analysis(
        load(arguments.files, arguments.spark_master), assignments, options, Path(arguments.files[0]).name
    )


def print_analysis(
    analysis: Analysis, as_json: bool, notes: Sequence[Note] = (), more: Mapping[str, Any] | None = None
) -> None:
    if as_json:
        print_json(payload(analysis, notes) | dict(more or {}))
    else:
        print(analysis_text(analysis, with_notes=False), flush=True)
    tell(note_lines([*notes, *analysis.notes]))


def analyze(arguments: Namespace) -> None:
    options = options_of(arguments.plan, given(arguments, Options))
    # SciPy loads its parts on first use. This one takes a quarter of a second, best spent while the file is surveyed.
    Thread(target=import_module, args=["scipy.special"]).start()
    inputs = [*arguments.files, arguments.assignments, arguments.plan]
    if arguments.engine == "spark":
        analysis = on_spark(arguments, options)
    else:
        with progress_line() as progress:
            study = Study.of(open_files(arguments.files, arguments.assignments, options.sheet), options, progress)
        analysis = study.analysis
        if arguments.left_out:
            write_file(arguments.left_out, left_out_csv(study.reading), inputs)
    if arguments.report:
        from abcore.views.report import report_html

        write_file(arguments.report, report_html(analysis, analysis.measured.account.files[0]).encode(), inputs)
    print_analysis(analysis, arguments.json)
