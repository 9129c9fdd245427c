"""Telling a Slack-compatible webhook of each change of verdict or health, once."""

import asyncio
import ssl
from collections.abc import Iterator

import httpx

from abcore.messages import refusal
from abcore.store import outbox
from abcore.store.repository import Store
from abcore.views.text import webhook_body

TIMEOUT_SECONDS = 10.0


class DeliveryError(Exception):
    """Its message never holds the address, which is a secret."""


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


def deliver(store: Store, url: httpx.URL) -> Iterator[str]:
    """Post the waiting changes in order, yielding each experiment's name."""
    while change := outbox.claim(store):
        failure = asyncio.run(_post(url, webhook_body(change.experiment, change.text)))
        outbox.settle(store, change, was_told=not failure)
        if failure:
            raise DeliveryError(failure)
        yield change.experiment


async def _post(url: httpx.URL, body: dict[str, object]) -> str | None:
    """Returns why it failed, if it did.

    The time-out is on the whole exchange, since httpx's own restarts with every byte. A redirect
    is a failure: following it would turn the POST into a GET, and lose the alert.
    """
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient(timeout=None, verify=ssl.create_default_context()) as client,
            client.stream("POST", url, json=body) as response,
        ):
            return None if response.is_success else f"it answered {response.status_code}"
    except TimeoutError:
        return "it did not answer in time"
    except (httpx.HTTPError, ValueError) as error:
        return f"it could not be reached ({type(error).__name__})"
