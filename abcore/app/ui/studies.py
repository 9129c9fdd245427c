"""The A/A test of the open experiment. Its splits are seeded, so only its request need be kept."""

import hashlib
from collections.abc import Callable
from typing import Any

import streamlit as st

from abcore.app.ui import acting, elements, keeping
from abcore.app.ui.forms.form import Form
from abcore.app.ui.keeping import Choices
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.config.requests import AATestRequest
from abcore.core.work import Progress
from abcore.report import aa_test as view
from abcore.report import markup
from abcore.report.charts.studies import false_winners_chart, found_chart
from abcore.simulation import aa_test
from abcore.simulation.aa_test import AATest

_KEPT = 3


def _subject(opened: OpenExperiment) -> str:
    """Give a digest of the data and the plan that a test is of."""
    files = opened.draft.record.tables if opened.draft else opened.experiment.record.files
    return hashlib.sha256(ascii([opened.token, files, opened.experiment.plan]).encode()).hexdigest()


def was_run(opened: OpenExperiment, choices: Choices) -> bool:
    """Whether this visitor ran a test on these very data and this very plan."""
    return bool(choices.get("aa test", {}).get("subject") == _subject(opened))


def carry_over(saved: OpenExperiment, choices: Choices) -> None:
    """Let the test of a draft stand for the experiment that it was saved as."""
    choices["aa test"]["subject"] = _subject(saved)


def last_aa_test(opened: OpenExperiment) -> Callable[[Progress], AATest | None]:
    """Give the work that finds the last test again. It may be done outside a page's run."""
    choices, run = opened.choices, _runner(opened)
    return lambda progress: (
        run(choices["aa test"]["request"], progress) if was_run(opened, choices) else None
    )


def _runner(opened: OpenExperiment) -> Callable[[dict[str, Any], Progress], AATest]:
    memo = keeping.desk().memo

    def run(answers: dict[str, Any], progress: Progress) -> AATest:
        request = AATestRequest.parse(answers)
        return memo.get(
            "aa test",
            (_subject(opened), request),
            lambda: aa_test.run_aa_test(opened.experiment.reading(progress), request, progress),
            keep=_KEPT,
        )

    return run


def offer_aa_test(opened: OpenExperiment) -> None:
    choices, run = opened.choices, _runner(opened)
    answers = choices.setdefault("aa request", {"lift": "10%"})
    form = Form(AATestRequest.options(), f"check:{opened.token}", answers)

    def work(progress: Progress) -> None:
        run(answers, progress)
        choices["aa test"] = {"subject": _subject(opened), "request": dict(answers)}

    with st.container(horizontal=True, vertical_alignment="top"):
        for name in ("lift", "runs"):
            with st.container(width=220):
                form.show(name)
    acting.button(
        "Run the A/A test",
        form.key,
        work,
        type="primary",
        icon=":material/shuffle:",
        disabled=form.has_faults(),
    )
    with elements.explained(stop=True), elements.progress() as progress:
        checked = last_aa_test(opened)(progress)
    if checked:
        _show(checked)


def _show(checked: AATest) -> None:
    elements.html(markup.banner(*view.aa_test_words(checked)))
    left, right = st.columns(2, gap="large")
    with left:
        elements.table(view.aa_test_rows(checked))
        elements.chart(false_winners_chart(checked), "false-winners")
    with right:
        elements.html(markup.banner(*view.power_words(checked), "open", small=True))
        st.caption("The improvement is injected into one variant of the same splits.")
        elements.chart(found_chart(checked), "found")
