"""Who may see the dashboard, and who may change things."""

import hashlib
import hmac
import json
import threading
import time
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitAPIException

from abcore.app import sharing
from abcore.app.ui import auth_middleware, session
from abcore.app.ui.auth_middleware import is_shared, may_edit, oidc_settings
from abcore.core.authors import local_account
from abcore.core.messages import refusal, say

__all__ = [
    "is_shared",
    "login_script",
    "may_edit",
    "require_editing",
    "require_login",
    "visitor_id",
    "visitor_name",
]

_one_guess_at_a_time = threading.Lock()
_SECONDS_FOR_A_WRONG_GUESS = 1.0


def require_editing() -> None:
    if not may_edit():
        raise refusal("view_only")


def _verified_email() -> str:
    """Anyone may type any address at some providers, so only one that they vouch for counts."""
    user = st.user.to_dict()
    claim = user.get("email_verified", user.get("xms_edov"))  # The second is Microsoft Entra ID's.
    is_verified = str(claim).lower() == "true"
    return str(user.get("email") or "") if is_verified else ""


def _has_given_the_password() -> bool:
    login = auth_middleware.login_of(st.context.cookies.get(auth_middleware.LOGIN_COOKIE))
    return session.current().is_admitted or bool(login and login.by_password)


def visitor_id() -> str:
    """Whose a draft is: the account's under OIDC, and otherwise the browser's."""
    user, cookie = st.user.to_dict(), st.context.cookies.get(auth_middleware.VISITOR_COOKIE)
    name = cookie if isinstance(cookie, str) else session.current().name
    if user.get("is_logged_in"):
        name = f"account {user.get('iss')} {user.get('sub')}"
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()


def visitor_name() -> str:
    """Say who is making a change. Of someone who only gave the password, that is not known."""
    return _verified_email() if is_shared() else local_account()


def login_script() -> str:
    """Give the script that gets an admitted visitor's browser its cookie, until it has one."""
    visitor = session.current()
    if not is_shared() or auth_middleware.login_of(
        st.context.cookies.get(auth_middleware.LOGIN_COOKIE)
    ):
        return ""
    visitor.ticket = visitor.ticket or auth_middleware.new_ticket(by_password=visitor.is_admitted)
    if not auth_middleware.is_unused(visitor.ticket):
        return ""
    request = {"method": "POST", "headers": {auth_middleware.TICKET_HEADER: visitor.ticket}}
    base = st.get_option("server.baseUrlPath").strip("/")
    route = f"/{base}/{auth_middleware.TICKET_ROUTE}" if base else auth_middleware.TICKET_ROUTE
    return f"fetch({json.dumps(route)}, {json.dumps(request)})"


def require_login() -> None:
    """Stop the page unless the visitor may enter. The router and every page call this."""
    if not is_shared() or _has_given_the_password():
        return
    auth, user = oidc_settings(), st.user.to_dict()
    if auth and user.get("is_logged_in") and sharing.allows_email(_verified_email()):
        return
    with st.container(horizontal_alignment="center"), st.container(width=420):
        st.title("abcore")
        if auth and user.get("is_logged_in"):
            st.error(
                "This account is not among those allowed, or its provider has not verified its "
                "address. Ask the dashboard's owner."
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
