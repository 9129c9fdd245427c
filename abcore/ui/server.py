"""What the server process needs beyond Streamlit's configuration."""

import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import net_util

from abcore.base import sharing
from abcore.ui import access


class _WatchAddress:
    """Another ASGI server may bind any address without Streamlit's configuration knowing."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        address, *_ = scope.get("server") or [None]
        if scope["type"] != "lifespan" and not sharing.is_loopback(address):
            access.reached_from_outside.set()
        await self._app(scope, receive, send)


MIDDLEWARE = [Middleware(_WatchAddress)]


def send_nothing_out() -> None:
    """Streamlit would ask a public service for this machine's address, on a foreign origin."""
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)


def _open_browser() -> None:
    address = st.get_option("server.address")
    host = "localhost" if address in (None, "0.0.0.0", "::", "::1") else address
    webbrowser.open(f"http://{host}:{st.get_option('server.port')}")


@asynccontextmanager
async def lifespan(app: Any) -> AsyncIterator[None]:
    """Streamlit opens a browser for a script, but not for an `st.App`."""
    if not st.get_option("server.headless"):
        threading.Timer(0.5, _open_browser).start()
    yield
