"""The kernel: per-look sums from the changes to users' values, in time proportional to the number of changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.arrays import Bools, Floats, Ints, divide, previous
from abcore.looks.moments import Moments

# A running sum of squares that has fallen to this share of its peak has lost too many digits to trust.
_CANCELLATION = 1e-6


@dataclass(frozen=True)
class Steps:
    """Users' values over time: a row for each look at which a user appears or changes, sorted by user and look."""

    user: Ints
    look: Ints
    value: Floats
    """Shaped (d, rows)."""

    @cached_property
    def is_first(self) -> Bools:
        first: Bools = self.user != previous(self.user, -1)
        return first

    @cached_property
    def is_last(self) -> Bools:
        return np.roll(self.is_first, -1)


def sum_steps(steps: Steps, group_of_user: Ints, groups: int, looks: int) -> Moments:
    """Moments shaped (groups, looks).

    Each look's sums are centred on its own mean before anything is squared. Users without a row at a look are never
    visited: their part follows from the sums of the look before, less the part of the users who changed.
    """
    size = len(steps.value)
    slot = group_of_user[steps.user].astype(np.intp) * looks + steps.look
    old_rows = np.flatnonzero(~steps.is_first) - 1
    old_slot = slot[old_rows + 1]

    def total(slots: Ints, weights: Floats | Bools | None = None) -> Floats:
        return np.bincount(slots, weights, groups * looks).astype(float).reshape(groups, looks)

    changed = total(old_slot)
    joined = total(slot) - changed
    users = joined.cumsum(1)
    idle = users - joined - changed
    is_nonzero = steps.value[0] != 0
    nonzero = (total(slot, is_nonzero) - total(old_slot, is_nonzero[old_rows])).cumsum(1)

    origin = _origin(steps.value)
    values = steps.value - origin[:, None]
    mean, carried = np.zeros((2, groups, looks, size))
    new, old, idle_sum, drift = [], [], [], []
    for i, value in enumerate(values):
        before = value[old_rows]
        lost = total(old_slot, before)
        sums = (total(slot, value) - lost).cumsum(1)
        now = mean[..., i] = divide(sums, users, 0)
        then = previous(now)
        carried[..., i] = divide(previous(sums) - lost + total(old_slot, value[old_rows + 1]), users - joined, 0)
        new.append(value - now.ravel()[slot])
        old.append(before - then.ravel()[old_slot])
        idle_sum.append(-total(old_slot, old[i]))
        drift.append(np.where(idle > 0, then - now, 0))

    squares, cross = np.zeros((2, groups, looks, size, size))
    for i, j in np.ndindex(size, size):
        lost = total(old_slot, old[i] * old[j])
        moved = idle_sum[i] * drift[j] + drift[i] * idle_sum[j] + idle * drift[i] * drift[j]
        running = squares[..., i, j] = (total(slot, new[i] * new[j]) - lost + moved).cumsum(1)
        kept = previous(running) - lost + idle_sum[i] * drift[j]
        cross[..., i, j] = total(old_slot, old[i] * new[j][old_rows + 1]) + kept

    mean += np.where(users[..., None] > 0, origin, 0)
    carried += np.where((users - joined)[..., None] > 0, origin, 0)
    moments = Moments(users, nonzero, mean, squares, cross, carried)
    _recompute_cancelled(moments, steps, slot // looks)
    return moments


def _origin(values: Floats) -> Floats:
    """A shift that takes a large common offset out of the sums, and leaves ordinary values exactly as they are."""
    if not values.size:
        return np.zeros(len(values))
    low, high = values.min(axis=1), values.max(axis=1)
    return np.where(high - low < np.abs(low), low, 0)


def _recompute_cancelled(moments: Moments, steps: Steps, group: Ints) -> None:
    """Redo, user by user, the looks after a variance collapsed: a huge order was refunded, or everyone converted."""
    spread = np.diagonal(moments.squares, axis1=-2, axis2=-1)
    doubtful = np.asarray((spread < _CANCELLATION * np.maximum.accumulate(spread, axis=1)).any(axis=-1))
    if not doubtful.any():
        return
    until = np.where(steps.is_last, doubtful.shape[1], np.roll(steps.look, -1))
    for look in np.flatnonzero(doubtful.any(axis=0)):
        current = np.flatnonzero((steps.look <= look) & (look < until))
        for index in np.flatnonzero(doubtful[:, look]):
            rows = current[group[current] == index]
            values = steps.value[:, rows]
            mean = moments.mean[index, look] = values[:, 0] + (values - values[:, :1]).mean(axis=1)
            centred = values - mean[:, None]
            moments.squares[index, look] = centred @ centred.T
            is_new = steps.look[rows] == look
            stayed = ~(is_new & steps.is_first[rows])
            if stayed.any():
                before = steps.value[:, (rows - is_new)[stayed]]
                moments.cross[index, look] = (before - before.mean(axis=1, keepdims=True)) @ centred[:, stayed].T
                moments.carried[index, look] = values[:, stayed].mean(axis=1)


def sum_sparse(value: Floats, slot: Ints, users: Floats) -> Moments:
    """Moments of values that stand alone at each look, where the users who have no row count as 0."""

    def total(weights: Floats | Bools | None) -> Floats:
        return np.bincount(slot, weights, users.size).astype(float).reshape(users.shape)

    mean = divide(total(value), users, 0)
    squares = total((value - mean.ravel()[slot]) ** 2) + (users - total(None)) * mean**2
    return Moments.of_independent_looks(users, total(value != 0), mean, squares)
