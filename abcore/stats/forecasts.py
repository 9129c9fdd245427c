"""Forecasts for a running experiment: its pace, its chance of a winner, and the time it needs."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan, nan
from typing import Literal

import numpy as np
import scipy

from abcore.config.metric import Metric
from abcore.core.arrays import Floats, Ints, divide
from abcore.core.limits import MAX_LOOKS
from abcore.stats.bands import Band
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Settings
from abcore.stats.paper_methods import cohort_sigmas
from abcore.stats.power import POWER, Forecast, power_from_here
from abcore.stats.prior import Prior

# How fast an experiment gathers information, and what its plan's band does at that pace.
#
# Information is taken to grow as a power of time. The power is 1 while users arrive steadily and
# are observed once, near 2 for totals that also build up, and near 0 once a fixed cohort has
# settled.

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


def planned_effect(
    band: Band, method: Method, settings: Settings, *, look: int, pace: Pace
) -> float:
    """Give the effect that the plan finds with 80% power, in the standard errors of this look."""
    if method.uses_horizon and not settings.is_single_look:
        detectable = course_of(method, settings, pace).detectable
    else:
        multiplier = band.half[look - 1] / band.standard_error[look - 1]
        detectable = multiplier + scipy.special.ndtri(POWER)
    return float(detectable * pace.elapsed(look, settings.horizon) ** (pace.narrowing / 2))


# The chance that an arm is shown to meet its goal by the planned end.
#
# Under each of the prior's normals, the effect to expect wanders from today's value as a Brownian
# motion. The chance that it meets the narrowing band is worked out backwards from the last look, on
# a grid.

_STEP = 0.02
_GRID = np.arange(-400, 401) * _STEP
"""Distances from the last look's limit, in standard deviations of all the wandering to come."""
_MOST_LOOKS_AHEAD = 56
"""In a longer plan, this many evenly spaced looks stand for all."""


def chance_of_winning(
    gain: Floats,
    prior: Prior,
    critical: Floats,
    pace: Pace,
    *,
    look: int,
    first: int = 1,
    margin: float = 0.0,
) -> Floats:
    """Give each run's chance that its band will lie above `-margin`, at some look from `first` on.

    The estimate `gain` and the margin are in the standard errors of today's `look`. `critical` is
    the band's half-width at each planned look, in that look's own.
    """
    horizon, first = len(critical), max(first, look + 1)
    count = min(horizon - first + 1, _MOST_LOOKS_AHEAD)
    ahead = np.linspace(horizon, first, count).round().astype(int)[::-1]
    error = pace.elapsed(look, ahead) ** (pace.narrowing / 2)
    with_today = error * pace.elapsed(look, ahead) ** (pace.power / 2)
    limits = critical[ahead - 1] * error - margin
    by_normal = []
    for spread, kept_today in zip(prior.spreads, prior.kept, strict=True):
        kept = spread**2 / (spread**2 + error**2)
        of_effect = ((kept - kept_today) * spread) ** 2
        of_errors = (kept * error) ** 2 + kept_today**2 - 2 * kept * kept_today * with_today
        clock = np.maximum.accumulate((of_effect + of_errors).clip(1e-12 * kept_today**2))
        unit, last = np.sqrt(clock[-1]), kept[-1] * limits[-1]
        chance = _crossing((kept * limits - last) / unit, clock / clock[-1])
        by_normal.append(np.interp((kept_today * gain - last) / unit, _GRID, chance))
    return np.asarray((prior.shares(gain) * np.stack(by_normal, axis=-1)).sum(-1).clip(0, 1))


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


# How much longer a running experiment needs.


@dataclass(frozen=True, kw_only=True)
class Outlook:
    status: Literal["reached", "later", "never", "unknown"]
    looks: int | None = None
    """More looks until the power is reached; under "later", a number that would not be enough."""
    basis: Literal["margin", "estimate"] = "estimate"
    chance: float | None = None
    """This is the chance of a winner by the planned end."""


def outlook(
    contrast: Contrast,
    method: Method,
    settings: Settings,
    metric: Metric,
    *,
    now: int,
    recent: int,
    first: int,
    last: int | None,
) -> Outlook:
    """Project from look `now`, with users arriving as in the last `recent` looks.

    The rules allow a verdict from the look `first` to the look `last`, and no other is promised.
    """
    at, margin = now - 1, metric.margin
    unknown = Outlook(status="unknown", basis="margin" if margin else "estimate")
    seen = metric.sign * contrast.estimate[at] if margin else abs(contrast.estimate[at])
    effect = margin.of(contrast.mean[0, at]) if margin else seen
    if metric.guards_against_harm:  # With no true effect, the arm is one margin above its limit.
        seen += effect
    reach = min(last or max(2 * settings.horizon, now + settings.horizon), MAX_LOOKS) - now
    if not (contrast.variance[at] > 0 and np.isfinite(effect) and reach > 0):
        return unknown
    forecast = _forecast(contrast, settings, now=now, recent=recent, reach=reach)
    if not forecast:
        return unknown
    if forecast.within:
        seen, effect = seen / contrast.period_scale[at], effect / contrast.period_scale[at]

    power = power_from_here(forecast, method, settings, effect, now=now, seen=seen, first=first)
    if len(enough := np.flatnonzero(power >= POWER)):
        return replace(unknown, status="reached", looks=int(enough[0]) + 1 - now)
    has_arrivals = (forecast.users[:, -1] != forecast.users[:, at]).any()
    if not has_arrivals and effect < _least_ever_shown(contrast, forecast, method, settings, at):
        return replace(unknown, status="never")
    return replace(unknown, status="later", looks=reach)


def _forecast(
    contrast: Contrast, settings: Settings, *, now: int, recent: int, reach: int
) -> Forecast | None:
    """Future users behave like those so far. None if the data say nothing of what time adds."""
    # Users are set aside in a look at which their entry period has only one of the two arms.
    so_far = np.minimum.accumulate(contrast.users[:, now - 1 :: -1], axis=1)[:, ::-1]
    span = min(recent, now - 1)
    rate = (so_far[:, -1] - so_far[:, -1 - span]) / max(span, 1)
    if not rate.any() and (contrast.within is None or now < 2):
        return None
    users = np.hstack([so_far, so_far[:, -1:] + rate[:, None] * np.arange(1, reach + 1)])
    if contrast.within is None:
        variance = contrast.variance[now - 1] / (1 / so_far[:, -1]).sum()
        return Forecast(users=users, between=(variance, variance))
    sigmas = cohort_sigmas(contrast, replace(settings, sigmas=None), first_share=1)
    between, within = (sigma[now - 1] ** 2 for sigma in sigmas)
    if not between + within > 0:
        return None
    return Forecast(users=users, between=(between, between), within=max(within, 1e-9 * between))


def _least_ever_shown(
    contrast: Contrast, forecast: Forecast, method: Method, settings: Settings, at: int
) -> float:
    """Give the smallest effect that a fixed cohort could show once time has removed the noise."""
    spread = np.sqrt(forecast.between[0] * (1 / contrast.users[:, at]).sum())
    own = method.floor(contrast, settings)
    floor = -scipy.special.ndtri(settings.error / 2) * spread if own is None else own[at]
    return float(floor + scipy.special.ndtri(POWER) * spread)
