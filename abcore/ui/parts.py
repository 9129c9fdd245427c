"""What every page is built from. Users' text goes only through HTML that is escaped, never through Markdown."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import streamlit as st

from abcore.arrays import Progress
from abcore.errors import EXPLAINED, InputError, explanation
from abcore.notes import Note
from abcore.options import Options
from abcore.options.check import CheckRequest
from abcore.options.declare import flag_of
from abcore.options.planning import PlanRequest
from abcore.ui import access
from abcore.views import markup
from abcore.views.tables import Row

EXPERIMENTS, MONITOR, NEW_ANALYSIS = "pages/experiments.py", "pages/monitor.py", "pages/new_analysis.py"
STATIC, CHECK, SIMULATE, PLAN = "pages/static_population.py", "pages/check.py", "pages/simulate.py", "pages/plan.py"

_TITLES = {
    flag_of(name): each.title
    for form in (PlanRequest, CheckRequest, Options)
    for name, each in form.declarations().items()
} | {"--assignments": "Assignments", "--horizon": "How long was this planned to run?"}
_CSS = """
[data-testid=stMainBlockContainer]{max-width:1240px;padding:4.6rem 2.5rem 4rem}
@media (max-width:640px){[data-testid=stMainBlockContainer]{padding:4.2rem 1rem 3rem}}
h1{padding:0 !important}
div:has(>.st-key-scripts){display:none}"""
_KEEP_ZOOM = Path(__file__).with_name("keep_zoom.js").read_text(encoding="utf-8")


def begin(*, edits: bool = False) -> None:
    """Every page starts here, so that none is open to a visitor who has not logged in, however it was reached."""
    access.require_login()
    st.html(f"<style>{markup.CSS}{_CSS}</style>")
    with st.container(key="scripts"):
        st.html(f"<script>{_KEEP_ZOOM}</script>", unsafe_allow_javascript=True)
    if edits:
        with explained(stop=True):
            access.require_editing()


def in_page_words(message: str) -> str:
    """Messages name flags; in a page the same settings have labels."""
    return re.sub(
        r"(?<![\w'])--[a-z]+(-[a-z]+)*",
        lambda flag: f"“{_TITLES[flag[0]]}”" if flag[0] in _TITLES else flag[0],
        message,
    )


def html(content: str) -> None:
    st.html(content or "<div></div>")


def title(text: str, below: str = "") -> None:
    html(f'<h1 class="ab-title">{escape(text)}</h1>' + (markup.soft(below) if below else ""))


def soft(text: str) -> None:
    html(markup.soft(text))


def table(rows: Sequence[Row]) -> None:
    html(markup.table(rows))


def notes(remarks: Sequence[Note]) -> None:
    if remarks:
        html(markup.notes(Note(note.code, in_page_words(note.message), note.level) for note in remarks))


def problem(error: InputError | str) -> None:
    html(f'<div class="ab-note ab-bad ab-problem" role="alert">{escape(in_page_words(str(error)))}</div>')


@contextmanager
def explained(*, stop: bool = False) -> Iterator[None]:
    """Bad input becomes a message, and the page goes on unless told to stop."""
    try:
        yield
    except EXPLAINED as error:
        problem(explanation(error))
        if stop:
            st.stop()


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar that appears with the first report, and goes when the work ends."""
    slot = st.empty()

    def report(share: float, doing: str) -> None:
        slot.progress(min(max(share, 0.0), 1.0), doing)

    try:
        yield report
    finally:
        slot.empty()


def chart(figure: Any, key: str) -> None:
    """A viewer's zoom lasts while the key, the vertical axis's title and the figure's own revision stay the same."""
    config = {"displaylogo": False, "modeBarButtons": [["autoScale2d"]]}
    figure.update_layout(uirevision=f"{key}:{figure.layout.yaxis.title.text}:{figure.layout.uirevision}")
    st.plotly_chart(figure, key=key, config=config)


def file_name(name: str, suffix: str) -> str:
    return (re.sub(r"[^\w-]+", "-", name).strip("-") or "experiment") + suffix
