"""How fast an experiment gathers information, and what its plan's band does at that pace.

Information is taken to grow as a power of time. The power is 1 while users arrive steadily and are
observed once, near 2 for totals that also build up, and near 0 once a fixed cohort has settled.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan, nan

import numpy as np

from abcore.base.arrays import Floats, Ints, divide
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.planning.power import POWER, Forecast
from abcore.sums.contrast import Contrast

_STEEPEST = 3.0
_POWER_STEP = 0.25
"""The band's critical values hardly move with the power, so near powers share theirs."""
_MANY_USERS = 1e6


@dataclass(frozen=True, kw_only=True)
class Pace:
    power: float = 1.0
    narrowing: float = 1.0
    """The power at which the variance falls. It is less where new users are the noisiest."""
    links_neighbours: bool = True
    """Whether the sums tell how each look is correlated with the one before."""
    links_all: bool = True
    """Whether they tell that of every two looks."""
    start: int = 0
    """The looks that passed before anything could count, for a delay or a whole window."""

    def elapsed(self, look: int, later: Ints | int) -> Floats:
        """The time up to a look, as a share of that up to later ones."""
        return divide(look - self.start, np.maximum(np.subtract(later, self.start), 1))


@dataclass(frozen=True, kw_only=True)
class Course:
    """A plan's band over its whole length, in standard errors."""

    critical: Floats
    """This is the band's half-width at each look."""
    detectable: float
    """The effect that it finds with 80% power, in those of the last look."""


def pace_at(
    contrast: Contrast, look: int, recent: int, *, accrues: bool, waits: bool
) -> Pace | None:
    """Work out the pace from the last `recent` looks up to this one, and from no later data.

    Where values accrue, the effect grows along with the variance, which then tells nothing.
    Where users wait before they count, time starts with the first value. None while there is too
    little to tell.
    """
    by_look = contrast.nonzero.reshape(-1, contrast.nonzero.shape[-1]).sum(0)
    start = int((by_look[:look] == 0).sum()) if waits else 0
    age = look - start
    span = min(recent, age // 2)
    if not span:
        return None

    def power_of(growth: Floats) -> float:
        """Simulated runs share their median."""
        known = growth[np.isfinite(growth) & (growth > 0)]
        return float(np.log(np.median(known)) / np.log(age / (age - span))) if known.size else nan

    def fall_of(by_look: Floats) -> Floats:
        return divide(by_look[..., look - span - 1], by_look[..., look - 1])

    # The squared correlation of two looks is the ratio of their information.
    power = power_of(divide(1, np.prod(contrast.correlation[..., look - span : look] ** 2, -1)))
    of_users = power_of(fall_of(divide(1, contrast.users).sum(0)))
    links_neighbours, links_all = not isnan(power), _has_covariance(contrast, look)
    if not links_neighbours:
        # Cumulative summaries do not show what returning users add.
        power = of_users if links_all else max(of_users, 1)
    if isnan(power):
        return None
    narrowing = power = float(np.clip(power, 0, _STEEPEST))
    if links_neighbours and not accrues:
        narrowing = float(np.nanmax([power_of(fall_of(contrast.variance)), of_users, 0]))
    return Pace(
        power=power,
        narrowing=min(narrowing, power),
        links_neighbours=links_neighbours,
        links_all=links_all,
        start=start,
    )


def _has_covariance(contrast: Contrast, look: int) -> bool:
    if contrast.covariance is None or len(contrast.covariance) < 2:
        return False
    last = min(look, len(contrast.covariance)) - 1
    return bool(np.isfinite(contrast.covariance[last - 1, last]))


def course_of(method: Method, settings: Settings, pace: Pace) -> Course:
    """Foresee the band of a method that spends its error over the planned length."""
    power = max(round(pace.power / _POWER_STEP), 1) * _POWER_STEP
    return _course(method, settings, replace(pace, power=power, narrowing=power, start=0))


@lru_cache(maxsize=256)
def _course(method: Method, settings: Settings, pace: Pace) -> Course:
    users = _MANY_USERS * np.arange(1, settings.horizon + 1) ** pace.power
    forecast = Forecast(users=np.stack([users, users]), between=(1, 1))
    contrast = forecast.contrast()
    if not pace.links_neighbours:
        contrast = replace(contrast, cross=np.full(contrast.cross.shape, np.nan))
    if not pace.links_all:
        contrast = replace(contrast, covariance=None)
    half, error = method.width(contrast, settings).half, np.sqrt(contrast.variance)
    needed = (half[:, None] - forecast.errors()).min(0)
    return Course(critical=half / error, detectable=float(np.quantile(needed, POWER) / error[-1]))
