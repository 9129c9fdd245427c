"""How numbers and users' text are written in sentences and tables."""

import math
from collections.abc import Iterable
from datetime import date
from typing import Any

ABSENT = "–"


def number(value: float | None, *, signed: bool = False, digits: int = 3) -> str:
    """Write at least `digits` significant digits, with thousands marks and a true minus sign."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if value == 0:
        return "0"
    sign = "+" if signed else ""
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:{sign}.{digits - 1}e}".replace("-", "−")
    places = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:{sign},.{places}f}".replace("-", "−")


def percent(share: float | None, *, signed: bool = False) -> str:
    """One decimal, or as many as it takes not to show a small share as zero."""
    if share is None or not math.isfinite(share):
        return ABSENT
    if 0 < abs(share) < 0.001:
        return number(100 * share, signed=signed, digits=1) + "%"
    sign = "+" if signed else ""
    return f"{100 * share:{sign},.1f}%".replace("-", "−")


def split_of(shares: Iterable[float]) -> str:
    """Shares in whole per cents, such as "47/53", with a decimal where that hides an imbalance."""
    percents = [100 * float(share) for share in shares]
    rounded = [round(each) for each in percents]
    hides = max(rounded) == min(rounded) or any(0 < each < 1 for each in percents)
    return "/".join(f"{each:.{int(hides)}f}".removesuffix(".0") for each in percents)


def level(share: float) -> str:
    """A chosen rate, such as alpha, without padding: 5%."""
    return f"{100 * share:.6g}%"


def counted(count: float, noun: str) -> str:
    """A count with its noun: "1 row", "1,200 rows"."""
    plural = "" if round(count) == 1 else "s"
    return f"{count:,.0f} {noun}{plural}"


def singular(noun: str) -> str:
    """Name one row of a table, as "session" for "sessions". An unclear plural stays as it is."""
    is_unclear = noun.endswith(("ss", "us", "is", "ies", "sses", "ches", "shes", "xes"))
    return noun if is_unclear or not noun.isidentifier() else noun.removesuffix("s")


def finite(value: Any) -> float | None:
    """A number for JSON, which has no NaN or infinity."""
    if value is None or not math.isfinite(value):
        return None
    return float(value)


def quoted(text: object, most: int = 60) -> str:
    """Users' text for a message: in quotes, on one line, and short."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text)[: most + 1])
    if len(shown) > most:
        return f"'{shown[:most]}…'"
    return f"'{shown}'"


def listing(names: Iterable[object], most: int = 12) -> str:
    """The first few names, each quoted, and how many more there are."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def spoken_day(day: date) -> str:
    """Write a day as in "3 March 2026"."""
    return f"{day.day} {day:%B %Y}"


def rough_chance(chance: float) -> str:
    """A forecast, with no more digits than it deserves."""
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"about {100 * chance:.0f}%"


def rounded(value: float) -> str:
    """A forecast amount, with its sign and three significant digits."""
    return number(float(f"{value:.3g}"), signed=True, digits=3 if abs(value) >= 100 else 2)


def printable(text: str) -> str:
    """Users' text must not carry a terminal's control codes."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def uncapitalised(title: str) -> str:
    """Fit a title into a sentence. An abbreviation within it keeps its capitals."""
    return title[:1].lower() + title[1:]
