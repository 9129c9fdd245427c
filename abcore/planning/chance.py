"""The chance that an arm is shown to be better by the planned end.

It averages over the effects that the data allow, under a flat prior. The estimate then wanders from
today's value as a Brownian motion. The chance that it meets the narrowing band is worked out
backwards from the last look, on a grid.
"""

import numpy as np
import scipy

from abcore.base.arrays import Floats, divide
from abcore.inference.bands import Band
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.planning.pace import Pace, course_of

_STEP = 0.02
_GRID = np.arange(-400, 401) * _STEP
"""Estimates, in today's standard errors."""
_MOST_LOOKS_AHEAD = 56
"""In a longer plan, this many evenly spaced looks stand for all."""


def chance_of_winning(
    band: Band, method: Method, settings: Settings, *, sign: int, look: int, pace: Pace | None
) -> Floats:
    """Give each run's chance of winning, as seen at a look before the planned end.

    It is NaN where it cannot be told.
    """
    at = (..., look - 1)
    z = divide(sign * band.estimate[at], np.sqrt(band.contrast.variance[at]))
    z = np.where(band.closed[at] == 0, z, np.nan)
    if not pace or np.isnan(z).all():
        return np.full(z.shape, np.nan)
    count = min(settings.horizon - look, _MOST_LOOKS_AHEAD)
    ahead = np.linspace(settings.horizon, look + 1, count).round().astype(int)[::-1]
    error_left = pace.elapsed(look, ahead) ** (pace.narrowing / 2)
    correlation = pace.elapsed(look, ahead) ** (pace.power / 2)
    wandered = np.maximum.accumulate((1 + error_left**2 - 2 * correlation * error_left).clip(0))
    halves = course_of(method, settings, pace).critical[ahead - 1] * error_left
    chance = np.interp(z, _GRID, _crossing(halves, wandered))
    return np.where(sign * band.estimate[at] > band.half[at], 1.0, chance)


def _crossing(limits: Floats, clock: Floats) -> Floats:
    """Give the chance of lying above a limit at its time, from each start on the grid."""
    chance: Floats = np.zeros(len(_GRID))
    for limit, passed in zip(limits[::-1], np.diff(clock, prepend=0)[::-1], strict=True):
        share_above = np.clip((_GRID - limit) / _STEP + 0.5, 0, 1)
        chance = _blurred(share_above + (1 - share_above) * chance, np.sqrt(passed))
    return np.clip(chance, 0, 1)


def _blurred(values: Floats, spread: float) -> Floats:
    """Their mean after a normal step."""
    reach = int(5 * spread / _STEP)
    if not reach:
        return values
    edges = (np.arange(-reach, reach + 2) - 0.5) * _STEP / spread
    weights = np.diff(scipy.special.ndtr(edges))
    return np.convolve(np.pad(values, reach, "edge"), weights / weights.sum(), "valid")
