"""Adding a table to a draft from a database, or from a path."""

import streamlit as st

from abcore.app.ui import acting, elements, keeping, session
from abcore.app.ui.acting import Done
from abcore.app.ui.keeping import Choices, chosen
from abcore.config.tables import TablePlan
from abcore.core.formatting import listing
from abcore.core.messages import refusal
from abcore.core.work import Progress
from abcore.experiments.draft_tables import DraftTables, Offer, assignments_first
from abcore.ingest.sources.part import unique_names

_PREVIEW_ROWS = 50


def offer_databases(tables: DraftTables) -> None:
    """Make a draft's log its first table, so that others can be added to it."""
    tables.begin()
    keeping.desk().part(f"add:{tables.draft.record.id}").update(files=_files(tables), is_open=True)


def _files(tables: DraftTables) -> list[str]:
    record = tables.draft.record
    return [*(each.stored for each in record.databases), *record.database_paths]


def add_tables(tables: DraftTables) -> None:
    """It is open until the draft has a table, and again when a database arrives."""
    record = tables.draft.record
    key, offers = f"add:{record.id}", {each.label: each for each in tables.offers()}
    choices, files = keeping.desk().part(key), _files(tables)
    if choices.get("files") != files:
        choices.update(files=files, database=None, picked=[])
        choices["is_open"] = bool(files) or not record.tables
    label = "Add a table from a database" + " or a path" * tables.may_query
    section = st.expander(label, **chosen(choices, "is_open", key, first=False))
    with section, elements.explained():
        if section.open:
            if tables.may_query:
                _from_path(tables, key, choices)
            _from_database(tables, offers, key, choices)


def _from_path(tables: DraftTables, key: str, choices: Choices) -> None:
    def read(progress: Progress) -> None:
        tables.take_path(choices.get("path", "").strip().strip('"'))
        choices["path"] = ""

    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = "Path of a file, a folder, or a SQLite or DuckDB file"
        st.text_input(label, **chosen(choices, "path", key, ""))
        acting.button("Read it", f"{key}:path", read)


def _from_database(
    tables: DraftTables, offers: dict[str, Offer], key: str, choices: Choices
) -> None:
    left, right = st.columns([1, 2], gap="medium")
    hint = "A connection is a SQLAlchemy URL in a variable such as ABCORE_DB_SHOP."
    bound = chosen(choices, "database", key, next(iter(offers)), offers)
    offer = offers[left.selectbox("Database", offers, help=hint, **bound)]
    is_query = tables.may_query and choices.get("is_query")
    with right:
        if is_query:
            _query_fields(key, choices)
        else:
            _table_picker(tables, offer, key, choices)

    def add(progress: Progress) -> Done:
        wanted = assignments_first(_wanted(offer, choices, is_query=bool(is_query)))
        for done, table in enumerate(wanted):
            progress(done / len(wanted), "Fetching the rows")
            tables.take_from(offer, table)
        choices["picked"] = []
        return Done(f"Added {listing(each.name for each in wanted)}.")

    with st.container(horizontal=True, vertical_alignment="center"):
        acting.button("Add", key, add, type="primary", icon=":material/add:")
        is_previewed = st.button("Preview", icon=":material/visibility:")
        if tables.may_query:
            st.toggle("Write a query", **chosen(choices, "is_query", key, first=False))
    for table in _wanted(offer, choices, is_query=bool(is_query)) if is_previewed else ():
        with st.spinner("Asking the database"):
            first = offer.source(table, may_query=tables.may_query).table.preview(_PREVIEW_ROWS)
        elements.soft(f"The first rows of {table.name}")
        names = unique_names(first.column_names, table.name)
        st.dataframe(first.rename_columns(names), hide_index=True, height=178)


def _table_picker(tables: DraftTables, offer: Offer, key: str, choices: Choices) -> None:
    with st.spinner("Asking the database"):
        known = session.remembered(
            "database tables", offer, lambda: offer.tables(may_query=tables.may_query)
        )
    choices["picked"] = [each for each in choices.get("picked", []) if each in known]
    st.multiselect("Its tables", known, placeholder="Choose", **chosen(choices, "picked", key, []))


def _query_fields(key: str, choices: Choices) -> None:
    hint = "select * from exposures where experiment = 'checkout'"
    with st.container(key="prose-query"):
        st.text_area("Query", placeholder=hint, **chosen(choices, "query", key, ""))
    hint = "One of the same name is replaced"
    st.text_input(
        "Name of the table", placeholder=hint, live="400ms", **chosen(choices, "name", key, "")
    )


def _wanted(offer: Offer, choices: Choices, *, is_query: bool) -> list[TablePlan]:
    if not is_query:
        if not choices["picked"]:
            raise refusal("no_table_picked")
        return [offer.plan(each.rpartition(".")[2], table=each) for each in choices["picked"]]
    if not (query := choices.get("query", "").strip()):
        raise refusal("no_query_given")
    return [offer.plan(choices.get("name", "").strip() or "query", query=query)]
