"""Files as DuckDB relations.

Columns are c0, c1, ... in SQL, whatever the file calls them, so that a user's names never become SQL.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import duckdb
import numpy as np
import pyarrow as pa

from abcore.arrays import Ints
from abcore.errors import InputError, quoted, suggestion
from abcore.ingest import limits
from abcore.ingest.files import Scratch

SAMPLE_ROWS = 5000
BATCH_ROWS = 600_000
FILE_COLUMN = "(file name)"


def literal(text: str) -> str:
    return "'" + text.replace("\0", "").encode(errors="replace").decode().replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB treats every path as a pattern, so its wildcards are escaped."""
    return literal(re.sub(r"([*?\[])", r"[\1]", path.as_posix()))


def fold(text: str) -> str:
    """Names and labels that differ only by case or outer spaces are one."""
    return text.strip().lower()


def unique_names(names: Sequence[str], file: str) -> list[str]:
    if len(names) > limits.MAX_COLUMNS:
        raise InputError(f"{quoted(file)} has over {limits.MAX_COLUMNS:,} columns. Export only the ones you need.")
    seen: set[str] = set()
    unique = []
    for place, name in enumerate(names, 1):
        name = " ".join(name.replace("\ufeff", "").split()) or f"column {place}"
        unique.append(f"{name} (column {place})" if fold(name) in seen else name)
        seen.add(fold(name))
    return unique


@dataclass(frozen=True)
class Cell:
    """A column's SQL. Files of text have only text; Parquet and DataFrames may already know numbers and times."""

    sql: str
    kind: Literal["text", "integer", "number", "naive time", "instant"] = "text"

    @property
    def text(self) -> str:
        if self.kind == "number":
            return f"regexp_replace(CAST({self.sql} AS VARCHAR), '\\.0+$|^-?nan$', '')"
        return self.sql if self.kind == "text" else f"CAST({self.sql} AS VARCHAR)"


MISSING_CELL = Cell("CAST(NULL AS VARCHAR)")


@dataclass
class Part:
    """One file. A cleaned copy has a column `line`; other parts count lines from `first_line`."""

    name: str
    relation: str
    cells: dict[str, Cell]
    rows: int
    first_line: int | None = 1
    problem: str = "0"
    """SQL for the reason, if any, why a row is not one of the table's."""
    arrow: Any = None
    delimiter: str = ""
    may_hold_commas: bool = True
    careful: Callable[[], "Part"] | None = None
    """For text that is read in place: the slower reading, for when it turns out to be irregular."""

    def __post_init__(self) -> None:
        self.stored = [cell.sql for cell in self.cells.values()]

    def cell(self, name: str) -> Cell:
        return self.cells.get(name) or next(
            (c for own, c in self.cells.items() if fold(own) == fold(name)), MISSING_CELL
        )

    def has(self, name: str) -> bool:
        return self.cell(name) is not MISSING_CELL


class IrregularError(Exception):
    """A file read in place broke its dialect, or its rows do not match its lines."""

    def __init__(self, part: Part) -> None:
        self.part = part


class Database:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,
                "temp_directory": str(scratch.path()),
            }
        )
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")

    def cursor(self, arrow: Any = None) -> duckdb.DuckDBPyConnection:
        cursor = self._connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        if arrow is not None:
            cursor.register("frame", arrow)
        return cursor

    def rows(self, part: Part, sql: str) -> list[tuple[Any, ...]]:
        try:
            return self.cursor(part.arrow).execute(sql).fetchall()
        except (duckdb.Error, UnicodeError) as error:
            raise _failure(part, error) from None

    def batches(self, part: Part, select: str, relation: str = "") -> Iterator[tuple[Any, Ints]]:
        """Every row of a part, in order, as Arrow batches with their line numbers."""
        line = "line, " if part.first_line is None else ""
        seen = 0
        try:
            cursor = self.cursor(part.arrow)
            for batch in cursor.sql(f"SELECT {line}{select} FROM {relation or part.relation}").to_arrow_reader(
                BATCH_ROWS
            ):
                yield (
                    batch,
                    numbers_of(batch["line"]) if line else np.arange(len(batch)) + (seen + (part.first_line or 0)),
                )
                seen += len(batch)
        except (duckdb.Error, OSError, pa.ArrowException, UnicodeError) as error:
            raise _failure(part, error) from None
        if seen != part.rows:
            raise _failure(part, f"{seen:,} rows came out of {part.rows:,}")


def numbers_of(column: Any) -> Any:
    """An Arrow column of numbers without nulls, as NumPy sees it."""
    return np.from_dlpack(column)


def _failure(part: Part, error: object) -> Exception:
    if part.careful:
        return IrregularError(part)
    cause = quoted(str(error).splitlines()[0], 160)
    return InputError(f"{quoted(part.name)} cannot be read: {cause}. It may be damaged; export it again.")


@dataclass
class Table:
    """Parts stacked by column name."""

    parts: list[Part]
    database: Database
    _samples: dict[int, dict[str, list[str]]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return quoted(self.parts[0].name) if len(self.parts) == 1 else "the files"

    @cached_property
    def columns(self) -> list[str]:
        names: dict[str, str] = {}
        for part in self.parts:
            names |= {fold(name): name for name in part.cells if fold(name) not in names}
        return list(names.values())

    def named(self, name: str) -> str | None:
        return next((column for column in self.columns if fold(column) == fold(name)), None)

    def find(self, name: str, option: str) -> str:
        if found := self.named(name):
            return found
        message = f"There is no column {quoted(name)} in {self.name}. {suggestion(name, self.columns)}"
        raise InputError(message, option=option, choices=self.columns)

    def sample_of(self, part: Part) -> dict[str, list[str]]:
        """The first rows, as trimmed text."""
        if id(part) not in self._samples:
            select = ", ".join(f"coalesce(trim({cell.text}), '')" for cell in part.cells.values())
            count = max(min(SAMPLE_ROWS // len(self.parts), 500_000 // len(part.cells)), 50)
            rows = self.database.rows(
                part, f"SELECT {select} FROM {part.relation} WHERE {part.problem} = 0 LIMIT {count}"
            )
            self._samples[id(part)] = {fold(name): [row[i] for row in rows] for i, name in enumerate(part.cells)}
        return self._samples[id(part)]

    def sample(self, column: str) -> list[str]:
        samples = [self.sample_of(part) for part in self.parts]
        return [text for s in samples for text in s.get(fold(column), [""] * len(next(iter(s.values()))))]

    def labels(self, column: str, most: int = 50) -> list[str]:
        """A column's commonest labels, over all of its rows."""
        counts: dict[str, int] = {}
        for part in self.parts:
            label = f"trim({part.cell(column).text})"
            query = f"SELECT {label} AS x, count(*) AS n FROM {part.relation} WHERE {part.problem} = 0 AND x <> ''"
            for text, count in self.database.rows(part, f"{query} GROUP BY x ORDER BY n DESC, x LIMIT {most}"):
                counts[text] = counts.get(text, 0) + count
        ordered = sorted(counts, key=lambda text: -counts[text])
        return list({fold(text): text for text in reversed(ordered)}.values())[::-1][:most]

    def forget(self) -> None:
        self._samples.clear()
        self.__dict__.pop("columns", None)
