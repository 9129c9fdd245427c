"""Who may see the dashboard, and who may change things."""

import hmac
import threading
import time
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitAPIException, StreamlitSecretNotFoundError

from abcore.base import sharing
from abcore.messages import refusal, say
from abcore.ui import session

reached_from_outside = threading.Event()
"""Set once a connection arrives on an address other than loopback, whatever is configured."""
_one_guess_at_a_time = threading.Lock()
_SECONDS_FOR_A_WRONG_GUESS = 1.0


def is_shared() -> bool:
    return reached_from_outside.is_set() or sharing.is_shared(st.get_option("server.address"))


def may_edit() -> bool:
    return not is_shared() or sharing.allows_editing()


def require_editing() -> None:
    if not may_edit():
        raise refusal("view_only")


def _oidc() -> Any:
    try:
        return st.secrets.get("auth")
    except StreamlitSecretNotFoundError:
        return None


def require_login() -> None:
    """Returns only for a visitor who may enter. The router and every page call it."""
    if not is_shared() or session.current().is_admitted:
        return
    auth, user = _oidc(), st.user.to_dict()
    email = str(user.get("email") or "")
    if user.get("email_verified") is False:
        email = ""
    if auth and user.get("is_logged_in") and sharing.allows_email(email):
        return
    with st.container(horizontal_alignment="center"), st.container(width=420):
        st.title("abcore")
        if auth and user.get("is_logged_in"):
            st.error(
                "This account is not among those allowed. Ask the dashboard's owner to add it."
            )
            st.button("Log out", on_click=st.logout)
        elif auth:
            _offer_oidc(auth)
        if sharing.password():
            _ask_for_password()
        elif not auth:
            st.error(str(say("no_login")))
    st.stop()


def _offer_oidc(auth: Any) -> None:
    named = [
        name for name, value in auth.items() if hasattr(value, "get") and value.get("client_id")
    ]
    for provider in [None] if auth.get("client_id") else named:
        if st.button(f"Log in with {provider}" if provider else "Log in", type="primary"):
            try:
                st.login(provider)
            except StreamlitAPIException:
                st.error(
                    "The login is not set up: the owner must install abcore's 'login' extra and "
                    "check [auth] in secrets.toml."
                )


def _ask_for_password() -> None:
    with st.form("login", clear_on_submit=True):
        typed = st.text_input("Password", type="password", autocomplete="current-password")
        if not st.form_submit_button("Enter", type="primary"):
            return
    with _one_guess_at_a_time:
        password = sharing.password().encode(errors="replace")
        if hmac.compare_digest(typed.encode(errors="replace"), password):
            session.current().is_admitted = True
            st.rerun()
        time.sleep(_SECONDS_FOR_A_WRONG_GUESS)
    st.error("That is not the password. Ask the dashboard's owner for it.")
