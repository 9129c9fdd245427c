"""Conditions on rows, as a plan holds them: `COL=LABEL`, or SQL.

Only the data can finally tell the two apart, since a name or a label may hold an operator. So a
text is sorted here by its looks, and reading has the last word.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from abcore.config import values as v
from abcore.config.values import Match
from abcore.core.limits import MAX_EXPRESSION_LENGTH

_SIGNS_OF_SQL = re.compile(r"^'|[=<>]|\s(in\s*\(|(i?like|is|between)\s)", re.IGNORECASE)
_WANTED = "a condition, such as country=US or amount > 10"


@dataclass(frozen=True)
class Sql:
    """A condition in SQL, as it was written. It is parsed when the data are read."""

    text: str

    def __str__(self) -> str:
        return self.text


Condition = Match | Sql


def looks_like_sql(text: str) -> bool:
    """Whether one side of an equals sign holds more than a plain name or label would."""
    return bool(_SIGNS_OF_SQL.search(text.strip()))


def condition(given: Any) -> Condition:
    if not isinstance(given, str):
        return v.match(given)
    if not given.strip() or "\0" in given:
        raise ValueError(_WANTED)
    if len(given) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"at most {MAX_EXPRESSION_LENGTH:,} characters long")
    column, _, label = given.strip().partition("=")
    is_tight = column and label and not (column[-1] in " !" or label[0] == " ")
    if is_tight and not (looks_like_sql(column) or looks_like_sql(label)):
        return Match(column, label)
    return Sql(given.strip())


def conditions(given: Any) -> tuple[Condition, ...]:
    if isinstance(given, Mapping):
        given = list(given.items())
    return tuple(map(condition, v.as_list(given)))
