"""Confirming how a file is read: the one open question, the columns, and the account of rows."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from abcore.messages import InputError
from abcore.parsing.labels import ANY
from abcore.plans.plan import OPTIONS
from abcore.plans.values import NO_COLUMN, Match, flag
from abcore.reading.result import Reading
from abcore.schema import vocabulary
from abcore.schema.currencies import currency_columns
from abcore.schema.sampled import holds_dates, is_filled
from abcore.sources.table import Table, with_care
from abcore.ui import parts, session
from abcore.ui.forms.form import Form, label_of
from abcore.ui.forms.plan import unit_fields
from abcore.ui.intake import Intake
from abcore.views import markup
from abcore.views.spreadsheet import left_out_csv
from abcore.views.tables import account_rows

_PREVIEW_ROWS = 50
_PREVIEW_COLUMNS = 100
_HINTS = {"start": "2026-03-01", "end": "2026-03-28", "summary": "users=COL,successes=COL"}


def ask(intake: Intake, error: InputError, tables: Sequence[Table]) -> None:
    """A real ambiguity is put as a question. Anything else is a message, above the form."""
    name, answers = error.option, intake.answers
    if not (name and error.question and error.choices):
        parts.problem(error.said)
        if name == "skip_bad_rows":
            st.button("Leave those rows out", on_click=answers.update, args=({name: True},))
        return
    key = f"{intake.token}:question:{error.question}"

    def answered() -> None:
        if (choice := session.widget(key)) is None:
            return
        answers.update(error.implies)
        if name == "where":
            answers[name] = [*(answers.get(name) or []), choice]
        elif name == "value" and "=" in choice and not tables[0].named(choice):
            answers["event"] = choice
        elif OPTIONS[name].parse is flag:
            answers[name] = choice == "yes"
        else:
            answers[name] = choice

    with st.container(border=True):
        parts.html(markup.banner("One question", error.question, "open", small=True))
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
        if name == "cluster":
            st.caption("Choose “none” if users were randomised one by one.")
        if name == "arm":
            st.caption("Choose “none” for a log without arms: a plan can still be checked on it.")


def preview(tables: Sequence[Table]) -> None:
    for table in tables:
        columns = table.columns[:_PREVIEW_COLUMNS]
        head = pd.DataFrame({column: table.sample(column)[:_PREVIEW_ROWS] for column in columns})
        parts.soft(f"{table.rows:,} rows in {table.name}")
        st.dataframe(head, hide_index=True, height=178)


def all_columns(tables: Sequence[Table]) -> list[str]:
    return list(dict.fromkeys(column for table in tables for column in table.columns))


def columns_form(intake: Intake, tables: Sequence[Table], reading: Reading | None) -> None:
    form = Form(OPTIONS, intake.token, intake.answers)
    if reading:
        form = Form(OPTIONS, intake.token, intake.answers, reading.plan.to_dict(), reading.guessed)
    _main_fields(form, tables, unknown="" if reading else "To be guessed")
    if not form.value("summary"):
        with st.grid(5, min_column_width=170):
            unit_fields(form, all_columns(tables))
    label = "Periods, filters and formats"
    if every := form.value("every"):
        label += f": one look each {every}"
    with st.expander(label, key=f"{intake.token}:formats"), st.grid(4, min_column_width=170):
        _further_fields(form, tables, reading.data.arms if reading else ())


def _main_fields(form: Form, tables: Sequence[Table], unknown: str) -> None:
    """`unknown` is what an empty field says while nothing has been read."""
    columns, is_summary = tables[0].columns, bool(form.value("summary"))
    with st.grid(3 if is_summary else 5, min_column_width=170):
        if not is_summary:
            hint = unknown or "Each row is a user"
            form.show("user", columns, several=True, hint=hint, blank=NO_COLUMN)
        form.show("arm", tables[-1].columns, hint=unknown or "Side by side")
        form.show("time", columns, hint=unknown or "None: one look", blank=NO_COLUMN)
        if is_summary:
            form.show("summary")
            return
        form.show("value", columns, several=True, hint=unknown or "Count rows", blank=NO_COLUMN)
        inputs = (form.key, form.value("sheet"), form.value("encoding"))
        events = session.remembered("events", inputs, partial(_event_choices, tables))
        form.show("event", events, hint="Every row" if events else "COLUMN=LABEL")


def _further_fields(form: Form, tables: Sequence[Table], arms: Sequence[str]) -> None:
    names = ["every", "timezone", "start", "end", "date_order", "decimal", "encoding"]
    for name in [*names, "counts" if form.value("summary") else "summary"]:
        form.show(name, hint=_HINTS.get(name, "Automatic"))
    form.show("sheet", several=True, hint="Automatic")
    form.show("where", several=True, hint="Type COLUMN=LABEL")
    form.show("exclude_arm", arms, several=True)
    if currency_columns(tables[0]):
        form.show("currency", hint="Such as USD")
    for assignments in tables[1:]:
        form.show("exposure_time", [*assignments.columns, NO_COLUMN])
    with st.container():
        form.show("skip_bad_rows")
        form.show("drop_duplicates")


def _event_choices(tables: Sequence[Table]) -> list[str]:
    events = tables[0]
    choices = []
    for column in vocabulary.ranked(events.columns, vocabulary.EVENT)[:2]:
        labels = with_care(tables, partial(events.labels, column))
        choices += [str(Match(column, label)) for label in labels]
    sparse = [
        column for column in events.columns[:_PREVIEW_COLUMNS] if not is_filled(events, column)
    ]
    return choices + [str(Match(column, ANY)) for column in sparse if holds_dates(events, column)]


def opening_form(intake: Intake, error: InputError) -> None:
    """For a file that did not open: the settings that may be why."""
    form = Form(OPTIONS, intake.token, intake.answers)
    if intake.answers.get("sheet"):
        st.button("Choose the sheet again", on_click=intake.answers.pop, args=("sheet",))
    if error.option == "encoding" or intake.answers.get("encoding"):
        with st.container(width=260):
            form.show("encoding", hint="Such as cp1252")


def account(reading: Reading) -> None:
    parts.table(account_rows(reading.account))
    if reading.account.left_out:
        parts.download("Rows left out", partial(left_out_csv, reading), "left-out.csv", "text/csv")
