"""Connections by name, from the environment and Streamlit's secrets."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from abcore.core.messages import refusal, suggestion
from abcore.ingest.sources.database import Database, database_in
from abcore.ingest.sources.files import File

_PREFIX = "ABCORE_DB_"
_A_FILE = re.compile(r"(sqlite|duckdb)(\+\w+)?:///(?P<path>[^?]+)")


def _key(name: str) -> str:
    return re.sub(r"\W", "_", name).lower()


def _configured() -> dict[str, Mapping[str, Any]]:
    """Collect the connections as Streamlit would: the working folder's secrets hold over the
    home's, and the environment comes last.
    """
    found: dict[str, Mapping[str, Any]] = {}
    for folder in (Path.home(), Path.cwd()):
        path = folder / ".streamlit" / "secrets.toml"
        try:
            listed = tomllib.loads(path.read_text("utf-8-sig")).get("connections", {})
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError):
            raise refusal("bad_secrets") from None
        for name, settings in listed.items() if isinstance(listed, dict) else ():
            if isinstance(settings, dict) and settings.keys() & {"url", "dialect"}:
                found[_key(name)] = settings
    for variable, url in os.environ.items():
        if variable.startswith(_PREFIX) and url:
            found[_key(variable.removeprefix(_PREFIX))] = {"url": url}
    return found


def connection_names() -> list[str]:
    return sorted(_configured())


def connected(name: str) -> Database:
    """Nothing is sent until a session is opened."""
    configured = _configured()
    if _key(name) not in configured:
        hint = suggestion(name, configured) if configured else ""
        variable = _PREFIX + _key(name).upper()
        raise refusal("no_such_connection", name=name, variable=variable, suggestion=hint)
    settings = configured[_key(name)]
    if in_file := _A_FILE.match(str(settings.get("url", ""))):
        if database := database_in(File(name, Path(in_file["path"]))):
            return database
        raise refusal("no_database_file", database=name)
    from abcore.ingest.sources.servers import Server  # It brings SQLAlchemy.

    return Server.of(name, settings)
