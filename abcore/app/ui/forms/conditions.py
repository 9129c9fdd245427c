"""A condition as rows of pickers or as SQL, and a value as a column or as an expression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.config.conditions import Condition, Sql, condition, conditions
from abcore.config.values import Match
from abcore.core.messages import InputError, say
from abcore.ingest.picking import OPERATORS, Pick, as_filters, picks_of, preview_of_conditions
from abcore.report.definitions import preview_in_words

_IN_SQL = "Write it in SQL"
_EXAMPLES = {
    "exclude_users": "email LIKE '%@example.com'",
    "value": "revenue - coalesce(refund, 0)",
    "denominator": "event = 'view'",
}


@dataclass
class _Rows:
    """A condition's rows, including any that are not filled in enough to be part of the answer."""

    answer: list[Condition] | None = None
    """The rows stand for this answer. When that is changed elsewhere, they are made again."""
    picks: list[Pick] | None = field(default_factory=list)
    wants_sql: bool = False


@dataclass(frozen=True)
class _ConditionField:
    form: Form
    name: str
    offered: Offered
    """It offers only the tables that the condition may be about."""

    @property
    def key(self) -> str:
        return f"{self.form.key}:{self.name}"

    @property
    def takes_several(self) -> bool:
        return self.form.options[self.name].parse is conditions

    @property
    def given(self) -> list[Condition]:
        value = self.form.value(self.name)
        listed = value if self.takes_several and isinstance(value, list) else [value]
        return [
            Match(*each) if isinstance(each, list) else _as_condition(each)
            for each in listed
            if each
        ]

    @property
    def rows(self) -> _Rows:
        rows = session.kept(f"rows:{self.key}", _Rows())
        if rows.answer != self.given:
            are_alternatives = self.name == "exclude_users"
            rows.answer, rows.picks = (
                self.given,
                picks_of(self.given, are_alternatives=are_alternatives),
            )
        return rows

    def store(self, written: Sequence[str]) -> None:
        answer = list(written) if self.takes_several else " AND ".join(written)
        self.form.answers[self.name] = answer or None

    def store_pick(self, place: int, pick: Pick | None) -> None:
        rows = self.rows
        picks = rows.picks or []
        picks = [*picks[:place], *filter(None, [pick]), *picks[place + 1 :]]
        whole = [each for each in picks if each.is_whole]
        written = as_filters(whole) if self.name == "where" else [each.sql for each in whole]
        if whole != [each for each in rows.picks or [] if each.is_whole]:
            self.store(written)
            rows.answer = list(
                map(
                    _as_condition,
                    written if self.takes_several else filter(None, [" AND ".join(written)]),
                )
            )
        rows.picks = picks

    def show(self, label: str, hint: str) -> None:
        rows, option = self.rows, self.form.options[self.name]
        in_sql = rows.wants_sql or rows.picks is None
        with st.container(gap="xsmall", key=f"field-{self.name}-{self.form.key}"):
            st.markdown(f":small[{label or option.title}]", help=option.help)
            if in_sql:
                self._sql(label or option.title)
            for place, pick in enumerate([] if in_sql else rows.picks or []):
                self._pick(place, pick)
            with st.container(horizontal=True, vertical_alignment="center"):
                if not in_sql:
                    joined = "Or" if self.name == "exclude_users" else "And"
                    st.button(
                        f"{joined} another" if rows.picks else hint,
                        key=f"{self.key}:add",
                        icon=":material/add:",
                        type="tertiary",
                        on_click=self.store_pick,
                        args=(len(rows.picks or []), Pick()),
                    )
                _switch(
                    self.key,
                    in_sql,
                    partial(setattr, rows, "wants_sql"),
                    is_stuck=rows.picks is None,
                )
            self._findings()

    def _sql(self, label: str) -> None:
        key = f"{self.key}:sql"

        def changed() -> None:
            typed = session.widget(key).strip()
            lines = typed.splitlines() if self.takes_several else [" ".join(typed.splitlines())]
            self.store([each.strip() for each in lines if each.strip()])

        session.set_widget(key, "\n".join(map(str, self.given)))
        example = _EXAMPLES.get(self.name, "country != 'CA' AND amount > 0")
        settings: dict[str, Any] = {
            "key": key,
            "on_change": changed,
            "label_visibility": "collapsed",
        }
        if len(self.given) > 1:
            st.text_area(f"{label} in SQL", placeholder=example, height=68, **settings)
        else:
            st.text_input(f"{label} in SQL", placeholder=example, **settings)

    def _pick(self, place: int, pick: Pick) -> None:
        key = f"{self.key}:{place}"

        def bound(part: str, shown: object) -> dict[str, Any]:
            def changed(typed: Any) -> None:
                self.store_pick(place, _changed(pick, part, typed))

            arguments = session.bound(f"{key}:{part}", shown, changed)
            return arguments | {"label_visibility": "collapsed"}

        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            columns = dict.fromkeys([*self.offered.columns, *filter(None, [pick.column])])
            st.selectbox(
                "Column",
                columns,
                None,
                placeholder="Column",
                width=190,
                **bound("column", pick.column),
            )
            st.selectbox("Operator", OPERATORS, width=140, **bound("operator", pick.operator))
            if pick.takes_labels:
                labels = dict.fromkeys([*self.offered.labels_of(pick.column), *pick.values])
                st.multiselect(
                    "Labels",
                    labels,
                    placeholder="Choose or type",
                    accept_new_options=True,
                    select_all=False,
                    width=260,
                    **bound("labels", list(pick.values)),
                )
            elif not pick.takes_nothing:
                shown, hint = next(iter(pick.values), ""), self.offered.example_of(pick.column)
                st.text_input("Compared with", placeholder=hint, width=260, **bound("value", shown))
            st.button(
                "Remove",
                key=f"{key}:remove",
                type="tertiary",
                on_click=self.store_pick,
                args=(place, None),
            )
        if pick.column and not pick.is_whole:
            elements.soft(str(say("unfinished_condition")))

    def _findings(self) -> None:
        """Show what is wrong with the condition, or else how many rows it finds."""
        fault, tables, given = self.form.fault(self.name), self.offered.tables, self.given
        if not fault and given and tables:
            try:
                work = partial(preview_of_conditions, tables, given, self.name, self.offered.plan)
                inputs = (list(map(id, tables)), given, self.offered.plan.data)
                for each in session.remembered(f"preview:{self.key}", inputs, work):
                    elements.soft(preview_in_words(each, "match", names_table=len(tables) > 1))
            except InputError as error:
                fault = None if error.question else error.said
        if fault:
            elements.field_problem(fault)


def _as_condition(written: str) -> Condition:
    """One that cannot be taken stays in its field as it was typed."""
    try:
        return condition(written)
    except ValueError:
        return Sql(written)


def _changed(pick: Pick, part: str, typed: Any) -> Pick:
    if part == "column":
        return replace(pick, column=typed, values=())
    if part != "operator":
        return replace(
            pick, values=tuple(typed if part == "labels" else filter(None, [typed.strip()]))
        )
    new = replace(pick, operator=typed)
    return replace(
        new, values=() if new.takes_nothing else pick.values[: None if new.takes_labels else 1]
    )


def _switch(key: str, is_on: bool, store: Callable[[bool], None], *, is_stuck: bool) -> None:
    st.toggle(
        f":small[{_IN_SQL}]",
        **session.bound(f"{key}:in-sql", is_on, store),
        disabled=is_stuck,
        help="The pickers cannot show this. Clear it to go back to them." if is_stuck else None,
    )


def condition_field(
    form: Form, name: str, offered: Offered, *, label: str = "", hint: str = "Add a condition"
) -> None:
    """Show a condition on the rows of the offered tables, with how many of them it finds."""
    _ConditionField(form, name, offered).show(label, hint)


def value_field(
    form: Form, name: str, choices: Sequence[str], grid: Any, *, label: str = "", hint: str = ""
) -> None:
    """Show a value as a choice of columns, or as an expression across the `grid`."""
    several, value = name == "value", form.value(name)
    listed = [value] if isinstance(value, str) else value or []
    is_written = (
        len(listed) == 1
        and listed[0] not in choices
        and len(choices) > 1
        and "," not in listed[0].partition("(")[0]
    )
    state = session.kept(f"expression:{form.key}:{name}", {"wants_sql": False})
    in_sql = state["wants_sql"] or is_written
    with grid.cell(column_span="all" if in_sql else 1), st.container(gap=None):
        if in_sql:
            form.show(name, label=label, hint=_EXAMPLES[name])
        else:
            form.show(name, choices, several=several, label=label, hint=hint)
        _switch(
            f"{form.key}:{name}",
            in_sql,
            partial(state.__setitem__, "wants_sql"),
            is_stuck=is_written,
        )
