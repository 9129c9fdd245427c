"""The kernel's sums for simulated runs in which every user has a value in every period.

With no idle users to pass over, whole-array arithmetic is several times faster than `kernel.sum_steps`, and a test
holds the two equal.
"""

from collections.abc import Iterable

import numpy as np

from abcore.arrays import Floats
from abcore.looks.moments import Moments


def sum_panel(periods: Iterable[Floats], entry: Floats, runs: int, *, with_within: bool) -> tuple[Moments, Floats]:
    """One arm's moments of the per-period metric, and its within-user squares, shaped (runs, looks).

    `entry` is each user's first period, from 0 and in order. Each period's values are shaped (runs, users so far).
    """
    totals, residuals = np.zeros((2, runs, len(entry)))
    before, period_squares, rows = np.zeros((runs, 0)), np.zeros(runs), []
    for look, values in enumerate(periods):
        users = values.shape[1]
        age = look + 1 - entry[:users]
        totals[:, :users] += values
        centred = totals[:, :users] / age
        is_zero = centred == 0
        nonzero = users - (is_zero.sum(1) if is_zero.any() else np.zeros(runs))
        mean = centred.sum(1) / max(users, 1)
        centred -= mean[:, None]
        stayed = centred[:, : before.shape[1]]
        within = np.zeros(runs)
        if with_within:
            residual = values - values.sum(1, keepdims=True) / max(users, 1)
            residuals[:, :users] += residual
            period_squares += np.vecdot(residual, residual)
            within = np.maximum(period_squares - np.vecdot(residuals[:, :users] / age, residuals[:, :users]), 0)
        rows.append(
            [np.full(runs, users), nonzero, mean, np.vecdot(centred, centred), np.vecdot(before, stayed), within]
        )
        before = centred
    users_by_look, nonzero, mean, squares, cross, within = np.array(rows, dtype=float).transpose(1, 2, 0)
    unused = np.full_like(mean, np.nan)[..., None]
    return Moments(
        users_by_look, nonzero, mean[..., None], squares[..., None, None], cross[..., None, None], unused
    ), within
