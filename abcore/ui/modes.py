"""Whether this server is shared, and whether its visitors may change things."""

import threading

import streamlit as st

from abcore.base import sharing

_reached_from_outside = threading.Event()


def note_address(address: str | None) -> None:
    """Another ASGI server may bind any address without Streamlit's configuration knowing."""
    if not sharing.is_loopback(address):
        _reached_from_outside.set()


def is_shared() -> bool:
    return _reached_from_outside.is_set() or sharing.is_shared(st.get_option("server.address"))


def may_edit() -> bool:
    return not is_shared() or sharing.allows_editing()
