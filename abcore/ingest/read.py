"""The way in: open the files, then read them as whichever shape they have."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from abcore.arrays import Progress, no_progress
from abcore.errors import InputError
from abcore.ingest.files import Scratch
from abcore.ingest.layout import lay_out
from abcore.ingest.log import Prepared, RowShards, assemble, prepare, scan_files
from abcore.ingest.opening import Sources, open_table, with_care
from abcore.ingest.reading import Reading
from abcore.ingest.scan import Scanner
from abcore.ingest.summaries import read_summaries
from abcore.ingest.summary_columns import summary_columns
from abcore.ingest.table import Database, Table
from abcore.ingest.typed import open_arrow
from abcore.options import Options


@dataclass(frozen=True)
class Opened:
    events: Table
    assignments: Table | None
    simulated_log: Any = None
    """The Arrow table, when the events were simulated rather than read from a file."""
    scan: Callable[[Prepared, Progress], tuple[RowShards, Scanner]] = scan_files
    """Under another engine the tables are only samples, and this reaches the rows."""

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.events, self.assignments) if self.assignments else (self.events,)


def open_files(sources: Sources, assignments: "Sources | None" = None, sheet: str | None = None) -> Opened:
    database = Database(Scratch())
    events = open_table(sources, sheet, database)
    return Opened(events, None if assignments is None else open_table(assignments, None, database))


def open_simulated(name: str, table: Any) -> Opened:
    database = Database(Scratch())
    return Opened(Table([open_arrow(name, table, database)], database), None, table)


def read(opened: Opened, options: Options, progress: Progress = no_progress, *, needs_arms: bool = True) -> Reading:
    def work() -> Reading:
        if not opened.assignments and (columns := summary_columns(opened.events, options)):
            if opened.scan is not scan_files:
                raise InputError(
                    "These look like summaries (--summary), which need no Spark. Analyse them locally, or name --user."
                )
            return read_summaries(opened.events, columns, options, date.today())
        prepared = prepare(
            opened.tables, lay_out(opened.events, opened.assignments, options, needs_arms=needs_arms), date.today()
        )
        return assemble(prepared, *opened.scan(prepared, progress), progress, needs_arms=needs_arms)

    try:
        return with_care(opened.tables, work)
    except OSError as error:
        raise InputError(f"Reading failed: {error.strerror or error}. Free some disk for temporary files.") from None
