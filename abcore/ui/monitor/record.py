"""Saving an experiment, and looking after a saved one."""

from functools import partial

import streamlit as st

from abcore.base.figures import quoted
from abcore.experiments import actions, transfer
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.rereading import has_sources
from abcore.plans.limits import MAX_LOOKS
from abcore.store.record import About
from abcore.store.repository import Store
from abcore.store.waiting import Waiting
from abcore.ui import access, parts, session
from abcore.ui.describing import about_fields
from abcore.ui.monitor.new_data import new_data
from abcore.ui.monitor.refreshing import schedule_field
from abcore.ui.subject import Subject
from abcore.views.record import history_rows

_MOST_ENTRIES_SHOWN = 200


def offer_to_save(subject: Subject) -> None:
    assert subject.draft
    analysis, suggested = subject.experiment.analysis, subject.draft.name.rsplit(".", 1)[0]
    popover = st.popover("Save", icon=":material/bookmark:", type="primary")
    with popover, st.form("save", border=False, width=340):
        waiting = awaited_by(subject.draft)
        about = waiting or about_fields(About(name=suggested))
        if waiting:
            parts.soft(f"These are the first data of {quoted(waiting.name)}.")
        uploads = None
        if analysis.settings.is_single_look and not waiting:
            hint = "Each upload of new data is a look. If this export is the only one, say 1."
            uploads = st.number_input("How many uploads are planned?", 1, MAX_LOOKS, 28, help=hint)
        every = schedule_field() if has_sources(analysis.plan) else 0
        if st.form_submit_button("Save experiment", type="primary"):
            save(subject.draft, about, uploads, every)


def awaited_by(draft: Draft) -> Waiting | None:
    with parts.explained():
        return Store().waiting_as(draft.record.joins) if draft.record.joins else None
    return None


def save(draft: Draft, about: About, uploads: int | None = None, every: int = 0) -> None:
    """And go to the saved experiment."""
    with parts.explained(), st.spinner("Saving"):
        access.require_editing()
        kept = draft.save(Store(), about, uploads, every)
        session.current().draft = None
        parts.tell_next(f"Saved as {quoted(kept.name)}.")
        st.switch_page(parts.MONITOR, query_params={"experiment": kept.name})


def record(subject: Subject) -> None:
    experiment = subject.experiment
    if access.may_edit():
        with st.container(width=640), parts.explained():
            new_data(experiment)
        with st.container(horizontal=True), parts.explained():
            _housekeeping(experiment)
    parts.table(history_rows(experiment.record.history[-_MOST_ENTRIES_SHOWN:]))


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
