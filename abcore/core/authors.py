"""Who is making a change, for the history to name."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_author = ContextVar("author", default="")


@contextmanager
def made_by(name: str) -> Iterator[None]:
    """Put a name to the changes made within. An empty one is for those that nobody asked for."""
    token = _author.set(name)
    try:
        yield
    finally:
        _author.reset(token)


def local_account() -> str:
    """Name the account that this process runs under, if it has a name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""


def author() -> str:
    return _author.get()
