"""One experiment: the verdict, its warnings and its band, then the details."""

import streamlit as st

from abcore.figures import counted
from abcore.store.experiment import Experiment
from abcore.ui import access, live, parts, record
from abcore.ui.details import details
from abcore.ui.overview import overview
from abcore.ui.plan_panel import apply_edits, plan_panel
from abcore.ui.subject import Draft, require_subject

parts.begin()
subject = require_subject("Monitor", "The verdict and the band of one experiment. None is open yet.", parts.MONITOR)
source = subject.source

with st.container():
    refused = apply_edits(source) if isinstance(source, Draft) else None
    about = ["Simulated data"] if subject.is_simulated else []
    if isinstance(source, Experiment):
        about += [
            live.freshness(source),
            source.hypothesis,
            (source.decision and f"Team's decision: {source.decision.detail['text']}") or "",
        ]
    else:
        about += ["Not saved", f"{counted(subject.analysis.measured.account.used, 'row')} used"]
    with st.container(horizontal=True, vertical_alignment="center"):
        parts.title(subject.title, " · ".join(filter(None, about)))
        if access.may_edit():
            st.page_link(parts.CHECK, label="Check this plan", icon=":material/shuffle:", query_params=subject.link)
            if isinstance(source, Draft):
                record.offer_to_save(source)
    if refused:
        parts.problem(f"{refused} Until then, the result below is under the plan as it was.")

plan_panel(subject)
overview(subject.analysis, subject.token, subject.notes)
details(subject)
if isinstance(source, Experiment):
    live.keep_live([source])
