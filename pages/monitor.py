"""One experiment: the verdict, its warnings and its band, then the details."""

from functools import partial

import streamlit as st

from abcore.base.figures import counted
from abcore.experiments.experiment import Experiment
from abcore.store.repository import Store
from abcore.ui import access, live, parts, replay
from abcore.ui.describing import offer_to_edit
from abcore.ui.monitor.decision import offer_to_decide
from abcore.ui.monitor.details import details
from abcore.ui.monitor.doubts import offer_answers
from abcore.ui.monitor.overview import overview
from abcore.ui.monitor.plan_panel import plan_panel
from abcore.ui.monitor.record import offer_to_save
from abcore.ui.monitor.waiting import named_waiting, waiting_page
from abcore.ui.subject import require_open, require_ready
from abcore.views.record import freshness

PURPOSE = "The verdict and the band of one experiment. None is open yet."


def subtitle(experiment: Experiment) -> str:
    about = ["Simulated data"] if experiment.is_simulated else []
    if experiment.is_saved:
        record = experiment.record
        about += [freshness(record), record.owner, ", ".join(record.tags), record.hypothesis]
    else:
        about += ["Not saved", f"{counted(experiment.analysis.measured.account.used, 'row')} used"]
    if experiment.decision:
        about.append(f"Team's decision: {experiment.decision.text}")
    return " · ".join(filter(None, about))


parts.begin()
if waiting := named_waiting():
    waiting_page(waiting)
    st.stop()
subject = require_ready(require_open("Monitor", PURPOSE, parts.MONITOR), plan_panel).as_seen()
experiment = subject.experiment

with st.container(horizontal=True, vertical_alignment="center"):
    parts.title(experiment.name, subtitle(experiment))
    if access.may_edit():
        if "draft" in subject.link:
            label, icon = "Files and columns", ":material/edit:"
            st.page_link(parts.NEW_ANALYSIS, label=label, icon=icon, query_params=subject.link)
        label, icon = "Check this plan", ":material/shuffle:"
        st.page_link(parts.CHECK, label=label, icon=icon, query_params=subject.link)
        if experiment.is_saved:
            offer_to_edit(experiment.record)
            offer_to_decide(experiment)
        else:
            offer_to_save(subject)

plan_panel(subject)
replay.open_at_address(subject.token)
overview(experiment, subject.token, answers=partial(offer_answers, subject))
details(subject)
replay.put_in_address(subject.token)
if experiment.is_saved:
    record = experiment.record
    live.keep_live([experiment.card], lambda: Store().revisions().get(record.id) != record.revision)
