"""The record that a plan's settings were fixed before its experiment began."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

FIXED_SETTINGS = ("horizon", "alpha", "margin", "control_share")
_WANTED = "as abcore wrote it, with the time under 'at'. Take it out, or make the plan again"


@dataclass(frozen=True)
class Fixed:
    at: datetime
    settings: tuple[tuple[str, str | float], ...]
    """Those of `FIXED_SETTINGS`, as they were then."""

    def to_dict(self) -> dict[str, Any]:
        return {"at": self.at.isoformat(timespec="seconds"), **dict(self.settings)}


def fixed(given: Any) -> Fixed:
    if not isinstance(given, Mapping) or given.keys() - {"at", *FIXED_SETTINGS}:
        raise ValueError(_WANTED)
    try:
        at = datetime.fromisoformat(str(given["at"]))
        at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (KeyError, ValueError, OverflowError):
        raise ValueError(_WANTED) from None
    settings = tuple((name, given[name]) for name in FIXED_SETTINGS if name in given)
    if not all(isinstance(value, str | int | float) for _, value in settings):
        raise ValueError(_WANTED)
    return Fixed(at, settings)
