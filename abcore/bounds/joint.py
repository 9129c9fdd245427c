"""Error spending in which a look gets credit for every earlier look that did not cross.

Look t takes the c at which P(|Z_t| >= c, and every earlier |Z_s| < c_s) is its budget. Each earlier
look is r_s Z_t plus a residual that is independent of Z_t. For one draw of the residuals, the
values of Z_t that keep all earlier looks inside form an interval, whose normal mass is exact.
"""

from functools import cache, lru_cache

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats

_DRAWS = 4096
_MOST_LOOKS = 120
_NO_NEW_DIRECTION = 1e-9
"""A look with no more of its variance left unexplained is a combination of earlier ones."""


def joint_critical_values(spent: Floats, correlation: Floats, is_open: Bools) -> Floats:
    """Normal critical values that keep the chance of any miss within `spent`.

    `correlation` is of every pair of looks. Where a look's with the open one before is NaN, the
    earlier looks are forgotten. Closed looks get NaN.
    """
    rounded = np.round(correlation, 12)  # The planner asks for one design many times over.
    return _remembered(spent.tobytes(), rounded.tobytes(), is_open.tobytes()).copy()


@lru_cache(maxsize=256)
def _remembered(spent: bytes, correlation: bytes, is_open: bytes) -> Floats:
    by_look = np.frombuffer(spent)
    matrix = np.frombuffer(correlation).reshape(len(by_look), -1)
    values = np.full(len(by_look), np.nan)
    paths, used = _Paths(len(by_look)), 0.0
    for look in np.flatnonzero(np.frombuffer(is_open, bool)).tolist():
        if not np.isfinite(matrix[paths.looks, look]).all():
            paths = _Paths(len(by_look))
        with_earlier, earlier_values = matrix[paths.looks, look], values[paths.looks]
        paths.extend(look, with_earlier)
        tail = (by_look[look] - used) / 2
        if len(with_earlier):
            low, high = paths.intervals(with_earlier, earlier_values)
            tail = max(_tail_that_spends(tail, low, high, most=by_look[look] / 2), tail)
        values[look] = -scipy.special.ndtri(tail)
        used = by_look[look]
    return values


class _Paths:
    """Draws of the looks so far, given their correlation by a Cholesky factor, row by row."""

    def __init__(self, most: int) -> None:
        self.looks: list[int] = []
        self._factor = np.zeros((most, most))
        self._inverse = np.zeros((most, most))
        self._draws = np.zeros((most, _DRAWS), np.float32)

    def extend(self, look: int, with_earlier: Floats) -> None:
        count = len(self.looks)
        row = self._inverse[:count, :count] @ with_earlier
        left = 1 - row @ row
        if left > _NO_NEW_DIRECTION:
            self._factor[count, : count + 1] = [*row, left**0.5]
            self._inverse[count, :count] = -(row @ self._inverse[:count, :count]) / left**0.5
            self._inverse[count, count] = 1 / left**0.5
        else:
            self._factor[count, :count] = row / np.sqrt(row @ row)
        weights = self._factor[count, : count + 1].astype(np.float32)
        self._draws[count] = np.einsum("l,ld->d", weights, _normals()[: count + 1])
        self.looks.append(look)

    def intervals(self, with_earlier: Floats, limits: Floats) -> tuple[Floats, Floats]:
        """For each draw, the values of the newest look that keep the earlier ones inside."""
        count = len(with_earlier)
        slope = np.where(np.abs(with_earlier) < 1e-6, 1e-6, with_earlier)
        room = (limits / np.abs(slope)).astype(np.float32)[:, None]
        edges = self._draws[:count] * (-1 / slope).astype(np.float32)[:, None]
        edges -= room  # In place, since a second table of this size would not fit the cache.
        low: Floats = self._draws[count] + edges.max(0)
        edges += 2 * room
        return low, self._draws[count] + edges.min(0)


def _tail_that_spends(budget: float, low: Floats, high: Floats, *, most: float) -> float:
    """The normal tail q, up to `most`, of which the intervals hold `budget` a side on average.

    In terms of q an interval's mass is 0, then rises with slope 1, then is level. So their mean is
    straight between the intervals' ends, and is inverted exactly.
    """
    is_real = low < high
    low, high = low[is_real], high[is_real]
    begins = _tails_below(most, np.concatenate([-high, low]))
    ends = _tails_below(most, np.concatenate([-low, high]))
    corners = np.concatenate([begins, ends, [most]])
    order = np.argsort(corners, kind="stable")  # Quick, since it only merges sorted runs.
    corners, slopes = corners.take(order), np.where(order < len(begins), 1, -1).cumsum()
    mass = np.concatenate([[0], (np.diff(corners) * slopes[:-1]).cumsum()]) / (2 * _DRAWS)
    return float(np.interp(budget, mass, corners))


def _tails_below(most: float, points: Floats) -> Floats:
    """Give the tail probabilities in order."""
    kept = points.compress(points < scipy.special.ndtri(most))
    tails: Floats = np.exp(np.interp(np.sort(kept), *_log_tails(), left=-np.inf))
    return tails


@cache
def _log_tails() -> tuple[Floats, Floats]:
    """A table that gives a tail to six digits, which is more than the draws do, and sooner."""
    points = np.linspace(-12, 0, 4001)
    return points, scipy.special.log_ndtr(points)


@cache
def _normals() -> Floats:
    """Evenly spread standard normals, shaped (looks, draws): Richtmyer's points, folded.

    Sobol's would do as well, but loading them from SciPy takes longer than a whole analysis.
    """
    primes = [n for n in range(2, 660) if all(n % d for d in range(2, int(n**0.5) + 1))]
    points = np.sqrt(primes[:_MOST_LOOKS])[:, None] * np.arange(1, _DRAWS + 1) % 1
    normals: Floats = scipy.special.ndtri(np.abs(2 * points - 1)).astype(np.float32)
    return normals
