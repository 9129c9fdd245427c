"""The top of Monitor: the verdict with its action, the strip, the band, and the scorecard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st
from markupsafe import Markup

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.app.ui import elements
from abcore.app.ui.keeping import Choices, chosen
from abcore.app.ui.replay import is_playing, replay
from abcore.core.messages import Note
from abcore.report import markup
from abcore.report.charts.band import band_chart, suits_the_paper
from abcore.report.naming import title_of
from abcore.report.prospects import monitor_figures
from abcore.report.verdict import guarantee_of, plain_guarantee

_CHART_HEIGHT = 390
_ABOUT_THE_BOUND = "The wider band of Degenne et al. (2019). The verdict does not rest on it."


@dataclass(frozen=True, kw_only=True)
class _Summary:
    """What the top of the page says of one look. It is the same for every viewer."""

    banner: Markup
    figures: Markup
    warnings: list[Note]
    doubts: list[str]

    @staticmethod
    def of(analysis: Analysis, look: int, freshness: str) -> "_Summary":
        then = analysis.at(look)
        footnote = plain_guarantee(then)
        if then is not analysis:
            footnote = f"Replay, as of {analysis.timeline.spoken(look)}. {footnote}"
        return _Summary(
            banner=markup.verdict_banner(then, footnote, method=guarantee_of(then)),
            figures=markup.strip(then, freshness) + markup.tiles(monitor_figures(then)),
            warnings=[note for note in then.notes if note.is_warning],
            doubts=list(dict.fromkeys([*then.stops, *then.doubts])),
        )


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
        summary = analysis.drawn.get(
            ("summary", look, freshness), partial(_Summary.of, analysis, look, freshness)
        )
        doubts, warnings = summary.doubts, summary.warnings

        def tell_of(doubt: str | None) -> None:
            elements.notes([note for note in warnings if note.code == doubt])
            if look == analysis.timeline.count:
                act_on(doubt)

        left, right = st.columns([5, 6], gap="medium")
        with left, st.container(gap="xsmall"):
            elements.html(summary.banner)
            tell_of(next(iter(doubts), None))
            elements.html(summary.figures)
        with right, st.container(gap="xsmall"):
            arm = _band(analysis, key, choices, look)
            controls()
        with st.container(gap="xsmall"):
            for doubt in doubts[1:]:
                tell_of(doubt)
            elements.notes([note for note in warnings if note.code not in doubts])
        elements.html(_scorecard(analysis, look, arm, with_evidence=not is_playing(key)))

    replay(analysis.timeline, key, draw, autoplay=autoplay)


def _scorecard(analysis: Analysis, look: int, arm: int, *, with_evidence: bool) -> Markup:
    """The p-values take longer than all the rest, and nobody can read them while a replay runs."""
    return analysis.drawn.get(
        ("scorecard", look, arm, with_evidence),
        lambda: markup.scorecard(analysis.at(look), arm, with_evidence=with_evidence),
    )


def _band(analysis: Analysis, key: str, choices: Choices, look: int) -> int:
    """Show the band under the choices for it, and return the chosen arm."""
    with st.container(horizontal=True, vertical_alignment="center"):
        arm = choose_arm(analysis, key, choices)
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

    def draw() -> Any:
        chart = band_chart(analysis, arm, evaluated=evaluated, with_paper=with_paper)
        figure = chart.figure(as_lift=scale == "Lift", upto=look)
        figure.layout.height = _CHART_HEIGHT
        return figure

    shown = (arm, identity_of(evaluated), scale, with_paper, look)
    elements.shared_chart(analysis, f"band:{key}", draw, *shown)
    return arm


def identity_of(evaluated: MetricResult) -> str:
    """Tell a metric from the plan's others."""
    return f"{evaluated.metric.role} {evaluated.metric.name}"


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
    by_name = {identity_of(each): each for each in among}
    name = st.selectbox(
        "Metric",
        list(by_name),
        format_func=lambda name: title_of(analysis, by_name[name]),
        width=170,
        label_visibility="collapsed",
        **chosen(choices, "metric", key, next(iter(by_name)), by_name),
    )
    return by_name[name]
