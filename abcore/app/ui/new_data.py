"""Giving a saved experiment new data, from an upload or from its sources, and going back."""

from typing import Any

import streamlit as st

from abcore.app.ui import access, elements, intake, session
from abcore.core.messages import refusal, say
from abcore.experiments import following, saved, updates
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.repository import Store
from abcore.experiments.updates import Update
from abcore.experiments.watching import has_sources
from abcore.experiments.wording import change_rows, schedule_in_words
from abcore.ingest.sources.inputs import Inputs, sources_of
from abcore.report.options import source_rows

_SCHEDULES = (0, 900, 3600, 6 * 3600, 86_400)


def schedule_field(every: int = 0, **more: Any) -> int:
    """Ask for a schedule, and return it in seconds, with 0 for none."""
    choices = sorted({*_SCHEDULES, every})
    chosen: int = st.selectbox(
        "Read its tables again",
        choices,
        choices.index(every),
        format_func=lambda each: f"Every {schedule_in_words(each)}" if each else "On request",
        help="A schedule runs while a page shows the experiment, or `abcore watch` is running.",
        **more,
    )
    return chosen


def offer_refresh(experiment: Experiment, pending: list[Update]) -> None:
    """An update that would lose data goes into `pending`, to be confirmed."""
    if not experiment.record.is_attached:
        _offer_to_attach(experiment, pending)
        return
    follow = experiment.record.follow
    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_quick = st.button("Refresh now", icon=":material/refresh:", type="primary")
        hint = "For rows that changed before the lookback."
        has_lookback = any(each.lookback != "all" for each in experiment.plan.tables)
        is_outdated = experiment.analysis.aggregates.is_outdated
        is_full = (has_lookback or is_outdated) and st.button("Read everything again", help=hint)
        if not follow or follow.every:
            _schedule(experiment, follow.every if follow else 0)
    if is_quick or is_full:
        with elements.progress() as progress, st.spinner("Reading the tables"):
            _apply_or_hold(
                following.on_request(Store(), experiment, progress, full=is_full), pending
            )


def offer_reading_again(experiment: Experiment, pending: list[Update]) -> None:
    """Offer to read the rows of an experiment whose sums an earlier release made."""
    hint = "Under today's defaults. The history will say what changed."
    if st.button("Read everything again", icon=":material/refresh:", help=hint):
        with elements.progress() as progress, st.spinner("Reading the rows"):
            _apply_or_hold(following.on_request(Store(), experiment, progress, full=True), pending)


def _schedule(experiment: Experiment, every: int) -> None:
    key = f"schedule:{experiment.record.id}:{every}"
    schedule_field(every, key=key, width=200)
    if session.widget(key) != every:
        following.rescheduled(Store(), experiment, session.widget(key))
        st.rerun()


def _apply_or_hold(update: Update, pending: list[Update]) -> None:
    if update.loses_data:
        pending[:] = [update]
    else:
        update.apply(Store())
        elements.tell_next(
            " ".join(each.text for each in update.history) or "There is nothing new."
        )
    st.rerun()


def _offer_to_attach(experiment: Experiment, pending: list[Update]) -> None:
    st.caption("It was imported, so it runs none of these queries and opens none of these paths.")
    elements.table(source_rows(experiment.plan))
    if not access.is_shared() and st.button("Allow them, and read them now"):
        with elements.progress() as progress, st.spinner("Reading the tables"):
            _apply_or_hold(following.attached(Store(), experiment, progress), pending)


def new_data(experiment: Experiment) -> None:
    """A replacement is shown before it is made."""
    pending = session.kept(f"update:{experiment.record.id}", list[Update]())
    if pending and pending[0].before.record.revision == experiment.record.revision:
        _confirm(pending)
        return
    if has_sources(experiment.plan):
        with elements.explained():
            offer_refresh(experiment, pending)
    is_refreshable = has_sources(experiment.plan) and experiment.record.is_attached
    if experiment.analysis.has_note("outdated") and not is_refreshable:
        with elements.explained():
            offer_reading_again(experiment, pending)
    names = [each.name for each in experiment.plan.tables if not each.connection]
    if names or not experiment.plan.tables:
        _upload_form(experiment, names, pending)
    if saved.has_earlier_version(Store(), experiment) and st.button(
        "Undo the last change of data", icon=":material/undo:"
    ):
        pending[:] = [updates.undoing(Store(), experiment)]
        st.rerun()


def _upload_form(experiment: Experiment, tables: list[str], pending: list[Update]) -> None:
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
            files = [intake.taken_upload(each) for each in events]
            assigned = [intake.taken_upload(assignments)] if assignments else []
            with elements.explained():
                if not (files or assigned):
                    raise refusal("no_file_chosen")
                inputs = (
                    Inputs({table: sources_of(files)}) if table else Inputs.of_log(files, assigned)
                )
                pending[:] = _take(experiment, inputs, appends=appends)
                st.rerun()


def _take(experiment: Experiment, inputs: Inputs, *, appends: bool) -> list[Update]:
    """Append the new data at once, or return the replacement that waits to be confirmed."""
    with elements.progress() as progress:
        if not appends:
            return [updates.replacement(Store(), experiment, inputs, progress=progress)]
        update = updates.appending(experiment, inputs, progress)
    if update:
        update.apply(Store())
    elements.tell_next(update.entries[0].text if update else str(say("empty_append")))
    return []


def _confirm(pending: list[Update]) -> None:
    (update,) = pending
    with st.container(border=True):
        st.markdown("**This is what would change**")
        elements.table(change_rows(update.before.analysis, update.after.analysis))
        if update.loses_data and update.files:
            elements.problem(say("loses_data"))
        with st.container(horizontal=True):
            is_agreed = st.button("Yes, use these data", type="primary")
            st.button("Cancel", on_click=pending.clear)
    if is_agreed:
        pending.clear()
        with st.spinner("Saving"):
            update.apply(Store())
        elements.tell_next(update.entries[0].text if update.entries else "Nothing has changed.")
        st.rerun()


def offer_shrunk_source(experiment: Experiment) -> None:
    stale = experiment.record.stale
    if stale and stale.code == "shrunk_source" and st.button("Accept the source as it is"):
        with elements.explained(), elements.progress() as progress:
            following.on_request(Store(), experiment, progress).apply(Store())
            st.rerun()
