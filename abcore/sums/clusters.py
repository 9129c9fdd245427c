"""Clusters of users as the units. A mean per user is then a ratio of cluster totals."""

from dataclasses import replace

import numpy as np

from abcore.base.arrays import Floats, Ints, divide, previous
from abcore.sums.kernel import total_by_slot
from abcore.sums.moments import Moments
from abcore.sums.steps import Steps

MEMBERS = "members"
MEMBERS_SQUARED = "members squared"
NAMES = (MEMBERS, MEMBERS_SQUARED)


def gathered(steps: Steps, cluster_of_user: Ints, looks: int) -> Steps:
    """Each cluster's totals of its users' values, and its size."""
    place = cluster_of_user[steps.user].astype(np.int64) * looks + steps.look
    places, item = np.unique(place, return_inverse=True)
    changes = {
        name: values - np.where(steps.is_first, 0, previous(values))
        for name, values in steps.values.items()
    }
    changes[MEMBERS] = steps.is_first.astype(float)
    by_item = {name: total_by_slot(item, each, places.shape) for name, each in changes.items()}
    totals = Steps(user=places // looks, look=places % looks, values=by_item).accumulated()
    return totals.with_values({MEMBERS_SQUARED: totals.values[MEMBERS] ** 2})


def are_clusters(moments: Moments) -> bool:
    return MEMBERS in moments.names


def members(moments: Moments) -> Floats:
    """Count the users, whether the units are users or clusters."""
    if not are_clusters(moments):
        return moments.users
    return np.round(moments.users * moments.mean_of(MEMBERS))


def per_user(moments: Moments) -> Moments:
    """Turn clusters' moments into means per user, with the squares of the clusters' parts."""
    if not are_clusters(moments):
        return moments
    slopes = _jacobian(moments)
    return replace(
        moments,
        mean=divide(moments.mean, moments.mean_of(MEMBERS)[..., None], 0),
        squares=slopes @ moments.squares @ slopes.swapaxes(-1, -2),
    )


def on_totals(weights: Floats, moments: Moments) -> Floats:
    """A gradient in the means per user, as one in the means per cluster."""
    if not are_clusters(moments):
        return weights
    found: Floats = np.einsum("...i,...ij->...j", weights, _jacobian(moments))
    return found


def _jacobian(moments: Moments) -> Floats:
    size = moments.mean_of(MEMBERS)[..., None]
    slopes = np.zeros(moments.squares.shape) + np.eye(len(moments.names))
    slopes[..., moments.names.index(MEMBERS)] -= divide(moments.mean, size, 0)
    return divide(slopes, size[..., None], 0)


def unevenness(moments: Moments) -> tuple[Floats, Floats]:
    """Allow for clusters of unlike sizes.

    It gives a factor for the variance, and the number of equal clusters that they are worth (Kish).

    A large cluster pulls the mean towards itself, which hides its own residual. The factor undoes
    that for the worst case, in which a cluster's users all move together.
    """
    count = moments.users
    size, square = moments.mean_of(MEMBERS), moments.mean_of(MEMBERS_SQUARED)
    first, second = (moments.names.index(name) for name in NAMES)
    users, squares = count * size, count * square
    cubes = moments.squares[..., first, second] + count * size * square
    kept = 1 - 2 * divide(cubes, users * squares, 0) + divide(squares, users**2, 0)
    factor = (1 - divide(1, count, 1)) / np.maximum(kept, 1e-9)
    return np.maximum(factor, 1), divide(users**2, squares, 0)
