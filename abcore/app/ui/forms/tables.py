"""The fields of each of a plan's tables: its role, and its own columns."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from abcore.app.ui import access, elements
from abcore.app.ui.forms.columns import currency_fields, preview
from abcore.app.ui.forms.conditions import condition_field
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.config.tables import Role, TablePlan
from abcore.config.values import NO_COLUMN
from abcore.core.formatting import counted
from abcore.core.messages import InputError
from abcore.ingest.sources.table import Table
from abcore.report.definitions import rules_in_words
from abcore.report.options import source_in_words

_WIDTH = 5
_COLUMNS = ("file", "user", "alias", "time", "arm", "exposure_time")
_FURTHER = (
    *("timezone", "date_order", "decimal", "encoding", "sheet", "currency", "lookback", "timeout"),
    *("skip_bad_rows", "drop_duplicates", "rates", "where", "exclude_users", "once_per"),
)


class _Answers(dict[str, Any]):
    """One table's answers. A change to them is a change to all the tables, in the outer form."""

    def __init__(self, outer: Form, name: str) -> None:
        super().__init__(outer.value("tables")[name])
        self._outer, self._name = outer, name

    def __setitem__(self, option: str, value: Any) -> None:
        tables = copy.deepcopy(self._outer.value("tables"))
        super().__setitem__(option, value)
        tables[self._name][option] = value
        if option == "role":  # What was said of its time and arm was said of another role.
            tables[self._name].update(time=None, arm=None, alias=None, exposure_time=None)
            for name, own in tables.items():
                if value == "assignments" == own.get("role") and name != self._name:
                    own.update(role="events", time=None, arm=None)
        self._outer.answers["tables"] = tables


def table_fields(
    form: Form, offered: Offered, files_of: Callable[[str], None] | None = None
) -> None:
    """Show each table with its role, and its columns in a closed section.

    `files_of` draws a draft's files of the table. With it, the first rows are shown too.
    """
    opened = {table.key: table for table in offered.tables}
    for name, settings in (form.value("tables") or {}).items():
        table, own = opened.get(name), _form_of(form, name)
        with st.container(border=True, gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center"):
                rows = counted(table.rows, "row") if table else "No rows here"
                files = list(dict.fromkeys(part.name for part in table.parts)) if table else []
                elements.heading(name, f"{rows} · {source_in_words(settings, files)}")
                with st.container(width=290):
                    own.show("role")
            if said := _own_rules(settings):
                elements.soft(said)
            with own.section(
                "Its files and columns", _COLUMNS + _FURTHER, lazy=True, unasked=False
            ) as drawn:
                if drawn and files_of:
                    files_of(name)
                elif drawn and settings.get("file") and not access.is_shared():
                    own.show("file", label="Path of its file")
                if drawn and table:
                    preview([table] if files_of else [])
                    _columns(own, offered, table)
                if drawn:
                    _further(own, offered.only(name), table)


def _form_of(outer: Form, name: str) -> Form:
    prefix = f"tables.{name}."

    def own(names: Any) -> list[str]:
        return [each.removeprefix(prefix) for each in names if each.startswith(prefix)]

    return Form(
        TablePlan.options(),
        f"{outer.key}:table:{name}",
        _Answers(outer, name),
        current=(outer.current.get("tables") or {}).get(name, {}),
        guessed=own(outer.guessed),
        faults={option: outer.faults[prefix + option] for option in own(outer.faults)},
    )


def _columns(form: Form, offered: Offered, table: Table) -> None:
    role, hint = form.value("role") or "events", "To be guessed"
    has_arm = role == "assignments" or (role == "events" and not offered.has_assignments)
    with st.grid(_WIDTH, min_column_width=190):
        form.show("user", table.columns, several=True, hint=hint)
        form.show(
            "alias", [*table.columns, NO_COLUMN], hint=hint if role == "identities" else "None"
        )
        if role != "attributes":
            label = {"assignments": "Exposure time", "identities": "Time of the link"}.get(role, "")
            form.show("time", [*table.columns, NO_COLUMN], label=label, hint=hint)
        if has_arm and (role == "assignments" or table is offered.tables[0]):
            form.show("arm", table.columns, hint=hint)
        if role == "events" and has_arm and table is offered.tables[0]:
            form.show("exposure_time", [*table.columns, NO_COLUMN], hint="A user's first row")


def _own_rules(settings: Mapping[str, Any]) -> str:
    """Say what the closed section does to the table's rows."""
    rules = {name: settings.get(name) for name in ("where", "exclude_users", "once_per")}
    try:
        return rules_in_words(TablePlan.parse(rules))
    except InputError:  # The section is then open, with the error at its field.
        return ""


def _further(form: Form, offered: Offered, table: Table | None) -> None:
    is_fetched = form.value("connection") or form.value("table") or form.value("query")
    names = ["lookback", "timeout"] if is_fetched else ["encoding"]
    with st.grid(_WIDTH, min_column_width=170):
        for name in ("timezone", "date_order", "decimal", *names):
            form.show(name, hint="As the plan")
        if table:
            currency_fields(form, offered, "As the plan")
        if table and table.role is Role.EVENTS:
            form.show("once_per", table.columns, hint="Each row counts")
        if table and table.parts[0].sheets:
            form.show("sheet", table.parts[0].sheets, several=True)
        form.show("skip_bad_rows")
        form.show("drop_duplicates")
    if table:
        condition_field(form, "where", offered, label="Its filters", hint="Keep only some rows")
        condition_field(form, "exclude_users", offered, hint="Leave out staff or bots")
