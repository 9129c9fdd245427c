"""Monitor's tab for exploring a result in its parts. Nothing here changes the plan."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from abcore.analysis.breakdowns import has_ages
from abcore.analysis.evaluation import Analysis
from abcore.app.ui import access, elements, session
from abcore.app.ui.forms.conditions import condition_field
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.app.ui.keeping import Choices, chosen
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.overview import choose_arm, choose_metric, identity_of
from abcore.config.plan import OPTIONS
from abcore.report import breakdowns, markup
from abcore.report.breakdowns import Section
from abcore.report.charts import breakdowns as drawn
from abcore.report.charts import details as charts

EXPLORE, _SEGMENTS = "Explore", "Segments"
View = Callable[[Analysis, str, Choices], None]
"""It is given the analysis, the key of its widgets, and the visitor's choices."""


def explore(opened: OpenExperiment, then: Analysis) -> None:
    """Any column's labels may be personal, so only those who may edit can choose one."""
    key, choices = f"explore:{opened.token}", opened.choices
    if access.may_edit() and opened.has_rows and not then.plan.data.summary:
        label, hint = "Choose a segment or a filter", "It changes neither the plan nor the verdict."
        if st.toggle(label, help=hint, **chosen(choices, "exploring", key, first=False)):
            with elements.explained():
                _show_views(_explored(opened, key, then.timeline.count), key, choices)
            return
    _show_views(then, key, choices)


def open_segments(opened: OpenExperiment, column: str) -> None:
    """Go to the breakdown by a column, from a widget's callback."""
    opened.choices.update(exploring=True, view=_SEGMENTS, by=column, column=column)
    session.set_widget(f"details:{opened.token}", EXPLORE)


def _explored(opened: OpenExperiment, key: str, look: int) -> Analysis:
    experiment, choices = opened.experiment, opened.choices
    plan = experiment.analysis.plan
    settings = plan.to_dict()
    with elements.progress() as progress:
        offered = Offered(tables=experiment.tables(progress), plan=plan)
    columns = offered.segment_columns(settings)

    def picked(column: str | None) -> None:
        choices.update(by=column, column=column, view=_SEGMENTS)

    by = choices.get("by") if choices.get("by") in columns else None
    bound = session.bound(f"by:{key}", by, picked)
    st.selectbox("Segment by", columns, None, placeholder="Choose a column", width=260, **bound)
    form = Form(OPTIONS, key, choices.setdefault("filter", {}))
    condition_field(form, "where", offered, label="Filter", hint="Keep only some rows")
    changes: dict[str, Any] = {"by": [by]} if by else {}
    if filters := form.value("where"):
        changes["where"] = [*settings.get("where", ()), *filters]
    with elements.progress() as progress:
        explored = (
            experiment.as_running().changed(**changes).analysed(progress) if changes else experiment
        )
    then = explored.analysis
    if look < experiment.analysis.timeline.count:
        then = then.at(max(then.timeline.ended(experiment.analysis.timeline.start(look + 1)), 1))
    if filters:
        elements.reading("Exploratory: these figures are of the filtered rows, and decide nothing.")
        elements.html(markup.scorecard(then))
    return then


def _show_views(analysis: Analysis, key: str, choices: Choices) -> None:
    applying: dict[str, tuple[object, View]] = {
        _SEGMENTS: (analysis.primary.statistics.segments, _segments),
        "Funnel": (any(each.metric.funnel for each in analysis.metrics), _funnel),
        "Distribution": (any(map(drawn.distribution_of, analysis.metrics)), _distribution),
        "Each variant": (True, _arms),
        "Days since exposure": (has_ages(analysis), _ages),
        "Variant against variant": (analysis.pairs, _pairs),
    }
    views = {label: view for label, (applies, view) in applying.items() if applies}
    label = st.pills(
        "View",
        list(views),
        required=True,
        label_visibility="collapsed",
        **chosen(choices, "view", key, next(iter(views)), views),
    )
    views[label](analysis, f"{label}:{key}", choices)


def _show(
    analysis: Analysis, section: Section, key: str, draw: Callable[[], Any], *choices: Hashable
) -> None:
    if section.findings:
        elements.reading(" ".join(section.findings))
    st.caption(section.about)
    elements.shared_chart(analysis, key, draw, *choices)
    if section.rows:
        elements.table(section.rows)


def _segments(analysis: Analysis, key: str, choices: Choices) -> None:
    having = [each for each in analysis.metrics if each.statistics.segments]
    with st.container(horizontal=True):
        arm = choose_arm(analysis, key, choices)
        evaluated = choose_metric(analysis, having, key, choices)
        by, *others = columns = breakdowns.columns_of(evaluated)
        if others:
            by = st.selectbox(
                "Column",
                columns,
                format_func="By {}".format,
                width=220,
                label_visibility="collapsed",
                **chosen(choices, "column", key, by, columns),
            )
    section = breakdowns.segments_section(analysis, evaluated, by)
    if len(section.findings) > 1:  # The chart is of one variant.
        section = replace(section, findings=(section.findings[evaluated.place(arm)],))
    draw = partial(drawn.segments_chart, analysis, evaluated, by, arm)
    _show(analysis, section, key, draw, identity_of(evaluated), by, arm)


def _funnel(analysis: Analysis, key: str, choices: Choices) -> None:
    funnels = [each for each in analysis.metrics if each.metric.funnel]
    with st.container(horizontal=True):
        arm = choose_arm(analysis, key, choices)
        evaluated = choose_metric(analysis, funnels, key, choices)
    section = breakdowns.funnel_section(analysis, evaluated)
    draw = partial(drawn.funnel_chart, analysis, evaluated, arm)
    _show(analysis, section, key, draw, identity_of(evaluated), arm)


def _distribution(analysis: Analysis, key: str, choices: Choices) -> None:
    having = list(filter(drawn.distribution_of, analysis.metrics))
    evaluated = choose_metric(analysis, having, key, choices)
    section = breakdowns.distribution_section(analysis, evaluated)
    draw = partial(drawn.distribution_chart, analysis, evaluated)
    _show(analysis, section, key, draw, identity_of(evaluated))


def _arms(analysis: Analysis, key: str, choices: Choices) -> None:
    st.caption(
        "Each variant's own level and confidence band. These describe; only the confidence band of "
        "the difference decides."
    )
    elements.shared_chart(analysis, key, partial(charts.arms_chart, analysis))


def _ages(analysis: Analysis, key: str, choices: Choices) -> None:
    st.caption(
        "Exploratory. An effect that fades with time since exposure may be novelty. The later days "
        "hold only the users who were exposed early."
    )
    arm = choose_arm(analysis, key, choices)
    elements.shared_chart(analysis, key, partial(charts.age_chart, analysis, arm), arm)


def _pairs(analysis: Analysis, key: str, choices: Choices) -> None:
    _show(analysis, breakdowns.pairs_section(analysis), key, partial(drawn.pairs_chart, analysis))
