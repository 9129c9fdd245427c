"""Confirming how a file is read: the one open question, the columns, and the account of its rows."""

from functools import partial

import pandas as pd
import streamlit as st

from abcore.errors import InputError
from abcore.ingest import vocabulary
from abcore.ingest.read import Opened
from abcore.ingest.reading import Reading
from abcore.ingest.table import IrregularError, Table
from abcore.options import Options
from abcore.options.analysis import NO_COLUMN
from abcore.ui import parts
from abcore.ui.form import Form, label_of
from abcore.ui.intake import Intake
from abcore.views import markup
from abcore.views.spreadsheet import left_out_csv
from abcore.views.tables import account_rows

_PREVIEW_ROWS = 50


def ask(intake: Intake, error: InputError) -> None:
    """A real ambiguity is put as a question. Anything else is a message, with the form below to mend it."""
    name, answers = error.option, intake.answers
    if not (name and error.question and error.choices):
        parts.problem(error)
        if name == "skip_bad_rows":
            st.button("Leave those rows out", on_click=answers.update, args=({name: True},))
        return
    key = f"{intake.token}:question:{error.question}"

    def answered() -> None:
        if (choice := st.session_state[key]) is None:
            return
        answers.update(error.implies)
        if name == "where":
            answers[name] = [*(answers.get(name) or []), choice]
        elif name == "value" and "=" in choice and not intake.opened().events.named(choice):
            answers["event"] = choice
        else:
            answers[name] = choice

    with st.container(border=True):
        parts.html(markup.banner("One question", error.question, "open", small=True))
        choices = [*error.choices, *([NO_COLUMN] if name == "arm" else [])]
        st.selectbox(
            "Answer",
            choices,
            index=None,
            format_func=label_of(name),
            key=key,
            on_change=answered,
            placeholder="Choose",
            label_visibility="collapsed",
        )
        if name == "arm":
            st.caption("Choose “none” for a log without arms: a plan can still be checked on it.")


def preview(opened: Opened) -> None:
    for table in opened.tables:
        head = pd.DataFrame({column: table.sample(column)[:_PREVIEW_ROWS] for column in table.columns[:100]})
        parts.soft(f"{sum(part.rows for part in table.parts):,} rows in {table.name}")
        st.dataframe(head, hide_index=True, height=178)


def _event_choices(intake: Intake, table: Table) -> list[str]:
    key = f"{intake.token}:events:{intake.answers.get('sheet')}"
    if key not in st.session_state:
        columns = vocabulary.ranked(table.columns, vocabulary.EVENT)[:2]
        try:
            st.session_state[key] = [f"{column}={label}" for column in columns for label in table.labels(column)]
        except IrregularError:
            return []
    choices: list[str] = st.session_state[key]
    return choices


def columns_form(intake: Intake, opened: Opened, reading: Reading | None) -> None:
    current = reading.options.to_dict() if reading else {}
    form = Form(Options, intake.token, intake.answers, current, list(reading.guessed) if reading else [])
    columns, is_summary = opened.events.columns, bool(form.value("summary"))
    hint = "" if reading else "To be guessed"
    with st.grid(3 if is_summary else 5, min_column_width=170):
        if not is_summary:
            form.field("user", columns, several=True, hint=hint or "Each row is a user", blank=NO_COLUMN)
        form.field("arm", (opened.assignments or opened.events).columns, hint=hint or "Side by side")
        form.field("time", columns, hint=hint or "None: one look", blank=NO_COLUMN)
        if is_summary:
            form.field("summary")
        else:
            form.field("value", columns, several=True, hint=hint or "Count rows", blank=NO_COLUMN)
            form.field(
                "event",
                _event_choices(intake, opened.events),
                hint="Every row" if _event_choices(intake, opened.events) else "COLUMN=LABEL",
            )
    every = f": one look each {form.value('every')}" if form.value("every") else ""
    with (
        st.expander(f"Periods, filters and formats{every}", key=f"{intake.token}:formats"),
        st.grid(4, min_column_width=170),
    ):
        for name in (
            "every",
            "timezone",
            "start",
            "end",
            "date_order",
            "decimal",
            "sheet",
            "counts" if is_summary else "summary",
        ):
            form.field(
                name,
                hint={"start": "2026-03-01", "end": "2026-03-28", "summary": "users=COL,successes=COL"}.get(
                    name, "Automatic"
                ),
            )
        form.field("where", several=True, hint="Type COLUMN=LABEL")
        form.field("exclude_arm", reading.data.arms if reading else (), several=True)
        if opened.assignments:
            form.field("exposure_time", [*opened.assignments.columns, NO_COLUMN])
        with st.container():
            form.field("skip_bad_rows")
            form.field("drop_duplicates")


def account(reading: Reading, key: str) -> None:
    parts.table(account_rows(reading.account))
    if reading.account.left_out:
        st.download_button(
            "Rows left out",
            partial(left_out_csv, reading),
            "left-out.csv",
            "text/csv",
            key=f"left-out:{key}",
            icon=":material/download:",
            on_click="ignore",
        )
