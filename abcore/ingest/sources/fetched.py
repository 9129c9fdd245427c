"""Fetched rows, kept as Parquet by day, so that a refresh can replace the latest days alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from abcore.core.messages import refusal
from abcore.ingest.cells import fold, literal
from abcore.ingest.sources.files import Extent, File
from abcore.ingest.sources.formats import FileSource
from abcore.ingest.sources.part import Part, parquet_part, unique_names
from abcore.ingest.sources.source import Opening, Source
from abcore.ingest.sources.workspace import Workspace, path_literal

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


def day_as_number(day: date, steps: int) -> int:
    return (day - _EPOCH).days * 86_400 * steps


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
        part.keeps, part.extent = self, self.extent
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
