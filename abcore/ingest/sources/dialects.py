"""A session on each kind of server: how it is made read-only, put in UTC, and limited in time.

Nothing is set beyond one transaction or query, where a pooler may be in front of the server. The
next user of that connection is the company's own application.
"""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from abcore.ingest.sources.database import Session, blocks_of, marked_as_utc, text_batches

T = TypeVar("T")
CONNECT_SECONDS = 15
_GRACE_SECONDS = 2
"""A server that keeps the time limit itself has this long to say so."""
_OWN_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys", "pg_catalog", "system")


def within(seconds: float, work: Callable[[], T]) -> T:
    """Wait only so long for a driver, which may have no limit of its own."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(max(seconds, 0))


class ServerSession(Session):
    """This serves any dialect. A query that is overdue is cancelled, if its driver can do that."""

    def __init__(self, connection: sa.Connection, timeout: float) -> None:
        self.connection, self.timeout = connection, timeout
        self.driver: Any = connection.connection.driver_connection
        self.deadline = math.inf
        self._cursor: Any = None
        sa.event.listen(connection, "before_cursor_execute", self._sending, retval=True)

    @staticmethod
    def connect_args(url: sa.URL, timeout: float) -> dict[str, object]:
        """The driver is given these, unless the connection has its own."""
        return {}

    def begin(self) -> None:
        for statement in self._settings():
            self._in_time(partial(self.connection.exec_driver_sql, statement))

    def _settings(self) -> list[str]:
        return []

    def _sending(self, _: object, cursor: Any, sql: str, values: Any, *__: Any) -> tuple[str, Any]:
        self._cursor = cursor
        return sql, values

    def _in_time(self, work: Callable[[], T], *, goes_on: bool = False) -> T:
        """A query's time runs from its start, through all the work that `goes_on` with it."""
        if not goes_on:
            self.deadline = time.monotonic() + self.timeout
        try:
            return within(self.deadline + _GRACE_SECONDS - time.monotonic(), work)
        except (TimeoutError, KeyboardInterrupt):
            for running in (self._cursor, self.driver):
                with suppress(Exception):
                    within(_GRACE_SECONDS, running.cancel)
            raise

    def close(self) -> None:
        """A polite close would first read the rest of the rows."""
        with suppress(Exception):
            within(_GRACE_SECONDS, self.connection.invalidate)
            self.connection.close()

    @property
    def dialect(self) -> sa.Dialect:
        return self.connection.dialect

    def tables(self, *, with_views: bool) -> list[str]:
        return self._in_time(partial(self._tables, with_views))

    def _tables(self, with_views: bool) -> list[str]:
        inspector, found = sa.inspect(self.connection), []
        default = inspector.default_schema_name
        for schema in self._schemas(inspector):
            names = inspector.get_table_names(schema)
            if with_views:
                names += inspector.get_view_names(schema)
                with suppress(NotImplementedError):
                    names += inspector.get_materialized_view_names(schema)
            found += [name if schema == default else f"{schema}.{name}" for name in names]
        return sorted(set(found), key=lambda name: ("." in name, name))

    def _schemas(self, inspector: sa.Inspector) -> list[str]:
        return [each for each in inspector.get_schema_names() if each.lower() not in _OWN_SCHEMAS]

    def _run(self, select: sa.Select[Any]) -> sa.CursorResult[Any]:
        """On PostgreSQL a streamed result is a cursor, which can hold only one SELECT."""
        return self.connection.execute(select, execution_options={"stream_results": True})

    def values(self, select: sa.Select[Any]) -> tuple[list[str], list[Sequence[Any]]]:
        result = self._in_time(partial(self._run, select))
        return list(result.keys()), list(self._in_time(result.all, goes_on=True))

    def batches(self, select: sa.Select[Any]) -> Iterator[Any]:
        batches, goes_on = self._batches(select), False
        while (batch := self._in_time(lambda: next(batches, None), goes_on=goes_on)) is not None:
            goes_on = True
            yield batch

    def _batches(self, select: sa.Select[Any]) -> Iterator[Any]:
        result = self._run(select)
        yield from text_batches(list(result.keys()), blocks_of(result))

    @property
    def _milliseconds(self) -> int:
        return math.ceil(1000 * self.timeout)

    def _with_parameters(self, select: sa.Select[Any]) -> tuple[str, dict[str, Any]]:
        """Compile a query that goes to the driver by another way than a cursor's."""
        compiled = select.compile(self.connection, compile_kwargs={"render_postcompile": True})
        return str(compiled), dict(compiled.params)


# PostgreSQL, whose fast path is COPY, parsed by Arrow.

_BLOCK_BYTES = 8 * 2**20
_BOOLEAN, _MONEY = 16, 790
_CASTS = {_BOOLEAN: "::text", _MONEY: "::numeric"}
"""COPY would write true as t, and money in the server's locale."""


class _PostgreSQL(ServerSession):
    has_zone = True

    @staticmethod
    def connect_args(url: sa.URL, timeout: float) -> dict[str, object]:
        driver = url.drivername.partition("+")[2]
        if driver not in ("", "psycopg", "psycopg2"):
            return {}
        found: dict[str, object] = {
            "connect_timeout": CONNECT_SECONDS,
            "keepalives_idle": 30,
            "client_encoding": "utf8",
        }
        # A prepared statement would outlast the transaction.
        return found if driver == "psycopg2" else found | {"prepare_threshold": None}

    def _settings(self) -> list[str]:
        return [
            "SET TRANSACTION READ ONLY",
            f"SET LOCAL statement_timeout = {self._milliseconds}",
            "SET LOCAL TimeZone = 'UTC'",
            "SET LOCAL DateStyle = 'ISO'",
            "SET LOCAL extra_float_digits = 3",
            "SET LOCAL synchronize_seqscans = off",  # The first rows are then always the same.
        ]

    def put_clock_ahead(self) -> None:
        self.connection.exec_driver_sql("SET LOCAL TIME ZONE INTERVAL '+00:01' HOUR TO MINUTE")

    def _batches(self, select: sa.Select[Any]) -> Iterator[Any]:
        if self.dialect.driver != "psycopg":
            yield from super()._batches(select)
            return
        import psycopg

        text = psycopg.ClientCursor(self.driver).mogrify(*self._with_parameters(select))
        with self.driver.cursor() as cursor:
            # COPY would run any further statement in the text. Asking for binary refuses those.
            cursor.execute(f"SELECT * FROM ({text}) described LIMIT 0", binary=True)
            names = [column.name for column in cursor.description]
            numbered = [f"c{place}" for place in range(len(names))]
            casts = [_CASTS.get(column.type_code, "") for column in cursor.description]
            cells = ", ".join(name + cast for name, cast in zip(numbered, casts, strict=True))
            rows = f"SELECT {cells} FROM ({text}) copied ({', '.join(numbered)})"
            yield from text_batches(names, [])
            with cursor.copy(f"COPY ({rows}) TO STDOUT (FORMAT csv)") as copy:
                block = bytearray()
                for row in copy:
                    block += row
                    if len(block) > _BLOCK_BYTES:
                        yield from _parsed(block, numbered, names)
                        block = bytearray()
            yield from _parsed(block, numbered, names)


def _parsed(block: bytearray, numbered: list[str], names: list[str]) -> list[Any]:
    """A block holds whole rows."""
    if not block:
        return []
    table = pa.csv.read_csv(
        pa.py_buffer(block),
        pa.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=len(block) + 1),
        pa.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(numbered, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return list(table.rename_columns(names).to_batches())


# MySQL and MariaDB, which take their settings at the start of each query.

_TIMESTAMP = 7
_WITH_ZONE_HINTS = (8, 0, 17)
_CONVERTING = re.compile(
    r"convert_tz|(add|sub)time|timestampadd|interval .*?\b(hour|minute|second)", re.IGNORECASE
)


class _MySQL(ServerSession):
    has_zone = True
    _zone = "time_zone = '+00:00'"

    @staticmethod
    def connect_args(url: sa.URL, timeout: float) -> dict[str, object]:
        if url.drivername.partition("+")[2] not in ("pymysql", "mysqldb"):
            return {}
        return {"connect_timeout": CONNECT_SECONDS, "read_timeout": int(timeout) + _GRACE_SECONDS}

    @property
    def _is_mariadb(self) -> bool:
        return getattr(self.dialect, "is_mariadb", False)

    @property
    def _takes_a_zone_in_a_query(self) -> bool:
        return self._is_mariadb or (self.dialect.server_version_info or ()) >= _WITH_ZONE_HINTS

    def _settings(self) -> list[str]:
        zone = [] if self._takes_a_zone_in_a_query else [f"SET {self._zone}"]
        return [*zone, "START TRANSACTION READ ONLY"]

    def put_clock_ahead(self) -> None:
        self._zone = "time_zone = '+00:01'"
        self.begin()

    def _sending(self, _: object, cursor: Any, sql: str, values: Any, *__: Any) -> tuple[str, Any]:
        zone = f"SET_VAR({self._zone})" if self._takes_a_zone_in_a_query else ""
        start = f"SELECT /*+ MAX_EXECUTION_TIME({self._milliseconds}) {zone} */"
        if self._is_mariadb:
            start = f"SET STATEMENT {self._zone}, max_statement_time = {self.timeout} FOR SELECT"
        return start + sql.removeprefix("SELECT") if sql.startswith("SELECT") else sql, values

    def may_convert_times(self, select: sa.Select[Any]) -> bool:
        """After EXPLAIN the server tells the query as it will run it, with every view spelt out."""
        explain = "EXPLAIN EXTENDED" if self._is_mariadb else "EXPLAIN FORMAT=TRADITIONAL"
        text = str(select.compile(self.connection, compile_kwargs={"literal_binds": True}))
        with suppress(sa.exc.DBAPIError):  # A user may read a view without seeing its text.
            self._in_time(lambda: self.connection.exec_driver_sql(f"{explain} {text}").all())
            told = [said for *_, said in self.connection.exec_driver_sql("SHOW WARNINGS")]
            return not told or any(map(_CONVERTING.search, told))
        return True

    def _schemas(self, inspector: sa.Inspector) -> list[str]:
        default = inspector.default_schema_name
        return [default] if default else super()._schemas(inspector)

    def _batches(self, select: sa.Select[Any]) -> Iterator[Any]:
        result = self._run(select)
        kinds = [kind for _, kind, *_ in result.cursor.description or ()]
        instants = [place for place, kind in enumerate(kinds) if kind == _TIMESTAMP]
        for batch in text_batches(list(result.keys()), blocks_of(result)):
            yield marked_as_utc(batch, instants)

    def close(self) -> None:
        """PyMySQL would try to read the rest of the rows later."""
        if unread := getattr(self.driver, "_result", None):
            unread.unbuffered_active = False
        super().close()


# Warehouses.


class _ClickHouse(ServerSession):
    @staticmethod
    def connect_args(url: sa.URL, timeout: float) -> dict[str, object]:
        """Its times are all instants. The driver would give those in UTC without a zone."""
        waiting = {"send_receive_timeout": int(timeout) + _GRACE_SECONDS} if url.host else {}
        return {"tz_mode": "aware", **waiting}

    def begin(self) -> None:
        """A user who can only read already may be unable to change any setting."""
        wanted = {"max_execution_time": self.timeout, "cast_keep_nullable": 1, "readonly": 2}
        known = self.driver.client.server_settings
        self._allowed = {
            name: value
            for name, value in wanted.items()
            if name in known and not known[name].readonly
        }
        self.connection.execution_options(settings=self._allowed)

    def _batches(self, select: sa.Select[Any]) -> Iterator[Any]:
        """The driver's cursor would hold every row at once."""
        names = list(self._run(select.limit(0)).keys())
        text, values = self._with_parameters(select)
        text = text if values else text.replace("%%", "%")
        with self.driver.client.query_row_block_stream(text, values, self._allowed) as blocks:
            yield from text_batches(names, blocks)


class _Redshift(ServerSession):
    def _settings(self) -> list[str]:
        limit = f"SET LOCAL statement_timeout = {self._milliseconds}"
        return [limit, "SET LOCAL timezone = 'UTC'"]


class _Snowflake(ServerSession):
    def _settings(self) -> list[str]:
        limit = f"STATEMENT_TIMEOUT_IN_SECONDS = {math.ceil(self.timeout)}"
        return [f"ALTER SESSION SET {limit}, TIMEZONE = 'UTC'"]


class _BigQuery(ServerSession):
    def begin(self) -> None:
        """Its cursor cannot cancel a query, but a job can be given a limit."""
        from google.cloud.bigquery import QueryJobConfig

        self.connection.execution_options(
            job_config=QueryJobConfig(job_timeout_ms=self._milliseconds)
        )


SESSIONS: dict[str, type[ServerSession]] = {
    "postgresql": _PostgreSQL,
    "mysql": _MySQL,
    "mariadb": _MySQL,
    "clickhousedb": _ClickHouse,
    "redshift": _Redshift,
    "snowflake": _Snowflake,
    "bigquery": _BigQuery,
}
