"""One experiment: the verdict, its warnings and its band, then the details."""

from functools import partial

import streamlit as st

from abcore.app.ui import access, elements, live, replay
from abcore.app.ui.describing import offer_to_decide, offer_to_edit
from abcore.app.ui.open_experiment import require_open, require_ready
from abcore.app.ui.overview import offer_answers, overview
from abcore.app.ui.plan_panel import plan_panel
from abcore.app.ui.saving import named_planned, offer_to_save, planned_page
from abcore.app.ui.tabs import details
from abcore.core.formatting import counted
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.repository import Store
from abcore.experiments.wording import freshness

PURPOSE = "The verdict and the band of one experiment. None is open yet."


def subtitle(experiment: Experiment) -> str:
    about = ["Simulated data"] if experiment.is_simulated else []
    if experiment.is_saved:
        record = experiment.record
        about += [freshness(record), record.owner, ", ".join(record.tags), record.hypothesis]
    else:
        about += [
            "Not saved",
            f"{counted(experiment.analysis.aggregates.account.used, 'row')} used",
        ]
    if experiment.decision:
        about.append(f"Team's decision: {experiment.decision.text}")
    return " · ".join(filter(None, about))


elements.begin()
if waiting := named_planned():
    planned_page(waiting)
    st.stop()
opened = require_ready(require_open("Monitor", PURPOSE, elements.MONITOR), plan_panel).as_seen()
experiment = opened.experiment

with st.container(horizontal=True, vertical_alignment="center"):
    elements.title(experiment.name, subtitle(experiment))
    if access.may_edit():
        if "draft" in opened.link:
            label, icon = "Files and columns", ":material/edit:"
            st.page_link(elements.NEW_ANALYSIS, label=label, icon=icon, query_params=opened.link)
        label, icon = "Check this plan", ":material/shuffle:"
        st.page_link(elements.CHECK, label=label, icon=icon, query_params=opened.link)
        if experiment.is_saved:
            offer_to_edit(experiment.record)
            offer_to_decide(experiment)
        else:
            offer_to_save(opened)

plan_panel(opened)
replay.open_at_address(opened.token)
overview(experiment, opened.token, answers=partial(offer_answers, opened))
details(opened)
replay.put_in_address(opened.token)
if experiment.is_saved:
    record = experiment.record
    live.keep_live([experiment.card], lambda: Store().revisions().get(record.id) != record.revision)
