"""When the dashboard counts as shared, and what the environment says its visitors may do."""

import ipaddress
import os
import re

SHARED = "ABCORE_SHARED"
EDITING = "ABCORE_ALLOW_EDITING"
SERVERS_OWN = re.compile(r"/(_stcore|(?<!/static/)media|component|app/static)(/|$)")
"""Users' files are under /media, and Streamlit's own fonts under /static/media."""


def _switch(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def is_loopback(address: str | None) -> bool:
    if address == "localhost":
        return True
    try:
        return ipaddress.ip_address((address or "").removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


# Both switches fail safe: an unclear value turns sharing's guards on, and leaves editing off.
def is_shared(address: str | None) -> bool:
    """Whoever sets up a login expects visitors, who may reach loopback through a proxy."""
    has_login = bool(password() or _switch("ABCORE_ALLOWED_EMAILS"))
    is_declared = _switch(SHARED) not in ("", "0", "false", "no")
    return has_login or is_declared or not is_loopback(address)


def allows_editing() -> bool:
    return _switch(EDITING) in ("1", "true", "yes")


def password() -> str:
    return os.environ.get("ABCORE_PASSWORD", "")


def allows_email(email: str) -> bool:
    """ABCORE_ALLOWED_EMAILS lists addresses and @domains. Without it, anyone whom the provider
    admits may enter."""
    allowed = _switch("ABCORE_ALLOWED_EMAILS").replace(",", " ").split()
    _, at, domain = email.lower().rpartition("@")
    return not allowed or email.lower() in allowed or bool(at and at + domain in allowed)
