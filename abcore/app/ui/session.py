"""All that one visitor's session holds. No other module touches Streamlit's session state."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.state import get_session_state

from abcore.core.work import Memo

T = TypeVar("T")


@dataclass
class Session:
    is_admitted: bool = False
    """Whether the visitor has given the password."""
    ticket: str | None = None
    """What the browser trades for a login that lasts."""
    name: str = field(default_factory=secrets.token_urlsafe)
    """Stands in for the visitor's cookie, in a browser that takes none."""
    page: str = ""
    """This is the page that ran last."""
    memo: Memo = field(default_factory=Memo)
    """Pages' slow results."""
    kept: dict[str, Any] = field(default_factory=dict)
    of_the_page: dict[str, Any] = field(default_factory=dict)


def current() -> Session:
    session: Session = st.session_state.setdefault("session", Session())
    return session


def kept(name: str, first: T) -> T:
    """Keep some state that a reload may well lose. It starts as `first`, and outlasts the page."""
    value: T = current().kept.setdefault(name, first)
    return value


def while_here(name: str, first: T) -> T:
    """Keep some state as `kept` does, but only until the visitor goes to another page."""
    value: T = current().of_the_page.setdefault(name, first)
    return value


def arrive_at(page: str) -> None:
    visitor = current()
    if visitor.page != page:
        visitor.page, visitor.of_the_page = page, {}


def remembered(name: str, inputs: object, work: Callable[[], T]) -> T:
    """The result of some work, which is done again only when its inputs change."""
    return current().memo.get(name, inputs, work)


def widget(key: str) -> Any:
    """What a widget holds now, for its callback."""
    return st.session_state[key]


def has_widget(key: str) -> bool:
    return key in st.session_state


def set_widget(key: str, value: object) -> None:
    """What a widget that is about to be drawn will show.

    Streamlit sends a value once, and a widget that is still loading would miss it and then report
    an empty one. So it is sent at every run, until the browser has reported on that widget.
    """
    is_shown = key in st.session_state and st.session_state[key] == value
    if not (is_shown and _is_reported(key)):
        st.session_state[key] = value


def bound(key: str, shown: object, store: Callable[[Any], object]) -> dict[str, Any]:
    """Give the arguments with which a widget shows a value, and hands each change to `store`."""

    def changed() -> None:
        store(widget(key))

    set_widget(key, shown)
    return {"key": key, "on_change": changed}


def _is_reported(key: str) -> bool:
    reported = get_session_state().get_widget_states()
    return any(state.id.endswith(f"-{key}") for state in reported)


def forget_gone_widgets() -> None:
    """Streamlit keeps the callbacks of every widget that a session has shown, and has no call to
    drop them. Through them it would hold the rows of each experiment that was ever open."""
    with suppress(AttributeError):  # Another version may arrange its state otherwise.
        state = get_session_state()._state
        widgets = state._new_widget_state
        for gone in widgets.widget_metadata.keys() - {*widgets.states, *state._old_state}:
            del widgets.widget_metadata[gone]
