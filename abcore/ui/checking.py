"""The check on one's own data, as a page shows and remembers it."""

from typing import Any

import streamlit as st

from abcore.experiments.experiment import Experiment
from abcore.plans.check import CheckRequest
from abcore.simulation import resplit
from abcore.simulation.resplit import Checked
from abcore.ui import parts, session
from abcore.ui.forms.form import Form
from abcore.views import check as view
from abcore.views import markup
from abcore.views.charts.check import false_winners_chart, found_chart


def _about(experiment: Experiment) -> object:
    return experiment.pipeline.inputs.version(), experiment.plan


def last_check(experiment: Experiment) -> Checked | None:
    """The check that this visitor ran on these very data and this very plan, if any."""
    checked: Checked | None = session.current().memo.peek("check", _about(experiment))
    return checked


def run_check(experiment: Experiment) -> None:
    answers: dict[str, Any] = session.kept("check-request", {"lift": "10%"})
    form = Form(CheckRequest.options(), "check", answers)
    with st.container(horizontal=True, vertical_alignment="top"):
        for name in ("lift", "runs"):
            with st.container(width=220):
                form.show(name)
    is_wanted = st.button("Run the check", type="primary", icon=":material/shuffle:")
    if is_wanted and not form.has_faults():
        with parts.explained(stop=True), parts.progress() as progress:
            request = CheckRequest.parse(answers)
            found = resplit.check(experiment.reading(progress), request, progress)
            session.current().memo.put("check", _about(experiment), found)
    if checked := last_check(experiment):
        _show(checked)


def _show(checked: Checked) -> None:
    parts.html(markup.banner(*view.check_words(checked)))
    left, right = st.columns(2, gap="large")
    with left:
        parts.table(view.check_rows(checked))
        parts.chart(false_winners_chart(checked), "false-winners")
    with right:
        parts.html(markup.banner(*view.power_words(checked), "open", small=True))
        st.caption("The improvement is injected into one arm of the same splits.")
        parts.chart(found_chart(checked), "found")
