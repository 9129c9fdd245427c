"""The parts of Check: an A/A test on the open experiment."""

from typing import Any

import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms.form import Form
from abcore.config.requests import AATestRequest
from abcore.experiments.experiment import Experiment
from abcore.report import aa_test as view
from abcore.report import markup
from abcore.report.charts.studies import false_winners_chart, found_chart
from abcore.simulation import aa_test
from abcore.simulation.aa_test import AATest


def _about(experiment: Experiment) -> object:
    return experiment.pipeline.inputs.version(), experiment.plan


def last_aa_test(experiment: Experiment) -> AATest | None:
    """Give the A/A test that this visitor ran on these very data and this very plan, if any."""
    checked: AATest | None = session.current().memo.peek("check", _about(experiment))
    return checked


def offer_aa_test(experiment: Experiment) -> None:
    answers: dict[str, Any] = session.kept("check-request", {"lift": "10%"})
    form = Form(AATestRequest.options(), "check", answers)
    with st.container(horizontal=True, vertical_alignment="top"):
        for name in ("lift", "runs"):
            with st.container(width=220):
                form.show(name)
    is_wanted = st.button("Run the check", type="primary", icon=":material/shuffle:")
    if is_wanted and not form.has_faults():
        with elements.explained(stop=True), elements.progress() as progress:
            request = AATestRequest.parse(answers)
            found = aa_test.run_aa_test(experiment.reading(progress), request, progress)
            session.current().memo.put("check", _about(experiment), found)
    if checked := last_aa_test(experiment):
        _show(checked)


def _show(checked: AATest) -> None:
    elements.html(markup.banner(*view.aa_test_words(checked)))
    left, right = st.columns(2, gap="large")
    with left:
        elements.table(view.aa_test_rows(checked))
        elements.chart(false_winners_chart(checked), "false-winners")
    with right:
        elements.html(markup.banner(*view.power_words(checked), "open", small=True))
        st.caption("The improvement is injected into one arm of the same splits.")
        elements.chart(found_chart(checked), "found")
