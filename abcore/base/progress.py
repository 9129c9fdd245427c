"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Told the share of a long job that is done, and what is being done."""


def no_progress(share: float, doing: str) -> None:
    """The progress callback of callers who do not watch."""
