"""Monitor's tab of diagnostics: every check, the traffic, every row, and the bridge."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from abcore.analysis.bridge import Step
from abcore.analysis.checklist import Checked, Status, checklist
from abcore.analysis.evaluation import Analysis
from abcore.app.ui import access, acting, elements
from abcore.app.ui.doubts import changing_plan
from abcore.app.ui.explore import open_segments
from abcore.app.ui.forms import columns
from abcore.app.ui.keeping import chosen
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.overview import choose_arm
from abcore.core.work import Progress, no_progress
from abcore.report import markup, tables
from abcore.report.charts.details import bridge_chart, has_arrivals, shares_chart
from abcore.report.diagnostics import ABOUT_THE_BRIDGE, BRIDGE_TITLE, bridge_rows, tally_of


def diagnostics(opened: OpenExperiment, then: Analysis) -> None:
    is_replay = then is not opened.experiment.analysis
    checks = [
        replace(each, notes=tuple(elements.for_visitor(each.notes))) for each in checklist(then)
    ]
    elements.reading(tally_of(checks))
    if is_replay:
        st.caption("The checks on the rows, and the count of rows, are of all the data.")
    for each in (each for each in checks if each.notes):
        elements.html(markup.checks([each]))
        if access.may_edit() and not is_replay:
            _offer_action(opened, each)
    for status, label in ((Status.PASSED, "passed"), (Status.NOT_APPLICABLE, "do not apply")):
        with st.expander(f"The checks that {label}"):
            elements.html(markup.checks([each for each in checks if each.status is status]))
    if has_arrivals(then):
        st.subheader("Traffic", anchor=False)
        st.caption(
            "Each variant's share of the new users, period by period. A step that nobody planned "
            "is a fault in assignment or logging."
        )
        elements.shared_chart(then, f"shares:{opened.token}", partial(shares_chart, then))
    _account(opened)
    if opened.has_rows and not (then.plan.data.summary or is_replay):
        _bridge(opened)


def _offer_action(opened: OpenExperiment, checked: Checked) -> None:
    if checked.status is Status.NOTED:
        for mend in (mend for note in checked.notes for mend in note.mends):
            if column := mend.changes.get("by"):
                with elements.mend_row(mend) as button:
                    show = partial(open_segments, opened, column)
                    st.button(**button, key=f"segments:{column}", on_click=show)
    elif checked.code in opened.experiment.analysis.plan.design.overruled:
        work = changing_plan(opened, partial(_without_overruling, checked.code))
        acting.button("Take that back", f"heed:{opened.token}:{checked.code}", work)


def _without_overruling(code: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    rest = [each for each in settings.get("accept", ()) if each.partition(":")[0].strip() != code]
    return {"accept": rest or None}


def _account(opened: OpenExperiment) -> None:
    """Left-out rows may be anyone's. A saved experiment must read its rows again to list them."""
    experiment = opened.experiment
    account = experiment.analysis.aggregates.account
    st.subheader("Every row", anchor=False)
    with elements.explained():
        may_list = account.left_out and access.may_edit() and opened.has_rows
        if may_list and (not experiment.is_saved or st.toggle("Fetch the rows left out")):
            with elements.progress() as progress:
                reading = experiment.reading(progress)
            columns.account(reading)
        else:
            elements.table(tables.account_rows(account))


def steps_of(opened: OpenExperiment, progress: Progress = no_progress) -> list[Step]:
    """Work out the bridge, once for each state of the data and the plan."""
    experiment = opened.experiment
    wanted = (experiment.pipeline.inputs.version(), experiment.plan, experiment.analysis.current)
    return experiment.pipeline.cache.get("bridge", wanted, partial(experiment.bridge, progress))


def _bridge(opened: OpenExperiment) -> None:
    analysis, key = opened.experiment.analysis, f"bridge:{opened.token}"
    st.subheader(BRIDGE_TITLE, anchor=False)
    st.caption(ABOUT_THE_BRIDGE)
    hint = "It reads the data again for each step. The report then has the steps too."
    if not st.toggle(
        "Work out the steps", help=hint, **chosen(opened.choices, "bridge", key, first=False)
    ):
        return
    with elements.explained():
        with elements.progress() as progress:
            steps = steps_of(opened, progress)
        arm = analysis.arms[choose_arm(analysis, key, opened.choices)]
        if len(steps) == 1:
            elements.reading("A plain pivot of this file gives the same figures.")
        else:
            elements.chart(bridge_chart(steps, arm), f"chart:{key}")
        elements.table(bridge_rows(analysis, steps, arm))
