"""Saving an experiment, and looking after a saved one."""

from functools import partial

import streamlit as st

from abcore.base.figures import quoted
from abcore.experiments import actions, saved, transfer
from abcore.experiments.experiment import Experiment
from abcore.plans.limits import MAX_LOOKS
from abcore.store.repository import MAX_NAME, Store
from abcore.ui import access, parts, session
from abcore.ui.monitor.new_data import new_data
from abcore.ui.subject import Subject
from abcore.views.record import history_rows

_MOST_ENTRIES_SHOWN = 200


def offer_to_save(subject: Subject) -> None:
    assert subject.draft
    analysis, suggested = subject.experiment.analysis, subject.draft.name.rsplit(".", 1)[0]
    popover = st.popover("Save", icon=":material/bookmark:", type="primary")
    with popover, st.form("save", border=False, width=340):
        name = st.text_input("Name", suggested[:MAX_NAME], max_chars=MAX_NAME)
        hint = "What the team expects, and why"
        hypothesis = st.text_area("Hypothesis", max_chars=actions.MAX_TEXT, placeholder=hint)
        uploads = None
        if analysis.settings.is_single_look:
            hint = "Each upload of new data is a look. If this export is the only one, say 1."
            uploads = st.number_input("How many uploads are planned?", 1, MAX_LOOKS, 28, help=hint)
        if st.form_submit_button("Save experiment", type="primary"):
            with parts.explained(), st.spinner("Saving"):
                access.require_editing()
                kept = subject.draft.save(Store(), name, hypothesis, uploads)
                session.current().draft = None
                parts.tell_next(f"Saved as {quoted(kept.name)}.")
                st.switch_page(parts.MONITOR, query_params={"experiment": kept.name})


def record(subject: Subject) -> None:
    experiment = subject.experiment
    if access.may_edit():
        left, right = st.columns(2)
        with left, parts.explained():
            new_data(experiment)
        with right, parts.explained():
            _decision(experiment)
        with st.container(horizontal=True), parts.explained():
            _housekeeping(experiment)
    parts.table(history_rows(experiment.record.history[-_MOST_ENTRIES_SHOWN:]))


def _decision(experiment: Experiment) -> None:
    """The text stays in its box, so that a second click says the same and changes nothing."""
    with st.form("decision"):
        text = st.text_input("What did the team decide?", max_chars=actions.MAX_TEXT)
        day = st.date_input("When", format="YYYY-MM-DD")
        if st.form_submit_button("Record the decision"):
            actions.record_decision(Store(), saved.load(Store(), experiment.name), text, day)
            parts.tell_next("The decision is recorded.")
            st.rerun()


def _housekeeping(experiment: Experiment) -> None:
    name = parts.file_name(experiment.name, transfer.SUFFIX)
    parts.download("Export", partial(_exported, experiment), name, "application/octet-stream")
    is_archived = experiment.record.archived
    if st.button("Restore" if is_archived else "Archive", icon=":material/archive:"):
        actions.set_archived(Store(), experiment, archived=not is_archived)
        st.rerun()
    offer_to_delete(experiment.name)


def _exported(experiment: Experiment) -> bytes:
    file = transfer.exported(Store(), experiment)
    return file.path.read_bytes()


def offer_to_delete(name: str) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"delete:{name}"):
        st.write(
            "This removes the experiment, its history and its copy of the data. It cannot be "
            "undone."
        )
        if st.button("Delete for good", type="primary", key=f"delete-now:{name}"):
            access.require_editing()
            Store().delete(name)
            session.current().subject = None
            st.switch_page(parts.EXPERIMENTS)
