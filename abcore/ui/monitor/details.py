"""Monitor's tabs. Only the open one is worked out."""

import json
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from abcore.analysis.ages import has_ages
from abcore.analysis.allocation import next_allocation
from abcore.plans.limits import MAX_LOOKS
from abcore.simulation.runner import EXPLORATIONS
from abcore.ui import access, checking, parts
from abcore.ui.forms import columns
from abcore.ui.monitor import breakdowns
from abcore.ui.monitor.overview import choose_arm
from abcore.ui.monitor.record import record
from abcore.ui.replay import replayed_look
from abcore.ui.subject import Subject
from abcore.views import markup, tables
from abcore.views.charts import details as charts
from abcore.views.charts.shares import has_arrivals, shares_chart
from abcore.views.options import plan_rows, plan_toml
from abcore.views.payload import payload
from abcore.views.reading import reading_sentence
from abcore.views.rows import flat_rows
from abcore.views.spreadsheet import looks_csv
from abcore.views.text import chat_summary


def details(subject: Subject) -> None:
    analysis = subject.experiment.analysis
    views: breakdowns.Views = {"Arms": _arms, "Methods compared": _methods}
    if has_arrivals(analysis) and analysis.assignment.changed:
        views = {"Split over time": _shares} | views
    elif has_arrivals(analysis):
        views["Split over time"] = _shares
    views = breakdowns.of_the_metrics(analysis) | views | breakdowns.of_the_users(analysis)
    if has_ages(analysis):
        views["Since entry"] = _ages
    has_policy = len(analysis.arms) == 2 and not analysis.primary.kind.is_ranked
    if has_policy and not analysis.settings.is_single_look:
        views["Next user"] = _next_user
    views |= {"Every look": _looks, "Data and plan": _data_and_plan, "Share": _share}
    if subject.experiment.is_saved:
        views["History and data"] = record
    for label, tab in parts.tabs(list(views), f"details:{subject.token}"):
        with tab, st.spinner("Working it out"):
            views[label](subject)


def _arms(subject: Subject) -> None:
    st.caption(
        "Each arm's own level and band. These describe; only the band of the difference decides."
    )
    parts.chart(charts.arms_chart(subject.experiment.analysis), f"arms:{subject.token}")


def _shares(subject: Subject) -> None:
    st.caption(
        "Who entered which arm, period by period. A step that nobody planned is a fault in "
        "assignment or logging."
    )
    parts.chart(shares_chart(subject.experiment.analysis), f"shares:{subject.token}")


def _methods(subject: Subject) -> None:
    st.caption(
        "Every method that applies to these data. Keep to the one planned: picking the first to "
        "stop voids its guarantee."
    )
    analysis, key = subject.experiment.analysis, f"methods:{subject.token}"
    arm, by_method = choose_arm(analysis, key), analysis.under_each_method()
    parts.table([tables.method_row(each, arm) for each in by_method])
    parts.chart(charts.methods_chart(by_method, arm), key)


def _ages(subject: Subject) -> None:
    st.caption(
        "Exploratory. An effect that fades with time since entry may be novelty. Later ages hold "
        "only the users who entered early."
    )
    analysis, key = subject.experiment.analysis, f"ages:{subject.token}"
    parts.chart(charts.age_chart(analysis, choose_arm(analysis, key)), key)


def _next_user(subject: Subject) -> None:
    analysis, factors = subject.experiment.analysis, [1.0, *EXPLORATIONS]
    factor = st.select_slider(
        "Exploration factor", factors, 2.0, format_func="{:g}".format, width=360
    )
    with parts.explained():
        found = next_allocation(analysis, factor)
        headline = f"{found.policy} would give the next user to {analysis.arms[found.arm]}"
        reason = (
            "It picks the arm whose mean, moved the good way by the factor times its radius, is "
            "best. Take care: the verdict above allows for shares that change by plan, but is not "
            "proved for shares that follow the results."
        )
        parts.html(markup.banner(headline, reason, "neutral", small=True))
        parts.table(tables.allocation_rows(analysis, found))


def _looks(subject: Subject) -> None:
    frame = pd.DataFrame(flat_rows(subject.experiment.analysis))
    constant = [name for name in ("metric", "arm", "control") if frame[name].nunique() == 1]
    as_percent = st.column_config.NumberColumn(format="percent")
    formats = dict.fromkeys(["lift", "lift_low", "lift_high"], as_percent)
    st.dataframe(
        frame.drop(columns=constant), hide_index=True, column_config=formats, placeholder="–"
    )


def _data_and_plan(subject: Subject) -> None:
    experiment = subject.experiment
    account = experiment.analysis.measured.account
    parts.reading(reading_sentence(experiment.analysis))
    parts.notes([note for note in experiment.notes if not note.is_warning])
    left, right = st.columns(2, gap="large")
    with left:
        parts.table(plan_rows(experiment.analysis, with_queries=access.may_edit()))
    with right, parts.explained():
        # Left-out rows may be anyone's. A saved experiment must read its rows again to list them.
        may_list = account.left_out and access.may_edit()
        if may_list and (not experiment.is_saved or st.toggle("Fetch the rows left out")):
            with parts.progress() as progress:
                reading = experiment.reading(progress)
            columns.account(reading)
        else:
            parts.table(tables.account_rows(account))


def _share(subject: Subject) -> None:
    experiment, look = subject.experiment, replayed_look(subject.token)
    analysis, name = experiment.analysis.at(look or MAX_LOOKS), experiment.name
    if analysis is not experiment.analysis:
        name += f", replayed to {analysis.timeline.spoken(analysis.current)}"
        parts.reading(f"All of this is shared as it stood then: {name}.")
    if access.is_shared():
        measured = replace(analysis.measured, plan=analysis.plan.without_folders())
        analysis = replace(analysis, measured=measured)
    named = partial(parts.file_name, name)
    report = partial(experiment.report, checking.last_check(experiment), look)

    def result_json() -> str:
        return json.dumps(payload(analysis), indent=1)

    with st.container(horizontal=True):
        parts.download("Report", report, named(".html"), "text/html")
        parts.download(
            "Looks as CSV", partial(looks_csv, analysis), named("-looks.csv"), "text/csv"
        )
        parts.download("Result as JSON", result_json, named(".json"), "application/json")
        plan = partial(
            plan_toml, analysis.plan if access.may_edit() else analysis.plan.without_queries()
        )
        parts.download("Plan as TOML", plan, named("-plan.toml"), "application/toml")
    caption = "A summary to paste into chat"
    st.caption(
        f"{caption}. This page's address links straight to it." if subject.saved else caption
    )
    st.code(chat_summary(analysis, name, analysis.notes), None, wrap_lines=True)
