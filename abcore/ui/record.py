"""Saving an experiment, and looking after a saved one."""

from functools import partial

import streamlit as st

from abcore.ingest.files import File, Scratch
from abcore.simulation.single import SIMULATED_LOG, log_csv
from abcore.store import actions, transfer, updates
from abcore.store.experiment import Experiment
from abcore.store.repository import MAX_NAME, Store
from abcore.store.sources import Data
from abcore.ui import access, parts, uploads
from abcore.ui.subject import Draft, Subject


def _data_of(draft: Draft) -> Data:
    if draft.data:
        return draft.data
    scratch = Scratch()
    file = File(SIMULATED_LOG, scratch.path())
    file.path.write_bytes(log_csv(draft.study.opened.simulated_log))
    return Data([file], keeps=scratch)


def offer_to_save(draft: Draft) -> None:
    with st.popover("Save", icon=":material/bookmark:", type="primary"), st.form("save", border=False, width=340):
        name = st.text_input("Name", draft.title.rsplit(".", 1)[0][:MAX_NAME], max_chars=MAX_NAME)
        hypothesis = st.text_area(
            "Hypothesis", max_chars=actions.MAX_TEXT, placeholder="What the team expects, and why"
        )
        analysis = draft.study.analysis
        options, first = analysis.options, draft.first_options or analysis.options
        if analysis.settings.is_single_look:
            hint = "Each upload of new data is a look. If this export is the only one, say 1."
            planned = {"horizon": st.number_input("How many uploads are planned?", 1, 2000, 28, help=hint)}
            options, first = options.changed(**planned), first.changed(**planned)
        if st.form_submit_button("Save experiment", type="primary"):
            with parts.explained(), st.spinner("Saving"):
                access.require_editing()
                saved = actions.save(
                    Store(),
                    name,
                    analysis.measured,
                    options,
                    _data_of(draft),
                    hypothesis=hypothesis,
                    follow=draft.follow,
                    first_options=first,
                    taken_at=draft.taken_at,
                )
                st.switch_page(parts.MONITOR, query_params={"experiment": saved.name})


def _exported(experiment: Experiment) -> bytes:
    scratch = Scratch()
    transfer.export_experiment(Store(), experiment, path := scratch.path())
    return path.read_bytes()


def _decision(experiment: Experiment) -> None:
    with st.form("decision", clear_on_submit=True, height="stretch"):
        text = st.text_input("What did the team decide?", max_chars=actions.MAX_TEXT)
        day = st.date_input("When", format="YYYY-MM-DD")
        if st.form_submit_button("Record the decision"):
            actions.record_decision(Store(), experiment, text, day)
            st.rerun()


def _new_data(experiment: Experiment) -> None:
    with st.form("new-data", clear_on_submit=True, height="stretch"):
        files = st.file_uploader("New data", accept_multiple_files=True)
        has_assignments = any(each.role == "assignments" for each in experiment.files)
        assignments = st.file_uploader("Newer assignments, if any") if has_assignments else None
        with st.container(horizontal=True):
            stops = " It stops the following." if experiment.follow else ""
            replaces = st.form_submit_button("Replace", help=f"The file is a newer export of everything.{stops}")
            appends = st.form_submit_button("Append", help="The file holds only new rows, such as another day's.")
        if (replaces or appends) and not files:
            parts.problem("Choose a file first.")
        elif replaces or appends:
            with parts.progress() as progress:
                updates.update(
                    Store(), experiment, uploads.uploaded(files, assignments), append=appends, progress=progress
                )
            st.rerun()


def record(subject: Subject) -> None:
    experiment = subject.source
    assert isinstance(experiment, Experiment)
    if access.may_edit():
        for column, form in zip(st.columns(2), (_new_data, _decision), strict=True):
            with column, parts.explained():
                form(experiment)
        with st.container(horizontal=True), parts.explained():
            name = parts.file_name(experiment.name, transfer.SUFFIX)
            st.download_button(
                "Export", partial(_exported, experiment), name, icon=":material/download:", on_click="ignore"
            )
            if st.button("Restore" if experiment.archived else "Archive", icon=":material/archive:"):
                actions.set_archived(Store(), experiment, not experiment.archived)
                st.rerun()
            offer_to_delete(experiment.name)
    parts.table(experiment.history_rows()[:200])


def offer_to_delete(name: str) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"delete:{name}"):
        st.write("This removes the experiment, its history and its copy of the data. It cannot be undone.")
        if st.button("Delete for good", type="primary", key=f"delete-now:{name}"):
            access.require_editing()
            Store().delete(name)
            st.session_state["open"] = None
            st.switch_page(parts.EXPERIMENTS)
