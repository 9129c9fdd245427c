"""The two boundaries that are not the paper's: error spending, and Robbins' normal mixture."""

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats

MIXTURE_TUNING = 5000


def error_spent(looks: Floats, horizon: int, error: float) -> Floats:
    """The error spent by each look: nine tenths by the horizon, the rest over all later time."""
    return error * np.where(
        looks <= horizon, 0.9 * (looks / horizon) ** 2, 1 - 0.1 * horizon / looks
    )


def _first_miss(before: Floats, now: Floats, r: Floats) -> Floats:
    """P(|Z1| < before, |Z2| >= now) for standard normals with correlation r, by Owen's T."""
    s = np.sqrt(1 - r**2)
    total: Floats = -scipy.special.ndtr(-before)
    for signed in (r, -r):
        total = total + scipy.special.owens_t(before, (now - signed * before) / (before * s))
        total = total + scipy.special.owens_t(now, (before - signed * now) / (now * s))
    return 2 * total


def _first_miss_density(before: Floats, now: Floats, r: Floats) -> Floats:
    """How fast `_first_miss` falls as `now` rises."""
    s = np.sqrt(1 - r**2)
    inside = scipy.special.ndtr((before - r * now) / s) - scipy.special.ndtr(
        (-before - r * now) / s
    )
    density: Floats = np.sqrt(2 / np.pi) * np.exp(-(now**2) / 2) * inside
    return np.maximum(density, 1e-300)


def next_critical_value(before: Floats, r: Floats, budget: Floats) -> Floats:
    """The c at which a miss now, after none at the look before, has probability `budget`.

    The logarithm of that probability is nearly straight in c, so Newton's method on it needs only
    a few steps. A step that leaves the bracket is replaced by bisection.
    """
    r = np.minimum(np.abs(r), 1 - 1e-12)
    low = -scipy.special.ndtri(np.minimum(budget / 2 + scipy.special.ndtr(-before), 0.4999))
    high = -scipy.special.ndtri(budget / 2)
    now: Floats = high - (high - low) * r**4  # They are the answers for r = 0 and r = 1.
    small_step = np.maximum(1e-5 * np.sqrt(1 - r**2), 1e-9)  # The curve bends on this root's scale.
    for _ in range(60):
        miss = np.maximum(_first_miss(before, now, r), 1e-300)
        low = np.where(miss > budget, now, low)
        high = np.where(miss > budget, high, now)
        newton = now + np.log(miss / budget) * miss / _first_miss_density(before, now, r)
        is_inside = (low <= newton) & (newton <= high) & (miss > 1e-300)
        is_settled = np.where(is_inside, np.abs(newton - now) < small_step, high - low < 1e-9)
        now = np.where(is_inside, newton, (low + high) / 2)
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


def mixture_multiplier(users: Floats, error: float) -> Floats:
    """Standard errors in the half-width of the normal mixture, tuned as GrowthBook's is."""
    log = -2 * np.log(error)
    q = users * (log + np.log(1 + log)) / MIXTURE_TUNING
    multiplier: Floats = np.sqrt((1 + 1 / q) * np.log((1 + q) / error**2))
    return multiplier
