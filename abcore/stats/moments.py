"""Users' values over time, and the centred sums that they are reduced to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints, divide, previous, sorting_order
from abcore.core.work import Memo

# Users' values over time, kept only where they change.


@dataclass(frozen=True, eq=False)
class Steps:
    """The looks at which each user appears or changes, sorted by user and look."""

    user: Ints
    look: Ints
    memo: Memo = field(default_factory=Memo, init=False)
    """Metrics that have the same steps share here whatever does not depend on their values."""

    @cached_property
    def is_first(self) -> Bools:
        first: Bools = self.user != previous(self.user, -1)
        return first

    @cached_property
    def is_last(self) -> Bools:
        return np.roll(self.is_first, -1)

    @cached_property
    def firsts(self) -> Ints:
        """This is the place of each user's first step."""
        return np.flatnonzero(self.is_first)

    @cached_property
    def counts(self) -> Ints:
        """This is each user's number of steps."""
        return np.diff(self.firsts, append=len(self.user))

    def until(self, looks: int) -> Ints:
        """Give the look at which each step is replaced, or `looks` if it never is."""
        return np.where(self.is_last, looks, np.roll(self.look, -1))

    @cached_property
    def rounds(self) -> list[Ints]:
        """These are users' first steps, then their second ones, and so on.

        Users with the most steps come first, so each round has the first users of the one before.
        """
        longest_first = self.firsts[sorting_order(self.counts.max(initial=0) - self.counts)]
        with_more = len(self.counts) - np.bincount(self.counts, minlength=2).cumsum()[:-1]
        return [longest_first[:users] + place for place, users in enumerate(with_more.tolist())]


@dataclass(frozen=True)
class StepFunctions:
    """Each of the named values has a number for every step."""

    at: Steps
    values: Mapping[str, Floats]

    def only(self, chosen: Bools | Ints | slice) -> "StepFunctions":
        values = {name: each[chosen] for name, each in self.values.items()}
        return StepFunctions(Steps(self.at.user[chosen], self.at.look[chosen]), values)

    def with_values(self, values: Mapping[str, Floats]) -> "StepFunctions":
        """With these added, or in place of those of the same names."""
        return replace(self, values={**self.values, **values})

    def with_looks(self, look: Ints) -> "StepFunctions":
        return replace(self, at=Steps(self.at.user, look))

    def accumulated(self, combine: Callable[[Floats, Floats], Floats] = np.add) -> "StepFunctions":
        """Give each user's running sums. No sum passes between users, so none inherits rounding.

        `combine` may take the place of adding. It is given the values so far, and the next ones.
        """
        totals = {name: each.astype(float) for name, each in self.values.items()}
        firsts, *later = self.at.rounds
        for total in totals.values():
            so_far = total[firsts]
            for rows in later:
                so_far = total[rows] = combine(so_far[: len(rows)], total[rows])
        return replace(self, values=totals)


# Centred sums of a short vector of named values, and how they combine.

VALUE = "value"
"""The one name that every vector has."""
DENOMINATOR = "denominator"
"""Where a vector has this value, the metric is the ratio of the two totals."""
ARRAYS = ("users", "nonzero", "mean", "squares", "cross", "carried")


def outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None] * right[..., None, :]


@dataclass(frozen=True, kw_only=True)
class Moments:
    """Sums for each look, the last axis of `users`. Earlier axes are arms, cohorts or runs.

    A user has one number for each of `names`, so means end in one more axis, and sums of products
    in two. Where there is no user, everything is 0.
    """

    names: tuple[str, ...] = (VALUE,)
    users: Floats
    nonzero: Floats
    """Users whose VALUE is not 0."""
    mean: Floats
    squares: Floats
    """Centred sums of products."""
    cross: Floats
    """The same of the look before (rows) with this one (columns), over the users present then."""
    carried: Floats
    """This look's mean over the users present at the look before. Pooling `cross` needs it."""

    @staticmethod
    def of_one_value(
        *,
        users: Floats,
        nonzero: Floats,
        mean: Floats,
        squares: Floats,
        cross: Floats | None = None,
    ) -> "Moments":
        """Make moments from arrays shaped like `users`.

        Without `cross`, the looks' correlation is unknown.
        """
        if cross is None:
            cross = np.full(users.shape, np.nan)
        return Moments(
            users=users,
            nonzero=nonzero,
            mean=mean[..., None],
            squares=squares[..., None, None],
            cross=cross[..., None, None],
            carried=mean[..., None],
        )

    def mean_of(self, name: str) -> Floats:
        return self.mean[..., self.names.index(name)]

    def squares_of(self, name: str) -> Floats:
        place = self.names.index(name)
        return self.squares[..., place, place]

    def vector(self, by_name: Mapping[str, Floats | float], otherwise: float) -> Floats:
        """An array shaped like `mean`."""
        vector = np.full(self.mean.shape, float(otherwise))
        for name, values in by_name.items():
            vector[..., self.names.index(name)] = values
        return vector

    def arrays(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in ARRAYS}

    def with_names(self, names: tuple[str, ...]) -> "Moments":
        """With these values, of which any that it lacks are 0 for every user."""
        if names == self.names:
            return self
        placing = np.equal.outer(names, self.names).astype(float)
        return replace(
            self,
            names=names,
            mean=self.mean @ placing.T,
            squares=placing @ self.squares @ placing.T,
            cross=placing @ self.cross @ placing.T,
            carried=self.carried @ placing.T,
        )

    def mapped(self, function: Callable[[Floats], Floats]) -> "Moments":
        arrays = {name: function(array) for name, array in self.arrays().items()}
        return Moments(names=self.names, **arrays)

    def __getitem__(self, index: Any) -> "Moments":
        """Index the leading axes."""
        return self.mapped(lambda array: array[index])

    def head(self, count: int) -> "Moments":
        """Keep only the first looks."""
        return self[(*[slice(None)] * (self.users.ndim - 1), slice(count))]

    def grouped(self, *shape: int) -> "Moments":
        """Split the first axis into several."""
        return self.mapped(lambda array: array.reshape(*shape, *array.shape[1:]))

    @staticmethod
    def stack(parts: Sequence["Moments"], axis: int = 0) -> "Moments":
        arrays = {name: np.stack([getattr(part, name) for part in parts], axis) for name in ARRAYS}
        return Moments(names=parts[0].names, **arrays)

    def __add__(self, other: "Moments") -> "Moments":
        """Pool two groups, by a shorter formula than `pooled` uses."""
        users = self.users + other.users
        share = divide(other.users, users, 0)[..., None]
        weight = self.users[..., None] * share
        gap, carried_gap = other.mean - self.mean, other.carried - self.carried
        weighted_gap = weight * gap
        return Moments(
            names=self.names,
            users=users,
            nonzero=self.nonzero + other.nonzero,
            mean=self.mean + share * gap,
            squares=self.squares + other.squares + outer(weighted_gap, gap),
            cross=self.cross + other.cross + outer(previous(weighted_gap, axis=-2), carried_gap),
            carried=self.carried + previous(share, axis=-2) * carried_gap,
        )

    def pooled(self, axis: int) -> "Moments":
        """The sums over all the users along one leading axis."""
        if self.users.shape[axis] == 1:
            return self.mapped(lambda array: array.squeeze(axis))
        users = self.users[..., None]
        users_before = previous(self.users)[..., None]
        mean, offset = _pooled_mean(self.mean, users, axis)
        carried, carried_offset = _pooled_mean(self.carried, users_before, axis)
        between = outer(users * offset, offset)
        between_looks = outer(users_before * previous(offset, axis=-2), carried_offset)
        return Moments(
            names=self.names,
            users=self.users.sum(axis),
            nonzero=self.nonzero.sum(axis),
            mean=mean,
            squares=(self.squares + between).sum(axis),
            cross=(self.cross + between_looks).sum(axis),
            carried=carried,
        )

    def joined(self, firsts: Ints) -> "Moments":
        """Pool along the second axis, for each run of groups that starts at `firsts`."""
        users, users_before = self.users[..., None], previous(self.users)[..., None]
        mean, offset = joined_mean(self.mean, users, firsts)
        carried, carried_offset = joined_mean(self.carried, users_before, firsts)
        between = outer(users * offset, offset)
        between_looks = outer(users_before * previous(offset, axis=-2), carried_offset)
        return Moments(
            names=self.names,
            users=np.add.reduceat(self.users, firsts, 1),
            nonzero=np.add.reduceat(self.nonzero, firsts, 1),
            mean=mean,
            squares=np.add.reduceat(self.squares + between, firsts, 1),
            cross=np.add.reduceat(self.cross + between_looks, firsts, 1),
            carried=carried,
        )

    def scaled(self, name: str, by: Floats) -> "Moments":
        """The same users, with one of their values multiplied by a factor for each look."""
        factor = self.vector({name: by}, otherwise=1)
        return replace(
            self,
            mean=self.mean * factor,
            squares=self.squares * outer(factor, factor),
            cross=self.cross * outer(previous(factor, axis=-2), factor),
            carried=self.carried * factor,
        )


def _pooled_mean(means: Floats, weights: Floats, axis: int) -> tuple[Floats, Floats]:
    """The weighted mean, and each group's distance from it."""
    shares = divide(weights, weights.sum(axis, keepdims=True), 0)
    mean = (shares * means).sum(axis, keepdims=True)
    return mean.squeeze(axis), np.where(weights > 0, means - mean, 0)


def joined_mean(means: Floats, weights: Floats, firsts: Ints) -> tuple[Floats, Floats]:
    """The weighted mean of each run along the second axis, and each group's distance from it."""
    lengths = np.diff(firsts, append=means.shape[1])
    shares = divide(weights, np.add.reduceat(weights, firsts, 1).repeat(lengths, 1), 0)
    mean = np.add.reduceat(shares * means, firsts, 1)
    return mean, np.where(weights > 0, means - mean.repeat(lengths, 1), 0)
