"""The fields that say how data are read: the one open question, the columns, and the account."""

from collections.abc import MutableMapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms.conditions import condition_field
from abcore.app.ui.forms.form import Form, table_option
from abcore.app.ui.forms.offered import Offered
from abcore.config.plan import OPTIONS, mending
from abcore.config.values import NO_COLUMN, flag, written
from abcore.core.messages import InputError, Message
from abcore.ingest.cells import ANY, fold
from abcore.ingest.reading import Reading
from abcore.ingest.sources.table import Table
from abcore.report import markup
from abcore.report.data import left_out_csv
from abcore.report.options import as_title, label_of
from abcore.report.tables import account_rows

MAIN = (
    "user",
    "alias",
    "arm",
    "time",
    "cluster",
    "two_arm_users",
    "exposure_time",
    "where",
    "exclude_users",
    "currency",
    "rates",
)
FURTHER = (
    *("every", "timezone", "start", "end", "date_order", "decimal", "encoding", "sheet"),
    *("exclude_arm", "skip_bad_rows", "drop_duplicates", "counts", "grace"),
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
    if error.question and error.mends:
        with st.container(border=True):
            _show_question(error.question)
            for place, mend in enumerate(error.mends):
                chosen = partial(answers.update, mending(answers, mend.changes))
                with elements.mend_row(mend) as button:
                    st.button(**button, key=f"{key}:{error.question.code}:{place}", on_click=chosen)
        return
    if not (name and error.question and error.choices):
        elements.problem(error.said)
        if name == "skip_bad_rows":
            st.button("Leave those rows out", on_click=_settle, args=(answers, error, {name: True}))
        elif name and error.said.code == "bad_rows" and error.choices:
            label, column = f"Use {elements.as_code(error.choices[0])}", error.choices[0]
            st.button(label, on_click=_settle, args=(answers, error, {name: column}))
        return
    key = f"{key}:question:{error.question}"

    def answered() -> None:
        if (choice := session.widget(key)) is not None:
            _settle(answers, error, error.implies | _answer(name, choice, answers))

    with st.container(border=True):
        _show_question(error.question)
        if name == "rates":
            _ask_rate(answers, error, key)
            return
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


def _show_question(question: Message) -> None:
    elements.html(markup.banner("One question", question.worded(as_title), "open", small=True))


def _ask_rate(answers: MutableMapping[str, Any], error: InputError, key: str) -> None:
    currency = error.choices[0]

    def answered() -> None:
        own = answers["tables"][error.table] if error.table else answers
        if typed := session.widget(key).strip():
            _settle(answers, error, {"rates": [*(own.get("rates") or []), [currency, typed]]})

    label = f"One {elements.as_code(currency)} is worth"
    st.text_input(label, key=key, on_change=answered, placeholder="Such as 1.08", width=220)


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
    """A field that is cleared is guessed again. Tables have their own user, time and arm."""
    is_summary = bool(form.value("summary"))
    with st.grid(width, min_column_width=170):
        if is_summary or not offered.event_tables:
            _columns_of_log(form, offered, is_summary)
        if not is_summary:
            form.show("cluster", [*offered.columns, NO_COLUMN], hint="The user")
            form.show("two_arm_users", hint="Keep in the first variant")
            currency_fields(form, offered, "The only one")
    condition_field(form, "where", offered, hint="Keep only some rows, or one experiment")
    if not is_summary:
        condition_field(form, "exclude_users", offered, hint="Leave out staff or bots")


def _columns_of_log(form: Form, offered: Offered, is_summary: bool) -> None:
    columns, hint = [*offered.event_columns, NO_COLUMN], "To be guessed"
    of_arms = [*offered.tables[-1].columns, NO_COLUMN]
    if not is_summary:
        form.show("user", columns, several=True, hint=hint)
        form.show("alias", [*offered.columns, NO_COLUMN], hint="None")
    form.show("arm", of_arms, hint="Side by side" if is_summary else hint)
    form.show("time", columns, hint=hint)
    if is_summary:
        form.show("counts", hint=hint)
    else:
        form.show(
            "exposure_time", of_arms, hint=hint if offered.has_assignments else "A user's first row"
        )


def summary_fields(form: Form, offered: Offered, width: int) -> None:
    """Where arms stand side by side, the guess is the columns' shared name, such as "count"."""
    chosen = dict(form.value("summary") or ())

    def picked(role: str, picked_column: str | None) -> None:
        pairs = chosen | {role: picked_column}
        form.answers["summary"] = [
            [name, column] for name, column in pairs.items() if column
        ] or None

    st.markdown("Summary columns", help=form.options["summary"].help)
    with st.grid(width, min_column_width=170):
        for role, label in _ROLES.items():
            key, columns = f"{form.key}:summary:{role}", [*offered.event_columns, *chosen.values()]
            st.selectbox(
                label,
                list(dict.fromkeys(columns)),
                index=None,
                placeholder="None",
                **session.bound(key, chosen.get(role), partial(picked, role)),
            )
    if fault := form.fault("summary"):
        elements.field_problem(fault)


def further_fields(form: Form, offered: Offered, width: int) -> None:
    with st.grid(width, min_column_width=170):
        for name in ("every", "timezone", "start", "end", "date_order", "decimal", "encoding"):
            form.show(name, hint=_HINTS.get(name, "Automatic"))
        if not form.value("summary"):
            form.show("grace", hint="None")
        form.show("exclude_arm", offered.arms, several=True)
        if form.value("sheet"):
            form.show("sheet", [*offered.tables[0].parts[0].sheets, ANY], several=True)
        form.show("skip_bad_rows")
        form.show("drop_duplicates")


def currency_fields(form: Form, offered: Offered, hint: str) -> None:
    """Show the currency of the result, and a rate for each of the others."""
    found, own = offered.currencies, form.value("currency")
    if not (found or own or form.value("rates")):
        return
    form.show("currency", [*found, ANY], hint=hint)
    rates = {code: str(written(rate)) for code, rate in form.value("rates") or ()}

    def store(currency: str, typed: str) -> None:
        every = rates | {currency: typed.strip()}
        form.answers["rates"] = [[code, rate] for code, rate in every.items() if rate] or None

    others = [each for each in found if own not in (None, ANY) and fold(each) != fold(own)]
    for currency in {fold(each): each for each in (*others, *rates)}.values():
        label = f"{form.options['rates'].title}: one {elements.as_code(currency)}"
        shown, help = rates.get(currency, ""), form.options["rates"].help
        form.text(
            label,
            f"rate:{currency}",
            shown,
            partial(store, currency),
            placeholder="Left out",
            help=help,
        )
    if fault := form.fault("rates"):
        elements.field_problem(fault)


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
