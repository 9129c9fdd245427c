"""Each of a plan's tables: its role, and its own columns."""

import copy
from collections.abc import Callable
from typing import Any

import streamlit as st

from abcore.base.figures import counted
from abcore.plans.tables import TablePlan
from abcore.plans.values import NO_COLUMN
from abcore.sources.table import Table
from abcore.ui import parts
from abcore.ui.forms import columns
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered
from abcore.views.options import source_in_words

_FURTHER = (
    *("timezone", "date_order", "decimal", "encoding", "sheet", "currency", "lookback", "timeout"),
    *("skip_bad_rows", "drop_duplicates"),
)


class _Answers(dict[str, Any]):
    """One table's answers. A change to them is a change to all the tables, in the outer form."""

    def __init__(self, outer: Form, name: str) -> None:
        super().__init__(outer.value("tables")[name])
        self._outer, self._name = outer, name

    def __setitem__(self, option: str, value: Any) -> None:
        tables = copy.deepcopy(self._outer.value("tables"))
        tables[self._name][option] = value
        if option == "role":  # What was said of its time and arm was said of another role.
            tables[self._name].update(time=None, arm=None)
            for name, own in tables.items():
                if value == "assignments" == own.get("role") and name != self._name:
                    own.update(role="events", time=None, arm=None)
        self._outer.answers["tables"] = tables


def table_fields(
    form: Form, offered: Offered, width: int, remove: Callable[[str], None] | None = None
) -> None:
    """With `remove`, each table also has its preview, and can be taken out."""
    opened = {table.key: table for table in offered.tables}
    for name, settings in (form.value("tables") or {}).items():
        table, own = opened.get(name), _form_of(form, name)
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                rows = counted(table.rows, "row") if table else "No rows here"
                parts.heading(name, f"{rows} · {source_in_words(settings)}")
                if remove:
                    key, icon = f"{own.key}:remove", ":material/close:"
                    st.button(
                        "Remove", key, on_click=remove, args=[name], icon=icon, type="tertiary"
                    )
            if table:
                _columns(own, offered, table, width)
            with own.section("First rows, and more settings" if remove else "More", _FURTHER):
                if table and remove:
                    columns.preview([table])
                _further(own, table, width)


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


def _columns(form: Form, offered: Offered, table: Table, width: int) -> None:
    role, hint = form.value("role") or "events", "To be guessed"
    has_arm = role == "assignments" or (role == "events" and not offered.has_assignments)
    with st.grid(width, min_column_width=190):
        form.show("role")
        form.show("user", table.columns, several=True, hint=hint)
        if role != "attributes":
            label = "Exposure time" if role == "assignments" else ""
            form.show("time", [*table.columns, NO_COLUMN], label=label, hint=hint)
        if has_arm and (role == "assignments" or table is offered.tables[0]):
            form.show("arm", table.columns, hint=hint)
        own = offered.of_table(table.key).events
        form.show("where", own, several=True, label="Its filters", hint="Every row")


def _further(form: Form, table: Table | None, width: int) -> None:
    is_fetched = form.value("connection") or form.value("table") or form.value("query")
    names = ["lookback", "timeout"] if is_fetched else ["encoding"]
    with st.grid(width, min_column_width=170):
        for name in ("timezone", "date_order", "decimal", "currency", *names):
            form.show(name, hint="As the plan")
        if table and table.parts[0].sheets:
            form.show("sheet", table.parts[0].sheets, several=True)
        form.show("skip_bad_rows")
        form.show("drop_duplicates")
