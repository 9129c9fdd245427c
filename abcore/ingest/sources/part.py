"""One file, frame or query as a DuckDB relation, with its columns, a sample and Arrow batches.

Columns are c0, c1, ... in SQL, whatever the file calls them, so a user's names never become SQL.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from abcore.core import limits
from abcore.core.arrays import Ints
from abcore.core.messages import refusal
from abcore.ingest.cells import NO_CELL, Cell, fold, literal
from abcore.ingest.sources.files import Extent
from abcore.ingest.sources.workspace import ARROW, Workspace, numbers_of, path_literal

SAMPLE_ROWS = 5000
_BATCH_ROWS = 600_000
_BATCH_CELLS = 3_000_000
_ROWS_IN_CACHE = 150_000
"""A column of so many stays in the processor's cache while it is worked on."""
_MOST_CELLS_SAMPLED = 500_000
_FEWEST_ROWS_SAMPLED = 50


@dataclass(kw_only=True, eq=False)
class Part:
    name: str
    workspace: Workspace
    relation: str
    columns: dict[str, Cell]
    """The source's own columns by name, then any that were derived from them."""
    rows: int
    arrow: Any = None
    """The Arrow table that the relation reads, if it reads one."""
    spark_frame: Any = None
    """Under Spark the relation is only a sample, and this is where the rows are."""
    path: Path | None = None
    """The text file that the relation reads, if it reads one."""
    first_line: int | None = 1
    """This is the first row's line. A cleaned copy has None here, and a column `line`."""
    problem: str = "0"
    """SQL for the `Reason`, if any, why a row is not one of the table's."""
    delimiter: str = ""
    encoding: str = ""
    """That of text which was found not to be Unicode."""
    sheets: tuple[str, ...] = ()
    """All those of the workbook that it is from."""
    may_hold_commas: bool = True
    cleaned: Callable[[], "Part"] | None = None
    """Text that is read in place has this slower reading ready, in case it turns out irregular."""
    first_rows: Sequence[Sequence[str]] = ()
    """These are the first rows' trimmed cells, if they are known without a query."""
    origin: object = None
    """The file that was given, which may be an archive of several."""
    keeps: object = None
    """Whatever must stay alive for the relation to be read."""
    extent: Extent = field(default_factory=Extent)
    """If a database gave only some of its table's rows, this says which."""
    further: dict[str, tuple[str, Cell]] = field(default_factory=dict)
    """These nested fields become columns only when they are named. The keys are folded names."""
    stored: list[str] = field(init=False)
    """The SQL of the source's own columns."""
    _sample: dict[str, list[str]] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.stored = [cell.sql for cell in self.columns.values()]

    def cell(self, name: str) -> Cell:
        if name in self.columns:
            return self.columns[name]
        alike = (cell for own, cell in self.columns.items() if fold(own) == fold(name))
        return next(alike, NO_CELL)

    def has(self, name: str) -> bool:
        return self.cell(name) is not NO_CELL

    def add_columns(self, columns: dict[str, Cell]) -> None:
        if columns:
            self.columns |= columns
            self._sample = None

    def add_label(self, name: str, label: str) -> None:
        """A column that has the same text in every row."""
        self.columns |= {name: Cell(literal(label))}
        if self._sample:
            self._sample[fold(name)] = [label.strip(" ")] * len(next(iter(self._sample.values())))

    def add_partitions(self, labels: Mapping[str, str]) -> None:
        """A folder's column counts as the source's own, unless the file has one of that name."""
        for name, label in ((name, label) for name, label in labels.items() if not self.has(name)):
            self.add_label(name, label)
            self.stored.append(self.columns[name].sql)
            self.first_rows = [(*row, label.strip(" ")) for row in self.first_rows]

    @property
    def batch_rows(self) -> int:
        """Fewer for a wide table, which may give many numbers a row."""
        return max(min(_BATCH_ROWS, _BATCH_CELLS // len(self.stored)), _BATCH_ROWS // 8)

    @property
    def sound_rows(self) -> str:
        """SQL from FROM on, for the rows that are the table's own."""
        return f"FROM {self.relation} WHERE {self.problem} = 0"

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        try:
            return self.workspace.cursor(self.arrow).execute(sql).fetchall()
        except (duckdb.Error, UnicodeError) as error:
            raise self._failure(error) from None

    def sample(self, rows: int = SAMPLE_ROWS) -> dict[str, list[str]]:
        """The first rows as trimmed text, by folded column name. It is taken once."""
        if self._sample is None:
            count = max(min(rows, _MOST_CELLS_SAMPLED // len(self.columns)), _FEWEST_ROWS_SAMPLED)
            found = self._first(count)
            self._sample = {
                fold(name): [row[place] for row in found] for place, name in enumerate(self.columns)
            }
        return self._sample

    def _first(self, count: int) -> Sequence[Sequence[str]]:
        are_known = len(self.first_rows) >= min(count, self.rows)
        if are_known and len(self.columns) == len(self.stored):
            return self.first_rows[:count]
        select = ", ".join(f"coalesce(trim({cell.text}), '')" for cell in self.columns.values())
        return self.query(f"SELECT {select} {self.sound_rows} LIMIT {count}")

    def batches(self, select: str, relation: str = "") -> Iterator[tuple[Any, Ints]]:
        """Every row, in order, as Arrow batches with their line numbers."""
        if self.first_line is None:
            select = f"line, {select}"
        seen = 0
        try:
            cursor = self.workspace.cursor(self.arrow)
            result = cursor.sql(f"SELECT {select} FROM {relation or self.relation}")
            for batch in result.to_arrow_reader(min(self.batch_rows, _ROWS_IN_CACHE)):
                if self.first_line is None:
                    yield batch, numbers_of(batch["line"])
                else:
                    yield batch, np.arange(len(batch)) + (self.first_line + seen)
                seen += len(batch)
        except (duckdb.Error, OSError, pa.ArrowException, UnicodeError) as error:
            raise self._failure(error) from None
        if seen != self.rows:
            raise self._failure(f"{seen:,} rows came out of {self.rows:,}")

    def _failure(self, error: object) -> Exception:
        if self.cleaned:
            return IrregularError(self)
        return refusal("unreadable_file", file=self.name, cause=str(error).splitlines()[0])


class IrregularError(Exception):
    """A file read in place broke its dialect, or its rows do not match its lines."""

    def __init__(self, part: Part) -> None:
        self.part = part


def unique_names(names: Sequence[str], file: str) -> list[str]:
    """A header's names, tidied, with a blank or repeated one told apart by its place."""
    if len(names) > limits.MAX_COLUMNS:
        raise refusal("too_many_columns", file=file, limit=limits.MAX_COLUMNS)
    seen: set[str] = set()
    unique = []
    for place, name in enumerate(names, 1):
        name = " ".join(name.replace("\ufeff", "").split()) or f"column {place}"
        unique.append(f"{name} (column {place})" if fold(name) in seen else name)
        seen.add(fold(name))
    return unique


# Parts whose columns already have types: Parquet files and Arrow tables.


def parquet_part(name: str, paths: Sequence[Path], workspace: Workspace) -> Part:
    """Make one part of Parquet files that have the same columns."""
    relation = f"read_parquet([{', '.join(map(path_literal, paths))}], hive_partitioning=false)"
    part = _described(Part(name=name, workspace=workspace, relation=relation, columns={}, rows=0))
    if any(cell.kind == "naive time" for cell in part.columns.values()):
        # Spark writes its instants as INT96, which has no place to say that they are in UTC.
        query = f"SELECT name FROM parquet_schema({path_literal(paths[0])}) WHERE type = 'INT96'"
        for (column,) in part.query(query):
            if (cell := part.columns.get(column)) and cell.kind == "naive time":
                part.columns[column] = Cell(f"timezone('UTC', {cell.sql})", "instant")
        part.stored = [cell.sql for cell in part.columns.values()]
    return part


def arrow_part(name: str, table: Any, workspace: Workspace) -> Part:
    """The part that reads a `pyarrow.Table`."""
    if not table.num_columns:
        raise refusal("no_columns", name=name)
    numbered = table.rename_columns([f"c{place}" for place in range(table.num_columns)])
    bare = Part(name=name, workspace=workspace, relation=ARROW, columns={}, rows=0, arrow=numbered)
    return _described(bare, table.column_names)


def _described(bare: Part, names: list[str] | None = None) -> Part:
    """The part with its columns and its number of rows."""
    described = bare.query(f"DESCRIBE SELECT * FROM {bare.relation}")
    names = unique_names(names or [row[0] for row in described], bare.name)
    numbered = [f"c{place}" for place in range(len(names))]
    types = [row[1] for row in described]
    ((rows,),) = bare.query(f"SELECT count(*) FROM {bare.relation}")
    return replace(
        bare,
        relation=f"{bare.relation} AS t({', '.join(numbered)})",
        columns=dict(zip(names, map(_cell, numbered, types), strict=True)),
        rows=rows,
    )


def _cell(sql: str, sql_type: str) -> Cell:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP")):
        return Cell(f"CAST(to_json({sql}) AS VARCHAR)", is_nested=True)
    if sql_type == "TIMESTAMP_NS":  # A cast would round a day's last moment into the next day.
        return Cell(f"make_timestamp(epoch_us({sql}))", "naive time")
    if sql_type == "TIMESTAMPTZ_NS":
        return Cell(f"date_trunc('microseconds', {sql})", "instant")
    if sql_type.startswith(("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")):
        return Cell(sql, "instant")
    if sql_type.startswith(("TIMESTAMP", "DATE")):
        return Cell(sql, "naive time")
    if sql_type.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        return Cell(sql, "number")
    if sql_type.endswith(("INT", "INTEGER")):
        return Cell(sql, "integer")
    return Cell(sql if sql_type == "VARCHAR" else f"CAST({sql} AS VARCHAR)")
