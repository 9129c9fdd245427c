"""Monitor's tabs. Only the open one is worked out."""

import json
from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from abcore.analysis.allocation import next_allocation
from abcore.analysis.judged import Analysis
from abcore.figures import number
from abcore.simulation.runner import EXPLORATIONS
from abcore.store.experiment import Experiment
from abcore.ui import checking, columns_form, parts, record
from abcore.ui.overview import choose_arm
from abcore.ui.plan_form import plan_toml
from abcore.ui.subject import Draft, Subject
from abcore.views import detail_charts, markup, tables
from abcore.views.payload import payload
from abcore.views.report import report_html
from abcore.views.spreadsheet import looks_csv
from abcore.views.text import chat_summary


def _arms(subject: Subject) -> None:
    st.caption("Each arm's own level and band. These describe; only the band of the difference decides.")
    parts.chart(detail_charts.arms_chart(subject.analysis), f"arms:{subject.token}")


def _methods(subject: Subject) -> None:
    st.caption(
        "Every method that applies to these data. Keep to the one planned: picking the "
        "first to stop voids its guarantee."
    )
    arm, others = choose_arm(subject.analysis, f"methods:{subject.token}"), tables.under_each_method(subject.analysis)
    parts.table(tables.method_rows(others, arm))
    parts.chart(detail_charts.methods_chart(others, arm), f"methods:{subject.token}")


def _segments(subject: Subject) -> None:
    st.caption(
        "Exploratory. The bands are widened for the number of segments. One segment being clear and another "
        "not is no proof that they differ."
    )
    arm = choose_arm(subject.analysis, f"segments:{subject.token}")
    parts.chart(detail_charts.segments_chart(subject.analysis, arm), f"segments:{subject.token}")
    parts.table(tables.segment_rows(subject.analysis))


def _ages(subject: Subject) -> None:
    st.caption(
        "Exploratory. An effect that fades with time since entry may be novelty. Later ages hold "
        "only the users who entered early."
    )
    parts.chart(
        detail_charts.age_chart(subject.analysis, choose_arm(subject.analysis, f"ages:{subject.token}")),
        f"age-chart:{subject.token}",
    )


def _next_user(subject: Subject) -> None:
    analysis = subject.analysis
    factor = st.select_slider("Exploration factor", [1.0, *EXPLORATIONS], 2.0, format_func="{:g}".format, width=360)
    with parts.explained():
        found = next_allocation(analysis, factor)
        reason = (
            "It picks the arm whose mean, moved the good way by the factor times its radius, "
            "is best. Take care: once the "
            "split changes over time, day effects are confounded with the arm, and the verdict above no longer holds."
        )
        parts.html(
            markup.banner(
                f"{found.policy} would give the next user to {analysis.arms[found.arm]}", reason, "neutral", small=True
            )
        )
        names = [analysis.arms[analysis.control], analysis.arms[analysis.leading_arm]]
        figures = zip(names, found.means, found.radii, found.indices, strict=True)
        parts.table(
            [
                {"Arm": arm, "Mean": number(mean), "Radius": number(radius), "Index": number(index)}
                for arm, mean, radius, index in figures
            ]
        )


def _looks(subject: Subject) -> None:
    frame = pd.DataFrame(tables.flat_rows(subject.analysis))
    constant = [name for name in ("metric", "arm", "control") if frame[name].nunique() == 1]
    lifts = {name: st.column_config.NumberColumn(format="percent") for name in ("lift", "lift_low", "lift_high")}
    st.dataframe(frame.drop(columns=constant), hide_index=True, column_config=lifts, placeholder="–")


def _data_and_plan(subject: Subject) -> None:
    analysis = subject.analysis
    parts.notes([note for note in (*subject.notes, *analysis.notes) if note.level == "info"])
    left, right = st.columns(2, gap="large")
    with left:
        parts.table(tables.plan_rows(analysis))
    with right, parts.explained():
        if isinstance(subject.source, Draft) or (
            analysis.measured.account.left_out and st.toggle("Fetch the rows left out")
        ):
            columns_form.account(subject.reading(), subject.token)
        else:
            parts.table(tables.account_rows(analysis.measured.account))


def _report(subject: Subject, checked: str) -> str:
    source = subject.source
    return (
        source.report(checked)
        if isinstance(source, Experiment)
        else report_html(subject.analysis, subject.title, checked=checked)
    )


def _share(subject: Subject) -> None:
    analysis = subject.analysis
    downloads: dict[str, tuple[Callable[[], str | bytes], str, str]] = {
        "Report": (partial(_report, subject, checking.last_check_html(subject)), ".html", "text/html"),
        "Looks as CSV": (partial(looks_csv, analysis), "-looks.csv", "text/csv"),
        "Result as JSON": (lambda: json.dumps(payload(analysis, subject.notes), indent=1), ".json", "application/json"),
        "Plan as TOML": (partial(plan_toml, analysis.options), "-plan.toml", "application/toml"),
    }
    with st.container(horizontal=True):
        for label, (make, suffix, mime) in downloads.items():
            st.download_button(
                label, make, parts.file_name(subject.title, suffix), mime, icon=":material/download:", on_click="ignore"
            )
    st.caption("A summary to paste into chat" + (". This page's address links straight to it." if subject.link else ""))
    st.code(chat_summary(analysis, subject.title, subject.notes), None, wrap_lines=True)


def _has_ages(analysis: Analysis) -> bool:
    return analysis.primary.looks.by_age is not None and analysis.timeline.count > 1


def details(subject: Subject) -> None:
    analysis = subject.analysis
    views = {
        "Arms": _arms,
        "Methods compared": _methods,
        "Segments": _segments if analysis.measured.segments else None,
        "Since entry": _ages if _has_ages(analysis) else None,
        "Next user": _next_user if len(analysis.arms) == 2 and not analysis.settings.is_single_look else None,
        "Every look": _looks,
        "Data and plan": _data_and_plan,
        "Share": _share,
        "History and data": record.record if isinstance(subject.source, Experiment) else None,
    }
    shown = {label: view for label, view in views.items() if view}
    for tab, view in zip(
        st.tabs(list(shown), key=f"details:{subject.token}", on_change="rerun"), shown.values(), strict=True
    ):
        if tab.open:
            with tab:
                view(subject)
