"""Experiments that have a plan, and no data yet."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

import msgspec

from abcore.store.record import About


@dataclass(frozen=True, kw_only=True)
class Waiting(About):
    settings: dict[str, Any]
    """These are the settings of its plan."""


def every(connection: sqlite3.Connection) -> dict[str, Waiting]:
    """Give every planned experiment under its key."""
    rows = connection.execute("SELECT key, content FROM waiting ORDER BY key")
    return {key: msgspec.convert(json.loads(content), Waiting) for key, content in rows}


def add(connection: sqlite3.Connection, key: str, waiting: Waiting) -> None:
    content = json.dumps(msgspec.to_builtins(waiting))
    connection.execute("INSERT INTO waiting VALUES (?, ?)", [key, content])


def remove(connection: sqlite3.Connection, key: str) -> bool:
    """Remove a planned experiment, and return whether there was one."""
    return bool(connection.execute("DELETE FROM waiting WHERE key = ?", [key]).rowcount)
