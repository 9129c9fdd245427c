"""Whether the server is shared, and the middleware that then shuts its routes to strangers."""

import re
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.errors import StreamlitSecretNotFoundError

from abcore.app import sharing

_reached_from_outside = threading.Event()


def note_address(address: str | None) -> None:
    """Another ASGI server may bind any address without Streamlit's configuration knowing."""
    if not sharing.is_loopback(address):
        _reached_from_outside.set()


def oidc_settings() -> Any:
    """The section `[auth]` of Streamlit's secrets, if there is one."""
    try:
        return st.secrets.get("auth")
    except StreamlitSecretNotFoundError:
        return None


def is_shared() -> bool:
    if _reached_from_outside.is_set() or oidc_settings():
        return True
    return sharing.is_shared(st.get_option("server.address"))


def may_edit() -> bool:
    return not is_shared() or sharing.allows_editing()


# The server's own routes. In shared mode each is shut to all but a visitor who has logged in.
#
# A login is made in a page, which cannot set a cookie. So the page gets a ticket, and the browser
# trades it here for one.

LOGIN_COOKIE = "abcore_login"
VISITOR_COOKIE = "abcore_visitor"
TICKET_ROUTE = "_abcore/login"
TICKET_HEADER = "x-abcore-ticket"
_LOGIN_SECONDS = 7 * 86_400
_TICKET_SECONDS = 600
_VISITOR_SECONDS = 365 * 86_400
_LARGEST_MESSAGE_BYTES = 2**20
_NEEDED_TO_LOG_IN = re.compile(r"(/[\w-]+)*/_stcore/(health|host-config|stream)")


@dataclass(frozen=True)
class Login:
    by_password: bool
    until: float


_tickets: dict[str, Login] = {}
_logins: dict[str, Login] = {}
"""They last as long as the server does, so that a new password ends them all."""


def new_ticket(*, by_password: bool) -> str:
    for held in (_tickets, _logins):
        for key in [key for key, login in list(held.items()) if login.until < time.time()]:
            held.pop(key, None)
    ticket = secrets.token_urlsafe()
    _tickets[ticket] = Login(by_password, time.time() + _TICKET_SECONDS)
    return ticket


def is_unused(ticket: str) -> bool:
    return ticket in _tickets


def login_of(cookie: object) -> Login | None:
    login = _logins.get(str(cookie))
    return login if login and login.until > time.time() else None


class AuthMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        note_address(next(iter(scope.get("server") or ()), None))
        if scope["type"] == "websocket":
            return await self._app(scope, _limited(receive) if is_shared() else receive, send)
        request = Request(scope)
        if scope["path"].endswith(f"/{TICKET_ROUTE}"):
            return await _redeemed(request)(scope, receive, send)
        if why := _why_shut(request):
            refusal = PlainTextResponse(why, 403, headers={"Connection": "close"})
            return await refusal(scope, receive, send)
        with suppress(ClientDisconnect):  # A visitor who leaves during an upload is no fault.
            return await self._app(scope, receive, _naming_the_visitor(request, send))


def _why_shut(request: Request) -> str | None:
    path = request.scope["path"]
    if not is_shared():
        return None
    is_a_read = request.method in ("GET", "HEAD")
    is_plain = not sharing.SERVERS_OWN.search(path)
    is_needed = _NEEDED_TO_LOG_IN.fullmatch(path) and len(sharing.SERVERS_OWN.findall(path)) == 1
    if is_a_read and (is_plain or is_needed):
        return None
    if not login_of(request.cookies.get(LOGIN_COOKIE)):
        return "Log in first."
    return None if is_a_read or may_edit() else "This dashboard is view-only."


def _redeemed(request: Request) -> Response:
    ticket = _tickets.pop(request.headers.get(TICKET_HEADER, ""), None)
    if not ticket or ticket.until < time.time():
        return PlainTextResponse("Log in first.", 403)
    cookie = secrets.token_urlsafe()
    _logins[cookie] = Login(ticket.by_password, time.time() + _LOGIN_SECONDS)
    return _with_cookie(request, LOGIN_COOKIE, cookie, _LOGIN_SECONDS)


def _with_cookie(request: HTTPConnection, name: str, value: str, seconds: int) -> Response:
    is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response = Response(status_code=204)
    response.set_cookie(name, value, max_age=seconds, httponly=True, secure=is_https)
    return response


def _naming_the_visitor(request: Request, send: Send) -> Send:
    """A browser gets a random name with its first page. Its drafts go under that name."""
    if VISITOR_COOKIE in request.cookies or "text/html" not in request.headers.get("accept", ""):
        return send
    named = _with_cookie(request, VISITOR_COOKIE, secrets.token_urlsafe(), _VISITOR_SECONDS)

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append("set-cookie", named.headers["set-cookie"])
        await send(message)

    return sending


def _limited(receive: Receive) -> Receive:
    """The login page needs the page's socket, so nobody may send much through it."""

    async def receiving() -> Message:
        message = await receive()
        if len(message.get("bytes") or message.get("text") or "") > _LARGEST_MESSAGE_BYTES:
            return {"type": "websocket.disconnect", "code": 1009}
        return message

    return receiving
