"""Widgets made from declared options, so that a form can never disagree with a flag."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import streamlit as st

from abcore.inference.methods import METHODS
from abcore.options import values
from abcore.options.declare import Declared
from abcore.views.tables import written

_WORDS = {name: f"{method.title} ({method.source})" for name, method in METHODS.items()}
_POPULATIONS = {"iid": "Users observed once", "growing": "Users arrive and stay", "static": "A fixed cohort"}
_LABELS: dict[str, Mapping[str, str]] = {
    "method": _WORDS | {"spending": "Error spending (default)"},
    "population": _POPULATIONS,
    "metric": {
        "total": "Total per user",
        "per-period": "Per user and period",
        "conversion": "Conversion",
        "mean": "Mean of a user's values",
        "ratio": "Ratio of totals",
    },
    "date_order": {"dmy": "Day first", "mdy": "Month first"},
    "decimal": {".": "Point (1,234.5)", ",": "Comma (1.234,5)"},
    "policy": {"split": "Fixed split", "etc": "ETC", "ucb": "UCB"},
}


def label_of(name: str) -> Callable[[str], str]:
    return lambda value: _LABELS.get(name, {}).get(value, value)


@dataclass(frozen=True)
class Form:
    """Shows `answers`, or else `current`, and puts what the user changes into `answers` before the page runs again."""

    declared: type[Declared]
    key: str
    answers: MutableMapping[str, Any]
    current: Mapping[str, Any]
    guessed: Sequence[str] = ()

    def value(self, name: str) -> Any:
        return self.answers[name] if self._is_answered(name) else self.current.get(name)

    def _is_answered(self, name: str) -> bool:
        """A field that was cleared and then guessed again shows the guess."""
        return name in self.answers and not (self.answers[name] is None and name in self.guessed)

    def field(
        self,
        name: str,
        choices: Sequence[str] | None = None,
        *,
        label: str = "",
        several: bool = False,
        hint: str = "",
        blank: str | None = None,
    ) -> None:
        """`blank` is the answer that an empty field stands for, and `hint` says so in words."""
        declaration = self.declared.declarations()[name]
        spec = next(each for each in fields(self.declared) if each.name == name)
        value, key = self.value(name), f"{self.key}:{name}"
        if value is None and isinstance(spec.default, str | int | float):
            value = spec.default
        label = (label or declaration.title) + (
            " :gray[(guessed)]" if name in self.guessed and not self._is_answered(name) else ""
        )
        choices, value = choices or declaration.choices, None if blank and value in (blank, [blank]) else value

        def changed() -> None:
            typed = st.session_state[key]
            self.answers[name] = blank if typed in (None, "", []) else typed

        def common(shown: Any) -> dict[str, Any]:
            if key not in st.session_state or st.session_state[key] != shown:
                st.session_state[key] = shown
            return {"key": key, "on_change": changed, "help": declaration.help[:1].upper() + declaration.help[1:]}

        if declaration.parse is values.flag:
            st.checkbox(label, **common(bool(value)))
        elif several:
            listed = (
                [value] if isinstance(value, str) else ["=".join(e) if isinstance(e, list) else e for e in value or []]
            )
            offered = list(dict.fromkeys([*choices, *listed]))
            st.multiselect(
                label, offered, placeholder=hint or "None", accept_new_options=declaration.repeats, **common(listed)
            )
        elif choices:
            shown = "=".join(value) if isinstance(value, list) else value
            offered = list(dict.fromkeys([*choices, *([shown] if shown else [])]))
            index = None if spec.default is None else 0
            st.selectbox(
                label, offered, index=index, format_func=label_of(name), placeholder=hint or "None", **common(shown)
            )
        elif spec.type in (int, int | None):
            st.number_input(label, value=None, step=1, placeholder=hint or None, **common(value))
        else:
            st.text_input(label, placeholder=hint or None, **common("" if value is None else written(value)))

    def grid(self, *names: str, columns: int = 4) -> None:
        with st.grid(columns, min_column_width=170):
            for name in names:
                self.field(name)
