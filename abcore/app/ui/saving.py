"""Saving an experiment, and looking after one that is saved or only planned."""

import streamlit as st

from abcore.app import board
from abcore.app.ui import access, elements, intake, live, session
from abcore.app.ui.describing import about_fields, offer_to_edit
from abcore.app.ui.new_data import new_data, schedule_field
from abcore.app.ui.open_experiment import OpenExperiment, last_opened
from abcore.core.formatting import quoted
from abcore.core.limits import MAX_LOOKS
from abcore.experiments import actions, transfer
from abcore.experiments.draft import Draft
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import About
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import PlannedExperiment, Store
from abcore.experiments.watching import has_sources
from abcore.experiments.wording import history_rows
from abcore.report import markup

_MOST_ENTRIES_SHOWN = 200


def offer_to_save(opened: OpenExperiment) -> None:
    assert opened.draft
    analysis, suggested = opened.experiment.analysis, opened.draft.name.rsplit(".", 1)[0]
    popover = st.popover("Save", icon=":material/bookmark:", type="primary")
    with popover, st.form("save", border=False, width=340):
        waiting = awaited_by(opened.draft)
        about = waiting or about_fields(About(name=suggested))
        if waiting:
            elements.soft(f"These are the first data of {quoted(waiting.name)}.")
        uploads = None
        if analysis.settings.is_single_look and not waiting:
            hint = "Each upload of new data is a look. If this export is the only one, say 1."
            uploads = st.number_input("How many uploads are planned?", 1, MAX_LOOKS, 28, help=hint)
        every = schedule_field() if has_sources(analysis.plan) else 0
        if st.form_submit_button("Save experiment", type="primary"):
            save(opened.draft, about, uploads, every)


def awaited_by(draft: Draft) -> PlannedExperiment | None:
    with elements.explained():
        return Store().planned_as(draft.record.joins) if draft.record.joins else None
    return None


def save(draft: Draft, about: About, uploads: int | None = None, every: int = 0) -> None:
    """Save a draft, and go to the saved experiment."""
    with elements.explained(), st.spinner("Saving"):
        access.require_editing()
        kept = draft.save(Store(), about, uploads, every)
        last_opened().draft = None
        elements.tell_next(f"Saved as {quoted(kept.name)}.")
        st.switch_page(elements.MONITOR, query_params={"experiment": kept.name})


def record(opened: OpenExperiment) -> None:
    experiment = opened.experiment
    if access.may_edit():
        with st.container(width=640), elements.explained():
            new_data(experiment)
        with st.container(horizontal=True), elements.explained():
            _housekeeping(experiment)
    elements.table(history_rows(experiment.record.history[-_MOST_ENTRIES_SHOWN:]))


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
            with elements.explained(), st.spinner("Making the export"):
                memo.put(
                    "export", wanted, transfer.exported(Store(), experiment, all_data=all_data)
                )
                st.rerun()
        if made := memo.peek("export", wanted):
            file, holds = made
            name = elements.file_name(experiment.name, transfer.SUFFIX)
            elements.download("Download", file.path.read_bytes, name, "application/octet-stream")
            elements.soft(holds)


def offer_to_delete(name: str) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"delete:{name}"):
        st.write(
            "This removes the experiment, its history and its copy of the data. It cannot be "
            "undone."
        )
        if st.button("Delete for good", type="primary", key=f"delete-now:{name}"):
            access.require_editing()
            Store().delete(name)
            last_opened().opened = None
            st.switch_page(elements.EXPERIMENTS)


def named_planned() -> PlannedExperiment | None:
    """The one that the address names."""
    name = st.query_params.get("experiment")
    with elements.explained(stop=True):
        return Store().planned_as(name) if name else None


def planned_page(waiting: PlannedExperiment) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        elements.title(waiting.name, " · ".join(filter(None, [waiting.owner, waiting.hypothesis])))
        if access.may_edit():
            offer_to_edit(waiting)
            offer_to_delete(waiting.name)
    elements.html(markup.banner(board.WAITING, board.fixed_sentence(waiting.settings), "open"))
    if access.may_edit():
        for record in Drafts().of_owner(access.visitor_id()):
            if record.joins == waiting.name:
                label = f"Go on with {elements.as_code(record.name)}, which you have not added yet"
                st.page_link(elements.NEW_ANALYSIS, label=label, query_params={"draft": record.id})
        with elements.explained():
            if files := intake.uploaded("Its first event log", f"first:{waiting.name}"):
                intake.start_with(files, waiting)
            if st.button("Several tables, or a database", icon=":material/database:"):
                intake.start_with([], waiting)
    live.keep_live([], lambda: Store().planned_as(waiting.name) != waiting)
