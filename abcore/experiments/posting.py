"""Sending one message to a webhook or by e-mail. The address is a secret, which no reason holds."""

import asyncio
import os
import re
import smtplib
import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import formatdate, parsedate_to_datetime
from urllib.parse import quote, urlencode

import httpx

from abcore.core.messages import refusal
from abcore.report import chats

TIMEOUT_SECONDS = 10.0
SECONDS_BETWEEN_POSTS = 1.0
A_DAY = 86_400
_ADDRESS_IS_GONE = (401, 403, 404, 405, 410)
_POST_IS_BAD = (400, 413, 415, 422)
_MAIL_PORTS = {"smtp": 587, "smtps": 465}


@dataclass(frozen=True, kw_only=True)
class Failure:
    reason: str
    is_gone: bool = False
    """The address will take no message at all."""
    is_refused: bool = False
    """The address will not take this message."""
    retry_after: float = 0.0


def _parsed(address: str) -> httpx.URL | None:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(address)
        has_port = url.port is None or 0 < url.port < 2**16
        if url.raw_host and has_port and address.isascii() and " " not in address:
            return url
    return None


def _is_of_the_web(url: httpx.URL) -> bool:
    return url.scheme in ("http", "https") and not url.userinfo


def configured_webhook(given: str | None) -> httpx.URL | None:
    if not (address := given or os.environ.get("ABCORE_WEBHOOK")):
        return None
    url = _parsed(address)
    if url and url.scheme in _MAIL_PORTS:
        ends = (url.params.get(each, "") for each in ("from", "to"))
        if not all("@" in each and each.isprintable() for each in ends):
            raise refusal("bad_webhook.mail")
    elif not (url and _is_of_the_web(url)):
        raise refusal("bad_webhook")
    link_to(None)  # A fault in it is better told now than with the first alert.
    return url


def link_to(experiment: str | None) -> str:
    """Give the address of an experiment's page, or of the board, if the dashboard's is known."""
    if not (address := os.environ.get("ABCORE_URL")):
        return ""
    url = _parsed(address)
    if not (url and _is_of_the_web(url)) or url.query or url.fragment:
        raise refusal("bad_dashboard_url")
    named = urlencode({"experiment": experiment}, quote_via=quote, errors="replace")
    return str(url).rstrip("/") + (f"/monitor?{named}" if experiment else "/")


def send(url: httpx.URL, title: str, text: str, link: str) -> Failure | None:
    text = text.encode(errors="replace").decode()
    if url.scheme in _MAIL_PORTS:
        return _mail(url, title, f"{text}\n\n{link}".rstrip())
    for place, body in enumerate(chats.bodies(url.path, f"{title}: {text}", link)):
        time.sleep(SECONDS_BETWEEN_POSTS if place else 0)
        if failure := asyncio.run(_post(url, body)):
            return failure
    return None


def _mail(url: httpx.URL, subject: str, text: str) -> Failure | None:
    """A password is only ever sent over TLS."""
    message = EmailMessage()
    message["From"], message["To"] = url.params["from"], ", ".join(url.params.get_list("to"))
    message["Subject"], message["Date"] = f"abcore: {subject}", formatdate()
    message.set_content(text)
    where = (url.host, url.port or _MAIL_PORTS[url.scheme], socket.gethostname())
    tls, is_secure = ssl.create_default_context(), url.scheme == "smtps"
    try:
        with (
            smtplib.SMTP_SSL(*where, timeout=TIMEOUT_SECONDS, context=tls)
            if is_secure
            else smtplib.SMTP(*where, timeout=TIMEOUT_SECONDS)
        ) as server:
            server.ehlo()
            if not is_secure and (url.username or server.has_extn("starttls")):
                server.starttls(context=tls)
            if url.username:
                server.login(url.username, url.password)
            server.send_message(message)
    except smtplib.SMTPAuthenticationError:
        return Failure(reason="its mail server refused the user or password", is_gone=True)
    except smtplib.SMTPNotSupportedError:
        return Failure(reason="its mail server offers no TLS, or no login", is_gone=True)
    except smtplib.SMTPRecipientsRefused:
        return Failure(reason="its mail server refused every recipient")
    except smtplib.SMTPResponseException as error:
        is_refused = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        return Failure(reason=f"its mail server answered {error.smtp_code}", is_refused=is_refused)
    except (OSError, ValueError) as error:
        return _unreached(error)
    return None


def _unreached(error: Exception) -> Failure:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError):
            return Failure(reason="it could not be secured with TLS, so check its certificate")
        cause = cause.__cause__ or cause.__context__
    return Failure(reason=f"it could not be reached ({type(error).__name__})")


async def _post(url: httpx.URL, body: dict[str, object]) -> Failure | None:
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
        return Failure(reason="it did not answer in time")
    except (httpx.HTTPError, ValueError) as error:
        return _unreached(error)


async def _refused(response: httpx.Response, url: httpx.URL) -> Failure:
    """Slack says why in one word, such as channel_is_archived. More might echo the address."""
    status = response.status_code
    reason = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    word = (await anext(response.aiter_raw(), b"")).decode(errors="replace").strip()
    if re.fullmatch(r"[a-z_]{1,40}", word) and word not in str(url):
        reason += f" ({word})"
    return Failure(
        reason=reason,
        is_gone=status in _ADDRESS_IS_GONE,
        is_refused=status in _POST_IS_BAD,
        retry_after=_retry_after(response),
    )


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds, or a date."""
    written = response.headers.get("Retry-After", "").strip()
    if written.isdecimal():
        return min(int(written[:9]), A_DAY)
    with suppress(ValueError):
        return min(parsedate_to_datetime(written).timestamp() - time.time(), A_DAY)
    return 0.0
