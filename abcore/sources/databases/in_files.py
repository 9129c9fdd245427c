"""SQLite and DuckDB files. They are opened read-only, and a query can reach no other file."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from abcore.messages import refusal
from abcore.sources.databases.cells import text_batches
from abcore.sources.databases.database import BATCH_ROWS, Database, Session
from abcore.sources.files.listing import File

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
