"""The kernel, which sums users' values at every look in time proportional to their changes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints, divide, previous
from abcore.stats.moments import VALUE, Moments, StepFunctions, outer

# Each look's sums are centred on its own mean before anything is squared. Users without a row at a
# look ("idle" ones) are never visited: their part follows from the sums of the look before, less
# the part of the users who changed.

_FEW_VALUES = 6
_CANCELLATION = 1e-6
"""A running sum of squares that has fallen to this share of its peak has lost too many digits."""


class _Grid:
    """Where each step falls among the groups and looks, and how many users each of those has."""

    def __init__(self, steps: StepFunctions, group_of_user: Ints, groups: int, looks: int) -> None:
        self.shape = (groups, looks)
        self.slot = group_of_user[steps.at.user].astype(np.intp) * looks + steps.at.look
        self.changes = np.flatnonzero(~steps.at.is_first)
        self.replaced = self.changes - 1
        self.change_slot = self.slot[self.changes]
        changed = self.over_changes()
        joined = self.over_steps() - changed
        self.users = joined.cumsum(1)
        self.stayed = self.users - joined
        self.idle = self.stayed - changed

    def over_steps(self, weights: Floats | Bools | None = None) -> Floats:
        return total_by_slot(self.slot, weights, self.shape)

    def over_changes(self, weights: Floats | Bools | None = None) -> Floats:
        return total_by_slot(self.change_slot, weights, self.shape)


@dataclass(frozen=True, kw_only=True)
class _Centred:
    """One of the values, about its mean at each look."""

    mean: Floats
    carried: Floats
    new: Floats
    """This is each step's value, less that look's mean."""
    old: Floats
    """This is the value that each change replaces, less the mean of the look before."""
    idle_sum: Floats
    """This is the sum of the idle users' values, about the mean of the look before."""
    drift: Floats
    """The mean of the look before, less this one's."""


def total_by_slot(slot: Ints, weights: Floats | Bools | None, shape: tuple[int, ...]) -> Floats:
    """The weights, or the count, that fall in each place of an array of this shape."""
    return np.bincount(slot, weights, math.prod(shape)).astype(float, copy=False).reshape(shape)


def sum_steps(steps: StepFunctions, group_of_user: Ints, groups: int, looks: int) -> Moments:
    """Moments shaped (groups, looks)."""
    grid = _Grid(steps, group_of_user, groups, looks)
    centred = [_centred(grid, values) for values in steps.values.values()]
    squares, cross = _products(grid, centred)
    is_nonzero = steps.values[VALUE] != 0
    became_nonzero = grid.over_steps(is_nonzero) - grid.over_changes(is_nonzero[grid.replaced])
    moments = Moments(
        names=tuple(steps.values),
        users=grid.users,
        nonzero=became_nonzero.cumsum(1),
        mean=np.stack([each.mean for each in centred], axis=-1),
        squares=squares,
        cross=cross,
        carried=np.stack([each.carried for each in centred], axis=-1),
    )
    _recompute_cancelled(moments, steps, grid)
    return moments


def _centred(grid: _Grid, values: Floats) -> _Centred:
    origin = origin_of(values)
    if origin:
        values = values - origin
    before = values[grid.replaced]
    lost = grid.over_changes(before)
    sums = (grid.over_steps(values) - lost).cumsum(1)
    mean = divide(sums, grid.users, 0)
    mean_before = previous(mean)
    carried_sums = previous(sums) - lost + grid.over_changes(values[grid.changes])
    old = before - mean_before.ravel()[grid.change_slot]
    return _Centred(
        mean=mean + np.where(grid.users > 0, origin, 0),
        carried=divide(carried_sums, grid.stayed, 0) + np.where(grid.stayed > 0, origin, 0),
        new=values - mean.ravel()[grid.slot],
        old=old,
        idle_sum=-grid.over_changes(old),
        drift=np.where(grid.idle > 0, mean_before - mean, 0),
    )


def origin_of(values: Floats) -> float:
    """A shift that takes a large common offset out of the sums. For ordinary values it is 0."""
    if not values.size:
        return 0.0
    low, high = values.min(), values.max()
    return float(low) if high - low < abs(low) else 0.0


def _products(grid: _Grid, values: Sequence[_Centred]) -> tuple[Floats, Floats]:
    """Give the centred products of every two values at each look, and with the first a look
    earlier.
    """
    new, old = [each.new for each in values], [each.old for each in values]
    idle_sum = np.stack([each.idle_sum for each in values], axis=-1)
    drift = np.stack([each.drift for each in values], axis=-1)
    gained = _products_by_slot(grid.slot, new, new, grid.shape)
    lost = _products_by_slot(grid.change_slot, old, old, grid.shape)
    moved = outer(idle_sum, drift) + outer(drift, idle_sum)
    moved += outer(grid.idle[..., None] * drift, drift)
    squares = (gained - lost + moved).cumsum(1)
    of_idle = previous(squares, axis=1) - lost + outer(idle_sum, drift)
    changed = [each[grid.changes] for each in new]
    return squares, _products_by_slot(grid.change_slot, old, changed, grid.shape) + of_idle


def _products_by_slot(
    slot: Ints, left: Sequence[Floats], right: Sequence[Floats], shape: tuple[int, int]
) -> Floats:
    """Sum products into (*shape, values, values).

    With many values, sorting the steps by slot pays.
    """
    size = len(left)
    found = np.zeros((math.prod(shape), size, size))
    if size <= _FEW_VALUES:
        for i, j in np.ndindex(size, size):
            found[:, i, j] = np.bincount(slot, left[i] * right[j], len(found))
    else:
        order = np.argsort(slot)
        rows, columns = (np.stack(each, axis=1)[order] for each in (left, right))
        ends = np.searchsorted(slot[order], np.arange(len(found) + 1))
        for place in np.flatnonzero(np.diff(ends)):
            own = slice(ends[place], ends[place + 1])
            found[place] = rows[own].T @ columns[own]
    return found.reshape(*shape, size, size)


def _recompute_cancelled(moments: Moments, steps: StepFunctions, grid: _Grid) -> None:
    """Redo the looks after a variance collapsed: a huge order was refunded, or all converted."""
    spread = np.diagonal(moments.squares, axis1=-2, axis2=-1)
    has_collapsed = spread < _CANCELLATION * np.maximum.accumulate(spread, axis=1)
    doubtful = np.asarray(has_collapsed.any(axis=-1))
    if not doubtful.any():
        return
    looks = grid.shape[1]
    group = grid.slot // looks
    values = np.stack(list(steps.values.values()))
    until = steps.at.until(looks)
    for look in np.flatnonzero(doubtful.any(axis=0)):
        current = np.flatnonzero((steps.at.look <= look) & (look < until))
        for index in np.flatnonzero(doubtful[:, look]):
            rows = current[group[current] == index]
            _recompute(moments[index, look], values, rows, steps.at.look[rows] == look, steps)


def _recompute(
    at: Moments, values: Floats, rows: Ints, is_new: Bools, steps: StepFunctions
) -> None:
    """Overwrite one group's sums at one look, from the rows that stand then."""
    now = values[:, rows]
    at.mean[:] = now[:, 0] + (now - now[:, :1]).mean(axis=1)
    centred = now - at.mean[:, None]
    at.squares[:] = centred @ centred.T
    stayed = ~(is_new & steps.at.is_first[rows])
    if stayed.any():
        before = values[:, (rows - is_new)[stayed]]
        at.cross[:] = (before - before.mean(axis=1, keepdims=True)) @ centred[:, stayed].T
        at.carried[:] = now[:, stayed].mean(axis=1)


def sum_sparse(value: Floats, slot: Ints, users: Floats) -> Moments:
    """Moments of values that stand alone at each look. Users who have no row count as 0."""
    mean = divide(total_by_slot(slot, value, users.shape), users, 0)
    of_rows = total_by_slot(slot, (value - mean.ravel()[slot]) ** 2, users.shape)
    without_row = users - total_by_slot(slot, None, users.shape)
    return Moments.of_one_value(
        users=users,
        nonzero=total_by_slot(slot, value != 0, users.shape),
        mean=mean,
        squares=of_rows + without_row * mean**2,
    )


# The kernel's sums for simulated runs in which every user has a value in every period.
#
# With no idle users to pass over, whole-array arithmetic is several times faster than
# `sum_steps`, and a test holds the two equal.


def sum_panel(
    periods: Iterable[Floats], entry: Floats, *, runs: int, looks: int, with_within: bool
) -> tuple[Moments, Floats]:
    """One arm's moments of users' means per period, and its within-user squares, by run and look.

    `entry` is each user's first period, from 0 and in order. Each period's values are shaped
    (runs, users so far).
    """
    users, nonzero, mean, squares, cross, within = np.zeros((6, runs, looks))
    totals, residuals = np.zeros((2, runs, len(entry)))
    before = np.zeros((runs, 0))
    period_squares = np.zeros(runs)
    for look, values in enumerate(periods):
        count = values.shape[1]
        age = look + 1 - entry[:count]
        totals[:, :count] += values
        centred = totals[:, :count] / age
        users[:, look] = nonzero[:, look] = count
        if (is_zero := centred == 0).any():
            nonzero[:, look] -= is_zero.sum(1)
        mean[:, look] = centred.sum(1) / max(count, 1)
        centred -= mean[:, look, None]
        squares[:, look] = np.vecdot(centred, centred)
        cross[:, look] = np.vecdot(before, centred[:, : before.shape[1]])
        before = centred
        if with_within:
            residual = values - values.sum(1, keepdims=True) / max(count, 1)
            residuals[:, :count] += residual
            period_squares += np.vecdot(residual, residual)
            explained = np.vecdot(residuals[:, :count] / age, residuals[:, :count])
            within[:, look] = np.maximum(period_squares - explained, 0)
    moments = Moments.of_one_value(
        users=users, nonzero=nonzero, mean=mean, squares=squares, cross=cross
    )
    return moments, within
