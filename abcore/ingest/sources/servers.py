"""Database servers, through SQLAlchemy. Their addresses are secrets, which no message passes on."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.csv
import sqlalchemy
from sqlalchemy import exc

from abcore.core.messages import InputError, refusal
from abcore.ingest.sources.database import Session, text_batches

# PostgreSQL's fast path: COPY, parsed by Arrow.

_BLOCK_BYTES = 8 * 2**20
_BOOLEAN, _MONEY = 16, 790
_CASTS = {_BOOLEAN: "::text", _MONEY: "::numeric"}
"""COPY would write true as t, and money in the server's locale."""


def copied(connection: Any, select: str) -> Iterator[Any]:
    """Fetch a query's rows by COPY, on a SQLAlchemy connection over psycopg."""
    with connection.connection.driver_connection.cursor() as cursor:
        # COPY would run any further statement in the text. Asking for binary refuses those.
        cursor.execute(f"SELECT * FROM ({select}) described LIMIT 0", binary=True)
        names = [column.name for column in cursor.description]
        numbered = [f"c{place}" for place in range(len(names))]
        casts = [_CASTS.get(column.type_code, "") for column in cursor.description]
        cells = ", ".join(name + cast for name, cast in zip(numbered, casts, strict=True))
        rows = f"SELECT {cells} FROM ({select}) copied ({', '.join(numbered)})"
        yield pa.record_batch([pa.array([], pa.string())] * len(names), names=names)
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


# A server's failures in our own words. A driver's may hold the address, and are never passed on
# whole.

_PACKAGES = {
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "mysql": "mysql-connector-python",
    "snowflake": "snowflake-sqlalchemy",
    "bigquery": "sqlalchemy-bigquery",
    "redshift": "sqlalchemy-redshift",
    "databricks": "databricks-sqlalchemy",
    "trino": "trino[sqlalchemy]",
    "clickhousedb": "clickhouse-connect",
}
_WHY_NOT_CONNECTED = {
    "bad_connection.option": r"invalid (connection option|\w+ value)|unexpected keyword",
    "no_such_database": r"unknown database|database .* does not exist",
    "wrong_password": r"password|access denied|authenticat|role .* does not exist|credential",
    "tls_failed": r"\b(ssl|tls)\b|certificate",
}
_CUT = re.compile(
    r"lost connection|gone away|closed the connection|terminating connection|connection reset"
    r"|connection (is|was|already) (closed|lost|kill)|broken pipe|eof detected"
    r"|consuming input failed",
    re.IGNORECASE,
)
_LONGEST_CAUSE = 300


def of_driver(name: str, backend: str, error: Exception) -> InputError:
    module = (getattr(error, "name", None) or "").partition(".")[0]
    if isinstance(error, ImportError) and not module and backend == "postgresql":
        module = "psycopg"  # It is there, without the library that it wraps.
    if package := _PACKAGES.get(module or backend, module):
        return refusal("no_driver", database=name, package=package)
    return refusal("no_driver.unknown", database=name)


def of_connecting(server: "Server", error: Exception) -> InputError:
    said = str(_own(error)).replace(server.url.host or "…", "…")
    for key, signs in _WHY_NOT_CONNECTED.items():
        if re.search(signs, said, re.IGNORECASE):
            return refusal(key, database=server.name)
    return refusal("unreachable", database=server.name)


def of_querying(server: "Server", error: Exception) -> InputError:
    name, own = server.name, _own(error)
    said = str(own.args[-1] if own.args and isinstance(own.args[-1], str) else own)
    if getattr(error, "connection_invalidated", False) or _CUT.search(said):
        return refusal("connection_cut", database=name)
    first_line = _without_secrets(said, server).partition("\n")[0]
    return refusal("query_failed", database=name, cause=first_line[:_LONGEST_CAUSE].rstrip("."))


def _own(error: Exception) -> Exception:
    """The driver's, without the statement and the link that SQLAlchemy adds."""
    return getattr(error, "orig", None) or error


def _without_secrets(text: str, server: "Server") -> str:
    url = server.url
    options = [value for values in url.normalized_query.values() for value in values]
    options += [value for value in server.connect_args.values() if isinstance(value, str)]
    text = re.sub(r"\w[\w+]*://\S+", "…", text)
    for secret in sorted(filter(None, [url.password, *options]), key=len, reverse=True):
        text = text.replace(secret, "…").replace(quote(secret, safe=""), "…")
    for word in filter(None, [url.host, url.username]):
        text = re.sub(rf"(?<![\w.]){re.escape(word)}(?![\w.])", "…", text)
    return text


# Connecting, and reading within one guarded transaction.

_CONNECT_SECONDS = 15
_MYSQL = ("mysql", "mariadb")
_MYSQL_TIMESTAMP = 7
_MYSQL_WITH_ZONE_HINTS = (8, 0, 17)
_URL_PARTS = ("username", "password", "host", "port", "database", "query")
_OWN_SCHEMAS = ("information_schema", "performance_schema", "mysql", "sys", "pg_catalog")


@dataclass(frozen=True)
class Server:
    name: str
    url: sqlalchemy.URL = field(repr=False)
    connect_args: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    """The driver takes these as they are. Some, such as Snowflake's key file, fit in no URL."""

    @staticmethod
    def of(name: str, settings: Mapping[str, Any]) -> "Server":
        """From a URL, or from its parts under Streamlit's names."""
        try:
            if "url" in settings:
                url = sqlalchemy.make_url(settings["url"])
            else:
                driver = "+".join(filter(None, [settings["dialect"], settings.get("driver")]))
                parts = {part: settings[part] for part in _URL_PARTS if part in settings}
                url = sqlalchemy.URL.create(driver, **parts)
            of_streamlit = dict(settings.get("create_engine_kwargs", {})).get("connect_args", {})
            connect_args = dict(settings.get("connect_args", of_streamlit))
        except (exc.ArgumentError, ValueError, TypeError):
            raise refusal("bad_connection", database=name) from None
        usual = {"postgres": "postgresql+psycopg", **{each: f"{each}+pymysql" for each in _MYSQL}}
        url = url.set(drivername=usual.get(url.drivername, url.drivername))
        return Server(name, url, connect_args)

    @contextmanager
    def session(self, timeout: float) -> Iterator[Session]:
        engine, deadline = self._engine(timeout), time.monotonic() + timeout
        try:
            connection = engine.connect()
        except Exception as error:  # Each driver has errors of its own, which may hold the URL.
            raise of_connecting(self, error) from None
        driver = connection.connection.driver_connection
        try:
            yield _ServerSession.guarded(connection, timeout, deadline)
            connection.rollback()  # A pooler may then hand the server's connection on.
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.filename:  # It is about our own files.
                raise
            if isinstance(error, TimeoutError) or time.monotonic() >= deadline:
                raise refusal("query_timeout", database=self.name, seconds=timeout) from None
            raise of_querying(self, error) from None
        finally:
            with suppress(Exception):
                _drop(connection, driver)

    def _engine(self, timeout: float) -> sqlalchemy.Engine:
        backend, driver = self.url.get_backend_name(), self.url.drivername.partition("+")[2]
        limits: dict[str, object] = {}
        if backend == "postgresql" and driver in ("", "psycopg", "psycopg2"):
            limits = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 30}
            limits["client_encoding"] = "utf8"
            if driver != "psycopg2":  # A prepared statement would outlast the transaction.
                limits["prepare_threshold"] = None
        elif driver in ("pymysql", "mysqldb"):
            limits = {"connect_timeout": _CONNECT_SECONDS, "read_timeout": int(timeout) + 2}
        unset = {name: value for name, value in limits.items() if name not in self.url.query}
        try:
            return sqlalchemy.create_engine(
                self.url, poolclass=sqlalchemy.NullPool, connect_args={**unset, **self.connect_args}
            )
        except (ImportError, exc.NoSuchModuleError) as error:
            raise of_driver(self.name, backend, error) from None
        except (exc.ArgumentError, ValueError, TypeError):
            raise refusal("bad_connection", database=self.name) from None


def _for_mysql(dialect: sqlalchemy.Dialect, timeout: float) -> tuple[list[str], str]:
    """The statements that begin the transaction, and the start of each query."""
    begin, zone = "START TRANSACTION READ ONLY", "time_zone = '+00:00'"
    if getattr(dialect, "is_mariadb", False):
        return [begin], f"SET STATEMENT {zone}, max_statement_time = {timeout} FOR SELECT"
    limit = f"MAX_EXECUTION_TIME({int(1000 * timeout) + 1})"
    if (dialect.server_version_info or ()) < _MYSQL_WITH_ZONE_HINTS:
        return [f"SET {zone}", begin], f"SELECT /*+ {limit} */"
    return [begin], f"SELECT /*+ {limit} SET_VAR({zone}) */"


def _drop(connection: sqlalchemy.Connection, driver: object) -> None:
    """A polite close would first read the rest of the rows, as PyMySQL would try to later."""
    if unread := getattr(driver, "_result", None):
        unread.unbuffered_active = False
    connection.invalidate()
    connection.close()


@dataclass(frozen=True)
class _ServerSession(Session):
    connection: sqlalchemy.Connection
    deadline: float
    start: str
    """What a query starts with in place of SELECT. Some servers take their settings there."""

    @staticmethod
    def guarded(connection: sqlalchemy.Connection, timeout: float, deadline: float) -> Session:
        """Read-only, in UTC, and with a time limit, wherever the server can be told so.

        Nothing is set beyond one transaction, which is never committed. Behind a pooler, the next
        user of the connection is the company's own application.
        """
        milliseconds, settings, start = int(1000 * timeout) + 1, [], "SELECT"
        if connection.dialect.name == "postgresql":
            settings = [
                "SET TRANSACTION READ ONLY",
                f"SET LOCAL statement_timeout = {milliseconds}",
                "SET LOCAL TimeZone = 'UTC'",
                "SET LOCAL DateStyle = 'ISO'",
                "SET LOCAL extra_float_digits = 3",
            ]
        elif connection.dialect.name in _MYSQL:
            settings, start = _for_mysql(connection.dialect, timeout)
        for statement in settings:
            connection.exec_driver_sql(statement)
        # Without parameters, a driver leaves the % and : in a user's query alone.
        return _ServerSession(connection.execution_options(no_parameters=True), deadline, start)

    def quoted(self, name: str) -> str:
        """In a dialect that folds names to capitals, a name in small letters stands for those."""
        preparer = self.connection.dialect.identifier_preparer
        return preparer.quote(name).replace("%%", "%")

    def tables(self, *, with_views: bool) -> list[str]:
        inspector = sqlalchemy.inspect(self.connection)
        default, found = inspector.default_schema_name, []
        is_one_schema = default and self.connection.dialect.name in _MYSQL
        for schema in [default] if is_one_schema else inspector.get_schema_names():
            if str(schema).lower() not in _OWN_SCHEMAS:
                names = inspector.get_table_names(schema)
                if with_views:
                    names += inspector.get_view_names(schema)
                    with suppress(NotImplementedError):
                        names += inspector.get_materialized_view_names(schema)
                found += [name if schema == default else f"{schema}.{name}" for name in names]
        return sorted(found, key=lambda name: ("." in name, name))

    def batches(self, select: str) -> Iterator[Any]:
        is_fast = self.connection.dialect.driver == "psycopg"
        is_fast &= self.connection.dialect.name == "postgresql"
        for batch in copied(self.connection, select) if is_fast else self._fetched(select):
            if time.monotonic() > self.deadline:
                raise TimeoutError
            yield batch

    def _fetched(self, select: str) -> Iterator[Any]:
        """On PostgreSQL a streamed result is a cursor, which can hold only one SELECT."""
        select = self.start + select.removeprefix("SELECT")
        result = self.connection.exec_driver_sql(select, execution_options={"stream_results": True})
        in_utc = []
        if self.connection.dialect.name in _MYSQL and result.cursor:
            kinds = [kind for _, kind, *_ in result.cursor.description]
            in_utc = [place for place, kind in enumerate(kinds) if kind == _MYSQL_TIMESTAMP]
        return text_batches(result, list(result.keys()), in_utc)
