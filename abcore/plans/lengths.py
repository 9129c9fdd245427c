"""How long a window or a delay lasts: calendar periods, or hours and days from a user's entry."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from abcore.plans.limits import MAX_LOOKS
from abcore.plans.values import Whole

_EXACT = re.compile(r"\s*(\d{1,5})\s*(?:(h)(?:ours?)?|(d)(?:ays?)?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Duration:
    count: int
    noun: str
    """This is either "hour" or "day"."""

    @property
    def ticks(self) -> int:
        return timedelta(**{f"{self.noun}s": self.count}) // timedelta(microseconds=1)

    def __str__(self) -> str:
        return f"{self.count}{self.noun[0]}"


Length = int | Duration
"""A whole number counts calendar periods."""


@dataclass(frozen=True)
class LengthFrom:
    """The parser of lengths of `least` or more. A length of 0 is none."""

    least: int

    def __call__(self, given: Any) -> Length | None:
        found = _EXACT.fullmatch(given) if isinstance(given, str) else None
        if found and (count := int(found[1])) >= self.least:
            return Duration(count, "hour" if found[2] else "day") if count else None
        try:
            return Whole(self.least, MAX_LOOKS)(given) or None
        except ValueError as wanted:
            raise ValueError(f"{wanted}, or hours or days such as 24h or 7d") from None
