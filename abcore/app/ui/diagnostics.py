"""Monitor's tab of diagnostics: every check, and the bridge from a spreadsheet's pivot."""

from dataclasses import replace

import streamlit as st

from abcore.analysis.checklist import Status, checklist
from abcore.app.ui import access, elements
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.app.ui.overview import apply, choose_arm, offer_mends
from abcore.report import markup
from abcore.report.charts.details import bridge_chart
from abcore.report.diagnostics import ABOUT_THE_BRIDGE, BRIDGE_TITLE, bridge_rows, tally_of


def diagnostics(opened: OpenExperiment) -> None:
    analysis = opened.experiment.analysis
    checks = [
        replace(each, notes=tuple(elements.for_visitor(each.notes))) for each in checklist(analysis)
    ]
    elements.reading(tally_of(checks))
    for each in (each for each in checks if each.notes):
        elements.html(markup.checks([each]))
        if not access.may_edit():
            continue
        if each.status is Status.NOTED:
            offer_mends(opened, each.notes)
        elif each.status is Status.OVERRULED and st.button(
            "Take that back", key=f"heed:{each.code}"
        ):
            accepted = analysis.plan.design.accept
            rest = [own for own in accepted if own.partition(":")[0].strip() != each.code]
            apply(opened, {"accept": rest or None})
    for status, label in ((Status.PASSED, "passed"), (Status.NOT_APPLICABLE, "do not apply")):
        with st.expander(f"The checks that {label}"):
            elements.html(markup.checks([each for each in checks if each.status is status]))
    if not analysis.plan.data.summary:
        _bridge(opened)


def _bridge(opened: OpenExperiment) -> None:
    experiment, key = opened.experiment, f"bridge:{opened.token}"
    analysis = experiment.analysis
    st.subheader(BRIDGE_TITLE, anchor=False)
    st.caption(ABOUT_THE_BRIDGE)
    if not st.toggle("Work out the steps", key=key, help="It reads the data again for each step."):
        return
    with elements.explained():
        with elements.progress() as progress:
            wanted = (experiment.pipeline.inputs.version(), experiment.plan, analysis.current)
            steps = experiment.pipeline.cache.get(
                "bridge", wanted, lambda: experiment.bridge(progress)
            )
        arm = analysis.arms[choose_arm(analysis, key)]
        if len(steps) == 1:
            elements.reading("A plain pivot of this file gives the same figures.")
        else:
            elements.chart(bridge_chart(steps, arm), f"chart:{key}")
        elements.table(bridge_rows(analysis, steps, arm))
