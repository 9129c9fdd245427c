"""Limits on a user's value in a period."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from abcore.plans.values import Amount, amount, number, without_thousands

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
