"""The same steps, summed under many splits of their users at once.

Uncentred sums are linear in who belongs to a group, so one sparse product gives them for every
split. They lose digits where a variance collapses, and such steps go to the kernel, split by split.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from abcore.core.arrays import Floats, Ints, divide, previous
from abcore.stats.kernel import origin_of, sum_steps
from abcore.stats.moments import VALUE, Moments, StepFunctions, outer

_MOST_VALUES = 3
_MOST_GROUPS = 5
"""With more of either, the kernel is as quick."""
_CANCELLATION = 1e-5
_FEW_USERS = 20
"""No band opens on fewer, so their variance may lose its digits."""


class _Changes(NamedTuple):
    """What is added to each uncentred sum: by step, or by slot once they are added up."""

    users: Floats
    nonzero: Floats
    values: Floats
    entering: Floats
    """The values of users who are new."""
    squares: Floats
    cross: Floats
    """The old values times their changes."""


@dataclass(frozen=True, kw_only=True)
class Regrouping:
    steps: StepFunctions
    owner: Ints
    """For each user of the steps, this is the one whose place in a split decides the group."""
    cohort: Ints
    """This is the entry cohort of each user of the steps."""
    owners: int
    shape: tuple[int, int, int]
    """Groups, cohorts and looks."""

    def moments(self, splits: Ints) -> list[Moments]:
        """`splits` has a row of groups, by owner, for each of the results."""
        is_small = len(self.steps.values) <= _MOST_VALUES and self.shape[0] <= _MOST_GROUPS
        if not (is_small and self._keeps_digits):
            return [self._by_kernel(each) for each in splits]
        together = self._centred(self._by_slot(splits))
        return [together[place] for place in range(len(splits))]

    def _by_kernel(self, split: Ints) -> Moments:
        groups, cohorts, looks = self.shape
        cell = split[self.owner].astype(np.intp) * cohorts + self.cohort
        return sum_steps(self.steps, cell, groups * cohorts, looks).grouped(groups, cohorts)

    @cached_property
    def _origin(self) -> Floats:
        return np.array([origin_of(each) for each in self.steps.values.values()])

    @cached_property
    def _keeps_digits(self) -> bool:
        """Whether all the users' squares stay a fair share of the largest uncentred ones."""
        whole = sum_steps(self.steps, np.zeros(len(self.owner), int), 1, self.shape[2])[0]
        centred = np.diagonal(whole.squares, axis1=-2, axis2=-1)
        uncentred = centred + whole.users[:, None] * (whole.mean - self._origin) ** 2
        has_collapsed = centred < _CANCELLATION * np.maximum.accumulate(uncentred)
        return not has_collapsed[whole.users >= _FEW_USERS].any()

    @cached_property
    def _matrices(self) -> list[tuple[Any, tuple[int, ...]]]:
        """Each of `_Changes` has a matrix from owners to slots, and the shape of one change."""
        steps, (_, cohorts, looks) = self.steps, self.shape
        slot = self.cohort[steps.at.user] * looks + steps.at.look
        matrices = []
        for by_step in _changes(steps, self._origin):
            size = math.prod(by_step.shape[1:])
            flat = by_step.reshape(len(slot), size)
            step, place = np.nonzero(flat)
            cells = slot[step] * size + place, self.owner[steps.at.user[step]]
            shape = (cohorts * looks * size, self.owners)
            matrix = scipy.sparse.csc_array((flat[step, place], cells), shape)
            matrices.append((matrix, by_step.shape[1:]))
        return matrices

    def _by_slot(self, splits: Ints) -> _Changes:
        """Sum the changes into an array shaped (splits, groups, cohorts, looks, ...)."""
        belongs = splits[:, None] == np.arange(self.shape[0])[:, None]
        columns = belongs.reshape(-1, self.owners).T.astype(float, order="C")
        return _Changes._make(
            (matrix @ columns).T.copy().reshape(len(splits), *self.shape, *of_one)
            for matrix, of_one in self._matrices
        )

    def _centred(self, changes: _Changes) -> Moments:
        users, sums = changes.users.cumsum(-1), changes.values.cumsum(-2)
        squares = changes.squares.cumsum(-3)
        present, stayed = users[..., None], previous(users)[..., None]
        mean = divide(sums, present, 0)
        carried = divide(sums - changes.entering, stayed, 0)
        cross = previous(squares, axis=-3) + changes.cross
        cross -= outer(previous(sums, axis=-2), carried)
        squares -= outer(sums, mean)
        spread = np.einsum("...ii->...i", squares)
        np.maximum(spread, 0, out=spread)  # A view. Rounding may leave a sum just below 0.
        return Moments(
            names=tuple(self.steps.values),
            users=users,
            nonzero=changes.nonzero.cumsum(-1),
            mean=mean + (present > 0) * self._origin,
            squares=squares,
            cross=cross,
            carried=carried + (stayed > 0) * self._origin,
        )


def _changes(steps: StepFunctions, origin: Floats) -> _Changes:
    is_first = steps.at.is_first[:, None]
    new = np.stack(list(steps.values.values()), axis=1) - origin
    old = np.where(is_first, 0, previous(new, axis=0))
    is_nonzero = (steps.values[VALUE] != 0).astype(float)
    return _Changes(
        users=steps.at.is_first.astype(float),
        nonzero=is_nonzero - np.where(steps.at.is_first, 0, previous(is_nonzero)),
        values=new - old,
        entering=np.where(is_first, new, 0),
        squares=outer(new, new) - outer(old, old),
        cross=outer(old, new - old),
    )
