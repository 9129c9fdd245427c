"""The top of Monitor: the verdict, its doubts and their answers, the comparisons and the band."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from abcore.analysis.diagnostics.registry import OVERRULABLE
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.app.ui import access, elements
from abcore.app.ui.new_data import offer_shrunk_source
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.replay import replay
from abcore.config.plan import mending
from abcore.core.messages import Note, say
from abcore.experiments.experiment import Experiment
from abcore.experiments.replanning import change_plan
from abcore.experiments.store.repository import Store
from abcore.report import markup
from abcore.report.charts.band import band_chart, suits_the_paper
from abcore.report.naming import title_of
from abcore.report.options import offered_split
from abcore.report.prospects import monitor_figures
from abcore.report.verdict import guarantee_of, plain_guarantee


def overview(
    experiment: Experiment,
    key: str,
    *,
    autoplay: bool = False,
    answers: Callable[[], None] | None = None,
) -> None:
    """`answers` draws what may be done about the doubts, under those of the latest look."""
    analysis = experiment.analysis

    def draw(look: int, controls: Callable[[], None]) -> None:
        then = analysis.at(look)
        footnote = plain_guarantee(then)
        if look < analysis.timeline.count:
            footnote = f"Replay, as of {analysis.timeline.spoken(look)}. {footnote}"
        doubted = then.doubts
        warnings = elements.for_visitor(note for note in then.notes if note.is_warning)
        banner = markup.verdict_banner(then, footnote, method=guarantee_of(then))
        with st.container(gap="xsmall"):
            elements.html(banner + markup.notes(note for note in warnings if note.code in doubted))
            if answers and then is analysis:
                answers()
            elements.notes([note for note in warnings if note.code not in doubted])
            elements.html(markup.tiles(monitor_figures(then)) + markup.scorecard(then))
        with st.container(horizontal=True, vertical_alignment="center"):
            figure = _chosen_figure(analysis, key, look)
        elements.chart(figure, f"band:{key}")
        controls()
        elements.html(markup.progress(then))

    replay(analysis.timeline, key, draw, autoplay=autoplay)


def _chosen_figure(analysis: Analysis, key: str, look: int) -> Any:
    arm, evaluated = choose_arm(analysis, key), choose_metric(analysis, analysis.metrics, key)
    suits_lift = band_chart(analysis, arm, evaluated=evaluated, with_paper=False).suits_lift
    scale = st.segmented_control(
        "Scale",
        ["Lift", "Difference"],
        default="Lift" if suits_lift else "Difference",
        required=True,
        key=f"scale:{key}",
        label_visibility="collapsed",
    )
    about = "The band of Degenne et al. (2019) for this design: safe, but wider."
    with_paper = suits_the_paper(analysis) and st.toggle(
        "Paper's band", True, key=f"paper:{key}", help=about
    )
    chart = band_chart(analysis, arm, evaluated=evaluated, with_paper=with_paper)
    return chart.figure(as_lift=scale == "Lift", upto=look)


def choose_arm(analysis: Analysis, key: str) -> int:
    names = [analysis.arms[arm] for arm in analysis.primary.bands]
    if len(names) == 1:
        return analysis.leading_arm
    name = st.selectbox(
        "Arm",
        names,
        analysis.primary.place(analysis.leading_arm),
        format_func=lambda name: f"{name} vs {analysis.arms[analysis.control]}",
        key=f"arm:{key}",
        width=220,
        label_visibility="collapsed",
    )
    return analysis.arms.index(name)


def choose_metric(analysis: Analysis, among: Sequence[MetricResult], key: str) -> MetricResult:
    if len(among) == 1:
        return among[0]
    place = st.selectbox(
        "Metric",
        range(len(among)),
        format_func=lambda place: title_of(analysis, among[place]),
        key=f"metric:{key}",
        width=240,
        label_visibility="collapsed",
    )
    return among[place]


def offer_answers(opened: OpenExperiment) -> None:
    if not access.may_edit():
        if opened.saved and any(note.said.option for note in opened.saved.warnings):
            st.caption("This dashboard is view-only: the settings named here are its owner's.")
        return
    offer_shrunk_source(opened.experiment)
    analysis = opened.experiment.analysis
    for code, doubt in analysis.doubts.items():
        offer_mends(opened, [note for note in analysis.notes if note.code == code])
        if code in OVERRULABLE:
            _offer_to_overrule(opened, code, doubt.summary)
        for label, changes in doubt.answers.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                key = f"settle:{opened.token}:{code}:{label}"
                if st.button(label, key=key, icon=":material/check:"):
                    apply(opened, changes)
                if "split" in changes:
                    elements.soft(offered_split(changes))


def offer_mends(opened: OpenExperiment, notes: Sequence[Note]) -> None:
    for place, mend in enumerate(mend for note in notes for mend in note.mends):
        if elements.mend_button(mend, f"mend:{opened.token}:{notes[0].code}:{place}"):
            apply(opened, mending(opened.experiment.analysis.plan.to_dict(), mend.changes))


def _offer_to_overrule(opened: OpenExperiment, code: str, summary: str) -> None:
    key = f"overrule:{opened.token}:{code}"
    with (
        st.popover("Overrule this check", type="tertiary", key=key),
        st.form(f"{key}:form", border=False),
    ):
        elements.soft(f"{summary}. The history and the report will show your reason.")
        reason = st.text_input("Why is the result sound all the same?", max_chars=300).strip()
        if not st.form_submit_button("Overrule"):
            return
        if reason:
            settings = opened.experiment.analysis.plan.to_dict()
            apply(opened, mending(settings, {"accept": f"{code}:{reason}"}))
        else:
            elements.field_problem(say("overruled.needs_reason"))


def apply(opened: OpenExperiment, changes: Mapping[str, Any]) -> None:
    """A saved plan changes on the record. A draft takes it as one more edit."""
    with elements.explained(), elements.progress() as progress:
        access.require_editing()
        if opened.experiment.is_saved:
            change_plan(Store(), opened.experiment, changes, progress)
        else:
            opened.edits.update(changes)
        st.rerun()
