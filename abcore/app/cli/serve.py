"""`abcore app`."""

import os
import re
import runpy
import socket
import sys
from argparse import Namespace
from pathlib import Path

from abcore.app import sharing
from abcore.core.messages import refusal

_PACKAGE = Path(__file__).resolve().parents[2]


def dashboard_script() -> Path:
    """Inside the package in a wheel, and beside it in a clone."""
    packed = _PACKAGE / "dashboard" / "app.py"
    return packed if packed.exists() else _PACKAGE.parent / "app.py"


def serve(arguments: Namespace) -> None:
    _check_port(arguments.host, arguments.port or 0)
    flags = ["--server.address", arguments.host]
    if arguments.port is not None:
        flags += ["--server.port", str(arguments.port)]
    if arguments.base_path:
        flags += ["--server.baseUrlPath", _checked_path(arguments.base_path)]
    if arguments.shared:
        os.environ[sharing.SHARED] = "1"
    if arguments.allow_editing:
        os.environ[sharing.EDITING] = "1"
    if sharing.is_shared(arguments.host):
        _check_login()
        # Visitors come by names that cannot be known here. The login is what keeps others out.
        flags += ["--server.allowedHosts", "*", "--server.headless", "true"]
    sys.argv = ["streamlit", "run", str(dashboard_script()), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def _checked_path(given: str) -> str:
    """The login knows the server's own routes by their names, which the path must not imitate."""
    path = given.strip("/")
    if not re.fullmatch(r"([\w-]+(/|$))*", path, re.ASCII) or sharing.SERVERS_OWN.search(
        f"/{path}"
    ):
        raise refusal("bad_base_path")
    return path


def _check_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise refusal("cannot_listen", host=host, port=port, reason=error) from None


def _check_login() -> None:
    secrets = [folder / ".streamlit" / "secrets.toml" for folder in (Path.cwd(), Path.home())]
    if not sharing.password() and not any(path.exists() for path in secrets):
        raise refusal("no_login")
