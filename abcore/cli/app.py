"""`abcore app`."""

import os
import runpy
import socket
import sys
from argparse import Namespace
from pathlib import Path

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
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another with --port.") from None


def serve(arguments: Namespace) -> None:
    host = "127.0.0.1"
    flags = ["--server.address", host]
    if arguments.port is not None:
        _check_port(host, arguments.port)
        flags += ["--server.port", str(arguments.port)]
    os.environ.setdefault("STREAMLIT_GLOBAL_DEVELOPMENT_MODE", "false")
    sys.argv = ["streamlit", "run", str(dashboard_script()), *flags]
    runpy.run_module("streamlit", run_name="__main__")
