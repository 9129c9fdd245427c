"""The products between looks that give their covariance, and all that one shard adds up."""

from dataclasses import dataclass
from operator import add
from typing import Any, TypeVar

import numpy as np

from abcore.core.arrays import Floats, Ints, divide
from abcore.stats.moments import VALUE, Moments, joined_mean, outer

# Sums of products between any two of the first looks, which give the looks' covariance.

MOST_LOOKS = 120
_MOST_CELLS = 3_500_000
_FEW_VALUES = 6
_MOST_VALUES_AT_LOOKS = 360
ARRAYS = ("users", "between", "carried")


def reach(looks: int, *, arms: int, values: int, by_stratum: bool = False) -> int:
    """Give the number of first looks that get products. Later looks must not change it."""
    room = _MOST_CELLS / (arms * values**2)
    if values > _FEW_VALUES:  # Each user costs the square of the values at all those looks.
        looks = min(looks, _MOST_VALUES_AT_LOOKS // values)
    return min(looks, MOST_LOOKS, int(room ** (1 / 3 if by_stratum else 1 / 2)))


@dataclass(frozen=True, kw_only=True)
class Products:
    """What `Moments.cross` and `Moments.carried` hold, for every look s and every later one t.

    Leading axes are groups of users. What lies below the diagonal means nothing.
    """

    users: Floats
    """The users are counted in an array shaped (..., s)."""
    between: Floats
    """Centred products, over the users present at s. Shaped (..., s, t, values, values)."""
    carried: Floats
    """The mean of those users at t. Shaped (..., s, t, values)."""

    @staticmethod
    def of_unchanging(moments: Moments, looks: int) -> "Products":
        """Give the products of users whose values stay as they were at entry."""
        return Products(
            users=moments.users[..., :looks],
            between=np.repeat(moments.squares[..., :looks, None, :, :], looks, axis=-3),
            carried=np.repeat(moments.mean[..., :looks, None, :], looks, axis=-2),
        )

    @staticmethod
    def stack(parts: "list[Products]", axis: int) -> "Products":
        arrays = {name: np.stack([getattr(part, name) for part in parts], axis) for name in ARRAYS}
        return Products(**arrays)

    @property
    def count(self) -> int:
        return int(self.users.shape[-1])

    def arrays(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in ARRAYS}

    def __getitem__(self, index: Any) -> "Products":
        """Index the leading axes."""
        return Products(**{name: array[index] for name, array in self.arrays().items()})

    def grouped(self, *shape: int) -> "Products":
        """Split the first axis into several."""
        arrays = self.arrays().items()
        return Products(**{name: each.reshape(*shape, *each.shape[1:]) for name, each in arrays})

    def ungrouped(self) -> "Products":
        """Make the first two axes one."""
        arrays = self.arrays().items()
        return Products(**{name: each.reshape(-1, *each.shape[2:]) for name, each in arrays})

    def head(self, count: int) -> "Products":
        return Products(
            users=self.users[..., :count],
            between=self.between[..., :count, :count, :, :],
            carried=self.carried[..., :count, :count, :],
        )

    def __add__(self, other: "Products") -> "Products":
        users = self.users + other.users
        share = divide(other.users, users, 0)[..., None, None]
        gap = other.carried - self.carried
        gap_then = np.einsum("...ssv->...sv", gap)[..., None, :]
        of_gap = outer(self.users[..., None, None] * share * gap_then, gap)
        return Products(
            users=users,
            between=self.between + other.between + of_gap,
            carried=self.carried + share * gap,
        )

    def joined(self, firsts: Ints) -> "Products":
        """Pool runs of groups as `Moments.joined` does.

        Runs that start past the last group are left out.
        """
        firsts, users = firsts[firsts < self.users.shape[1]], self.users[..., None, None]
        carried, offset = joined_mean(self.carried, users, firsts)
        offset_then = np.einsum("...ssv->...sv", offset)[..., None, :]
        return Products(
            users=np.add.reduceat(self.users, firsts, 1),
            between=np.add.reduceat(self.between + outer(users * offset_then, offset), firsts, 1),
            carried=carried,
        )

    def weighted(self, weights: Floats) -> Floats:
        """The products of one number a user. `weights` are shaped (..., looks, values)."""
        weights = weights[..., : self.count, :]
        found: Floats = np.einsum("...si,...stij,...tj->...st", weights, self.between, weights)
        return found

    def moments(self, names: tuple[str, ...], nonzero: Floats) -> Moments:
        """Give the moments of the same looks, which lie on the diagonal and just above it."""
        look = np.arange(self.count)
        before = np.maximum(look - 1, 0)
        cross, carried = self.between[..., before, look, :, :], self.carried[..., before, look, :]
        cross[..., 0, :, :] = carried[..., 0, :] = 0
        return Moments(
            names=names,
            users=self.users,
            nonzero=nonzero,
            mean=self.carried[..., look, look, :],
            squares=self.between[..., look, look, :, :],
            cross=cross,
            carried=carried,
        )


def symmetric(upper: Floats) -> Floats:
    """The whole matrix, from its diagonal and what lies above."""
    return np.triu(upper) + np.triu(upper, 1).swapaxes(-1, -2)


# One shard's sums, which add up over shards.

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
    """`Statistics` explains the fields that it has too. Only the first three are always kept."""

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
    first_and_later: Moments | None = None
    """These moments are by arm and stratum."""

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
            first_and_later=_added(self.first_and_later, other.first_and_later),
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
