"""The router."""

import logging
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from abcore.ui import access, parts, session

_LOGO = Path(__file__).with_name("logo.svg")


class Page(NamedTuple):
    file: str
    title: str
    address: str
    """It is public, and never changes."""
    icon: str
    edits: bool = False


PAGES = (
    Page(parts.EXPERIMENTS, "Experiments", "experiments", "science"),
    Page(parts.MONITOR, "Monitor", "monitor", "monitoring"),
    Page(parts.NEW_ANALYSIS, "New analysis", "new-analysis", "upload", edits=True),
    Page(parts.CHECK, "Check on my data", "check", "shuffle", edits=True),
    Page(parts.STATIC, "Static population", "static-population", "groups"),
    Page(parts.SIMULATE, "Simulate", "simulate", "casino", edits=True),
    Page(parts.PLAN, "Plan", "plan", "calendar_month"),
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
            visibility="hidden" if page.edits and not access.may_edit() else "visible",
        )
        for page in PAGES
    ]
    chosen = st.navigation(pages, position="top")
    st.logo(str(_LOGO))
    access.require_login()
    chosen.run()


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
