"""Telling a chat or a mailbox of each change of verdict or health, once."""

import hashlib
import json
import math
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass

import httpx

from abcore.core.messages import Message, refusal, say
from abcore.experiments.posting import A_DAY, SECONDS_BETWEEN_POSTS, link_to, send
from abcore.experiments.store.repository import Store

_LEASE_SECONDS = 60
_LONGEST_WAIT_SECONDS = 5
_DUE = """
    SELECT history.id, name, detail, due
    FROM history JOIN experiments ON experiments.id = experiment
    WHERE due IS NOT NULL AND NOT archived ORDER BY history.id"""
_SET_DUE = "UPDATE history SET due = ? WHERE id = ?"


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: int
    experiment: str
    text: str


def _oldest(connection: sqlite3.Connection, url: httpx.URL) -> sqlite3.Row | None:
    """Those that this address has refused wait for another."""
    due = connection.execute(_DUE).fetchall()
    return next((row for row in due if not _held(connection, url, row["id"])[0]), None)


def _has_due_alerts(store: Store, url: httpx.URL) -> bool:
    with store.transaction() as connection:
        return bool(_oldest(connection, url))


def _claim(store: Store, url: httpx.URL) -> Alert | None:
    """The oldest change not yet told, unless another watcher is telling it now."""
    with store.transaction(write=True) as connection:
        row = _oldest(connection, url)
        if not row or row["due"] > time.time():
            return None
        connection.execute(_SET_DUE, [time.time() + _LEASE_SECONDS, row["id"]])
    return Alert(id=row["id"], experiment=row["name"], text=json.loads(row["detail"])["text"])


def _settle(store: Store, change: Alert, *, was_told: bool) -> None:
    """Once a change is told, its experiment's earlier ones would come out of order, and mislead."""
    up_to_it = """UPDATE history SET due = NULL
        WHERE id <= ?1 AND experiment = (SELECT experiment FROM history WHERE id = ?1)"""
    with store.transaction(write=True) as connection:
        if was_told:
            connection.execute(up_to_it, [change.id])
        else:
            connection.execute(_SET_DUE, [0, change.id])


def _hold(store: Store, url: httpx.URL, seconds: float, reason: str, alert: int = 0) -> None:
    """No watcher is to send this alert to this address for a while, or any if none is named."""
    values = [_digest(url, alert), time.time() + seconds, reason]
    with store.transaction(write=True) as connection:
        connection.execute("DELETE FROM holds WHERE until < ?", [time.time()])
        connection.execute("INSERT OR REPLACE INTO holds VALUES (?, ?, ?)", values)


def _held(connection: sqlite3.Connection, url: httpx.URL, alert: int = 0) -> tuple[float, str]:
    """Give the seconds for which a hold still lasts, and its reason."""
    query = "SELECT until, reason FROM holds WHERE webhook = ?"
    until, reason = connection.execute(query, [_digest(url, alert)]).fetchone() or (0, "")
    return max(until - time.time(), 0), reason


def _digest(url: httpx.URL, alert: int) -> str:
    """The address is a secret."""
    return hashlib.sha256((f"{url} {alert}" if alert else str(url)).encode()).hexdigest()


def post_digest(url: httpx.URL, text: str) -> None:
    """It can be made again, and so is not kept if it fails."""
    if failure := send(url, "Experiments", text, link_to(None)):
        raise refusal("webhook.not_posted", reason=failure.reason)


def deliver(store: Store, url: httpx.URL) -> Iterator[tuple[Message, bool]]:
    """Post the waiting changes in order. Yields what became of each, and whether it was told."""
    while _has_due_alerts(store, url):
        _wait_for_turn(store, url)
        if not (change := _claim(store, url)):
            return
        failure = send(url, change.experiment, change.text, link_to(change.experiment))
        rest = max(failure.retry_after if failure else 0, SECONDS_BETWEEN_POSTS)
        _hold(
            store,
            url,
            A_DAY if failure and failure.is_gone else rest,
            failure.reason if failure else "",
        )
        _settle(store, change, was_told=not failure)
        if not failure:
            yield say("webhook.told", name=change.experiment), True
        elif failure.is_refused:
            _hold(store, url, A_DAY, failure.reason, change.id)
            yield say("webhook.bad_post", name=change.experiment, reason=failure.reason), False
        else:
            key = "webhook.gone" if failure.is_gone else "webhook.failed"
            raise refusal(key, reason=failure.reason)


def _wait_for_turn(store: Store, url: httpx.URL) -> None:
    with store.transaction() as connection:
        seconds, reason = _held(connection, url)
    if seconds > _LONGEST_WAIT_SECONDS:
        raise refusal("webhook.held", reason=reason, minutes=math.ceil(seconds / 60))
    time.sleep(seconds)
