"""Monitor's tabs that show a result in its parts."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from abcore.analysis.judged import Analysis
from abcore.ui import parts
from abcore.ui.monitor.overview import choose_arm, choose_metric
from abcore.ui.subject import Subject
from abcore.views import breakdowns
from abcore.views.breakdowns import Section
from abcore.views.charts import breakdowns as charts

Views = dict[str, Callable[[Subject], None]]
"""Each tab's label has the function that draws it."""


def of_the_metrics(analysis: Analysis) -> Views:
    views: Views = {}
    if any(each.metric.funnel for each in analysis.metrics):
        views["Funnel"] = _funnel
    if any(map(charts.distribution_of, analysis.metrics)):
        views["Distribution"] = _distribution
    return views


def of_the_users(analysis: Analysis) -> Views:
    views: Views = {}
    if analysis.pairs:
        views["Arm against arm"] = _pairs
    if analysis.primary.looks.segments:
        views["Segments"] = _segments
    return views


def _show(section: Section, figure: Any, key: str) -> None:
    if section.findings:
        parts.reading(" ".join(section.findings))
    st.caption(section.about)
    parts.chart(figure, key)
    if section.rows:
        parts.table(section.rows)


def _funnel(subject: Subject) -> None:
    analysis, key = subject.experiment.analysis, f"funnel:{subject.token}"
    with st.container(horizontal=True):
        arm = choose_arm(analysis, key)
        scored = choose_metric(analysis, [s for s in analysis.metrics if s.metric.funnel], key)
    _show(
        breakdowns.funnel_section(analysis, scored), charts.funnel_chart(analysis, scored, arm), key
    )


def _distribution(subject: Subject) -> None:
    analysis, key = subject.experiment.analysis, f"distribution:{subject.token}"
    scored = choose_metric(analysis, list(filter(charts.distribution_of, analysis.metrics)), key)
    section = breakdowns.distribution_section(analysis, scored)
    _show(section, charts.distribution_chart(analysis, scored), key)


def _pairs(subject: Subject) -> None:
    analysis = subject.experiment.analysis
    _show(
        breakdowns.pairs_section(analysis), charts.pairs_chart(analysis), f"pairs:{subject.token}"
    )


def _segments(subject: Subject) -> None:
    analysis, key = subject.experiment.analysis, f"segments:{subject.token}"
    with st.container(horizontal=True):
        arm = choose_arm(analysis, key)
        scored = choose_metric(analysis, [s for s in analysis.metrics if s.looks.segments], key)
        by, *others = columns = breakdowns.columns_of(scored)
        if others:
            by = st.selectbox(
                "Column",
                columns,
                format_func="By {}".format,
                key=f"by:{key}",
                width=220,
                label_visibility="collapsed",
            )
    section = breakdowns.segments_section(analysis, scored, by)
    _show(section, charts.segments_chart(analysis, scored, by, arm), key)
