"""A draft's data: taking in uploads, paths and database tables, listing them, and removing them."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from abcore.app.ui import access, elements, session
from abcore.app.ui.open_experiment import (
    OpenExperiment,
    last_opened,
    open_by_draft_id,
    show_as_open,
)
from abcore.config.tables import ASSIGNMENTS, EVENTS, TablePlan
from abcore.core.formatting import listing
from abcore.core.messages import refusal
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables, Offer
from abcore.experiments.store.drafts import DAYS_KEPT, DraftFile, Drafts
from abcore.experiments.store.repository import PlannedExperiment
from abcore.ingest.sources.database import database_in
from abcore.ingest.sources.files import File
from abcore.ingest.sources.part import unique_names

# From the browser to files that can be read.


def kept_upload(upload: UploadedFile) -> File:
    """Write an upload to a temporary file."""
    try:
        file = File.temporary(upload.name)
        file.path.write_bytes(upload.getvalue())
    except OSError as error:
        raise refusal("cannot_keep_upload", reason=error.strerror) from None
    return file


def release_upload(upload: UploadedFile) -> None:
    """Streamlit holds an upload in memory until its session ends, unless it is told not to."""
    context = get_script_run_ctx()
    files = context and context.uploaded_file_mgr
    if context and isinstance(files, MemoryUploadedFileManager):
        files.remove_file(context.session_id, upload.file_id)


def taken_upload(upload: UploadedFile) -> File:
    """For an upload that is used once, after which its field is emptied."""
    try:
        return kept_upload(upload)
    finally:
        release_upload(upload)


# A draft's files: taking them in, listing them, and taking them away.
#
# An uploader is emptied as soon as the draft has its files, so the list is the only truth.

_FORMATS = (
    "CSV or other delimited text, gzip, zip, Parquet, JSON Lines, a workbook, SQLite or DuckDB."
)
_MOST_LISTED = 8


def open_draft() -> Draft | None:
    """The one that the address names, or else the one last worked on."""
    held = last_opened().draft
    if not (id := st.query_params.get("draft") or (held and held.record.id)):
        return None
    opened = open_by_draft_id(id)
    if opened.saved:
        if "draft" in st.query_params:
            st.switch_page(elements.MONITOR, query_params=opened.link)
        return None
    show_as_open(opened)
    return opened.draft


def start_with(files: Sequence[File], waiting: PlannedExperiment | None = None) -> NoReturn:
    """With no files or a database, the draft is of tables.

    `waiting` is the planned experiment that they are the first data of.
    """
    draft = Draft.new(Drafts(), access.visitor_id())
    if waiting:
        draft.record.joins = waiting.name
        draft.answers.update(waiting.settings)
    if files and not any(map(database_in, files)):
        draft.take(EVENTS, files, replacing=True)
    else:
        tables_of(draft).begin()
        tables_of(draft).take_uploads(files)
    go_to(draft)


def tables_of(draft: Draft) -> DraftTables:
    return DraftTables(draft, may_query=not access.is_shared())


def start_afresh() -> NoReturn:
    last = last_opened()
    last.draft = None
    if last.opened and last.opened.draft:
        last.opened = None
    st.switch_page(elements.NEW_ANALYSIS, query_params={})


def go_to(draft: Draft) -> NoReturn:
    last_opened().draft = draft
    st.switch_page(elements.NEW_ANALYSIS, query_params=OpenExperiment.of_draft(draft).link)


def uploaded(label: str, name: str, *, help: str = _FORMATS) -> list[File]:
    """The files that have just arrived, once."""
    turn = session.kept(f"uploader:{name}", {"key": name})
    arrived = st.file_uploader(label, accept_multiple_files=True, key=turn["key"], help=help)
    if arrived:
        turn["key"] = f"{name}:{uuid.uuid4().hex}"
    return [taken_upload(each) for each in arrived]


def first_files() -> None:
    if files := uploaded("Event log", "events"):
        start_with(files)
    if st.button("Several tables, or a database", icon=":material/database:"):
        start_with([])
    if not access.is_shared():
        with st.expander("Or a path on this computer"):
            _path_form(None)


def offer_drafts() -> None:
    drafts = Drafts().of_owner(access.visitor_id())
    if drafts:
        st.subheader("Go on with a draft", anchor=False)
        st.caption(f"A draft is kept for {DAYS_KEPT} days after it was last opened.")
    for record in drafts[:_MOST_LISTED]:
        with st.container(horizontal=True, vertical_alignment="center", width=640):
            elements.soft(f"{record.name} · from {record.taken_at:%Y-%m-%d %H:%M} UTC")
            st.page_link(elements.NEW_ANALYSIS, label="Open", query_params={"draft": record.id})
            key = f"discard:{record.id}"
            st.button("Discard", key=key, on_click=Drafts().discard, args=[record], type="tertiary")


def files_section(draft: Draft) -> None:
    record, pending = draft.record, session.kept(f"pending:{draft.record.id}", list[File]())
    left, right = st.columns(2, gap="large")
    with left:
        label = "Event log: another file" if record.files_of(EVENTS) else "Event log"
        if arrived := uploaded(label, "events"):
            pending[:] = arrived
            st.rerun()
        _listed(draft, record.files_of(EVENTS))
    with right:
        hint = "Who is in which arm, where the log does not say, or lacks users who did nothing."
        if arrived := uploaded("Assignments, if in a second file", "assignments", help=hint):
            draft.take(ASSIGNMENTS, arrived, replacing=True)
            st.rerun()
        _listed(draft, record.files_of(ASSIGNMENTS))
    with st.container():
        if pending:
            _ask_what_for(draft, pending)
        st.button(
            "Add more tables",
            icon=":material/database:",
            on_click=tables_of(draft).begin,
            type="tertiary",
        )
        if record.path and not access.is_shared():
            with st.expander("Path on this computer" + (", followed" if record.follow else "")):
                _path_form(draft)


def _listed(draft: Draft, files: Sequence[DraftFile]) -> None:
    for file in files[:_MOST_LISTED]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.text(file.name, width="stretch")
            st.button(
                "Remove",
                key=f"remove:{file.stored}",
                icon=":material/close:",
                type="tertiary",
                on_click=draft.remove,
                args=[file.stored],
            )
    if len(files) > _MOST_LISTED:
        st.caption(f"and {len(files) - _MOST_LISTED:,} more")


def _ask_what_for(draft: Draft, pending: list[File]) -> None:
    files, is_replacing, is_more = list(pending), not draft.record.files_of(EVENTS), False
    if not is_replacing:
        with st.container(border=True):
            elements.soft(f"What is {listing((file.name for file in files), most=3)}?")
            with st.container(horizontal=True):
                is_more = st.button("More rows of this experiment")
                is_replacing = st.button("A better file for this plan")
                is_other = st.button("Another experiment")
                st.button("Cancel", on_click=pending.clear, type="tertiary")
        if is_other:
            pending.clear()
            start_with(files)
    if is_more or is_replacing:
        pending.clear()
        draft.take(EVENTS, files, replacing=is_replacing)
        st.rerun()


def _path_form(draft: Draft | None) -> None:
    """Paths may be pasted with their quotes, as Windows copies them."""
    record = draft.record if draft else None
    with st.form(f"path:{record and record.id}", border=False):
        left, right = st.columns(2)
        hint = "For files over 2 GB, and for following one as it grows."
        path = left.text_input("Path of a file or folder", record.path if record else "", help=hint)
        label = "Path of the assignments, if any"
        assignments = right.text_input(label, record.assignments_path if record else "")
        label = "Follow it once saved: pick up new rows and files"
        follow = st.checkbox(label, bool(record and record.follow))
        if not st.form_submit_button("Read it"):
            return
        path, assignments = (each.strip().strip('"') for each in (path, assignments))
        with elements.explained(), st.spinner("Taking a copy"):
            if access.is_shared() or not path:
                raise refusal("no_paths" if path else "no_path_given")
            draft = draft or Draft.new(Drafts(), access.visitor_id())
            if database_in(File(path, Path(path).expanduser())):
                tables_of(draft).begin()
                tables_of(draft).take_path(path)
            else:
                draft.take_path(path, assignments, follow=follow)
            go_to(draft)


# Adding a table to a draft: from an upload, a database or a path.

_PREVIEW_ROWS = 50
_UPLOAD, _DATABASE, _PATH = "Upload", "Database", "Path on this computer"


def add_tables(tables: DraftTables) -> None:
    record = tables.draft.record
    ways = [_DATABASE, _UPLOAD, *[_PATH] * tables.may_query]
    with st.container(border=True):
        way = st.segmented_control(
            "Add a table from", ways, required=True, **_kept(tables, "way", _DATABASE)
        )
        with elements.explained():
            if way == _DATABASE:
                _from_database(tables)
            elif way == _PATH:
                _from_path(tables)
            elif files := uploaded("A file for each table, or a SQLite or DuckDB file", "tables"):
                before = len(record.databases)
                tables.take_uploads(files)
                if len(tables.draft.record.databases) > before:
                    tables.draft.record.choices.update(way=_DATABASE, database=None)
                st.rerun()


def _kept(tables: DraftTables, name: str, first: object) -> dict[str, Any]:
    """The arguments with which a widget keeps its value in the draft."""
    key = f"{tables.draft.record.id}:add:{name}"

    def changed() -> None:
        tables.draft.record.choices[name] = session.widget(key)

    session.set_widget(key, tables.draft.record.choices.get(name) or first)
    return {"key": key, "on_change": changed}


def _from_path(tables: DraftTables) -> None:
    with st.form("table-path", border=False):
        path = st.text_input("A file, a folder, or a SQLite or DuckDB file")
        if st.form_submit_button("Read it"):
            before = tables.draft.record.database_paths
            with st.spinner("Taking a copy"):
                tables.take_path(path.strip().strip('"'))
            if tables.draft.record.database_paths != before:
                tables.draft.record.choices.update(way=_DATABASE, database=None)
            st.rerun()


def _from_database(tables: DraftTables) -> None:
    offers, choices = {each.label: each for each in tables.offers()}, tables.draft.record.choices
    if choices.get("database") not in offers:
        choices.update(database=next(iter(offers)), picked=[])
    left, right = st.columns([1, 2], gap="medium")
    hint = "A connection is a SQLAlchemy URL in a variable such as ABCORE_DB_SHOP."
    label = left.selectbox("Database", offers, help=hint, **_kept(tables, "database", None))
    offer = offers[label]
    with right:
        is_query = tables.may_query and choices.get("is_query")
        wanted = _typed_query(tables, offer) if is_query else _picked_tables(tables, offer)
    with st.container(horizontal=True, vertical_alignment="center"):
        is_added = st.button("Add", type="primary", icon=":material/add:")
        is_previewed = st.button("Preview", icon=":material/visibility:")
        if tables.may_query:
            st.toggle("Write a query", **_kept(tables, "is_query", False))
    if (is_added or is_previewed) and not wanted:
        raise refusal("no_query_given" if is_query else "no_table_picked")
    for table in wanted if is_previewed else ():
        with st.spinner("Asking the database"):
            first = offer.source(table, may_query=tables.may_query).preview(_PREVIEW_ROWS)
        elements.soft(f"The first rows of {table.name}")
        names = unique_names(first.column_names, table.name)
        st.dataframe(first.rename_columns(names), hide_index=True, height=178)
    if is_added:
        for table in wanted:
            with st.spinner("Fetching the rows"):
                tables.take_from(offer, table)
        tables.draft.record.choices.update(picked=[])
        elements.tell_next(f"Added {listing(each.name for each in wanted)}.")
        st.rerun()


def _picked_tables(tables: DraftTables, offer: Offer) -> list[TablePlan]:
    with st.spinner("Asking the database"):
        known = session.remembered(
            "database tables", offer, lambda: offer.tables(may_query=tables.may_query)
        )
    choices = tables.draft.record.choices
    choices["picked"] = [each for each in choices.get("picked") or [] if each in known]
    picked = st.multiselect(
        "Its tables", known, placeholder="Choose", **_kept(tables, "picked", [])
    )
    return [offer.plan(each.rpartition(".")[2], table=each) for each in picked]


def _typed_query(tables: DraftTables, offer: Offer) -> list[TablePlan]:
    hint = "select * from exposures where experiment = 'checkout'"
    query = st.text_area("Query", placeholder=hint, **_kept(tables, "query", ""))
    hint = "One of the same name is replaced"
    name = st.text_input("Name of the table", placeholder=hint, **_kept(tables, "name", ""))
    return [offer.plan(name.strip() or "query", query=query.strip())] if query.strip() else []
