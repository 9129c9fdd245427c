"""The fields that say how data are read: the one open question, each table, and its columns."""

import copy
from collections.abc import Callable, MutableMapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms.form import Form, table_option
from abcore.app.ui.forms.offered import Offered
from abcore.config.plan import OPTIONS
from abcore.config.tables import TablePlan
from abcore.config.values import NO_COLUMN, flag
from abcore.core.formatting import counted
from abcore.core.messages import InputError
from abcore.ingest.cells import ANY
from abcore.ingest.columns.pooling import currency_columns
from abcore.ingest.reading import Reading
from abcore.ingest.sources.table import Table
from abcore.report import markup
from abcore.report.data import left_out_csv
from abcore.report.options import label_of, source_in_words
from abcore.report.tables import account_rows

# Confirming how a file is read: the one open question, the columns, and the account of rows.

MAIN = ("user", "arm", "time", "cluster", "two_arm_users", "exposure_time")
FURTHER = (
    *("every", "timezone", "start", "end", "date_order", "decimal", "encoding", "sheet"),
    *("where", "exclude_arm", "currency", "skip_bad_rows", "drop_duplicates", "counts"),
)
_PREVIEW_ROWS = 50
_PREVIEW_COLUMNS = 100
_HINTS = {"start": "Such as 2026-03-01", "end": "Such as 2026-03-28"}
_ROLES = {
    "users": "Users or trials",
    "successes": "Successes",
    "mean": "Or a mean",
    "variance": "With a variance",
    "sd": "Or a standard deviation",
}


def ask(answers: MutableMapping[str, Any], error: InputError, key: str) -> None:
    """A real ambiguity is put as a question. Anything else is a message."""
    name = error.option
    if not (name and error.question and error.choices):
        elements.problem(error.said)
        if name == "skip_bad_rows":
            st.button("Leave those rows out", on_click=_settle, args=(answers, error, {name: True}))
        return
    key = f"{key}:question:{error.question}"

    def answered() -> None:
        if (choice := session.widget(key)) is not None:
            _settle(answers, error, error.implies | _answer(name, choice, answers))

    with st.container(border=True):
        elements.html(markup.banner("One question", error.question.worded(), "open", small=True))
        st.selectbox(
            "Answer",
            [*error.choices, NO_COLUMN] if name == "arm" else error.choices,
            index=None,
            format_func=label_of(name),
            key=key,
            on_change=answered,
            placeholder="Choose",
            label_visibility="collapsed",
        )


def _settle(answers: MutableMapping[str, Any], error: InputError, changes: dict[str, Any]) -> None:
    """A question about one of several tables is answered for that table alone."""
    if option := table_option(error):
        own = answers["tables"][error.table] | {option: changes[str(error.option)]}
        changes = {"tables": answers["tables"] | {error.table: own}}
    answers.update(changes)


def _answer(name: str, choice: str, answers: MutableMapping[str, Any]) -> dict[str, Any]:
    if name == "where":
        return {name: [*(answers.get(name) or []), choice]}
    if name == "value" and "=" in choice:
        return {"event": choice}
    return {name: choice == "yes" if OPTIONS[name].parse is flag else choice}


def preview(tables: Sequence[Table]) -> None:
    for table in tables:
        columns = table.columns[:_PREVIEW_COLUMNS]
        head = pd.DataFrame({column: table.sample(column)[:_PREVIEW_ROWS] for column in columns})
        elements.soft(f"{table.rows:,} rows in {table.name}")
        st.dataframe(head, hide_index=True, height=178)


def main_fields(form: Form, offered: Offered, width: int) -> None:
    """A field that is cleared is guessed again."""
    columns, hint = [*offered.event_columns, NO_COLUMN], "To be guessed"
    is_summary = bool(form.value("summary"))
    if offered.event_tables and not is_summary:
        _users_of_tables(form, offered, width)
        return
    with st.grid(width, min_column_width=170):
        if not is_summary:
            form.show("user", columns, several=True, hint=hint)
        arms = [*offered.tables[-1].columns, NO_COLUMN]
        form.show("arm", arms, hint="Side by side" if is_summary else hint)
        form.show("time", columns, hint=hint)
        if is_summary:
            form.show("counts", hint=hint)
            return
        for assignments in offered.tables[1:]:
            form.show("exposure_time", [*assignments.columns, NO_COLUMN], hint="To be guessed")
        form.show("cluster", [*offered.columns, NO_COLUMN], hint="The user")
        form.show("two_arm_users", hint="Keep in the first arm")


def _users_of_tables(form: Form, offered: Offered, width: int) -> None:
    """Each table has its own user, time and arm, so these are all that is left."""
    with st.grid(width, min_column_width=170):
        form.show(
            "where",
            offered.filters,
            several=True,
            label="Filters: which experiment",
            hint="Every row",
        )
        form.show("cluster", [*offered.columns, NO_COLUMN], hint="Users, one by one")
        form.show("two_arm_users", hint="Keep in the first arm")


def summary_fields(form: Form, offered: Offered, width: int) -> None:
    """Where arms stand side by side, the guess is the columns' shared name, such as "count"."""
    chosen = dict(form.value("summary") or ())

    def picked(role: str, key: str) -> None:
        pairs = chosen | {role: session.widget(key)}
        form.answers["summary"] = [
            [name, column] for name, column in pairs.items() if column
        ] or None

    st.markdown("Summary columns", help=form.options["summary"].help)
    with st.grid(width, min_column_width=170):
        for role, label in _ROLES.items():
            key, columns = f"{form.key}:summary:{role}", [*offered.event_columns, *chosen.values()]
            session.set_widget(key, chosen.get(role))
            st.selectbox(
                label,
                list(dict.fromkeys(columns)),
                index=None,
                placeholder="None",
                key=key,
                on_change=picked,
                args=(role, key),
            )
    if fault := form.fault("summary"):
        elements.field_problem(fault)


def further_fields(form: Form, offered: Offered, width: int) -> None:
    with st.grid(width, min_column_width=170):
        for name in ("every", "timezone", "start", "end", "date_order", "decimal", "encoding"):
            form.show(name, hint=_HINTS.get(name, "Automatic"))
        if not offered.event_tables or form.value("summary"):
            form.show("where", offered.filters, several=True, hint="Every row")
        form.show("exclude_arm", offered.arms, several=True)
        if form.value("sheet"):
            form.show("sheet", [*offered.tables[0].parts[0].sheets, ANY], several=True)
        currencies = [f"{column}=" for column in currency_columns(offered.tables[0])]
        if currencies or form.value("currency"):
            found = [
                each.partition("=")[2]
                for each in offered.events
                if each.startswith(tuple(currencies))
            ]
            form.show("currency", [*found, ANY], hint="The only one")
        form.show("skip_bad_rows")
        form.show("drop_duplicates")


def opening_form(form: Form, error: InputError) -> None:
    """Show the settings that may be why a file did not open."""
    if form.answers.get("sheet"):
        st.button("Choose the sheet again", on_click=form.answers.pop, args=("sheet",))
    if error.option == "encoding" or form.answers.get("encoding"):
        with st.container(width=260):
            form.show("encoding", hint="Such as cp1252")


def account(reading: Reading) -> None:
    elements.table(account_rows(reading.account))
    if reading.account.left_out:
        elements.download(
            "Rows left out", partial(left_out_csv, reading), "left-out.csv", "text/csv"
        )


# Each of a plan's tables: its role, and its own columns.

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
                elements.heading(name, f"{rows} · {source_in_words(settings)}")
                if remove:
                    key, icon = f"{own.key}:remove", ":material/close:"
                    st.button(
                        "Remove", key, on_click=remove, args=[name], icon=icon, type="tertiary"
                    )
            if table:
                _columns(own, offered, table, width)
            with own.section("First rows, and more settings" if remove else "More", _FURTHER):
                if table and remove:
                    preview([table])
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
