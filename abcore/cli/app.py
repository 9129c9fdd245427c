"""`abcore app`."""

import os
import runpy
import socket
import sys
from argparse import Namespace
from pathlib import Path

from abcore import sharing
from abcore.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent


def dashboard_script() -> Path:
    """Inside the package in a wheel, and beside it in a clone."""
    packed = _PACKAGE / "dashboard" / "app.py"
    return packed if packed.exists() else _PACKAGE.parent / "app.py"


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from None


def serve(arguments: Namespace) -> None:
    flags = ["--server.address", arguments.host]
    _check_port(arguments.host, arguments.port or 0)
    if arguments.port is not None:
        flags += ["--server.port", str(arguments.port)]
    if arguments.shared:
        os.environ[sharing.SHARED] = "1"
    if arguments.allow_editing:
        os.environ[sharing.EDITING] = "1"
    if sharing.is_shared(arguments.host):
        if not sharing.password() and not any(
            (folder / ".streamlit/secrets.toml").exists() for folder in (Path.cwd(), Path.home())
        ):
            raise InputError(sharing.NO_LOGIN)
        # Visitors come by names that cannot be known here. The login, not the name, is what keeps others out.
        flags += ["--server.allowedHosts", "*", "--server.headless", "true"]
    sys.argv = ["streamlit", "run", str(dashboard_script()), *flags]
    runpy.run_module("streamlit", run_name="__main__")
