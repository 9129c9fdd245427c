"""Planned changes of the arms' shares, as a user writes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from abcore.plans import values as v

_MOST_CHANGES = 100
_WANTED = "a date and each arm's weight from then on, such as 2026-03-07:A=3,B=1"
_MOMENT = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?|-?\d+"
_WEIGHT = re.compile(r"\s*(.+?)\s*=\s*([^,=]+?)\s*(?:,|$)")


@dataclass(frozen=True)
class Change:
    """From a date, time or period on, new users are split so. An arm left out gets none."""

    moment: str
    weights: tuple[tuple[str, float], ...]

    def __str__(self) -> str:
        weights = ",".join(f"{arm}={weight:.15g}" for arm, weight in self.weights)
        return f"{self.moment}:{weights}"


def changes(given: Any) -> tuple[Change, ...]:
    """Texts, alone or with semicolons between them, or a mapping of moments to splits."""
    try:
        found = tuple(_change(moment, weights) for moment, weights in _pairs(given))
    except (ValueError, TypeError):
        raise ValueError(_WANTED) from None
    if len(found) > _MOST_CHANGES:
        raise ValueError(f"at most {_MOST_CHANGES} changes")
    return found


def _pairs(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    if isinstance(given, list | tuple):
        return [pair for each in given for pair in _pairs(each)]
    if v.text(given).lower() == v.NO_COLUMN:  # To clear a saved schedule.
        return []
    pairs = []
    for written in re.split(rf"\s*[;\n]\s*(?=(?:{_MOMENT})\s*:)", v.text(given)):
        parts = re.fullmatch(rf"({_MOMENT})\s*:(.+)", written)
        if not parts or _WEIGHT.sub("", parts[2]):
            raise ValueError(_WANTED)
        pairs.append((parts[1], _WEIGHT.findall(parts[2])))
    return pairs


def _change(moment: Any, weights: Any) -> Change:
    written = v.moment(moment)
    if not re.fullmatch(_MOMENT, written):
        raise ValueError(_WANTED)
    return Change(written, v.weights(weights))
