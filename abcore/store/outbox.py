"""Changes of state that wait to be told. Each is claimed by one watcher at a time."""

import hashlib
import json
import time
from dataclasses import dataclass

from abcore.store.repository import Store

_LEASE_SECONDS = 60
_OLDEST = """
    SELECT history.id, name, detail, due
    FROM history JOIN experiments ON experiments.id = experiment
    WHERE due IS NOT NULL AND NOT archived ORDER BY history.id"""
_SET_DUE = "UPDATE history SET due = ? WHERE id = ?"


@dataclass(frozen=True, kw_only=True)
class Change:
    id: int
    experiment: str
    text: str


def has_waiting(store: Store) -> bool:
    with store.transaction() as connection:
        return bool(connection.execute(_OLDEST).fetchone())


def claim(store: Store) -> Change | None:
    """The oldest change not yet told, unless another watcher is telling it now."""
    with store.transaction(write=True) as connection:
        row = connection.execute(_OLDEST).fetchone()
        if not row or row["due"] > time.time():
            return None
        connection.execute(_SET_DUE, [time.time() + _LEASE_SECONDS, row["id"]])
    return Change(id=row["id"], experiment=row["name"], text=json.loads(row["detail"])["text"])


def settle(store: Store, change: Change, *, is_done: bool) -> None:
    """One that is not done stays first in line."""
    with store.transaction(write=True) as connection:
        connection.execute(_SET_DUE, [None if is_done else 0, change.id])


def hold(store: Store, address: str, seconds: float, reason: str) -> None:
    """No watcher is to post to this address for a while."""
    values = [_digest(address), time.time() + seconds, reason]
    with store.transaction(write=True) as connection:
        connection.execute("INSERT OR REPLACE INTO holds VALUES (?, ?, ?)", values)


def held(store: Store, address: str) -> tuple[float, str]:
    """Give the seconds for which an address is still to be left alone, and why."""
    with store.transaction() as connection:
        query = "SELECT until, reason FROM holds WHERE webhook = ?"
        until, reason = connection.execute(query, [_digest(address)]).fetchone() or (0, "")
    return max(until - time.time(), 0), reason


def _digest(address: str) -> str:
    """The address is a secret."""
    return hashlib.sha256(address.encode()).hexdigest()
