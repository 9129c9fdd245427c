"""One shard's sums, which add up over shards."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from abcore.base.arrays import Floats
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Products

EXTREME_USERS = 5
Addable = TypeVar("Addable", Floats, Moments, Products)


@dataclass(frozen=True, kw_only=True)
class Sums:
    """`Looks` explains the fields that it has too. Only the first three are always kept."""

    running: Moments
    """By arm and entry cohort. One cohort stands for all unless the metric needs them apart."""
    entered: Floats
    returning: Floats
    by_period: Moments | None = None
    """Of each period's values alone."""
    single: Floats | None = None
    """How many users have exactly one value in each period."""
    limits: Floats | None = None
    extremes: Floats | None = None
    by_age: Moments | None = None
    """By arm and stratum."""
    products: Products | None = None
    products_by_stratum: Products | None = None

    def __add__(self, other: "Sums") -> "Sums":
        limits = extremes = None
        if self.limits is not None and other.limits is not None:
            low, high = np.stack([self.limits, other.limits], axis=1)
            limits = np.array([low.min(), high.max()])
        if self.extremes is not None and other.extremes is not None:
            both = np.hstack([self.extremes, other.extremes])
            extremes = np.stack([extremes_of(values) for values in both])
        return Sums(
            running=self.running + other.running,
            entered=self.entered + other.entered,
            returning=self.returning + other.returning,
            by_period=_added(self.by_period, other.by_period),
            single=_added(self.single, other.single),
            limits=limits,
            extremes=extremes,
            by_age=_added(self.by_age, other.by_age),
            products=_added(self.products, other.products),
            products_by_stratum=_added(self.products_by_stratum, other.products_by_stratum),
        )


def _added(left: Addable | None, right: Addable | None) -> Addable | None:
    if left is None or right is None:
        return None
    return left + right


def extremes_of(values: Floats) -> Floats:
    """The few lowest and highest, in order and padded with NaN."""
    values = np.sort(values[~np.isnan(values)])
    if len(values) > 2 * EXTREME_USERS:
        return np.concatenate([values[:EXTREME_USERS], values[-EXTREME_USERS:]])
    return np.pad(values, (0, 2 * EXTREME_USERS - len(values)), constant_values=np.nan)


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
