"""Changes of state that wait to be told. Each is claimed by one watcher at a time."""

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


def claim(store: Store) -> Change | None:
    """The oldest change not yet told, unless another watcher is telling it now."""
    with store.transaction() as connection:
        if not connection.execute(_OLDEST).fetchone():
            return None
    with store.transaction(write=True) as connection:
        row = connection.execute(_OLDEST).fetchone()
        if not row or row["due"] > time.time():
            return None
        connection.execute(_SET_DUE, [time.time() + _LEASE_SECONDS, row["id"]])
    return Change(id=row["id"], experiment=row["name"], text=json.loads(row["detail"])["text"])


def settle(store: Store, change: Change, *, was_told: bool) -> None:
    """One that was not told stays first in line."""
    with store.transaction(write=True) as connection:
        connection.execute(_SET_DUE, [None if was_told else 0, change.id])
