"""A server's failures in our own words. A driver's may hold the address, and are never passed on
whole."""

import re
from typing import Any
from urllib.parse import quote

from abcore.messages import InputError, refusal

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
    "clickhouse": "clickhouse-sqlalchemy",
}
_WHY_NOT_CONNECTED = {
    "no_such_database": r"unknown database|database .* does not exist",
    "wrong_password": r"password|access denied|authenticat|role .* does not exist|credential",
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


def of_connecting(name: str, error: Exception) -> InputError:
    for key, signs in _WHY_NOT_CONNECTED.items():
        if re.search(signs, str(_own(error)), re.IGNORECASE):
            return refusal(key, database=name)
    return refusal("unreachable", database=name)


def of_querying(name: str, url: Any, error: Exception) -> InputError:
    own = _own(error)
    said = str(own.args[-1] if own.args and isinstance(own.args[-1], str) else own)
    if getattr(error, "connection_invalidated", False) or _CUT.search(said):
        return refusal("connection_cut", database=name)
    first_line = _without_secrets(said, url).partition("\n")[0]
    return refusal("query_failed", database=name, cause=first_line[:_LONGEST_CAUSE].rstrip("."))


def _own(error: Exception) -> Exception:
    """The driver's, without the statement and the link that SQLAlchemy adds."""
    return getattr(error, "orig", None) or error


def _without_secrets(text: str, url: Any) -> str:
    in_query = [value for values in url.normalized_query.values() for value in values]
    text = re.sub(r"\w[\w+]*://\S+", "…", text)
    for secret in sorted(filter(None, [url.password, *in_query]), key=len, reverse=True):
        text = text.replace(secret, "…").replace(quote(secret, safe=""), "…")
    for word in filter(None, [url.host, url.username]):
        text = re.sub(rf"(?<![\w.]){re.escape(word)}(?![\w.])", "…", text)
    return text
