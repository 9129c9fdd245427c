"""Parsers from what a user typed, in a flag, a form, a file or a keyword, to one checked value.

Each raises ValueError with the end of a sentence that starts "this option must be".
"""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Real
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from abcore.core.zones import require_known

Parser = Callable[[Any], Any]
NO_COLUMN = "none"
"""In place of a column's name, this says that there is no such column and none is to be guessed."""


class Match(NamedTuple):
    """The rows that have this label in this column."""

    column: str
    label: str

    def __str__(self) -> str:
        return f"{self.column}={self.label}"


@dataclass(frozen=True)
class Amount:
    """A bare number, or a percentage."""

    value: float
    is_percent: bool = False

    @property
    def size(self) -> float:
        return self.value / 100 if self.is_percent else self.value

    def of(self, base: float) -> float:
        """In absolute terms, where a percentage is of `base`."""
        return self.size * abs(base) if self.is_percent else self.size

    def __str__(self) -> str:
        return repr(self.value).removesuffix(".0") + ("%" if self.is_percent else "")


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def text(given: Any) -> str:
    if not isinstance(given, str | Real) or not str(given).strip() or "\0" in str(given):
        raise ValueError("a name or a label")
    return str(given).strip()


def texts(given: Any) -> tuple[str, ...]:
    return tuple(text(each) for each in as_list(given))


def one_or_more(given: Any) -> tuple[str, ...]:
    """Parse names as `texts` does, for an option that is usually given one and written as one."""
    return texts(given)


def overrulings(given: Any) -> tuple[str, ...]:
    """Parse checks' codes. Each may have a reason after a colon, and that may hold commas."""
    return tuple(dict.fromkeys(map(text, as_list(given))))


def flag(given: Any) -> bool:
    if not isinstance(given, bool):
        raise ValueError("true or false")
    return given


def without_thousands(typed: str) -> str:
    """6,000 and 6 000 are 6000."""
    is_grouped = re.fullmatch(r"\s*[+-]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?\s*", typed)
    return re.sub(r"[,\s]", "", typed) if is_grouped else typed.replace("−", "-")


def share(least: float, most: float, *, strict: bool = False, example: str) -> Parser:
    """A number that may be written as a percentage."""
    plain = number(least, most, strict=strict, example=example)

    def parse(given: Any) -> float:
        if isinstance(given, str) and given.strip().endswith("%"):
            with suppress(ValueError):
                given = round(float(given.strip().removesuffix("%")) / 100, 15)
        return float(plain(given))

    return parse


def number(
    least: float = -math.inf, most: float = math.inf, *, strict: bool = False, example: str = ""
) -> Parser:
    """With `strict`, the ends themselves are not allowed."""
    wanted = "a number"
    if math.isfinite(most) and math.isfinite(least):
        wanted += f" between {round(least, 6):g} and {most:g}"
    elif math.isfinite(least):
        wanted += f" above {least:g}" if strict else f", {least:g} or more"
    if example:
        wanted += f", such as {example}"

    def parse(given: Any) -> float:
        try:
            value = float(without_thousands(given) if isinstance(given, str) else given)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(wanted) from None
        if round(least, 6) < value <= least and strict:  # Only here does the rounding show.
            raise ValueError(f"a number above {least:g}")
        is_inside = least < value < most if strict else least <= value <= most
        if isinstance(given, bool) or not is_inside or abs(value) >= 1e100:
            raise ValueError(wanted)
        return value

    return parse


@dataclass(frozen=True)
class Whole:
    """The parser of whole numbers from `least` to `most`."""

    least: int
    most: int

    def __call__(self, given: Any) -> int:
        wanted = f"a whole number from {self.least:,} to {self.most:,}"
        try:
            value: float = number(self.least, self.most)(given)
        except ValueError:
            raise ValueError(wanted) from None
        if not value.is_integer():
            raise ValueError(wanted)
        return int(value)


def one_of(*choices: str) -> Parser:
    def parse(given: Any) -> str:
        if not isinstance(given, str) or given.strip().lower() not in choices:
            raise ValueError("one of " + ", ".join(f"'{choice}'" for choice in choices))
        return given.strip().lower()

    return parse


def amount(most_percent: float, example: str) -> Parser:
    def parse(given: Any) -> Amount:
        typed = str(given).strip()
        is_percent = typed.endswith("%")
        most = most_percent if is_percent else math.inf
        try:
            value = number(0, most, strict=True)(typed.removesuffix("%"))
        except ValueError:
            raise ValueError(f"a positive number or a percentage, such as {example}") from None
        return Amount(value, is_percent)

    return parse


def match(given: Any) -> Match:
    if isinstance(given, Mapping) and len(given) == 1:
        given = next(iter(given.items()))
    parts = given.split("=", 1) if isinstance(given, str) else as_list(given)
    if len(parts) != 2 or not all(str(part).strip() for part in parts):
        raise ValueError("written NAME=VALUE, such as action=click")
    return Match(text(parts[0]), text(parts[1]))


def matches(given: Any) -> tuple[Match, ...]:
    if isinstance(given, Mapping):
        given = list(given.items())
    return tuple(match(each) for each in as_list(given))


def named_values(given: Any) -> tuple[tuple[str, str], ...]:
    """NAME=VALUE,NAME=VALUE, or the same as a mapping or a list."""
    if isinstance(given, str):
        given = given.strip().removeprefix("{").removesuffix("}").split(",")
    return tuple((name, value) for name, value in matches(given))


def weights(given: Any) -> tuple[tuple[str, float], ...]:
    """Parse the weights of different arms. Some may be 0, but not all."""
    found = tuple(
        (arm, number(0, 1e12)(weight.removesuffix("%"))) for arm, weight in named_values(given)
    )
    is_distinct = len({arm.casefold() for arm, _ in found}) == len(found)
    if not (is_distinct and any(weight for _, weight in found)):
        raise ValueError("a weight for each variant")
    return found


def split(given: Any) -> tuple[tuple[str, float], ...]:
    try:
        found = weights(given)
    except ValueError:
        found = ()
    if len(found) < 2:
        raise ValueError("a weight for each variant, such as A=9,B=1")
    return found


def rates(given: Any) -> tuple[tuple[str, float], ...]:
    """Parse what one unit of each currency is worth."""
    try:
        found = tuple(
            (code, number(0, 1e12, strict=True)(rate)) for code, rate in named_values(given)
        )
        if len({code.casefold() for code, _ in found}) == len(found):
            return found
    except ValueError:
        pass
    raise ValueError("one positive rate for each currency, such as EUR=1.08,JPY=0.0067")


def unit(given: Any) -> str:
    """A unit is written into charts and pages, so it may hold nothing that they read as markup."""
    if not isinstance(given, str) or not re.fullmatch(
        r"([^\W\d_]|[$€£¥₹₩%°/ ]){1,12}", text(given)
    ):
        raise ValueError("a sign or a short word, such as $, ms or %")
    return text(given)


def interval(given: Any) -> tuple[float, float]:
    wanted = "two numbers, the lower first, such as 0,100"
    parts = given.split(",") if isinstance(given, str) else given
    try:
        low, high = (number()(part) for part in parts)
    except (TypeError, ValueError):
        raise ValueError(wanted) from None
    if low >= high:
        raise ValueError(wanted)
    return low, high


def moment(given: Any) -> str:
    typed = given.isoformat() if isinstance(given, date) else str(given).strip()
    for parse in (number(-1e9, 1e9), datetime.fromisoformat):
        try:
            parse(typed)
        except ValueError:
            continue
        return typed
    raise ValueError(
        "a date such as 2026-03-01, a time such as 2026-03-01T09:00, or a period number"
    )


def zone(given: Any) -> str:
    try:
        name = text(given)
        name = ZoneInfo("UTC" if name.upper() == "UTC" else name).key
        require_known(name)
        return name
    except (KeyError, ValueError, OSError):
        raise ValueError("a time zone's name, such as Europe/Paris or UTC") from None


def encoding(given: Any) -> str:
    try:
        "a".encode(text(given))
    except (LookupError, ValueError):
        raise ValueError("an encoding's name, such as utf-8, cp1252 or shift_jis") from None
    return text(given)


def written(value: Any) -> str:
    """A value from `to_dict`, as a flag would take it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, list):
        return ", ".join("=".join(map(written, as_list(each))) for each in value)
    if isinstance(value, dict):
        details = [f"{k} {written(v)}" for k, v in value.items() if k not in ("name", "role")]
        return f"{value['name']} ({'; '.join([value.get('role', 'info'), *details])})"
    return str(value)
