"""Values with a notation of their own: caps, funnels, durations, ramps and fixed plans."""

import csv
import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from abcore.config import values as v
from abcore.config.values import Amount, Whole, amount, number, without_thousands
from abcore.core.limits import MAX_LOOKS, MAX_STEPS

# Limits on a user's value in a period.

_WANTED_WITH_LOW = (
    "a low and a high limit, such as -100,500 or 0.1%,99.9%. The low one cannot be above 0, the "
    "value of a user who does nothing"
)
_HIGH = amount(100, "500 or 99.9%")


class Limits(NamedTuple):
    """A cap as numbers. None is no limit."""

    low: float | None = None
    high: float | None = None


NO_LIMITS = Limits()


@dataclass(frozen=True)
class Cap:
    """A percentage is a percentile of the non-zero values."""

    low: Amount | None
    high: Amount | None

    @staticmethod
    def at(limits: Limits) -> "Cap":
        return Cap(*(None if each is None else Amount(each) for each in limits))

    @property
    def has_percentile(self) -> bool:
        return any(each and each.is_percent for each in (self.low, self.high))

    def __str__(self) -> str:
        return f"{self.low},{self.high or ''}" if self.low else str(self.high)


def cap(given: Any) -> Cap:
    """HIGH, or LOW,HIGH, where HIGH may be left out."""
    sides = (
        list(given) if isinstance(given, list | tuple) else without_thousands(str(given)).split(",")
    )
    if isinstance(given, str) and given.strip().startswith("-"):  # -100,500 is two numbers.
        sides = given.split(",")
    if len(sides) == 1 and not str(sides[0]).strip().startswith("-"):
        return Cap(None, _HIGH(sides[0]))
    try:
        low, high = (str(side).strip() for side in [*sides, ""][: max(len(sides), 2)])
        found = Cap(_low(low), _HIGH(high) if high else None)
    except ValueError:
        raise ValueError(_WANTED_WITH_LOW) from None
    if found.low and found.high and found.high.is_percent and found.low.value >= found.high.value:
        raise ValueError(_WANTED_WITH_LOW)
    return found


def _low(typed: str) -> Amount:
    return _HIGH(typed) if typed.endswith("%") else Amount(number(most=0)(typed))


# A funnel as a plan states it.

_A_FUNNEL = f"a column and 2 to {MAX_STEPS} different steps, such as event=cart,address,pay"


@dataclass(frozen=True)
class FunnelSteps:
    """The labels of one column that a user must pass, in order."""

    column: str
    labels: tuple[str, ...]

    def __str__(self) -> str:
        """A label that holds a comma is quoted, as in a CSV file."""
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(self.labels)
        return f"{self.column}={line.getvalue()}"


def steps_as_typed(given: Any) -> FunnelSteps:
    """Read any number of steps from COL=A,B,C, or from a mapping of one column to its steps."""
    if isinstance(given, Mapping) and len(given) == 1:
        ((column, labels),) = given.items()
    else:
        column, _, labels = v.text(given).partition("=")
    if isinstance(labels, str):
        labels = next(csv.reader([labels], skipinitialspace=True), [])
    return FunnelSteps(v.text(column), v.texts(labels))


def funnel(given: Any) -> FunnelSteps:
    try:
        found = steps_as_typed(given)
    except (ValueError, csv.Error):
        raise ValueError(_A_FUNNEL) from None
    different = {label.casefold() for label in found.labels}
    if not 2 <= len(different) == len(found.labels) <= MAX_STEPS:
        raise ValueError(_A_FUNNEL)
    return found


# How long a window or a delay lasts: calendar periods, or hours and days from a user's entry.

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


# Planned changes of the traffic split, as a user writes them.

_MOST_CHANGES = 100
_A_SPLIT_CHANGE = "a date and each variant's weight from then on, such as 2026-03-07:A=3,B=1"
_MOMENT = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?|-?\d+"
_WEIGHT = re.compile(r"\s*(.+?)\s*=\s*([^,=]+?)\s*(?:,|$)")


@dataclass(frozen=True)
class SplitChange:
    """From a date, time or period on, new users are split so. An arm left out gets none."""

    moment: str
    weights: tuple[tuple[str, float], ...]

    def __str__(self) -> str:
        weights = ",".join(f"{arm}={weight:.15g}" for arm, weight in self.weights)
        return f"{self.moment}:{weights}"


def split_changes(given: Any) -> tuple[SplitChange, ...]:
    """Texts, alone or with semicolons between them, or a mapping of moments to splits."""
    try:
        found = tuple(_split_change(moment, weights) for moment, weights in _pairs(given))
    except (ValueError, TypeError):
        raise ValueError(_A_SPLIT_CHANGE) from None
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
            raise ValueError(_A_SPLIT_CHANGE)
        pairs.append((parts[1], _WEIGHT.findall(parts[2])))
    return pairs


def _split_change(moment: Any, weights: Any) -> SplitChange:
    written = v.moment(moment)
    if not re.fullmatch(_MOMENT, written):
        raise ValueError(_A_SPLIT_CHANGE)
    return SplitChange(written, v.weights(weights))


# The record that a plan's settings were fixed before its experiment began.

OF_THE_METRIC = (
    *("value", "event", "denominator", "metric", "window", "complete_windows", "cap"),
    *("funnel", "trigger", "delay", "covariate", "filter", "once_per", "at_least"),
)
FIXED_SETTINGS = ("horizon", "alpha", "margin", "control_share", "goal", *OF_THE_METRIC)
_A_RECORD = "as abcore wrote it, with the time under 'at'. Take it out, or make the plan again"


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
        raise ValueError(_A_RECORD)
    try:
        at = datetime.fromisoformat(str(given["at"]))
        at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (KeyError, ValueError, OverflowError):
        raise ValueError(_A_RECORD) from None
    settings = tuple((name, given[name]) for name in FIXED_SETTINGS if name in given)
    if not all(isinstance(value, str | int | float) for _, value in settings):
        raise ValueError(_A_RECORD)
    return Fixed(at, settings)
