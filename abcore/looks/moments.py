"""Centred sums of a short vector of values, and how they combine."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from abcore.arrays import Floats, divide, previous


def outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, None] * right[..., None, :]


@dataclass(frozen=True)
class Moments:
    """Sums for each look, the last axis of `users`. Axes before it are groups: arms, cohorts, simulated runs.

    A user's value is a vector of d numbers (the metric, then any denominator and covariate), so means end in an
    axis of d, and sums of products in two. Where there is no user, everything is 0.
    """

    users: Floats
    nonzero: Floats
    mean: Floats
    squares: Floats
    """Centred sums of products."""
    cross: Floats
    """Centred sums of products of the look before (rows) with this one (columns), over the users present then."""
    carried: Floats
    """This look's mean over the users present at the look before. Pooling `cross` needs it."""

    def arrays(self) -> list[Floats]:
        return [getattr(self, each.name) for each in fields(self)]

    def __getitem__(self, index: Any) -> "Moments":
        """Index the leading axes."""
        return Moments(*(array[index] for array in self.arrays()))

    def grouped(self, *shape: int) -> "Moments":
        """Split the first axis into several."""
        return Moments(*(array.reshape(*shape, *array.shape[1:]) for array in self.arrays()))

    @staticmethod
    def stack(parts: Sequence["Moments"], axis: int = 0) -> "Moments":
        return Moments(*(np.stack(arrays, axis) for arrays in zip(*(part.arrays() for part in parts), strict=True)))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments.stack([self, other]).pooled(0)

    def pooled(self, axis: int) -> "Moments":
        """The sums over all the users along one leading axis."""
        users, users_before = self.users[..., None], previous(self.users)[..., None]
        mean, offset = _pooled_mean(self.mean, users, axis)
        carried, carried_offset = _pooled_mean(self.carried, users_before, axis)
        return Moments(
            self.users.sum(axis),
            self.nonzero.sum(axis),
            mean,
            (self.squares + outer(users * offset, offset)).sum(axis),
            (self.cross + outer(users_before * previous(offset, axis=-2), carried_offset)).sum(axis),
            carried,
        )

    def scaled(self, factor: Floats) -> "Moments":
        """The same users, with each look's values multiplied by `factor`, which is shaped like `mean`."""
        return Moments(
            self.users,
            self.nonzero,
            self.mean * factor,
            self.squares * outer(factor, factor),
            self.cross * outer(previous(factor, axis=-2), factor),
            self.carried * factor,
        )

    @staticmethod
    def of_independent_looks(users: Floats, nonzero: Floats, mean: Floats, squares: Floats) -> "Moments":
        """Scalar sums for which it is unknown how looks are correlated."""
        unknown = np.full((*users.shape, 1, 1), np.nan)
        return Moments(users, nonzero, mean[..., None], squares[..., None, None], unknown, mean[..., None])


def _pooled_mean(means: Floats, weights: Floats, axis: int) -> tuple[Floats, Floats]:
    """The weighted mean, and each group's distance from it."""
    mean = (divide(weights, weights.sum(axis, keepdims=True), 0) * means).sum(axis, keepdims=True)
    return mean.squeeze(axis), np.where(weights > 0, means - mean, 0)
