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


def next_critical_value(before: Floats, r: Floats, budget: Floats) -> Floats:
    """The c at which a miss now, after none at the look before, has probability `budget`."""
    r = np.minimum(np.abs(r), 1 - 1e-12)
    low, high = (
        -scipy.special.ndtri(np.minimum(budget / 2 + scipy.special.ndtr(-before), 0.4999)),
        -scipy.special.ndtri(budget / 2),
    )
    now: Floats = (low + high) / 2
    s = np.sqrt(1 - r**2)
    for _ in range(60):  # Newton's method, bisecting whenever a step leaves the bracket.
        excess = _first_miss(before, now, r) - budget
        low, high = np.where(excess > 0, now, low), np.where(excess > 0, high, now)
        inside = scipy.special.ndtr((before - r * now) / s) - scipy.special.ndtr(
            (-before - r * now) / s
        )
        step = now + excess / np.maximum(
            np.sqrt(2 / np.pi) * np.exp(-(now**2) / 2) * inside, 1e-300
        )
        step = np.where((low <= step) & (step <= high), step, (low + high) / 2)
        settled = np.all(np.abs(step - now) < 1e-9)
        now = step
        if settled:
            break
    return now


def critical_values(spent: Floats, correlation: Floats, is_open: Bools) -> Floats:
    """Normal critical values that keep the Hunter-Worsley bound on any miss within `spent`.

    Looks run along the last axis, and closed ones get NaN. `correlation` is each estimate's with
    the one before, NaN where unknown.
    """
    shape = is_open.shape
    is_open, correlation = is_open.reshape(-1, shape[-1]), correlation.reshape(-1, shape[-1])
    values = np.full(is_open.shape, np.nan)
    used = np.zeros(len(is_open))
    for t in range(shape[-1]):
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
