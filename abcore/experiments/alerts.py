"""Telling a Slack-compatible webhook of each change of verdict or health, once."""

import asyncio
import hashlib
import json
import math
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from abcore.core.messages import Message, refusal, say
from abcore.experiments.store.repository import Store
from abcore.report.text import webhook_body

_LEASE_SECONDS = 60
_OLDEST = """
    SELECT history.id, name, detail, due
    FROM history JOIN experiments ON experiments.id = experiment
    WHERE due IS NOT NULL AND NOT archived ORDER BY history.id"""
_SET_DUE = "UPDATE history SET due = ? WHERE id = ?"


@dataclass(frozen=True, kw_only=True)
class Alert:
    id: int
    experiment: str
    text: str


def has_due_alerts(store: Store) -> bool:
    with store.transaction() as connection:
        return bool(connection.execute(_OLDEST).fetchone())


def claim(store: Store) -> Alert | None:
    """The oldest change not yet told, unless another watcher is telling it now."""
    with store.transaction(write=True) as connection:
        row = connection.execute(_OLDEST).fetchone()
        if not row or row["due"] > time.time():
            return None
        connection.execute(_SET_DUE, [time.time() + _LEASE_SECONDS, row["id"]])
    return Alert(id=row["id"], experiment=row["name"], text=json.loads(row["detail"])["text"])


def settle(store: Store, change: Alert, *, is_done: bool) -> None:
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


TIMEOUT_SECONDS = 10.0
SECONDS_BETWEEN_POSTS = 1.0
_LONGEST_WAIT_SECONDS = 5
_A_DAY = 86_400
_ADDRESS_IS_GONE = (401, 403, 404, 405, 410)
_POST_IS_BAD = (400, 413, 415, 422)


@dataclass(frozen=True, kw_only=True)
class _Failure:
    reason: str
    """It never holds the address, which is a secret."""
    status: int | None = None
    retry_after: float = 0.0


def checked_webhook(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
    except (httpx.InvalidURL, UnicodeError):
        raise refusal("bad_webhook") from None
    is_web = url.scheme in ("http", "https") and url.raw_host and not url.userinfo
    has_port = url.port is None or 0 < url.port < 2**16
    if not (is_web and has_port and address.isascii()) or " " in address:
        raise refusal("bad_webhook")
    return url


def configured_webhook(given: str | None) -> httpx.URL | None:
    address = given or os.environ.get("ABCORE_WEBHOOK")
    return checked_webhook(address) if address else None


def post_now(url: httpx.URL, title: str, text: str) -> None:
    """Post something that can be made again, and so is not kept if it fails."""
    if failure := asyncio.run(_post(url, webhook_body(title, text))):
        raise refusal("webhook.not_posted", reason=failure.reason)


def deliver(store: Store, url: httpx.URL) -> Iterator[tuple[Message, bool]]:
    """Post the waiting changes in order. Yields what became of each, and whether it was told."""
    while has_due_alerts(store):
        _wait_for_turn(store, url)
        if not (change := claim(store)):
            return
        failure = asyncio.run(_post(url, webhook_body(change.experiment, change.text)))
        is_gone = bool(failure and failure.status in _ADDRESS_IS_GONE)
        rest = (
            _A_DAY if is_gone else max(failure.retry_after if failure else 0, SECONDS_BETWEEN_POSTS)
        )
        hold(store, str(url), rest, failure.reason if failure else "")
        is_settled = not failure or failure.status in _POST_IS_BAD
        settle(store, change, is_done=is_settled)
        if not failure:
            yield say("webhook.told", name=change.experiment), True
        elif is_settled:
            yield say("webhook.bad_post", name=change.experiment, reason=failure.reason), False
        else:
            raise refusal("webhook.gone" if is_gone else "webhook.failed", reason=failure.reason)


def _wait_for_turn(store: Store, url: httpx.URL) -> None:
    seconds, reason = held(store, str(url))
    if seconds > _LONGEST_WAIT_SECONDS:
        raise refusal("webhook.held", reason=reason, minutes=math.ceil(seconds / 60))
    time.sleep(seconds)


async def _post(url: httpx.URL, body: dict[str, object]) -> _Failure | None:
    """The time-out is on the whole exchange, since httpx's own restarts with every byte.

    A redirect is a failure: following it would turn the POST into a GET, and lose the alert.
    """
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient(timeout=None, verify=ssl.create_default_context()) as client,
            client.stream("POST", url, json=body) as response,
        ):
            return None if response.is_success else await _refused(response, url)
    except TimeoutError:
        return _Failure(reason="it did not answer in time")
    except (httpx.HTTPError, ValueError) as error:
        return _Failure(reason=f"it could not be reached ({type(error).__name__})")


async def _refused(response: httpx.Response, url: httpx.URL) -> _Failure:
    """Slack says why in one word, such as channel_is_archived. More might echo the address."""
    status = response.status_code
    reason = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    word = (await anext(response.aiter_raw(), b"")).decode(errors="replace").strip()
    if re.fullmatch(r"[a-z_]{1,40}", word) and word not in str(url):
        reason += f" ({word})"
    return _Failure(reason=reason, status=status, retry_after=_retry_after(response))


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds, or a date."""
    written = response.headers.get("Retry-After", "").strip()
    if written.isdecimal():
        return min(int(written[:9]), _A_DAY)
    with suppress(ValueError):
        return min(parsedate_to_datetime(written).timestamp() - time.time(), _A_DAY)
    return 0.0
