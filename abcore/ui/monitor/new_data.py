"""Giving a saved experiment new data, and going back."""

import streamlit as st

from abcore.experiments import following, saved, updates
from abcore.experiments.experiment import Experiment
from abcore.experiments.rereading import has_sources
from abcore.experiments.updates import Update
from abcore.messages import refusal, say
from abcore.sources.inputs import Inputs, sources_of
from abcore.store.repository import Store
from abcore.ui import parts, session, uploads
from abcore.ui.monitor.refreshing import offer_reading_again, offer_refresh
from abcore.views.record import change_rows


def new_data(experiment: Experiment) -> None:
    """A replacement is shown before it is made."""
    waiting = session.kept(f"update:{experiment.record.id}", list[Update]())
    if waiting and waiting[0].before.record.revision == experiment.record.revision:
        _confirm(waiting)
        return
    if has_sources(experiment.plan):
        with parts.explained():
            offer_refresh(experiment, waiting)
    is_refreshable = has_sources(experiment.plan) and experiment.record.is_attached
    if experiment.analysis.has_note("outdated") and not is_refreshable:
        with parts.explained():
            offer_reading_again(experiment, waiting)
    names = [each.name for each in experiment.plan.tables if not each.connection]
    if names or not experiment.plan.tables:
        _upload_form(experiment, names, waiting)
    if saved.has_earlier_version(Store(), experiment) and st.button(
        "Undo the last change of data", icon=":material/undo:"
    ):
        waiting[:] = [updates.undoing(Store(), experiment)]
        st.rerun()


def _upload_form(experiment: Experiment, tables: list[str], waiting: list[Update]) -> None:
    with st.form("new-data", clear_on_submit=True):
        events = st.file_uploader("New data", accept_multiple_files=True)
        table = st.selectbox("For the table", tables) if tables else ""
        assignments = not tables and st.file_uploader("Assignments, if newer or not given before")
        with st.container(horizontal=True):
            hint = "The file is a newer export of everything."
            if experiment.record.follow:
                hint += " It stops the following."
            replaces = st.form_submit_button("Replace", help=hint)
            hint = "The file holds only new rows, such as another day's."
            appends = st.form_submit_button("Append", help=hint)
        if replaces or appends:
            files = [uploads.taken(each) for each in events]
            assigned = [uploads.taken(assignments)] if assignments else []
            with parts.explained():
                if not (files or assigned):
                    raise refusal("no_file_chosen")
                inputs = (
                    Inputs({table: sources_of(files)}) if table else Inputs.of_log(files, assigned)
                )
                waiting[:] = _take(experiment, inputs, appends=appends)
                st.rerun()


def _take(experiment: Experiment, inputs: Inputs, *, appends: bool) -> list[Update]:
    """Append the new data at once, or return the replacement that waits to be confirmed."""
    with parts.progress() as progress:
        if not appends:
            return [updates.replacement(Store(), experiment, inputs, progress=progress)]
        update = updates.appending(experiment, inputs, progress)
    if update:
        update.apply(Store())
    parts.tell_next(update.entries[0].text if update else str(say("empty_append")))
    return []


def _confirm(waiting: list[Update]) -> None:
    (update,) = waiting
    with st.container(border=True):
        st.markdown("**This is what would change**")
        parts.table(change_rows(update.before.analysis, update.after.analysis))
        if update.loses_data and update.files:
            parts.problem(say("loses_data"))
        with st.container(horizontal=True):
            is_agreed = st.button("Yes, use these data", type="primary")
            st.button("Cancel", on_click=waiting.clear)
    if is_agreed:
        waiting.clear()
        with st.spinner("Saving"):
            update.apply(Store())
        parts.tell_next(update.entries[0].text if update.entries else "Nothing has changed.")
        st.rerun()


def offer_shrunk_source(experiment: Experiment) -> None:
    stale = experiment.record.stale
    if stale and stale.code == "shrunk_source" and st.button("Accept the source as it is"):
        with parts.explained(), parts.progress() as progress:
            following.on_request(Store(), experiment, progress).apply(Store())
            st.rerun()
