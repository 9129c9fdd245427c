"""Telling a Slack-compatible webhook of each change of verdict or health, once, and again later if that fails."""

import http.client
import json
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import Future
from threading import Thread
from urllib.parse import urlsplit

from abcore.errors import InputError
from abcore.store.repository import Store

TIMEOUT_SECONDS = 10.0
_LEASE_SECONDS = 60


class DeliveryError(Exception):
    """Its message never holds the address, which is a secret."""


def checked_webhook(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        is_sound = False
    if not is_sound or not url.isascii() or any(letter <= " " for letter in url):
        raise InputError("The webhook must be an http:// or https:// address, such as the one Slack gives you.")
    return url


def message(name: str, text: str) -> dict[str, object]:
    """Slack reads <...> as links and mentions. Its imitators also read Markdown and @names, but not inside code."""
    inert = f"{name}: {text}".replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("`", "'")
    return {"text": "```\n" + inert.replace("@", "@\u200b") + "\n```", "unfurl_links": False, "unfurl_media": False}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the alert while seeming to deliver it."""

    def redirect_request(self, *arguments: object, **keywords: object) -> None:
        return None


def post(url: str, payload: dict[str, object]) -> None:
    request = urllib.request.Request(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})
    outcome: Future[str | None] = Future()

    def send() -> None:
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
            outcome.set_result(None)
        except urllib.error.HTTPError as error:
            outcome.set_result(f"it answered {error.code}")
        except (OSError, ValueError, http.client.HTTPException) as error:
            outcome.set_result(f"it could not be reached ({type(getattr(error, 'reason', error)).__name__})")

    Thread(target=send, daemon=True).start()
    try:  # The socket's own time-out restarts with every byte, so the whole exchange gets one too.
        failure = outcome.result(TIMEOUT_SECONDS)
    except TimeoutError:
        failure = "it did not answer in time"
    if failure:
        raise DeliveryError(failure)


def _set_due(store: Store, entry: int, due: float | None) -> None:
    with store.transaction(write=True) as connection:
        connection.execute("UPDATE history SET due = ? WHERE id = ?", [due, entry])


def _claim(store: Store) -> tuple[int, str, str] | None:
    """The oldest change not yet told, unless another watcher is telling it now."""
    query = (
        "SELECT h.id, name, detail, due FROM history h JOIN experiments e ON e.id = experiment WHERE due IS NOT NULL "
        "AND NOT archived ORDER BY h.id"
    )
    with store.transaction() as connection:
        if not connection.execute(query).fetchone():
            return None
    with store.transaction(write=True) as connection:
        row = connection.execute(query).fetchone()
        if not row or row["due"] > time.time():
            return None
        connection.execute("UPDATE history SET due = ? WHERE id = ?", [time.time() + _LEASE_SECONDS, row["id"]])
    return row["id"], row["name"], json.loads(row["detail"])["text"]


def deliver(store: Store, url: str) -> Iterator[str]:
    """Post the waiting changes in order, yielding each experiment's name. One that fails stays first in line."""
    while claimed := _claim(store):
        entry, name, text = claimed
        try:
            post(url, message(name, text))
        except DeliveryError:
            _set_due(store, entry, 0)
            raise
        _set_due(store, entry, None)
        yield name
