"""The top of Monitor: the verdict with its action, the strip, the band, and the scorecard."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.app.ui import elements
from abcore.app.ui.keeping import Choices, chosen
from abcore.app.ui.replay import replay
from abcore.report import markup
from abcore.report.charts.band import band_chart, suits_the_paper
from abcore.report.naming import title_of
from abcore.report.prospects import monitor_figures
from abcore.report.verdict import guarantee_of, plain_guarantee

_CHART_HEIGHT = 390
_ABOUT_THE_BOUND = "The wider band of Degenne et al. (2019). The verdict does not rest on it."


def overview(
    analysis: Analysis,
    key: str,
    choices: Choices,
    *,
    freshness: str,
    autoplay: bool = False,
    act_on: Callable[[str | None], None] = lambda doubt: None,
) -> None:
    """`act_on` draws what may be done about a doubt, or about the verdict if it has none."""

    def draw(look: int, controls: Callable[[], None]) -> None:
        then = analysis.at(look)
        footnote = plain_guarantee(then)
        if then is not analysis:
            footnote = f"Replay, as of {analysis.timeline.spoken(look)}. {footnote}"
        warnings = elements.for_visitor(note for note in then.notes if note.is_warning)

        def tell_of(doubt: str | None) -> None:
            elements.notes([note for note in warnings if note.code == doubt])
            if then is analysis:
                act_on(doubt)

        doubts = list(dict.fromkeys([*then.stops, *then.doubts]))
        left, right = st.columns([5, 6], gap="medium")
        with left, st.container(gap="xsmall"):
            elements.html(markup.verdict_banner(then, footnote, method=guarantee_of(then)))
            tell_of(next(iter(doubts), None))
            elements.html(markup.strip(then, freshness) + markup.tiles(monitor_figures(then)))
        with right, st.container(gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center"):
                arm = choose_arm(analysis, key, choices)
                figure = _chosen_figure(analysis, arm, key, choices, look)
            elements.chart(figure.update_layout(height=_CHART_HEIGHT), f"band:{key}")
            controls()
        with st.container(gap="xsmall"):
            for doubt in doubts[1:]:
                tell_of(doubt)
            elements.notes([note for note in warnings if note.code not in doubts])
        elements.html(markup.scorecard(then, arm))

    replay(analysis.timeline, key, draw, autoplay=autoplay)


def _chosen_figure(analysis: Analysis, arm: int, key: str, choices: Choices, look: int) -> Any:
    evaluated = choose_metric(analysis, analysis.metrics, key, choices)
    suits_lift = band_chart(analysis, arm, evaluated=evaluated, with_paper=False).suits_lift
    scale = st.segmented_control(
        "Scale",
        ["Lift", "Difference"],
        required=True,
        label_visibility="collapsed",
        **chosen(choices, "scale", key, "Lift" if suits_lift else "Difference"),
    )
    with_paper = suits_the_paper(analysis) and st.toggle(
        "Conservative bound, to compare",
        help=_ABOUT_THE_BOUND,
        **chosen(choices, "paper", key, first=True),
    )
    chart = band_chart(analysis, arm, evaluated=evaluated, with_paper=with_paper)
    return chart.figure(as_lift=scale == "Lift", upto=look)


def choose_arm(analysis: Analysis, key: str, choices: Choices) -> int:
    names = [analysis.arms[arm] for arm in analysis.primary.bands]
    if len(names) == 1:
        return analysis.leading_arm
    name = st.selectbox(
        "Variant",
        names,
        format_func=lambda name: f"{name} vs {analysis.arms[analysis.control]}",
        width=130,
        label_visibility="collapsed",
        **chosen(choices, "arm", key, analysis.arms[analysis.leading_arm], names),
    )
    return analysis.arms.index(name)


def choose_metric(
    analysis: Analysis, among: Sequence[MetricResult], key: str, choices: Choices
) -> MetricResult:
    if len(among) == 1:
        return among[0]
    by_name = {f"{each.metric.role} {each.metric.name}": each for each in among}
    name = st.selectbox(
        "Metric",
        list(by_name),
        format_func=lambda name: title_of(analysis, by_name[name]),
        width=170,
        label_visibility="collapsed",
        **chosen(choices, "metric", key, next(iter(by_name)), by_name),
    )
    return by_name[name]
