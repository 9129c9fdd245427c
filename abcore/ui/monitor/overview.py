"""The top of Monitor: the verdict, its warnings, the comparisons and the band, at any look."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.experiments.experiment import Experiment
from abcore.ui import parts
from abcore.ui.replay import replay
from abcore.views import markup
from abcore.views.charts.band import band_chart, suits_the_paper
from abcore.views.naming import title_of
from abcore.views.prospects import monitor_figures
from abcore.views.verdict import guarantee_of, plain_guarantee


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
        warnings = parts.for_visitor(note for note in then.notes if note.is_warning)
        banner = markup.verdict_banner(then, footnote, method=guarantee_of(then))
        with st.container(gap="xsmall"):
            parts.html(banner + markup.notes(note for note in warnings if note.code in doubted))
            if answers and then is analysis:
                answers()
            parts.notes([note for note in warnings if note.code not in doubted])
            parts.html(markup.tiles(monitor_figures(then)) + markup.scorecard(then))
        with st.container(horizontal=True, vertical_alignment="center"):
            figure = _chosen_figure(analysis, key, look)
        parts.chart(figure, f"band:{key}")
        controls()
        parts.html(markup.progress(then))

    replay(analysis.timeline, key, draw, autoplay=autoplay)


def _chosen_figure(analysis: Analysis, key: str, look: int) -> Any:
    arm, scored = choose_arm(analysis, key), choose_metric(analysis, analysis.metrics, key)
    suits_lift = band_chart(analysis, arm, scored=scored, with_paper=False).suits_lift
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
    chart = band_chart(analysis, arm, scored=scored, with_paper=with_paper)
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


def choose_metric(analysis: Analysis, among: Sequence[Scored], key: str) -> Scored:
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
