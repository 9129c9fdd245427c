"""The two boundaries that are not the paper's: error spending, and Robbins' normal mixture."""

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats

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
    values = np.full(is_open.shape, np.nan)
    used = np.zeros(len(is_open))
    known = 0
    if first is not None:
        known = first.shape[-1]
        values[:, :known] = first.reshape(-1, known)
        used = np.where(is_open[:, :known], spent[:known], 0).max(1)
    for t in range(known, shape[-1]):
        now = is_open[:, t]
        budget = spent[t] - used
        values[now, t] = -scipy.special.ndtri(budget[now] / 2)
        linked = now & is_open[:, t - 1] & np.isfinite(correlation[:, t]) & (t > 0)
        if linked.any():
            values[linked, t] = next_critical_value(
                values[linked, t - 1], correlation[linked, t], budget[linked]
            )
        used[now] = spent[t]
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
