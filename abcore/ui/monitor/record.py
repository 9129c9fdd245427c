"""Saving an experiment, and looking after a saved one."""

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
from abcore.ui.subject import Subject, last_opened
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
    """Save a draft, and go to the saved experiment."""
    with parts.explained(), st.spinner("Saving"):
        access.require_editing()
        kept = draft.save(Store(), about, uploads, every)
        last_opened().draft = None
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
    _offer_export(experiment)
    is_archived = experiment.record.archived
    if st.button("Restore" if is_archived else "Archive", icon=":material/archive:"):
        actions.set_archived(Store(), experiment, archived=not is_archived)
        st.rerun()
    offer_to_delete(experiment.name)


def _offer_export(experiment: Experiment) -> None:
    """It is made first, so that what it holds is said before it is passed on."""
    record = experiment.record
    with st.popover("Export", icon=":material/output:"), st.container(width=380):
        st.caption("One file, to import elsewhere. It has the rows and columns that the plan uses.")
        hint = "Other experiments and personal details in the same files would go with it."
        all_data = st.toggle("With every row and column", help=hint)
        memo, wanted = session.current().memo, (record.id, record.revision, all_data)
        if not memo.peek("export", wanted) and st.button("Make the export", type="primary"):
            with parts.explained(), st.spinner("Making the export"):
                memo.put(
                    "export", wanted, transfer.exported(Store(), experiment, all_data=all_data)
                )
                st.rerun()
        if made := memo.peek("export", wanted):
            file, holds = made
            name = parts.file_name(experiment.name, transfer.SUFFIX)
            parts.download("Download", file.path.read_bytes, name, "application/octet-stream")
            parts.soft(holds)


def offer_to_delete(name: str) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"delete:{name}"):
        st.write(
            "This removes the experiment, its history and its copy of the data. It cannot be "
            "undone."
        )
        if st.button("Delete for good", type="primary", key=f"delete-now:{name}"):
            access.require_editing()
            Store().delete(name)
            last_opened().subject = None
            st.switch_page(parts.EXPERIMENTS)
