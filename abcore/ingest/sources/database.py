"""What every database offers, and SQLite and DuckDB files, which are opened read-only."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import duckdb
import pyarrow as pa
import pyarrow.compute

from abcore.core.messages import InputError, refusal
from abcore.ingest.sources.files import File

if TYPE_CHECKING:  # SQLAlchemy is slow to import, and most commands open no database.
    from sqlalchemy import ClauseElement, Dialect, Select


BATCH_ROWS = 100_000
_CHANGES = """alter attach call copy create delete drop export grant insert install load merge
pragma replace revoke set truncate update vacuum""".split()
_SQLGLOTS_NAMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "clickhousedb": "clickhouse",
}


class Session(Protocol):
    """It can only read."""

    has_zone: ClassVar[bool] = False
    """Whether its time zone can be moved."""

    @property
    def dialect(self) -> "Dialect": ...

    def tables(self, *, with_views: bool) -> list[str]:
        """One outside the default schema is written with its own."""

    def values(self, select: "Select[Any]") -> tuple[list[str], list[Sequence[Any]]]:
        """Give the names and the rows of a small result, in the driver's own types."""

    def batches(self, select: "Select[Any]") -> Iterator[Any]:
        """Arrow batches in which every cell is text. There is at least one, for the columns."""

    def put_clock_ahead(self) -> None:
        """Move the session's time zone to a minute ahead of UTC, if it `has_zone`."""
        return

    def may_convert_times(self, select: "Select[Any]") -> bool:
        """Whether a query may move its times to another zone by itself."""
        return True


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


def one_statement(text: str, dialect: str) -> str:
    """Take off a closing semicolon. What counts as a string or a comment depends on the dialect."""
    import sqlglot

    spoken = _SQLGLOTS_NAMES.get(dialect, dialect)
    try:
        tokens = sqlglot.tokenize(text, spoken if sqlglot.Dialect.get(spoken) else None)
    except sqlglot.TokenError:
        raise refusal("unclosed_query") from None
    ends = [each.token_type is sqlglot.TokenType.SEMICOLON for each in tokens]
    first_end = ends.index(True) if any(ends) else len(ends)
    if not (first_end and all(ends[first_end:])) or tokens[0].text.lower() in _CHANGES:
        raise refusal("not_one_select")
    return text[: tokens[first_end].start] if any(ends) else text


@contextmanager
def unless_it_fails() -> Iterator[None]:
    """Pass over a query that the database cannot run, where there is a plainer one to try."""
    try:
        yield
    except InputError as error:
        if error.said.code != "query_failed":
            raise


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
    pa.types.is_timestamp,
    pa.types.is_null,
)


def text_batches(names: Sequence[str], blocks: Iterable[Sequence[Sequence[Any]]]) -> Iterator[Any]:
    """Turn blocks of a driver's rows into text."""
    yield pa.record_batch([pa.array([], pa.string())] * len(names), names=names)
    for rows in blocks:
        columns = [_as_text([row[place] for row in rows]) for place in range(len(names))]
        yield pa.record_batch(columns, names=names)


def blocks_of(cursor: Any) -> Iterator[Sequence[Sequence[Any]]]:
    while rows := cursor.fetchmany(BATCH_ROWS):
        yield rows


def marked_as_utc(batch: Any, places: Iterable[int]) -> Any:
    """Add the zone to some columns of times that are UTC without saying so."""
    for place in places:
        marked = pa.compute.binary_join_element_wise(batch[place], "Z", "")
        batch = batch.set_column(place, batch.schema.names[place], marked)
    return batch


def _as_text(values: list[Any]) -> Any:
    try:
        typed = pa.array(values)
        if pa.types.is_timestamp(typed.type) and typed.type.tz:
            typed = typed.cast(pa.timestamp(typed.type.unit, "UTC"))
        if any(is_kind(typed.type) for is_kind in _ARROW_WRITES):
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


def spelt_out(statement: "ClauseElement", dialect: "Dialect") -> str:
    """Give the SQL with its parameters written in."""
    return str(statement.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))


def duckdb_dialect() -> "Dialect":
    """Standard SQL is all that DuckDB is sent."""
    from sqlalchemy.engine.default import DefaultDialect

    dialect = DefaultDialect(paramstyle="named")
    dialect.name = "duckdb"
    return dialect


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

    @property
    def dialect(self) -> "Dialect":
        from sqlalchemy.dialects import sqlite

        return sqlite.dialect(paramstyle="named")

    def tables(self, *, with_views: bool) -> list[str]:
        query = """SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'
            AND (type = 'table' OR type = 'view' AND ?) ORDER BY name"""
        return [name for (name,) in self.connection.execute(query, [with_views])]

    def values(self, select: "Select[Any]") -> tuple[list[str], list[Sequence[Any]]]:
        cursor = self.connection.execute(spelt_out(select, self.dialect))
        return [name for name, *_ in cursor.description], cursor.fetchall()

    def batches(self, select: "Select[Any]") -> Iterator[Any]:
        cursor = self.connection.execute(spelt_out(select, self.dialect))
        return text_batches([name for name, *_ in cursor.description], blocks_of(cursor))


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
    has_zone = True

    @property
    def dialect(self) -> "Dialect":
        return duckdb_dialect()

    def tables(self, *, with_views: bool) -> list[str]:
        query = """SELECT IF(table_schema = 'main', '', table_schema || '.') || table_name
            FROM information_schema.tables WHERE table_type = 'BASE TABLE' OR ? ORDER BY 1"""
        return [name for (name,) in self.connection.execute(query, [with_views]).fetchall()]

    def put_clock_ahead(self) -> None:
        self.connection.execute("SET TimeZone = 'GMT+00:01'")

    def _rows(self, select: "Select[Any]") -> duckdb.DuckDBPyRelation:
        text = spelt_out(select, self.dialect)
        if len(self.connection.extract_statements(text)) > 1:
            raise refusal("not_one_select")
        return self.connection.sql(text)

    def values(self, select: "Select[Any]") -> tuple[list[str], list[Sequence[Any]]]:
        table = self._rows(select).to_arrow_table()
        columns = [column.to_pylist() for column in table.columns]
        return table.column_names, list(zip(*columns, strict=True))

    def batches(self, select: "Select[Any]") -> Iterator[Any]:
        rows = self._rows(select)
        cells = []
        for place, kind in enumerate(map(str, rows.types), 1):
            is_nested = kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))
            cells.append(f"CAST({f'to_json(#{place})' if is_nested else f'#{place}'} AS VARCHAR)")
        yield pa.record_batch([pa.array([], pa.string())] * len(cells), names=rows.columns)
        for batch in rows.select(", ".join(cells)).to_arrow_reader(BATCH_ROWS):
            yield batch.rename_columns(rows.columns)
