"""What every database offers, and the one statement that is sent to it."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from abcore.messages import refusal

BATCH_ROWS = 100_000
_INERT = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
"""Strings, quoted names and comments."""
_CHANGES = """alter attach call copy create delete drop export grant insert install load merge
pragma replace revoke set truncate update vacuum""".split()


class Session(Protocol):
    """It can only read."""

    def quoted(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def tables(self, *, with_views: bool) -> list[str]:
        """One outside the default schema is written with its own."""

    def batches(self, select: str) -> Iterator[Any]:
        """Arrow batches in which every cell is text. There is at least one, for the columns."""


class Database(Protocol):
    @property
    def name(self) -> str:
        """This is the connection's or the file's name, which is all that may be shown or stored of
        it.
        """

    def session(self, timeout: float) -> AbstractContextManager[Session]:
        """Open a session, within which the database's failures are raised as bad input."""


@dataclass(frozen=True, kw_only=True)
class Query:
    """A table, or else the user's own SELECT."""

    table: str | None = None
    text: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def statement(self) -> str:
        return _one_statement(self.text or "")

    def select(self, session: Session, where: str = "", *, what: str = "") -> str:
        """The user's statement is only ever a subquery, where nothing but reading is valid SQL."""
        what = what or ", ".join(f"t.{session.quoted(each)}" for each in self.columns) or "*"
        if self.text:
            rows = f"(\n{self.statement}\n)"
        else:
            rows = ".".join(map(session.quoted, str(self.table).split(".")))
        return f"SELECT {what} FROM {rows} t" + (f" WHERE {where}" if where else "")


def _one_statement(text: str) -> str:
    bare = _INERT.sub(lambda found: " " * len(found[0]), text)
    if (end := bare.find(";")) >= 0 and not bare[end:].strip("; \t\r\n"):
        bare, text = bare[:end], text[:end]
    first, *_ = [*bare.lower().split(), ""]
    if ";" in bare or first in _CHANGES:
        raise refusal("not_one_select")
    return text
