"""A column as SQL, and the few pieces of SQL that everything else is built from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


def literal(text: str) -> str:
    """Users' text as an SQL string."""
    encodable = text.replace("\0", "").encode(errors="replace").decode()
    return "'" + encodable.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def bound(value: str, name: str, body: str) -> str:
    """SQL that works out `value` once, for a `body` that uses it by name many times."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


@dataclass(frozen=True)
class Cell:
    """A column's SQL. Text files have only text; other sources may know numbers and times."""

    sql: str
    kind: Literal["text", "integer", "number", "naive time", "instant"] = "text"
    is_nested: bool = False
    """Whether it is known to hold JSON."""

    @property
    def is_time(self) -> bool:
        return self.kind in ("naive time", "instant")

    @property
    def text(self) -> str:
        if self.kind == "text":
            return self.sql
        if self.kind == "number":
            return f"regexp_replace(CAST({self.sql} AS VARCHAR), '\\.0+$|^-?nan$', '')"
        return f"CAST({self.sql} AS VARCHAR)"


NO_CELL = Cell("CAST(NULL AS VARCHAR)")
"""Stands for a column that a file does not have."""
