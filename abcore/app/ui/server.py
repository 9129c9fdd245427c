"""The server process, and the router that leads to each page."""

import gc
import importlib
import logging
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st
from starlette.middleware import Middleware
from streamlit import net_util
from threadpoolctl import threadpool_limits

from abcore.app.ui import access, elements, keeping, session
from abcore.app.ui.auth_middleware import AuthMiddleware
from abcore.experiments.store.desks import sweep_desks
from abcore.experiments.store.drafts import Drafts

MIDDLEWARE = [Middleware(AuthMiddleware)]
_LOADED_FIRST = ("pandas", "scipy.special", "abcore.app.ui.tabs", "abcore.app.ui.settings")
_SECONDS_TO_COLLECTION = 5
_collection_due = threading.Lock()


def send_nothing_out() -> None:
    """Streamlit would ask a public service for this machine's address, on a foreign origin."""
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)


def _spare_the_collector() -> None:
    """A search for garbage would mostly go through libraries, which never become garbage."""
    for name in _LOADED_FIRST:
        importlib.import_module(name)
    gc.freeze()


def _collect_soon() -> None:
    """Free the rows that visitors have let go of. All wait meanwhile, so one search serves many."""

    def collect() -> None:
        _collection_due.release()
        gc.collect()

    if _collection_due.acquire(blocking=False):
        timer = threading.Timer(_SECONDS_TO_COLLECTION, collect)
        timer.daemon = True
        timer.start()


def _open_browser() -> None:
    address = st.get_option("server.address")
    host = "localhost" if address in (None, "0.0.0.0", "::", "::1") else address
    port, path = map(st.get_option, ("server.port", "server.baseUrlPath"))
    webbrowser.open(f"http://{host}:{port}/{path}".rstrip("/"))


@asynccontextmanager
async def lifespan(app: Any) -> AsyncIterator[None]:
    """Streamlit opens a browser for a script, but not for an `st.App`."""
    Drafts().sweep()
    sweep_desks()
    _spare_the_collector()
    # After each small matrix product, its threads would spin on cores that other viewers need.
    threadpool_limits(1, "blas")
    if not st.get_option("server.headless"):
        threading.Timer(0.5, _open_browser).start()
    yield


_LOGO = Path(__file__).with_name("logo.svg")


class Page(NamedTuple):
    file: str
    title: str
    address: str
    """It is public, and never changes."""
    icon: str
    edits: bool = False
    is_of_an_experiment: bool = False
    """Such a page is reached from the open experiment, and is not in the top bar."""

    @property
    def is_listed(self) -> bool:
        return not self.is_of_an_experiment and (access.may_edit() or not self.edits)


PAGES = (
    Page(elements.EXPERIMENTS, "Experiments", "experiments", "science"),
    Page(elements.NEW_ANALYSIS, "New analysis", "new-analysis", "upload", edits=True),
    Page(elements.PLAN, "Plan", "plan", "calendar_month"),
    Page(elements.SIMULATE, "Simulate", "simulate", "casino", edits=True),
    Page(elements.MONITOR, "Monitor", "monitor", "monitoring", is_of_an_experiment=True),
    Page(elements.CHECK, "A/A test", "check", "shuffle", edits=True, is_of_an_experiment=True),
    Page(
        elements.STATIC,
        "Static population",
        "static-population",
        "groups",
        is_of_an_experiment=True,
    ),
)


def route() -> None:
    session.forget_gone_widgets()
    st.set_page_config(page_title="abcore", page_icon=str(_LOGO), layout="wide")
    pages = [
        st.Page(
            page.file,
            title=page.title,
            url_path=page.address,
            icon=f":material/{page.icon}:",
            default=page is PAGES[0],
            visibility="visible" if page.is_listed else "hidden",
        )
        for page in PAGES
    ]
    chosen = st.navigation(pages, position="top")
    st.logo(str(_LOGO))
    access.require_login()
    session.arrive_at(chosen.title)
    desk = keeping.desk()
    try:
        chosen.run()
    finally:
        desk.write()
        _collect_soon()


def on_error(error: Exception) -> bool:
    """Show that abcore itself failed.

    The traceback goes to the server's log, not to the visitor.
    """
    logging.getLogger("abcore").error("A page failed", exc_info=error)
    st.error(
        "Something went wrong in abcore itself. Nothing saved was changed. Reload the page; the "
        "server's log has the details."
    )
    return True
