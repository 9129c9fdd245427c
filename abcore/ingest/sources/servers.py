"""Database servers, through SQLAlchemy. Their addresses are secrets, which no message passes on."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import sqlalchemy
from sqlalchemy import exc

from abcore.core.messages import InputError, refusal
from abcore.ingest.sources.database import Session
from abcore.ingest.sources.dialects import CONNECT_SECONDS, SESSIONS, ServerSession, within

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

_URL_PARTS = ("username", "password", "host", "port", "database", "query")
_USUAL_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}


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
        url = url.set(drivername=_USUAL_DRIVERS.get(url.drivername, url.drivername))
        return Server(name, url, connect_args)

    @contextmanager
    def session(self, timeout: float) -> Iterator[Session]:
        kind = SESSIONS.get(self.url.get_backend_name(), ServerSession)
        engine = self._engine(kind.connect_args(self.url, timeout))
        try:
            session = kind(within(timeout + CONNECT_SECONDS, engine.connect), timeout)
        except Exception as error:  # Each driver has errors of its own, which may hold the URL.
            raise of_connecting(self, error) from None
        try:
            session.begin()
            yield session
            session.connection.rollback()  # A pooler may then hand the server's connection on.
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.filename:  # It is about our own files.
                raise
            if isinstance(error, TimeoutError) or time.monotonic() >= session.deadline:
                raise refusal("query_timeout", database=self.name, seconds=timeout) from None
            raise of_querying(self, error) from None
        finally:
            session.close()

    def _engine(self, defaults: Mapping[str, object]) -> sqlalchemy.Engine:
        unset = {name: value for name, value in defaults.items() if name not in self.url.query}
        try:
            return sqlalchemy.create_engine(
                self.url, poolclass=sqlalchemy.NullPool, connect_args={**unset, **self.connect_args}
            )
        except (ImportError, exc.NoSuchModuleError) as error:
            raise of_driver(self.name, self.url.get_backend_name(), error) from None
        except (exc.ArgumentError, ValueError, TypeError):
            raise refusal("bad_connection", database=self.name) from None
        except Exception as error:  # BigQuery's dialect looks for its credentials already.
            raise of_connecting(self, error) from None
