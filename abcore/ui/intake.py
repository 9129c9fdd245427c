"""A draft's files: taking them in, listing them, and taking them away.

An uploader is emptied as soon as the draft has its files, so the list is the only truth.
"""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import streamlit as st

from abcore.base.figures import listing
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.messages import refusal
from abcore.plans.tables import ASSIGNMENTS, EVENTS
from abcore.sources.databases.in_files import database_in
from abcore.sources.files.listing import File
from abcore.store.drafts import DAYS_KEPT, DraftFile, Drafts
from abcore.store.waiting import Waiting
from abcore.ui import access, parts, session, uploads
from abcore.ui.subject import Subject, draft_subject, last_opened, show_as_open

_FORMATS = (
    "CSV or other delimited text, gzip, zip, Parquet, JSON Lines, a workbook, SQLite or DuckDB."
)
_MOST_LISTED = 8


def open_draft() -> Draft | None:
    """The one that the address names, or else the one last worked on."""
    held = last_opened().draft
    if not (id := st.query_params.get("draft") or (held and held.record.id)):
        return None
    subject = draft_subject(id)
    if subject.saved:
        if "draft" in st.query_params:
            st.switch_page(parts.MONITOR, query_params=subject.link)
        return None
    show_as_open(subject)
    return subject.draft


def start_with(files: Sequence[File], waiting: Waiting | None = None) -> NoReturn:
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
    _go_to(draft)


def tables_of(draft: Draft) -> DraftTables:
    return DraftTables(draft, may_query=not access.is_shared())


def start_afresh() -> NoReturn:
    last = last_opened()
    last.draft = None
    if last.subject and last.subject.draft:
        last.subject = None
    st.switch_page(parts.NEW_ANALYSIS, query_params={})


def _go_to(draft: Draft) -> NoReturn:
    last_opened().draft = draft
    st.switch_page(parts.NEW_ANALYSIS, query_params=Subject.of_draft(draft).link)


def uploaded(label: str, name: str, *, help: str = _FORMATS) -> list[File]:
    """The files that have just arrived, once."""
    turn = session.kept(f"uploader:{name}", {"key": name})
    arrived = st.file_uploader(label, accept_multiple_files=True, key=turn["key"], help=help)
    if arrived:
        turn["key"] = f"{name}:{uuid.uuid4().hex}"
    return [uploads.taken(each) for each in arrived]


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
            parts.soft(f"{record.name} · from {record.taken_at:%Y-%m-%d %H:%M} UTC")
            st.page_link(parts.NEW_ANALYSIS, label="Open", query_params={"draft": record.id})
            key = f"discard:{record.id}"
            st.button("Discard", key=key, on_click=Drafts().discard, args=[record], type="tertiary")


def files_section(draft: Draft) -> None:
    record, waiting = draft.record, session.kept(f"waiting:{draft.record.id}", list[File]())
    left, right = st.columns(2, gap="large")
    with left:
        label = "Event log: another file" if record.files_of(EVENTS) else "Event log"
        if arrived := uploaded(label, "events"):
            waiting[:] = arrived
            st.rerun()
        _listed(draft, record.files_of(EVENTS))
    with right:
        hint = "Who is in which arm, where the log does not say, or lacks users who did nothing."
        if arrived := uploaded("Assignments, if in a second file", "assignments", help=hint):
            draft.take(ASSIGNMENTS, arrived, replacing=True)
            st.rerun()
        _listed(draft, record.files_of(ASSIGNMENTS))
    with st.container():
        if waiting:
            _ask_what_for(draft, waiting)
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


def _ask_what_for(draft: Draft, waiting: list[File]) -> None:
    files, is_replacing, is_more = list(waiting), not draft.record.files_of(EVENTS), False
    if not is_replacing:
        with st.container(border=True):
            parts.soft(f"What is {listing((file.name for file in files), most=3)}?")
            with st.container(horizontal=True):
                is_more = st.button("More rows of this experiment")
                is_replacing = st.button("A better file for this plan")
                is_other = st.button("Another experiment")
                st.button("Cancel", on_click=waiting.clear, type="tertiary")
        if is_other:
            waiting.clear()
            start_with(files)
    if is_more or is_replacing:
        waiting.clear()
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
        with parts.explained(), st.spinner("Taking a copy"):
            if access.is_shared() or not path:
                raise refusal("no_paths" if path else "no_path_given")
            draft = draft or Draft.new(Drafts(), access.visitor_id())
            if database_in(File(path, Path(path).expanduser())):
                tables_of(draft).begin()
                tables_of(draft).take_path(path)
            else:
                draft.take_path(path, assignments, follow=follow)
            _go_to(draft)
