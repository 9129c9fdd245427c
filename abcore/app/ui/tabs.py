"""Monitor's tabs. Only the open one is worked out."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from abcore.analysis.breakdowns import has_ages
from abcore.analysis.evaluation import Analysis
from abcore.analysis.paper import next_allocation
from abcore.app.ui import access, elements, studies
from abcore.app.ui.diagnostics import diagnostics
from abcore.app.ui.forms import columns
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.overview import choose_arm, choose_metric
from abcore.app.ui.replay import replayed_look
from abcore.app.ui.saving import record
from abcore.core.limits import MAX_LOOKS
from abcore.report import breakdowns, markup, tables
from abcore.report.breakdowns import Section
from abcore.report.charts import breakdowns as drawn
from abcore.report.charts import details as charts
from abcore.report.charts.details import has_arrivals, shares_chart
from abcore.report.data import flat_rows, looks_csv, payload
from abcore.report.options import plan_rows, plan_toml, reading_sentence
from abcore.report.text import chat_summary
from abcore.simulation.runner import EXPLORATIONS

# Monitor's tabs that show a result in its parts.

Views = dict[str, Callable[[OpenExperiment], None]]
"""Each tab's label has the function that draws it."""


def of_the_metrics(analysis: Analysis) -> Views:
    views: Views = {}
    if any(each.metric.funnel for each in analysis.metrics):
        views["Funnel"] = _funnel
    if any(map(drawn.distribution_of, analysis.metrics)):
        views["Distribution"] = _distribution
    return views


def of_the_users(analysis: Analysis) -> Views:
    views: Views = {}
    if analysis.pairs:
        views["Arm against arm"] = _pairs
    if analysis.primary.statistics.segments:
        views["Segments"] = _segments
    return views


def _show(section: Section, figure: Any, key: str) -> None:
    if section.findings:
        elements.reading(" ".join(section.findings))
    st.caption(section.about)
    elements.chart(figure, key)
    if section.rows:
        elements.table(section.rows)


def _funnel(opened: OpenExperiment) -> None:
    analysis, key = opened.experiment.analysis, f"funnel:{opened.token}"
    with st.container(horizontal=True):
        arm = choose_arm(analysis, key)
        evaluated = choose_metric(analysis, [s for s in analysis.metrics if s.metric.funnel], key)
    _show(
        breakdowns.funnel_section(analysis, evaluated),
        drawn.funnel_chart(analysis, evaluated, arm),
        key,
    )


def _distribution(opened: OpenExperiment) -> None:
    analysis, key = opened.experiment.analysis, f"distribution:{opened.token}"
    evaluated = choose_metric(analysis, list(filter(drawn.distribution_of, analysis.metrics)), key)
    section = breakdowns.distribution_section(analysis, evaluated)
    _show(section, drawn.distribution_chart(analysis, evaluated), key)


def _pairs(opened: OpenExperiment) -> None:
    analysis = opened.experiment.analysis
    _show(breakdowns.pairs_section(analysis), drawn.pairs_chart(analysis), f"pairs:{opened.token}")


def _segments(opened: OpenExperiment) -> None:
    analysis, key = opened.experiment.analysis, f"segments:{opened.token}"
    with st.container(horizontal=True):
        arm = choose_arm(analysis, key)
        evaluated = choose_metric(
            analysis, [s for s in analysis.metrics if s.statistics.segments], key
        )
        by, *others = columns = breakdowns.columns_of(evaluated)
        if others:
            by = st.selectbox(
                "Column",
                columns,
                format_func="By {}".format,
                key=f"by:{key}",
                width=220,
                label_visibility="collapsed",
            )
    section = breakdowns.segments_section(analysis, evaluated, by)
    _show(section, drawn.segments_chart(analysis, evaluated, by, arm), key)


# Monitor's tabs. Only the open one is worked out.


def details(opened: OpenExperiment) -> None:
    analysis = opened.experiment.analysis
    views: Views = {"Arms": _arms, "Methods compared": _methods}
    if has_arrivals(analysis) and analysis.assignment.changed:
        views = {"Split over time": _shares} | views
    elif has_arrivals(analysis):
        views["Split over time"] = _shares
    views = of_the_metrics(analysis) | views | of_the_users(analysis)
    if has_ages(analysis):
        views["Since entry"] = _ages
    has_policy = len(analysis.arms) == 2 and not analysis.primary.kind.is_ranked
    if has_policy and not analysis.settings.is_single_look:
        views["Next user"] = _next_user
    views |= {
        "Diagnostics": diagnostics,
        "Every look": _looks,
        "Data and plan": _data_and_plan,
        "Share": _share,
    }
    if opened.experiment.is_saved:
        views["History and data"] = record
    for label, tab in elements.tabs(list(views), f"details:{opened.token}"):
        with tab, st.spinner("Working it out"):
            views[label](opened)


def _arms(opened: OpenExperiment) -> None:
    st.caption(
        "Each arm's own level and band. These describe; only the band of the difference decides."
    )
    elements.chart(charts.arms_chart(opened.experiment.analysis), f"arms:{opened.token}")


def _shares(opened: OpenExperiment) -> None:
    st.caption(
        "Who entered which arm, period by period. A step that nobody planned is a fault in "
        "assignment or logging."
    )
    elements.chart(shares_chart(opened.experiment.analysis), f"shares:{opened.token}")


def _methods(opened: OpenExperiment) -> None:
    st.caption(
        "Every method that applies to these data. Keep to the one planned: picking the first to "
        "stop voids its guarantee."
    )
    analysis, key = opened.experiment.analysis, f"methods:{opened.token}"
    arm, by_method = choose_arm(analysis, key), analysis.under_each_method()
    elements.table([tables.method_row(each, arm) for each in by_method])
    elements.chart(charts.methods_chart(by_method, arm), key)


def _ages(opened: OpenExperiment) -> None:
    st.caption(
        "Exploratory. An effect that fades with time since entry may be novelty. Later ages hold "
        "only the users who entered early."
    )
    analysis, key = opened.experiment.analysis, f"ages:{opened.token}"
    elements.chart(charts.age_chart(analysis, choose_arm(analysis, key)), key)


def _next_user(opened: OpenExperiment) -> None:
    analysis, factors = opened.experiment.analysis, [1.0, *EXPLORATIONS]
    factor = st.select_slider(
        "Exploration factor", factors, 2.0, format_func="{:g}".format, width=360
    )
    with elements.explained():
        found = next_allocation(analysis, factor)
        headline = f"{found.policy} would give the next user to {analysis.arms[found.arm]}"
        reason = (
            "It picks the arm whose mean, moved the good way by the factor times its radius, is "
            "best. Take care: the verdict above allows for shares that change by plan, but is not "
            "proved for shares that follow the results."
        )
        elements.html(markup.banner(headline, reason, "neutral", small=True))
        elements.table(tables.allocation_rows(analysis, found))


def _looks(opened: OpenExperiment) -> None:
    frame = pd.DataFrame(flat_rows(opened.experiment.analysis))
    constant = [name for name in ("metric", "arm", "control") if frame[name].nunique() == 1]
    as_percent = st.column_config.NumberColumn(format="percent")
    formats = dict.fromkeys(["lift", "lift_low", "lift_high"], as_percent)
    st.dataframe(
        frame.drop(columns=constant), hide_index=True, column_config=formats, placeholder="–"
    )


def _data_and_plan(opened: OpenExperiment) -> None:
    experiment = opened.experiment
    account = experiment.analysis.aggregates.account
    elements.reading(reading_sentence(experiment.analysis))
    elements.notes([note for note in experiment.notes if not note.is_warning])
    left, right = st.columns(2, gap="large")
    with left:
        elements.table(plan_rows(experiment.analysis, with_queries=access.may_edit()))
    with right, elements.explained():
        # Left-out rows may be anyone's. A saved experiment must read its rows again to list them.
        may_list = account.left_out and access.may_edit()
        if may_list and (not experiment.is_saved or st.toggle("Fetch the rows left out")):
            with elements.progress() as progress:
                reading = experiment.reading(progress)
            columns.account(reading)
        else:
            elements.table(tables.account_rows(account))


def _share(opened: OpenExperiment) -> None:
    experiment, look = opened.experiment, replayed_look(opened.token)
    analysis, name = experiment.analysis.at(look or MAX_LOOKS), experiment.name
    if analysis is not experiment.analysis:
        name += f", replayed to {analysis.timeline.spoken(analysis.current)}"
        elements.reading(f"All of this is shared as it stood then: {name}.")
    if access.is_shared():
        aggregates = replace(analysis.aggregates, plan=analysis.plan.without_folders())
        analysis = replace(analysis, aggregates=aggregates)
    named = partial(elements.file_name, name)
    report = partial(experiment.report, studies.last_aa_test(experiment), look)

    def result_json() -> str:
        return json.dumps(payload(analysis), indent=1)

    with st.container(horizontal=True):
        elements.download("Report", report, named(".html"), "text/html")
        elements.download(
            "Looks as CSV", partial(looks_csv, analysis), named("-looks.csv"), "text/csv"
        )
        elements.download("Result as JSON", result_json, named(".json"), "application/json")
        plan = partial(
            plan_toml, analysis.plan if access.may_edit() else analysis.plan.without_queries()
        )
        elements.download("Plan as TOML", plan, named("-plan.toml"), "application/toml")
    caption = "A summary to paste into chat"
    st.caption(f"{caption}. This page's address links straight to it." if opened.saved else caption)
    st.code(chat_summary(analysis, name, analysis.notes), None, wrap_lines=True)
