"""The check on one's own data, as a page shows and remembers it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from abcore.ingest.reading import Reading
from abcore.options import Options
from abcore.options.check import CheckRequest
from abcore.simulation import resplit
from abcore.simulation.resplit import Checked
from abcore.ui import parts
from abcore.ui.form import Form
from abcore.ui.subject import Subject
from abcore.views import check as view
from abcore.views import markup


def _remembered(version: object, options: Options) -> Checked | None:
    about, checked = st.session_state.get("checked", (None, None))
    return checked if about == (version, options) else None


def last_check_html(subject: Subject) -> str:
    """For the report: the check that this visitor ran on these very data and this very plan, if any."""
    checked = _remembered(subject.version, subject.analysis.options)
    return view.check_html(checked) if checked else ""


def run_check(version: object, options: Options, reading: Callable[[], Reading]) -> None:
    answers: dict[str, Any] = st.session_state.setdefault("check-request", {"lift": "10%"})
    form = Form(CheckRequest, "check", answers, {})
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for name in ("lift", "runs"):
            with st.container(width=160):
                form.field(name)
        is_wanted = st.button("Run the check", type="primary", icon=":material/shuffle:")
    if is_wanted:
        with parts.explained(stop=True), parts.progress() as progress:
            st.session_state["checked"] = (
                (version, options),
                resplit.check(reading(), options, CheckRequest.parse(answers), progress),
            )
    if not (checked := _remembered(version, options)):
        return
    parts.html(markup.banner(*view.check_words(checked)))
    left, right = st.columns(2, gap="large")
    with left:
        parts.table(view.check_rows(checked))
        parts.chart(view.false_winners_chart(checked), "false-winners")
    with right:
        parts.html(markup.banner(*view.power_words(checked), "open", small=True))
        st.caption("The improvement is injected into one arm of the same splits.")
        parts.chart(view.found_chart(checked), "found")
