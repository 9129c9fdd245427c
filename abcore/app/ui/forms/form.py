"""Widgets made from declared options, each with the error that belongs to it."""

from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import elements, session
from abcore.config import notation, values
from abcore.config.metric import PRE_EXPERIMENT
from abcore.config.options import Option, parsed
from abcore.config.plan import OPTIONS, lengths_in
from abcore.config.tables import TablePlan
from abcore.core.messages import InputError, Message, say
from abcore.report.options import label_of

# Widgets made from declared options, so that a form can never disagree with a flag.
#
# A form holds nothing. It shows the answers that it is given, and writes changes back to them.

_FOUND_KINDS = ("total", "conversion", "mean", "per-period")
"""These may have been found from the values, and are found again when the column changes."""
_MOSTLY_ONE = ("user", "value")
_SEVERAL = "Several columns…"
_OF_A_TABLE = ("value", "event", "funnel", "denominator", "denominator_table", "filter", "once_per")


@dataclass(frozen=True)
class Form:
    """Shows `answers`, or else `current`. Changes go into `answers` before the next run."""

    options: Mapping[str, Option]
    key: str
    answers: MutableMapping[str, Any]
    current: Mapping[str, Any] = field(default_factory=dict)
    guessed: Collection[str] = ()
    faults: Mapping[str, Message] = field(default_factory=dict)
    """What the data showed to be wrong with an answer, by its field."""

    def value(self, name: str) -> Any:
        return self.answers[name] if self.is_answered(name) else self.current.get(name)

    def is_answered(self, name: str) -> bool:
        """A field that was cleared and then guessed again shows the guess."""
        return name in self.answers and not (self.answers[name] is None and name in self.guessed)

    def is_guess(self, name: str) -> bool:
        return name in self.guessed and not self.is_answered(name)

    def fault(self, name: str, label: str = "") -> Message | None:
        answer = self.answers.get(name)
        if self.value(name) is None and self.options[name].default is MISSING:
            return say("needed", label=label or self.options[name].title)
        if answer is not None and name not in ("metrics", "tables"):
            called = f"“{label or self.options[name].title}”"
            try:
                parsed(name, self.options[name], answer, lambda _: called)
            except InputError as error:
                return error.said
        return self.faults.get(name)

    def has_faults(self, names: Collection[str] = ()) -> bool:
        return any(self.fault(name) for name in names or self.options)

    def show(
        self,
        name: str,
        choices: Sequence[str] = (),
        *,
        label: str = "",
        several: bool = False,
        hint: str = "",
    ) -> None:
        """One field, with its error under it. `hint` says what an empty one means."""
        label = label or self.options[name].title
        with st.container(gap="xsmall", key=f"field-{name}-{self.key}"):
            shown = label + (" :gray[(guessed)]" if self.is_guess(name) else "")
            self._widget(name, shown, choices or self.options[name].choices, several, hint)
            if fault := self.fault(name, label):
                elements.field_problem(fault)

    def _widget(
        self, name: str, label: str, choices: Sequence[str], several: bool, hint: str
    ) -> None:
        option, value = self.options[name], self.value(name)
        if value is None and isinstance(option.default, str | int | float):
            value = option.default
        if option.parse is values.flag:
            st.checkbox(label, **self._bound(name, bool(value)))
        elif option.parse is notation.split_changes:
            text = "\n".join([value] if isinstance(value, str) else value or [])
            st.text_area(label, placeholder=hint, height=96, **self._bound(name, text))
        elif several and name in _MOSTLY_ONE and not self._wants_several(name):
            self._one_column(name, label, choices, hint)
        elif several:
            chosen = _as_list(value)
            st.multiselect(
                label,
                list(dict.fromkeys([*choices, *chosen])),
                format_func=label_of(name),
                placeholder=hint or "None",
                **self._bound(name, chosen),
            )
        elif choices:
            value = value and _as_text(value)
            st.selectbox(
                label,
                list(dict.fromkeys([*choices, *filter(None, [value])])),
                index=None if option.default is None else 0,
                format_func=label_of(name),
                placeholder=hint or "None",
                **self._bound(name, value),
            )
        else:
            text = "" if value is None else values.written(value)
            st.text_input(label, placeholder=hint or None, **self._bound(name, text))

    def _wants_several(self, name: str) -> bool:
        is_asked = session.kept(f"several:{self.key}", set[str]())
        return name in is_asked or len(_as_list(self.value(name))) > 1

    def _one_column(self, name: str, label: str, choices: Sequence[str], hint: str) -> None:
        """A pick takes the place of the one before. Several columns are a choice of their own."""
        shown, is_asked = (
            _as_list(self.value(name)),
            session.kept(f"several:{self.key}", set[str]()),
        )

        def picked(column: str | None) -> None:
            if column == _SEVERAL:
                is_asked.add(name)
            else:
                self._store(name, [column] if column else [], shown)

        st.selectbox(
            label,
            [*dict.fromkeys([*choices, *shown]), _SEVERAL],
            index=None,
            format_func=label_of(name),
            placeholder=hint or "None",
            help=self.options[name].help,
            **session.bound(f"{self.key}:{name}:one", next(iter(shown), None), picked),
        )

    def prose(self, name: str, *, hint: str = "", is_long: bool = False) -> None:
        """Show a field of free text, which is kept as it is typed, with its error under it."""
        label, bound = self.options[name].title, self._bound(name, self.value(name) or "")
        bound["help"] = None
        with st.container(gap="xsmall", key=f"field-{name}-{self.key}"):
            if is_long:
                with st.container(key=f"prose-{name}-{self.key}"):
                    st.text_area(label, placeholder=hint or None, height=84, **bound)
            else:
                st.text_input(label, placeholder=hint or None, live="400ms", **bound)
            if fault := self.fault(name):
                elements.field_problem(fault)

    def grid(self, *names: str, columns: int = 4) -> None:
        with st.grid(columns, min_column_width=170):
            for name in names:
                self.show(name)

    @contextmanager
    def section(
        self,
        label: str,
        names: Collection[str],
        *,
        lazy: bool = False,
        unasked: bool = True,
        opens: bool = False,
    ) -> Iterator[bool]:
        """An expander that opens on an error; and `unasked`, when first shown with an answer.

        With `opens`, it is open in any case. Yields whether to draw its fields, which a `lazy` one
        puts off until it is open.
        """
        key = f"{self.key}:section:{label}"
        is_filled = unasked and any(self.answers.get(name) not in (None, []) for name in names)
        if (
            opens
            or (names and self.has_faults(names))
            or (is_filled and not session.has_widget(key))
        ):
            session.set_widget(key, True)
        expander = st.expander(label, key=key, on_change="rerun")
        with expander:
            yield bool(expander.open or not lazy)

    def is_open(self, section: str) -> bool:
        key = f"{self.key}:section:{section}"
        return session.has_widget(key) and bool(session.widget(key))

    def text(
        self, label: str, key: str, shown: str, store: Callable[[str], None], **more: Any
    ) -> None:
        """A text box for a part of an answer."""
        st.text_input(label, **session.bound(f"{self.key}:{key}", shown, store), **more)

    def _bound(self, name: str, shown: object) -> dict[str, Any]:
        """The arguments that make a widget show this, and write its changes to the answers."""
        help = self.options[name].help
        bound = session.bound(f"{self.key}:{name}", shown, partial(self._store, name, shown=shown))
        return bound | {"help": help[:1].upper() + help[1:]}

    def _store(self, name: str, typed: Any, shown: object) -> None:
        """Write an answer, and mend the answers that it would leave meaning something else."""
        if name == "value" and isinstance(typed, str):  # It is written as an expression.
            typed = [typed.strip()] if typed.strip() else []
        if name in (*_MOSTLY_ONE, "covariate") and isinstance(shown, list):
            is_declined = not typed and PRE_EXPERIMENT in shown  # Left empty, history would return.
            typed = [values.NO_COLUMN] if is_declined else _with_none_alone(typed, shown)
        is_found = self.value("metric") in _FOUND_KINDS and not self.is_answered("metric")
        if name in (*_OF_A_TABLE, "table") and is_found:
            self.answers["metric"] = None  # It was that of the column before.
        if name == "table" and typed != shown:  # Its columns are those of the table before.
            for own in _OF_A_TABLE:
                self.answers[own] = None
        if name == "value" and [self.value("name")] == shown:
            self.answers["name"] = None
        if name == "every":
            self.answers.update(
                lengths_in(typed, {each: self.value(each) for each in self.options})
            )
        self.answers[name] = None if typed in (None, "", []) else typed


def _with_none_alone(typed: list[str], before: list[str]) -> list[str]:
    added = [each for each in typed if each not in before]
    return added if added and values.NO_COLUMN in typed else typed


def _as_list(value: Any) -> list[str]:
    return list(map(_as_text, [value] if isinstance(value, str) else value or []))


def _as_text(value: Any) -> str:
    """A column with its label is a list in a plan."""
    return "=".join(value) if isinstance(value, list) else str(value)


# Which field an error belongs to.

_NAMES_A_COLUMN = (
    *("covariate", "denominator", "value", "event", "funnel", "trigger"),
    *("time", "user", "arm", "by", "filter", "once_per", "alias"),
)


def faults_of(error: InputError | None, answers: Mapping[str, Any]) -> dict[str, Message]:
    """Put an error at its field.

    That of a further metric is "metrics.PLACE.NAME", and marks "metrics" too.
    """
    if not error or error.question or error.said.code == "bad_setting":
        return {}  # A question is asked at the top, and a form checks the spelling itself.
    option, written = table_option(error), error.said.facts.get("written")
    of_table = (answers.get("tables") or {}).get(error.table, {})
    if option and (not written or _names(of_table.get(option), written)):
        return {f"tables.{error.table}.{option}": error.said}
    names = [str(name) for name in (error.option, *_NAMES_A_COLUMN) if name in OPTIONS]
    for text in filter(None, map(error.said.facts.get, ("written", "column"))):
        for name in (name for name in names if _names(answers.get(name), text)):
            return {name: error.said}
        for place, metric in enumerate(answers.get("metrics") or ()):
            for name in (name for name in names if _names(metric.get(name), text)):
                return {"metrics": error.said, f"metrics.{place}.{name}": error.said}
    if error.said.code in (
        "no_margin",
        "measures_nothing",
        "metric_named_twice",
        "metric_without_table",
    ):
        return {"metrics": error.said}
    return {str(error.option): error.said} if error.option in OPTIONS else {}


def table_option(error: InputError) -> str | None:
    """Give the field that mends an error, in the table that the error is about."""
    option = "time" if error.option == "exposure_time" else error.option
    return option if error.table and option in TablePlan.options() else None


def _names(answer: Any, column: object) -> bool:
    """Whether an answer is this column or this SQL, or a condition on that column."""
    listed = map(_as_text, answer if isinstance(answer, list) else [answer])
    return any(column in (each.strip(), each.partition("=")[0]) for each in listed)
