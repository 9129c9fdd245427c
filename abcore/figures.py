"""How numbers are written in sentences and tables."""

import math

ABSENT = "–"


def number(value: float | None, *, signed: bool = False, digits: int = 3) -> str:
    """At least `digits` significant digits, with thousands marks and a true minus sign."""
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
    return f"{100 * share:{'+' if signed else ''},.1f}%".replace("-", "−")


def level(share: float) -> str:
    """A chosen rate, such as alpha, without padding: 5%."""
    return f"{100 * share:.6g}%"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"
