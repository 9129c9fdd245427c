"""A database's table or query as a source, kept by day so that a refresh can replace the latest."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from abcore.core.messages import InputError, refusal, suggestion
from abcore.ingest.cells import fold, literal
from abcore.ingest.sources.database import Database, Query, Session
from abcore.ingest.sources.files import Extent, File
from abcore.ingest.sources.formats import FileSource
from abcore.ingest.sources.part import Part, parquet_part, unique_names
from abcore.ingest.sources.source import Opening, Source
from abcore.ingest.sources.workspace import Workspace, path_literal

# Fetched rows, kept as Parquet by day, so that a refresh can replace the latest days alone.

UNSORTED = "rows"
UNDATED = "undated"
"""Like each day's date, these name a file."""
_EPOCH = date(1970, 1, 1)
_SHAPES = {
    0: r"\d{4}-\d\d-\d\d([ T].*)?",
    1: r"\d{10}(\.\d+)?",
    10**3: r"\d{13}(\.\d+)?",
    10**6: r"\d{16}",
    10**9: r"\d{19}",
}
"""A database can compare these forms of time with a day.

Each goes by its steps in a second, and 0 is ISO text.
"""


def steps_of(times: Iterable[str | None]) -> int | None:
    """The one of `_SHAPES` that all these times have."""
    present = [each for each in times if each is not None]
    fitting = (
        steps for steps, shape in _SHAPES.items() if all(re.fullmatch(shape, t) for t in present)
    )
    return next(fitting, None) if present else None


def day_in_sql(day: date, steps: int) -> str:
    return str((day - _EPOCH).days * 86_400 * steps) if steps else f"'{day.isoformat()}'"


def written(batches: Iterable[Any], name: str) -> File:
    """Write the rows to a temporary Parquet file."""
    first, rest = next(batches := iter(batches)), batches
    names = unique_names(first.schema.names, name)
    schema = pa.schema([(each, pa.string()) for each in names])
    file = File.temporary(UNSORTED)
    with pa.parquet.ParquetWriter(file.path, schema, write_statistics=False) as writer:
        for batch in (each for each in chain([first], rest) if len(each)):
            writer.write_batch(batch.rename_columns(names).cast(schema))
    return file


def columns_in(file: File) -> list[str]:
    return list(pa.parquet.read_schema(file.path).names)


def rows_in(files: Iterable[File]) -> int:
    return sum(pa.parquet.read_metadata(file.path).num_rows for file in files)


@dataclass(frozen=True)
class Fetched(Source):
    """A table's rows as a database gave them."""

    name: str
    listed: tuple[File, ...]
    extent: Extent
    rows_fetched: int = 0
    """The latest request fetched this many rows. The others were held already."""

    def version(self) -> object:
        return [file.version() for file in self.listed]

    def files(self) -> list[File]:
        return [replace(file, extent=self.extent) for file in self.listed]

    def open(self, opening: Opening) -> list[Part]:
        try:
            part = parquet_part(self.name, [file.path for file in self.listed], opening.workspace)
        except OSError as error:
            raise refusal("cannot_read", file=self.name, reason=error.strerror) from None
        part.keeps = self
        return [part]

    def days(self) -> dict[date, list[File]]:
        found: dict[date, list[File]] = {}
        for file in (each for each in self.listed if each.name not in (UNSORTED, UNDATED)):
            found.setdefault(date.fromisoformat(file.name), []).append(file)
        return found

    def by_day(self, time: str | None) -> "Fetched":
        """Its unsorted rows sorted into days, if their times are of a shape that allows it."""
        unsorted = [file for file in self.listed if file.name == UNSORTED]
        kept = [file for file in self.listed if file.name != UNSORTED]
        columns = columns_in(self.listed[0])
        column = next((each for each in columns if fold(each) == fold(time or "")), None)
        if not unsorted or not column or (kept and column != self.extent.time):
            return self
        found = _sorted(unsorted, column, self.extent.steps if kept else None)
        if not found:
            return self
        days, steps = found
        extent = replace(self.extent, time=column, steps=steps)
        return replace(self, listed=(*kept, *days), extent=extent)


def held_source(files: Sequence[File]) -> Source:
    """Make a source of one table's kept files, whether they were fetched or are the user's own."""
    if extent := files[0].extent:
        return Fetched(files[0].table, tuple(files), extent)
    return FileSource(tuple(files))


def _sorted(files: Sequence[File], column: str, steps: int | None) -> tuple[list[File], int] | None:
    """A file for each day, and the shape of the times. `steps` is the shape that they must have."""
    workspace = Workspace()
    cursor, folder = workspace.cursor(), workspace.scratch.path()
    paths = ", ".join(path_literal(file.path) for file in files)
    rows = f"read_parquet([{paths}], hive_partitioning=false)"
    time = f"#{columns_in(files[0]).index(column) + 1}"
    if steps is None:
        first = cursor.execute(f"SELECT {time} FROM {rows} WHERE {time} <> '' LIMIT 1").fetchall()
        steps = steps_of(cell for (cell,) in first)
    if steps is None:
        return None
    day = f"TRY_CAST(left({time}, 10) AS DATE)"
    if steps:
        day = f"DATE '{_EPOCH}' + CAST(TRY_CAST(left({time}, 10) AS BIGINT) // 86400 AS INTEGER)"
    dated = (
        f"IF(regexp_full_match({time}, {literal(_SHAPES[steps])}), CAST({day} AS VARCHAR), NULL)"
    )
    name = f"IF({time} IS NULL, '{UNDATED}', coalesce({dated}, '{UNSORTED}'))"
    cursor.execute("SET memory_limit = '600MB'; SET preserve_insertion_order = false")
    cursor.execute(f"""COPY (SELECT *, {name} AS abcore_day FROM {rows}) TO {literal(str(folder))}
        (FORMAT parquet, PARTITION_BY abcore_day, ROW_GROUP_SIZE 60000)""")
    days = [
        File(path.parent.name.partition("=")[2], path, workspace.scratch)
        for path in sorted(folder.glob("*/*.parquet"))
    ]
    return None if any(file.name == UNSORTED for file in days) else (days, steps)


# A table or a query of a database, as a source.

_ROWS_PROBED = 1000


@dataclass(frozen=True, kw_only=True)
class Refresh:
    """What is held of a table, and how far back to ask for it again."""

    held: Fetched
    last_day: date
    """The data end no later than this, whatever an outlying date says."""
    lookback: int


@dataclass(frozen=True, kw_only=True, eq=False)
class DatabaseSource(Source):
    """It asks the database once, when its rows are first needed."""

    name: str
    database: Database
    query: Query
    timeout: float = 600
    wanted: Extent = field(default_factory=Extent)
    """Rows outside it need not be fetched."""
    refresh: Refresh | None = None

    def version(self) -> object:
        return self

    def snapshot(self) -> Fetched:
        return self._fetched

    def files(self) -> list[File]:
        return self._fetched.files()

    def by_day(self, time: str | None) -> Source:
        return self._fetched.by_day(time)

    def open(self, opening: Opening) -> list[Part]:
        return self._fetched.open(opening)

    def preview(self, rows: int) -> Any:
        """The first rows, as an Arrow table."""
        with self.database.session(self.timeout) as session:
            return self._first(session, rows)

    def _first(self, session: Session, rows: int) -> Any:
        batches = session.batches(f"{self.query.select(session)} LIMIT {rows}")
        return pa.Table.from_batches(list(batches))

    @cached_property
    def _fetched(self) -> Fetched:
        try:
            return (self.refresh and self._latest_days(self.refresh)) or self._everything()
        except InputError as error:
            if error.said.code == "query_failed" and self.query.table:
                self._require_table(self.query.table)
            raise

    def _require_table(self, table: str) -> None:
        with self.database.session(self.timeout) as session:
            known = session.tables(with_views=True)
        if table not in known:
            hint = suggestion(table, known)
            raise refusal(
                "no_such_table", database=self.database.name, table=table, suggestion=hint
            )

    def _everything(self) -> Fetched:
        with self.database.session(self.timeout) as session:
            extent = self.refresh.held.extent if self.refresh else self._pushed_down(session)
            where = _either(session, extent, _within(session, extent))
            file = written(session.batches(self.query.select(session, where)), self.name)
        return Fetched(self.name, (file,), extent, rows_in([file]))

    def _pushed_down(self, session: Session) -> Extent:
        """The wanted span, if the database can be trusted to compare the table's times with it."""
        wanted = self.wanted
        if not (wanted.time and (wanted.since or wanted.until)):
            return Extent()
        first = self._first(session, _ROWS_PROBED)
        named = [
            place for place, n in enumerate(first.column_names) if fold(n) == fold(wanted.time)
        ]
        steps = steps_of(first[named[0]].to_pylist()) if named else None
        if steps is None:
            return Extent()
        return replace(wanted, time=first.column_names[named[0]], steps=steps)

    def _latest_days(self, refresh: Refresh) -> Fetched | None:
        """Fetch the latest days alone.

        It gives None if the earlier days cannot stand, and all must be read.

        They are counted in the database too, which shows rows that came late or were deleted.
        """
        held, extent = refresh.held, refresh.held.extent
        by_day = held.days()
        if not by_day or any(file.name == UNSORTED for file in held.listed):
            return None
        cut = min(max(by_day), refresh.last_day) - timedelta(refresh.lookback)
        kept = [file for day in sorted(by_day) if day < cut for file in by_day[day]]
        if not kept:
            return None
        try:
            with self.database.session(self.timeout) as session:
                recent = _either(session, extent, _within(session, replace(extent, since=cut)))
                file = written(session.batches(self.query.select(session, recent)), self.name)
                earlier = _within(session, replace(extent, until=cut))
                counted = session.batches(self.query.select(session, earlier, what="count(*)"))
                count = pa.Table.from_batches(list(counted))[0][0].as_py()
        except InputError as error:
            if error.said.code != "query_failed":
                raise
            return None  # Its times may not compare as they look, or the column may have gone.
        if int(count) != rows_in(kept) or columns_in(file) != columns_in(kept[0]):
            return None
        return Fetched(self.name, (*kept, file), extent, rows_in([file]))


def _within(session: Session, extent: Extent) -> str:
    time = f"t.{session.quoted(extent.time or '')}"
    ends = {">=": extent.since, "<": extent.until}
    tests = [f"{time} {test} {day_in_sql(day, extent.steps)}" for test, day in ends.items() if day]
    return " AND ".join(tests)


def _either(session: Session, extent: Extent, within: str) -> str:
    """Rows without a time are fetched too, for the account of rows."""
    return within and f"({within}) OR t.{session.quoted(extent.time or '')} IS NULL"
