"""Whether this server is shared, and whether its visitors may change things."""

import threading
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitSecretNotFoundError

from abcore.base import sharing

_reached_from_outside = threading.Event()


def note_address(address: str | None) -> None:
    """Another ASGI server may bind any address without Streamlit's configuration knowing."""
    if not sharing.is_loopback(address):
        _reached_from_outside.set()


def oidc_settings() -> Any:
    """The section `[auth]` of Streamlit's secrets, if there is one."""
    try:
        return st.secrets.get("auth")
    except StreamlitSecretNotFoundError:
        return None


def is_shared() -> bool:
    if _reached_from_outside.is_set() or oidc_settings():
        return True
    return sharing.is_shared(st.get_option("server.address"))


def may_edit() -> bool:
    return not is_shared() or sharing.allows_editing()
