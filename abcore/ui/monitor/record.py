"""Saving an experiment, and looking after a saved one."""

from functools import partial

import streamlit as st

from abcore.experiments import actions, transfer, updates
from abcore.experiments.experiment import Experiment
from abcore.messages import refusal
from abcore.plans.limits import MAX_LOOKS
from abcore.sources.table import Role
from abcore.store.repository import MAX_NAME, Store
from abcore.ui import access, parts, session, uploads
from abcore.ui.subject import Subject
from abcore.views.record import history_rows

_MOST_ENTRIES_SHOWN = 200


def offer_to_save(subject: Subject) -> None:
    draft, first_plan = subject.experiment, subject.first_plan
    popover = st.popover("Save", icon=":material/bookmark:", type="primary")
    with popover, st.form("save", border=False, width=340):
        name = st.text_input("Name", draft.name.rsplit(".", 1)[0][:MAX_NAME], max_chars=MAX_NAME)
        hint = "What the team expects, and why"
        hypothesis = st.text_area("Hypothesis", max_chars=actions.MAX_TEXT, placeholder=hint)
        if draft.analysis.settings.is_single_look:
            hint = "Each upload of new data is a look. If this export is the only one, say 1."
            horizon = st.number_input("How many uploads are planned?", 1, MAX_LOOKS, 28, help=hint)
            draft = draft.changed(horizon=horizon)
            first_plan = first_plan and first_plan.changed(horizon=horizon)
        if st.form_submit_button("Save experiment", type="primary"):
            with parts.explained(), st.spinner("Saving"):
                access.require_editing()
                saved = actions.save(
                    Store(), draft, name, hypothesis=hypothesis, first_plan=first_plan
                )
                st.switch_page(parts.MONITOR, query_params={"experiment": saved.name})


def record(subject: Subject) -> None:
    experiment = subject.experiment
    if access.may_edit():
        left, right = st.columns(2)
        with left, parts.explained():
            _new_data(experiment)
        with right, parts.explained():
            _decision(experiment)
        with st.container(horizontal=True), parts.explained():
            _housekeeping(experiment)
    parts.table(history_rows(experiment.record.history[-_MOST_ENTRIES_SHOWN:]))


def _new_data(experiment: Experiment) -> None:
    with st.form("new-data", clear_on_submit=True, height="stretch"):
        files = st.file_uploader("New data", accept_multiple_files=True)
        assignments = None
        if experiment.record.chunks(Role.ASSIGNMENTS):
            assignments = st.file_uploader("Newer assignments, if any")
        with st.container(horizontal=True):
            hint = "The file is a newer export of everything."
            if experiment.record.follow:
                hint += " It stops the following."
            replaces = st.form_submit_button("Replace", help=hint)
            hint = "The file holds only new rows, such as another day's."
            appends = st.form_submit_button("Append", help=hint)
        if not (replaces or appends):
            return
        if not files:
            raise refusal("no_file_chosen")
        update = updates.append_data if appends else updates.replace_data
        with parts.progress() as progress:
            update(Store(), experiment, uploads.inputs_of(files, assignments), progress=progress)
        st.rerun()


def _decision(experiment: Experiment) -> None:
    with st.form("decision", clear_on_submit=True, height="stretch"):
        text = st.text_input("What did the team decide?", max_chars=actions.MAX_TEXT)
        day = st.date_input("When", format="YYYY-MM-DD")
        if st.form_submit_button("Record the decision"):
            actions.record_decision(Store(), experiment, text, day)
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
