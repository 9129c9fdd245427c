"""The sequential methods: error spending, the default joint band, and the normal mixture."""

from collections import deque
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy

from abcore.core.arrays import Bools, Floats, divide
from abcore.core.shards import in_threads
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Settings, Width, closed_looks, in_standard_errors
from abcore.stats.products import MOST_LOOKS

# Critical values for error spending, and the multiplier of Robbins' normal mixture.

MIXTURE_TUNING = 5000
_FISHER = (
    ((1, 1), 4),
    ((5, 16, 3), 96),
    ((3, 19, 17, -15), 384),
    ((79, 776, 1482, -1920, -945), 92160),
)
"""Abramowitz and Stegun 26.7.5: a polynomial in the square, for each power of 1 / degrees."""
_DEGREES_BY_SQUARE = 50
_OUT_OF_REACH = 9
"""Standard deviations that a look moves with a chance too small for a float to show."""


def error_spent(looks: Floats, horizon: int, error: float) -> Floats:
    """The error spent by each look: nine tenths by the horizon, the rest over all later time."""
    return error * np.where(
        looks <= horizon, 0.9 * (looks / horizon) ** 2, 1 - 0.1 * horizon / looks
    )


def _first_miss(before: Floats, now: Floats, r: Floats) -> Floats:
    """P(|Z1| < before, |Z2| >= now) for standard normals with correlation r, by Owen's T."""
    s = np.sqrt(1 - r**2)

    def terms(r: Floats) -> Floats:
        both: Floats = scipy.special.owens_t(before, (now - r * before) / (before * s))
        return both + scipy.special.owens_t(now, (before - r * now) / (now * s))

    outside_before = scipy.special.ndtr(-before)
    if np.all(np.minimum(before, now) > _OUT_OF_REACH * s):
        across: Floats = (outside_before + scipy.special.ndtr(-now)) / 2  # As `terms(-r)` ends.
    else:
        across = terms(-r)
    miss: Floats = 2 * (terms(r) + across - outside_before)
    return miss


def _step_towards(budget: Floats, miss: Floats, before: Floats, now: Floats, r: Floats) -> Floats:
    """Halley's step for `now`, on the logarithm of `_first_miss`, which is nearly straight."""
    s = np.sqrt(1 - r**2)
    upper, lower = (before - r * now) / s, (-before - r * now) / s
    inside = np.maximum(scipy.special.ndtr(upper) - scipy.special.ndtr(lower), 1e-150)
    fall = np.maximum(2 * _density(now) * inside, 1e-300) / miss
    bend = fall - now - r / s * (_density(upper) - _density(lower)) / inside
    newton = np.log(miss / budget) / fall
    step: Floats = newton / np.clip(1 + newton.clip(-1, 1) * bend / 2, 0.5, 2)
    return step


def _density(z: Floats) -> Floats:
    density: Floats = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return density


def next_critical_value(before: Floats, r: Floats, budget: Floats) -> Floats:
    """The c at which a miss now, after none at the look before, has probability `budget`.

    A step that leaves the bracket is replaced by bisection.
    """
    r = np.minimum(np.abs(r), 1 - 1e-12)
    low = -scipy.special.ndtri(np.minimum(budget / 2 + scipy.special.ndtr(-before), 0.4999))
    high = -scipy.special.ndtri(budget / 2)  # They are the answers for r = 1 and r = 0.
    s = np.sqrt(1 - r**2)
    is_near = (r > 0.99) & (before < np.minimum(low + 3 * s, high)) & (before > low)
    now: Floats = np.where(is_near, before, high - (high - low) * r**4)
    # The curve bends on the scale of s, and on that scale a step leaves its cube as the error.
    small_step = np.maximum(3e-4 * s, 1e-9)
    for _ in range(60):
        miss = np.maximum(_first_miss(before, now, r), 1e-300)
        low = np.where(miss > budget, now, low)
        high = np.where(miss > budget, high, now)
        step = _step_towards(budget, miss, before, now, r)
        is_inside = (low <= now + step) & (now + step <= high) & (miss > 1e-300)
        is_settled = np.where(is_inside, np.abs(step) < small_step, high - low < 1e-9)
        now = np.where(is_inside, now + step, (low + high) / 2)
        if is_settled.all():
            break
    return now


def critical_values(
    spent: Floats, correlation: Floats, is_open: Bools, first: Floats | None = None
) -> Floats:
    """Normal critical values that keep the Hunter-Worsley bound on any miss within `spent`.

    Looks run along the last axis, and closed ones get NaN. `correlation` is each estimate's with
    the one before, NaN where unknown. `first` are values that the first looks already have.
    """
    shape = is_open.shape
    is_open, correlation = is_open.reshape(-1, shape[-1]), correlation.reshape(-1, shape[-1])
    spent = np.broadcast_to(spent, shape).reshape(is_open.shape)
    values = np.full(is_open.shape, np.nan)
    used = np.zeros(len(is_open))
    known = 0
    if first is not None:
        known = first.shape[-1]
        values[:, :known] = first.reshape(-1, known)
        used = np.where(is_open[:, :known], spent[:, :known], 0).max(1)
    for t in range(known, shape[-1]):
        now = is_open[:, t]
        budget = spent[:, t] - used
        values[now, t] = -scipy.special.ndtri(budget[now] / 2)
        linked = now & is_open[:, t - 1] & np.isfinite(correlation[:, t]) & (t > 0)
        if linked.any():
            values[linked, t] = next_critical_value(
                values[linked, t - 1], correlation[linked, t], budget[linked]
            )
        used[now] = spent[now, t]
    return values.reshape(shape)


def as_students(normal: Floats, degrees: Floats) -> Floats:
    """The values of Student's t that have the same tails as these normal ones.

    With many degrees of freedom Fisher's expansion is right to eleven digits, and ten times faster.
    """
    normal, degrees = np.broadcast_arrays(normal, degrees)
    square = normal**2
    has_few = ~(degrees > _DEGREES_BY_SQUARE * (square + 3)) & ~np.isnan(normal)
    inverse = 1 / np.where(degrees > 1, degrees, 1)
    excess = np.zeros(normal.shape)
    for coefficients, divisor in reversed(_FISHER):
        excess = (excess + np.polyval(coefficients, square) / divisor) * inverse
    values: Floats = normal * (1 + excess)
    tails = scipy.special.ndtr(-normal[has_few])
    values[has_few] = -scipy.special.stdtrit(degrees[has_few], tails)
    return values


def mixture_multiplier(users: Floats, error: float) -> Floats:
    """Standard errors in the half-width of the normal mixture, tuned as GrowthBook's is."""
    log = -2 * np.log(error)
    q = users * (log + np.log(1 + log)) / MIXTURE_TUNING
    multiplier: Floats = np.sqrt((1 + 1 / q) * np.log((1 + q) / error**2))
    return multiplier


# Error spending in which a look gets credit for every earlier look that did not cross.
#
# Look t takes the c at which P(|Z_t| >= c, and every earlier |Z_s| < c_s) is its budget. Each
# earlier look is r_s Z_t plus a residual that is independent of Z_t. For one draw of the residuals,
# the values of Z_t that keep all earlier looks inside form an interval, whose normal mass is exact.

_DRAWS = 4096
_NO_NEW_DIRECTION = 1e-9
"""A look with no more of its variance left unexplained is a combination of earlier ones."""
_latest: deque[tuple[bytes, Floats]] = deque(maxlen=256)
"""These designs have their critical values. A look's value depends on no later look."""


def joint_critical_values(spent: Floats, correlation: Floats, is_open: Bools) -> Floats:
    """Normal critical values that keep the chance of any miss within `spent`.

    `correlation` is of every pair of looks. Where a look's with the open one before is NaN, the
    earlier looks are forgotten. Closed looks get NaN.
    """
    rounded = np.round(correlation, 12)  # The planner asks for one design many times over.
    looks = len(spent)
    by_look = np.column_stack([spent, is_open, rounded.T])
    design = by_look[np.tri(looks, looks + 2, 2, dtype=bool)].tobytes()
    for known, values in _latest.copy():
        if known.startswith(design):  # A replay asks for the first looks of a known design.
            return values[:looks].copy()
    values = _worked_out(spent, rounded, is_open)
    _latest.appendleft((design, values))
    return values.copy()


def _worked_out(spent: Floats, matrix: Floats, is_open: Bools) -> Floats:
    values = np.full(len(spent), np.nan)
    paths, used = _Paths(len(spent)), 0.0
    for look in np.flatnonzero(is_open).tolist():
        if not np.isfinite(matrix[paths.looks, look]).all():
            paths = _Paths(len(spent))
        with_earlier, earlier_values = matrix[paths.looks, look], values[paths.looks]
        paths.extend(look, with_earlier)
        tail = (spent[look] - used) / 2
        if len(with_earlier):
            low, high = paths.intervals(with_earlier, earlier_values)
            tail = max(_tail_that_spends(tail, low, high, most=spent[look] / 2), tail)
        values[look] = -scipy.special.ndtri(tail)
        used = spent[look]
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
    points = np.sqrt(primes[:MOST_LOOKS])[:, None] * np.arange(1, _DRAWS + 1) % 1
    normals: Floats = scipy.special.ndtri(np.abs(2 * points - 1)).astype(np.float32)
    return normals


# Error spending: each look gets a part of alpha, and credit for its likeness to the one before.

_ARMS_FOR_THREADS = 5


class Spending(Method):
    title = "Error spending"
    source = "Hunter-Worsley bound"
    uses_horizon = True
    suits_any_metric = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        return self.widths([contrast], [settings])[0]

    def widths(self, contrasts: Sequence[Contrast], settings: Sequence[Settings]) -> list[Width]:
        """Looks must be taken in turn, so all the arms take each step together."""
        normal = self._normal_critical_values(contrasts, settings)
        return [
            in_standard_errors(each, as_students(own, each.degrees_of_freedom))
            for each, own in zip(contrasts, normal, strict=True)
        ]

    def first_values(self, contrast: Contrast, spent: Floats, is_open: Bools) -> Floats | None:
        """Normal critical values for the first looks, from a method that has sharper ones."""
        return None

    def _normal_critical_values(
        self, contrasts: Sequence[Contrast], settings: Sequence[Settings]
    ) -> Floats:
        is_open = np.stack([closed_looks(each) == 0 for each in contrasts])
        errors = np.reshape([each.error for each in settings], [-1] + [1] * (is_open.ndim - 1))
        if settings[0].is_single_look:
            return np.broadcast_to(-scipy.special.ndtri(errors / 2), is_open.shape)
        spent = errors * error_spent(contrasts[0].periods, settings[0].horizon, 1)
        firsts = self._first_values_of_each(contrasts, spent, is_open)
        known = [each for each in firsts if each is not None]
        if known and [each.shape for each in known] != [known[0].shape] * len(contrasts):
            alone = zip(contrasts, settings, strict=True)
            return np.concatenate([self._normal_critical_values([c], [s]) for c, s in alone])
        correlation = np.stack([each.correlation for each in contrasts])
        return critical_values(spent, correlation, is_open, np.stack(known) if known else None)

    def _first_values_of_each(
        self, contrasts: Sequence[Contrast], spent: Floats, is_open: Bools
    ) -> list[Floats | None]:
        def of_arm(arm: int) -> Floats | None:
            return self.first_values(contrasts[arm], spent[arm].ravel(), is_open[arm])

        if len(contrasts) < _ARMS_FOR_THREADS:
            return list(map(of_arm, range(len(contrasts))))
        return list(in_threads(of_arm, len(contrasts)))


# Error spending in which each look gets credit for its likeness to all the earlier ones.


class Joint(Spending):
    title = "Joint error spending"
    source = "Lan and DeMets"
    allows_ramps = True

    def first_values(self, contrast: Contrast, spent: Floats, is_open: Bools) -> Floats | None:
        """Simulated runs share one covariance, so those with the same open looks share values."""
        if contrast.covariance is None:
            return None
        spread = np.sqrt(np.maximum(np.diagonal(contrast.covariance), 0))
        correlation = divide(contrast.covariance, np.outer(spread, spread))
        count = len(correlation)
        by_run = is_open[..., :count].reshape(-1, count)
        patterns, pattern_of_run = np.unique(by_run, axis=0, return_inverse=True)
        values = np.stack(
            [joint_critical_values(spent[:count], correlation, each) for each in patterns]
        )
        return values[pattern_of_run].reshape(*is_open.shape[:-1], count)


# Robbins' normal mixture, which needs no planned length.


class Mixture(Method):
    title = "Normal mixture"
    source = "Robbins"
    assumes_one_observation = True
    suits_any_metric = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        users = contrast.present.sum(0)
        return in_standard_errors(contrast, mixture_multiplier(users, settings.error))
