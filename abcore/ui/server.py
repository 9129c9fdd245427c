"""What the server process needs beyond Streamlit's configuration."""

import gc
import importlib
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from streamlit import net_util

from abcore.store.drafts import Drafts
from abcore.ui.doors import Doors

MIDDLEWARE = [Middleware(Doors)]
_LARGE_LIBRARIES = ("pandas", "scipy.special")


def send_nothing_out() -> None:
    """Streamlit would ask a public service for this machine's address, on a foreign origin."""
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)


def _spare_the_collector() -> None:
    """Streamlit searches for garbage after every click, and all visitors wait while it does.

    Most of that search would go through libraries, which never become garbage.
    """
    for name in _LARGE_LIBRARIES:
        importlib.import_module(name)
    gc.freeze()


def _open_browser() -> None:
    address = st.get_option("server.address")
    host = "localhost" if address in (None, "0.0.0.0", "::", "::1") else address
    webbrowser.open(f"http://{host}:{st.get_option('server.port')}")


@asynccontextmanager
async def lifespan(app: Any) -> AsyncIterator[None]:
    """Streamlit opens a browser for a script, but not for an `st.App`."""
    Drafts().sweep()
    _spare_the_collector()
    if not st.get_option("server.headless"):
        threading.Timer(0.5, _open_browser).start()
    yield
