"""The router."""

import logging
from pathlib import Path

import streamlit as st

from abcore.ui import access, parts

_LOGO = Path(__file__).with_name("logo.svg")
# (file, title, address, icon, is for editors only). Addresses are public: they never change.
_PAGES = (
    (parts.EXPERIMENTS, "Experiments", "experiments", "science", False),
    (parts.MONITOR, "Monitor", "monitor", "monitoring", False),
    (parts.NEW_ANALYSIS, "New analysis", "new-analysis", "upload", True),
    (parts.CHECK, "Check on my data", "check", "shuffle", True),
    (parts.STATIC, "Static population", "static-population", "groups", False),
    (parts.SIMULATE, "Simulate", "simulate", "casino", True),
    (parts.PLAN, "Plan", "plan", "calendar_month", False),
)


def route() -> None:
    st.set_page_config(page_title="abcore", page_icon=str(_LOGO), layout="wide")
    pages = [
        st.Page(
            file,
            title=title,
            url_path=address,
            icon=f":material/{icon}:",
            default=not place,
            visibility="hidden" if edits and not access.may_edit() else "visible",
        )
        for place, (file, title, address, icon, edits) in enumerate(_PAGES)
    ]
    page = st.navigation(pages, position="top")
    st.logo(str(_LOGO))
    access.require_login()
    page.run()


def on_error(error: Exception) -> bool:
    """A fault of ours, as opposed to bad input. The traceback goes to the server's log, not to the visitor."""
    logging.getLogger("abcore").error("A page failed", exc_info=error)
    st.error(
        "Something went wrong in abcore itself. Nothing saved was changed. Reload the page; "
        "the server's log has the details."
    )
    return True
