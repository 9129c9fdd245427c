"""How much longer a running experiment needs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.sigmas import cohort_sigmas
from abcore.planning.power import POWER, Forecast, power_from_here
from abcore.plans.limits import MAX_LOOKS
from abcore.plans.metric import Metric
from abcore.sums.contrast import Contrast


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
