"""Widgets made from declared options, so that a form can never disagree with a flag."""

from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from abcore.methods.table import METHODS
from abcore.metrics.kinds import KINDS
from abcore.parsing.labels import ANY
from abcore.plans import schedule, values
from abcore.plans.choices import DEFAULT_METHOD
from abcore.plans.declare import Option
from abcore.ui import session
from abcore.views.naming import method_name

_LABELS: dict[str, Mapping[str, str]] = {
    "method": {name: method_name(method) for name, method in METHODS.items()}
    | {DEFAULT_METHOD: f"{METHODS[DEFAULT_METHOD].title} (default)"},
    "metric": {name: kind.title for name, kind in KINDS.items()},
    "population": {
        "iid": "Users observed once",
        "growing": "Users arrive and stay",
        "static": "A fixed cohort",
    },
    "stratify": {"auto": "Once shares change", "entry": "From the start", "none": "Never"},
    "two_arm_users": {"drop": "Leave them out", "first": "Keep in the first arm"},
    "date_order": {"dmy": "Day first", "mdy": "Month first"},
    "decimal": {".": "Point (1,234.5)", ",": "Comma (1.234,5)"},
    "lower_is_better": {"yes": "Yes: lower is better", "no": "No: higher is better"},
    "sheet": {ANY: "* All of them"},
    "currency": {ANY: "* They are all in one currency"},
    "policy": {"split": "Fixed split", "etc": "ETC", "ucb": "UCB"},
}


def label_of(name: str) -> Callable[[str], str]:
    """How an option's choices are shown."""
    return lambda value: _LABELS.get(name, {}).get(value, value)


@dataclass(frozen=True)
class Form:
    """Shows `answers`, or else `current`. Changes go into `answers` before the next run."""

    options: Mapping[str, Option]
    key: str
    answers: MutableMapping[str, Any]
    current: Mapping[str, Any] = field(default_factory=dict)
    guessed: Collection[str] = ()

    def value(self, name: str) -> Any:
        return self.answers[name] if self._is_answered(name) else self.current.get(name)

    def _is_answered(self, name: str) -> bool:
        """A field that was cleared and then guessed again shows the guess."""
        return name in self.answers and not (self.answers[name] is None and name in self.guessed)

    def show(
        self,
        name: str,
        choices: Sequence[str] = (),
        *,
        label: str = "",
        several: bool = False,
        hint: str = "",
        blank: str | None = None,
    ) -> None:
        """One field. `blank` is the answer that an empty one stands for, and `hint` says so."""
        option, value = self.options[name], self._shown_value(name, blank)
        label = label or option.title
        if name in self.guessed and not self._is_answered(name):
            label += " :gray[(guessed)]"
        choices = choices or option.choices

        if option.parse is values.flag:
            st.checkbox(label, **self._bound(name, bool(value), blank))
        elif option.parse is schedule.changes:
            text = "\n".join([value] if isinstance(value, str) else value or [])
            st.text_area(label, placeholder=hint, height=96, **self._bound(name, text, blank))
        elif several:
            chosen = [
                _as_text(each) for each in ([value] if isinstance(value, str) else value or [])
            ]
            st.multiselect(
                label,
                list(dict.fromkeys([*choices, *chosen])),
                placeholder=hint or "None",
                accept_new_options=option.repeats,
                **self._bound(name, chosen, blank),
            )
        elif choices:
            value = value and _as_text(value)
            st.selectbox(
                label,
                list(dict.fromkeys([*choices, *filter(None, [value])])),
                index=None if option.default is None else 0,
                format_func=label_of(name),
                placeholder=hint or "None",
                **self._bound(name, value, blank),
            )
        elif isinstance(option.parse, values.Whole):
            bound = self._bound(name, value, blank)
            st.number_input(label, value=None, step=1, placeholder=hint or None, **bound)
        else:
            text = "" if value is None else values.written(value)
            if option.parse is values.match and value:
                text = _as_text(value)
            st.text_input(label, placeholder=hint or None, **self._bound(name, text, blank))

    def grid(self, *names: str, columns: int = 4) -> None:
        with st.grid(columns, min_column_width=170):
            for name in names:
                self.show(name)

    def _shown_value(self, name: str, blank: str | None) -> Any:
        value, default = self.value(name), self.options[name].default
        if value is None and isinstance(default, str | int | float):
            return default
        return None if blank and value in (blank, [blank]) else value

    def _bound(self, name: str, shown: object, blank: str | None) -> dict[str, Any]:
        """The arguments that make a widget show this, and write its changes to the answers."""
        key, help = f"{self.key}:{name}", self.options[name].help

        def changed() -> None:
            typed = session.widget(key)
            self.answers[name] = blank if typed in (None, "", []) else typed

        session.set_widget(key, shown)
        return {"key": key, "on_change": changed, "help": help[:1].upper() + help[1:]}


def _as_text(value: Any) -> str:
    """A column with its label is a list in a plan."""
    return "=".join(value) if isinstance(value, list) else str(value)
