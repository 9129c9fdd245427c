"""Adding a table to a draft: from an upload, a database or a path."""

from typing import Any

import streamlit as st

from abcore.base.figures import listing
from abcore.experiments.draft_tables import DraftTables, Offer
from abcore.messages import refusal
from abcore.plans.tables import TablePlan
from abcore.sources.part import unique_names
from abcore.ui import intake, parts, session

_PREVIEW_ROWS = 50
_UPLOAD, _DATABASE, _PATH = "Upload", "Database", "Path on this computer"


def add_tables(tables: DraftTables) -> None:
    record = tables.draft.record
    ways = [_DATABASE, _UPLOAD, *[_PATH] * tables.may_query]
    with st.container(border=True):
        way = st.segmented_control(
            "Add a table from", ways, required=True, **_kept(tables, "way", _DATABASE)
        )
        with parts.explained():
            if way == _DATABASE:
                _from_database(tables)
            elif way == _PATH:
                _from_path(tables)
            elif files := intake.uploaded(
                "A file for each table, or a SQLite or DuckDB file", "tables"
            ):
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
        parts.soft(f"The first rows of {table.name}")
        names = unique_names(first.column_names, table.name)
        st.dataframe(first.rename_columns(names), hide_index=True, height=178)
    if is_added:
        for table in wanted:
            with st.spinner("Fetching the rows"):
                tables.take_from(offer, table)
        tables.draft.record.choices.update(picked=[])
        parts.tell_next(f"Added {listing(each.name for each in wanted)}.")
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
