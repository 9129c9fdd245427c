"""Parsers from what a user typed, in a flag, a form, a TOML file or a keyword, to one checked value.

Each raises ValueError with the end of a sentence that starts "this option must be".
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

Parser = Callable[[Any], Any]
Pair = tuple[str, str]


@dataclass(frozen=True)
class Amount:
    """A bare number, or a percentage."""

    value: float
    is_percent: bool = False

    @property
    def size(self) -> float:
        return self.value / 100 if self.is_percent else self.value

    def __str__(self) -> str:
        return repr(self.value).removesuffix(".0") + ("%" if self.is_percent else "")


def text(given: Any) -> str:
    if not isinstance(given, str | Real) or not str(given).strip() or "\0" in str(given):
        raise ValueError("a name or a label")
    return str(given).strip()


def texts(given: Any) -> tuple[str, ...]:
    return tuple(text(each) for each in (given if isinstance(given, list | tuple) else [given]))


def flag(given: Any) -> bool:
    if not isinstance(given, bool):
        raise ValueError("true or false")
    return given


def number(least: float = -math.inf, most: float = math.inf, *, strict: bool = False, example: str = "") -> Parser:
    if math.isfinite(most):
        wanted = f"a number between {least:g} and {most:g}"
    elif math.isfinite(least):
        wanted = f"a number above {least:g}" if strict else f"a number, {least:g} or more"
    else:
        wanted = "a number"

    def parse(given: Any) -> float:
        try:
            value = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not (abs(value) < 1e100 and (least < value < most if strict else least <= value <= most)):
            raise ValueError(wanted + (f", such as {example}" if example else ""))
        return value

    return parse


def whole(least: int, most: int) -> Parser:
    def parse(given: Any) -> int:
        try:
            value: float = number(least, most)(given)
        except ValueError:
            value = 0.5
        if not value.is_integer():
            raise ValueError(f"a whole number from {least:,} to {most:,}")
        return int(value)

    return parse


def one_of(*choices: str) -> Parser:
    def parse(given: Any) -> str:
        if not isinstance(given, str) or given.strip().lower() not in choices:
            raise ValueError("one of " + ", ".join(f"'{choice}'" for choice in choices))
        return given.strip().lower()

    return parse


def amount(most_percent: float, example: str) -> Parser:
    def parse(given: Any) -> Amount:
        written = str(given).strip()
        is_percent = written.endswith("%")
        try:
            value = number(0, most_percent if is_percent else math.inf, strict=True)(written.removesuffix("%"))
        except ValueError:
            raise ValueError(f"a positive number or a percentage, such as {example}") from None
        return Amount(value, is_percent)

    return parse


def pair(given: Any) -> Pair:
    if isinstance(given, Mapping) and len(given) == 1:
        given = next(iter(given.items()))
    parts = given.split("=", 1) if isinstance(given, str) else given
    if not isinstance(parts, list | tuple) or len(parts) != 2 or not all(str(part).strip() for part in parts):
        raise ValueError("written NAME=VALUE, such as action=click")
    return text(parts[0]), text(parts[1])


def pairs(given: Any) -> tuple[Pair, ...]:
    if isinstance(given, Mapping):
        given = list(given.items())
    return tuple(pair(each) for each in (given if isinstance(given, list | tuple) else [given]))


def comma_pairs(given: Any) -> tuple[Pair, ...]:
    return pairs(given.split(",") if isinstance(given, str) else given)


def split(given: Any) -> tuple[tuple[str, float], ...]:
    try:
        weights = tuple((arm, number(0, strict=True)(weight)) for arm, weight in comma_pairs(given))
    except ValueError:
        weights = ()
    if len({arm.casefold() for arm, _ in weights}) != len(weights) or len(weights) < 2:
        raise ValueError("each arm with its positive weight, such as A=9,B=1")
    return weights


def interval(given: Any) -> tuple[float, float]:
    try:
        parts: Iterable[Any] = given.split(",") if isinstance(given, str) else given
        low, high = (number()(part) for part in parts)
    except (TypeError, ValueError):
        low = high = 0
    if low >= high:
        raise ValueError("two numbers, the lower first, such as 0,100")
    return low, high


def moment(given: Any) -> str:
    written = given.isoformat() if isinstance(given, date) else str(given).strip()
    try:
        number(-1e9, 1e9)(written)
    except ValueError:
        try:
            datetime.fromisoformat(written)
        except ValueError:
            raise ValueError("a date such as 2026-03-01, a time such as 2026-03-01T09:00, or a period number") from None
    return written


def zone(given: Any) -> str:
    try:
        return ZoneInfo("UTC" if text(given).upper() == "UTC" else text(given)).key
    except (KeyError, ValueError, OSError):
        raise ValueError("a time zone's name, such as Europe/Paris or UTC") from None
