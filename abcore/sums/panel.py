"""The kernel's sums for simulated runs in which every user has a value in every period.

With no idle users to pass over, whole-array arithmetic is several times faster than
`kernel.sum_steps`, and a test holds the two equal.
"""

from collections.abc import Iterable

import numpy as np

from abcore.base.arrays import Floats
from abcore.sums.moments import Moments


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
