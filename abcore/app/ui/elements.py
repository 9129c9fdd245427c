"""What every page is built from. Users' text goes through templates, never through Markdown."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st
from markupsafe import Markup

from abcore.app.ui import access, session
from abcore.core.messages import EXPLAINED, Mend, Message, Note, explanation
from abcore.core.work import Progress
from abcore.report import markup
from abcore.report.naming import Row

EXPERIMENTS = "pages/experiments.py"
MONITOR = "pages/monitor.py"
NEW_ANALYSIS = "pages/new_analysis.py"
CHECK = "pages/check.py"
STATIC = "pages/static_population.py"
SIMULATE = "pages/simulate.py"
PLAN = "pages/plan.py"
_KEEP_ZOOM = Path(__file__).with_name("keep_zoom.js").read_text(encoding="utf-8")


def begin(*, edits: bool = False) -> None:
    """Every page starts here, so that none is open without a login, however it was reached."""
    access.require_login()
    html(markup.render("page_style.html"))
    script("zoom", _KEEP_ZOOM, once=True)
    script("login", access.login_script())
    news, session.current().news = session.current().news, None
    with st.container(key="news" if news else "scripts-news"):
        html(markup.news(news or ""))
    if edits:
        with explained(stop=True):
            access.require_editing()


def script(name: str, code: str, *, once: bool = False) -> None:
    """Our own JavaScript. It runs again at each run of the page, unless `once`."""
    fresh = "" if once or not code else f"// {uuid.uuid4().hex}\n"
    with st.container(key=f"scripts-{name}"):
        st.html(f"<script>{fresh}{code}</script>", unsafe_allow_javascript=True)


def in_address(key: str) -> dict[str, Any]:
    """The arguments with which a widget keeps its value in the page's address."""
    return {"key": key, "bind": "query-params", "persist_state": "session"}


def tell_next(news: str) -> None:
    """What was just done. It is said once the page has run again."""
    session.current().news = news


def as_code(text: str) -> str:
    """Users' text, for a place that reads Markdown."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def html(content: Markup) -> None:
    st.html(str(content).strip() or "<div></div>")


def title(text: str, below: str = "") -> None:
    html(markup.title(text, below))


def heading(text: str, below: str) -> None:
    html(markup.heading(text, below))


def soft(text: str) -> None:
    html(markup.soft(text))


def table(rows: Sequence[Row]) -> None:
    html(markup.table(rows))


def for_visitor(remarks: Iterable[Note]) -> list[Note]:
    """Rows, ids and SQL are quoted only to those who may edit, and so could export them anyway."""
    return [replace(note, said=_for_visitor(note.said)) for note in remarks]


def _for_visitor(message: Message) -> Message:
    return message.revealed() if access.may_edit() else message


def notes(remarks: Sequence[Note]) -> None:
    if remarks:
        html(markup.notes(for_visitor(remarks)))


def problem(message: Message) -> None:
    html(markup.problem(_for_visitor(message)))


def field_problem(message: Message) -> None:
    html(markup.field_problem(_for_visitor(message)))


def reading(sentence: str) -> None:
    html(markup.reading(sentence))


def mend_button(mend: Mend, key: str, on_click: Callable[[], None] | None = None) -> bool:
    """Draw a mend's button with its result. Its label quotes the data, so it has no Markdown."""
    label = re.sub(r"([^\w\s])|_", lambda mark: "\\" + mark[0], mend.label)
    with st.container(horizontal=True, vertical_alignment="center"):
        is_pressed = st.button(label, key=key, icon=":material/build:", on_click=on_click)
        if mend.result:
            soft(mend.result)
    return is_pressed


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


def tabs(labels: list[str], key: str) -> Iterator[tuple[str, Any]]:
    """Draw tabs, and yield the open one. It stays open when others come or go."""
    last: dict[str, Any] = session.kept(f"tabs:{key}", {})
    if last.get("labels") != labels:
        last.update(labels=labels, first=last["open"] if last.get("open") in labels else None)
    every = st.tabs(labels, key=key, default=last["first"], on_change="rerun")
    for label, tab in zip(labels, every, strict=True):
        if tab.open:
            last["open"] = label
            yield label, tab


def chart(figure: Any, key: str) -> None:
    """A viewer's zoom lasts while the key, the axis's title and the figure's revision do."""
    layout = figure.layout
    figure.update_layout(uirevision=f"{key}:{layout.yaxis.title.text}:{layout.uirevision}")
    config = {"displaylogo": False, "modeBarButtons": [["autoScale2d"]]}
    st.plotly_chart(figure, key=key, config=config)


def download(label: str, make: Callable[[], str | bytes], name: str, mime: str) -> None:
    """The file is made only when the button is pressed."""
    st.download_button(label, make, name, mime, icon=":material/download:", on_click="ignore")


def file_name(name: str, suffix: str) -> str:
    return (re.sub(r"[^\w-]+", "-", name).strip("-") or "experiment") + suffix
