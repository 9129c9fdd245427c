"""What every page is built from. Users' text goes through templates, never through Markdown."""

import json
import re
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from abcore.analysis.evaluation import Analysis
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


def script(name: str, code: str, *, once: bool = False) -> None:
    """Our own JavaScript. It runs again at each run of the page, unless `once`."""
    fresh = "" if once or not code else f"// {uuid.uuid4().hex}\n"
    with st.container(key=f"scripts-{name}"):
        st.html(f"<script>{fresh}{code}</script>", unsafe_allow_javascript=True)


def put_in_address(name: str, query: Mapping[str, Sequence[object]]) -> None:
    """Set some parts of the address's query in place, so that Back still leaves the page."""
    pairs = json.dumps(urlencode(query, doseq=True))
    code = f"""{{ const address = new URL(location);
        {json.dumps(list(query))}.forEach((key) => address.searchParams.delete(key));
        new URLSearchParams({pairs}).forEach((own, key) => address.searchParams.append(key, own));
        history.replaceState(history.state, '', address) }}"""
    script(name, code)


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


def plain_label(text: str) -> str:
    """Give users' text as a button's label, which would otherwise be read as Markdown."""
    return re.sub(r"([^\w\s])|_", lambda mark: "\\" + mark[0], text)


@contextmanager
def mend_row(mend: Mend) -> Iterator[dict[str, Any]]:
    """Yield the label and icon for a mend's button, and put its result beside that."""
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        yield {"label": plain_label(mend.label), "icon": ":material/build:"}
        if mend.result:
            soft(f"That gives {mend.result}.")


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


def tabs(labels: list[str], key: str, choices: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Draw tabs, and yield the open one. The choices keep which that is."""
    is_known = session.has_widget(key) and session.widget(key) in labels
    if not is_known and choices.get("tab") in labels:
        session.set_widget(key, choices["tab"])
    for label, tab in zip(labels, st.tabs(labels, key=key, on_change="rerun"), strict=True):
        if tab.open:
            choices["tab"] = label
            yield label, tab


def chart(figure: Any, key: str) -> None:
    _show_chart(_keeping_zoom(figure, key), key)


def shared_chart(analysis: Analysis, key: str, draw: Callable[[], Any], *choices: Hashable) -> None:
    """Show a chart that is drawn once for all viewers who make the same choices."""
    _show_chart(analysis.drawn.get((key, *choices), lambda: _keeping_zoom(draw(), key)), key)


def _keeping_zoom(figure: Any, key: str) -> Any:
    """A viewer's zoom lasts while the key, the axis's title and the figure's revision do."""
    layout = figure.layout
    layout.uirevision = f"{key}:{layout.yaxis.title.text}:{layout.uirevision}"
    return figure


def _show_chart(figure: Any, key: str) -> None:
    config = {"displaylogo": False, "modeBarButtons": [["autoScale2d"]]}
    st.plotly_chart(figure, key=key, config=config)


def download(label: str, make: Callable[[], str | bytes], name: str, mime: str) -> None:
    """The file is made only when the button is pressed."""
    st.download_button(label, make, name, mime, icon=":material/download:", on_click="ignore")


def file_name(name: str, suffix: str) -> str:
    return (re.sub(r"[^\w-]+", "-", name).strip("-") or "experiment") + suffix
