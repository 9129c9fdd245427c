"""One shard's sums, which add up over shards."""

from dataclasses import dataclass
from operator import add
from typing import TypeVar

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Products

EXTREME_USERS = 5
Addable = TypeVar("Addable", Floats, Moments, Products)


@dataclass(frozen=True)
class Extremes:
    """The few lowest and highest users, in order of value."""

    values: Floats
    keys: Ints

    @staticmethod
    def of(values: Floats, keys: Ints) -> "Extremes":
        chosen = np.flatnonzero(~np.isnan(values))
        if len(chosen) > 2 * EXTREME_USERS:
            ordered = np.sort(values[chosen])
            lowest = np.flatnonzero(values <= ordered[EXTREME_USERS - 1])
            highest = np.flatnonzero(values >= ordered[-EXTREME_USERS])
            chosen = np.concatenate([_first(lowest, values), _first(highest, -values)])
        chosen = chosen[np.argsort(values[chosen])]
        return Extremes(values[chosen], keys[chosen])

    def __add__(self, other: "Extremes") -> "Extremes":
        values = np.concatenate([self.values, other.values])
        return Extremes.of(values, np.concatenate([self.keys, other.keys]))

    @property
    def padded(self) -> Floats:
        missing = 2 * EXTREME_USERS - len(self.values)
        return np.pad(self.values, (0, missing), constant_values=np.nan)


def _first(users: Ints, values: Floats) -> Ints:
    return users[np.argsort(values[users], kind="stable")[:EXTREME_USERS]]


@dataclass(frozen=True, kw_only=True)
class Sums:
    """`Looks` explains the fields that it has too. Only the first three are always kept."""

    running: Moments
    """These moments are by arm and entry cohort.

    One cohort stands for all unless the metric needs them apart.
    """
    entered: Floats
    returning: Floats
    by_period: Moments | None = None
    """These are the moments of each period's values alone."""
    single: Floats | None = None
    """This counts the users who have exactly one value in each period."""
    limits: Floats | None = None
    extremes: tuple[Extremes, ...] = ()
    """These are each arm's most extreme users."""
    by_age: Moments | None = None
    """These are the moments of each age, by arm and stratum."""
    products: Products | None = None
    products_by_stratum: Products | None = None

    def __add__(self, other: "Sums") -> "Sums":
        limits = None
        if self.limits is not None and other.limits is not None:
            low, high = np.stack([self.limits, other.limits], axis=1)
            limits = np.array([low.min(), high.max()])
        return Sums(
            running=self.running + other.running,
            entered=self.entered + other.entered,
            returning=self.returning + other.returning,
            by_period=_added(self.by_period, other.by_period),
            single=_added(self.single, other.single),
            limits=limits,
            extremes=tuple(map(add, self.extremes, other.extremes)),
            by_age=_added(self.by_age, other.by_age),
            products=_added(self.products, other.products),
            products_by_stratum=_added(self.products_by_stratum, other.products_by_stratum),
        )


def _added(left: Addable | None, right: Addable | None) -> Addable | None:
    if left is None or right is None:
        return None
    return left + right


def within_squares(totals: Moments, by_period: Moments, age: Floats) -> Floats:
    """Squares about the period means, less what users' own means explain.

    `totals` and `age` are by entry cohort.
    """
    period_means = by_period.mean_of(VALUE)[..., None, :]
    expected = np.where(totals.users > 0, period_means, 0).cumsum(-1)
    offset = totals.mean_of(VALUE) - expected
    between = (totals.squares_of(VALUE) + totals.users * offset**2) / age
    within: Floats = np.maximum(by_period.squares_of(VALUE).cumsum(-1) - between.sum(-2), 0)
    return within
