"""What every database offers, and SQLite and DuckDB files, which are opened read-only."""

import json
import re
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import duckdb
import pyarrow as pa
import pyarrow.compute

from abcore.core.messages import refusal
from abcore.ingest.sources.files import File

# What every database offers, and the one statement that is sent to it.

BATCH_ROWS = 100_000
_INERT = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
"""Strings, quoted names and comments."""
_CHANGES = """alter attach call copy create delete drop export grant insert install load merge
pragma replace revoke set truncate update vacuum""".split()


class Session(Protocol):
    """It can only read."""

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def tables(self, *, with_views: bool) -> list[str]:
        """One outside the default schema is written with its own."""

    def batches(self, select: str) -> Iterator[Any]:
        """Arrow batches in which every cell is text. There is at least one, for the columns."""


class Database(Protocol):
    @property
    def name(self) -> str:
        """This is the connection's or the file's name, which is all that may be shown or stored of
        it.
        """

    def session(self, timeout: float) -> AbstractContextManager[Session]:
        """Open a session, within which the database's failures are raised as bad input."""


@dataclass(frozen=True, kw_only=True)
class Query:
    """A table, or else the user's own SELECT."""

    table: str | None = None
    text: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def statement(self) -> str:
        return _one_statement(self.text or "")

    def select(self, session: Session, where: str = "", *, what: str = "") -> str:
        """The user's statement is only ever a subquery, where nothing but reading is valid SQL."""
        what = what or ", ".join(f"t.{session.quoted(each)}" for each in self.columns) or "*"
        if self.text:
            rows = f"(\n{self.statement}\n)"
        else:
            rows = ".".join(map(session.quoted, str(self.table).split(".")))
        return f"SELECT {what} FROM {rows} t" + (f" WHERE {where}" if where else "")


def _one_statement(text: str) -> str:
    bare = _INERT.sub(lambda found: " " * len(found[0]), text)
    if (end := bare.find(";")) >= 0 and not bare[end:].strip("; \t\r\n"):
        bare, text = bare[:end], text[:end]
    first, *_ = [*bare.lower().split(), ""]
    if ";" in bare or first in _CHANGES:
        raise refusal("not_one_select")
    return text


# A driver's values as text, spelt as a file would spell them.
#
# Text keeps one type for a column, whatever a later day's rows hold, and it is parsed by the same
# code as a file's cells.

_ARROW_WRITES = (
    pa.types.is_string,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_null,
)


def text_batches(cursor: Any, names: Sequence[str], in_utc: Collection[int] = ()) -> Iterator[Any]:
    """Fetch a cursor's rows as text.

    `in_utc` has the places of times that are UTC without saying so.
    """
    yield pa.record_batch([pa.array([], pa.string())] * len(names), names=names)
    while rows := cursor.fetchmany(BATCH_ROWS):
        columns = [_as_text([row[place] for row in rows]) for place in range(len(names))]
        for place in in_utc:
            columns[place] = pa.compute.binary_join_element_wise(columns[place], "Z", "")
        yield pa.record_batch(columns, names=names)


def _as_text(values: list[Any]) -> Any:
    try:
        typed = pa.array(values)
        is_naive_time = pa.types.is_timestamp(typed.type) and not typed.type.tz
        if is_naive_time or any(is_kind(typed.type) for is_kind in _ARROW_WRITES):
            return _whole_numbers_kept(typed, values).cast(pa.string())
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    return pa.array(map(_written, values), pa.string())


def _whole_numbers_kept(typed: Any, values: list[Any]) -> Any:
    """Arrow writes a float of eleven digits with an exponent, which would spoil an id."""
    if (
        pa.types.is_floating(typed.type)
        and (pa.compute.max(pa.compute.abs(typed)).as_py() or 0) >= 1e9
    ):
        return pa.array(map(_written, values), pa.string())
    return typed


def _written(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bytes | memoryview):
        return bytes(value).hex()
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value)


# SQLite and DuckDB files. They are opened read-only, and a query can reach no other file.

_ONLY_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


def database_in(file: File) -> Database | None:
    """Give the database in a file, or None if the file is something else."""
    try:
        with file.path.open("rb") as stream:
            head = stream.read(16)
    except OSError:
        return None
    if head == b"SQLite format 3\0":
        return _SqliteFile(file)
    return _DuckFile(file) if head[8:12] == b"DUCK" and not head.isascii() else None


@contextmanager
def _interrupted_after(timeout: float, interrupt: Callable[[], None]) -> Iterator[None]:
    timer = threading.Timer(timeout, interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@dataclass(frozen=True)
class _InFile:
    file: File

    @property
    def name(self) -> str:
        return self.file.name


class _SqliteFile(_InFile):
    @contextmanager
    def session(self, timeout: float) -> Iterator[Session]:
        address = f"{self.file.path.absolute().as_uri()}?mode=ro"
        try:
            with closing(
                sqlite3.connect(address, uri=True, timeout=min(timeout, 30))
            ) as connection:
                connection.execute("PRAGMA trusted_schema = OFF")
                connection.set_authorizer(_authorize)
                with _interrupted_after(timeout, connection.interrupt):
                    yield _SqliteSession(connection)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
                raise refusal("query_timeout", database=self.name, seconds=timeout) from None
            raise refusal("query_failed", database=self.name, cause=error) from None


def _authorize(action: int, first: str | None, *_: object) -> int:
    """Functions such as json_each declare their columns in the schema, which changes no file."""
    is_declaring = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _ONLY_READING or is_declaring else sqlite3.SQLITE_DENY


@dataclass(frozen=True)
class _SqliteSession(Session):
    connection: sqlite3.Connection

    def quoted(self, name: str) -> str:
        """In double quotes, a column that is not there would be taken for a string."""
        return "`" + name.replace("`", "``") + "`"

    def tables(self, *, with_views: bool) -> list[str]:
        query = """SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'
            AND (type = 'table' OR type = 'view' AND ?) ORDER BY name"""
        return [name for (name,) in self.connection.execute(query, [with_views])]

    def batches(self, select: str) -> Iterator[Any]:
        cursor = self.connection.execute(select)
        return text_batches(cursor, [name for name, *_ in cursor.description])


class _DuckFile(_InFile):
    @contextmanager
    def session(self, timeout: float) -> Iterator[Session]:
        config: dict[str, Any] = {
            "enable_external_access": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        try:
            with duckdb.connect(self.file.path, read_only=True, config=config) as connection:
                connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                with _interrupted_after(timeout, connection.interrupt):
                    yield _DuckSession(connection)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            if "interrupt" in str(error).lower():
                raise refusal("query_timeout", database=self.name, seconds=timeout) from None
            if isinstance(error, duckdb.ConnectionException) or "lock on file" in str(error):
                raise refusal("database_in_use", database=self.name) from None
            cause = str(error).splitlines()[0].replace(str(self.file.path), self.name)
            raise refusal("query_failed", database=self.name, cause=cause) from None


@dataclass(frozen=True)
class _DuckSession(Session):
    connection: duckdb.DuckDBPyConnection

    def tables(self, *, with_views: bool) -> list[str]:
        query = """SELECT IF(table_schema = 'main', '', table_schema || '.') || table_name
            FROM information_schema.tables WHERE table_type = 'BASE TABLE' OR ? ORDER BY 1"""
        return [name for (name,) in self.connection.execute(query, [with_views]).fetchall()]

    def batches(self, select: str) -> Iterator[Any]:
        if len(self.connection.extract_statements(select)) > 1:
            raise refusal("not_one_select")
        rows = self.connection.sql(select)
        cells = []
        for place, kind in enumerate(map(str, rows.types), 1):
            is_nested = kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))
            cells.append(f"CAST({f'to_json(#{place})' if is_nested else f'#{place}'} AS VARCHAR)")
        yield pa.record_batch([pa.array([], pa.string())] * len(cells), names=rows.columns)
        for batch in rows.select(", ".join(cells)).to_arrow_reader(BATCH_ROWS):
            yield batch.rename_columns(rows.columns)
