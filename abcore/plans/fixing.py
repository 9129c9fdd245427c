"""The record that a plan's settings were fixed before its experiment began."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from abcore.plans.limits import MAX_LOOKS

OF_THE_METRIC = (
    *("value", "event", "denominator", "metric", "window", "complete_windows", "cap"),
    *("funnel", "trigger", "delay"),
)
FIXED_SETTINGS = ("horizon", "alpha", "margin", "control_share", *OF_THE_METRIC)
_WANTED = "as abcore wrote it, with the time under 'at'. Take it out, or make the plan again"


@dataclass(frozen=True)
class Fixed:
    at: datetime
    settings: tuple[tuple[str, str | float], ...]
    """These are the values that `FIXED_SETTINGS` had then. The horizon is in days."""

    def in_looks(self, looks_in_a_week: int) -> dict[str, str | float]:
        """The settings, for an experiment that is looked at so often."""
        settings = dict(self.settings)
        if isinstance(days := settings.get("horizon"), int):
            settings["horizon"] = min(math.ceil(days * looks_in_a_week / 7), MAX_LOOKS)
        return settings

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
