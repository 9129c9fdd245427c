"""How much longer a running experiment needs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from abcore.inference.bands import Band
from abcore.inference.methods import Method
from abcore.inference.settings import Settings
from abcore.inference.sigmas import period_scale
from abcore.inference.widths import cohort_sigmas, static_terms
from abcore.options import Amount
from abcore.options.analysis import MAX_LOOKS
from abcore.planning.power import Design, power_by_look

POWER = 0.8


@dataclass(frozen=True)
class Outlook:
    status: Literal["reached", "later", "never", "unknown"]
    looks: int | None = None
    """More looks until the power is reached; under "later", the number that would not be enough."""
    basis: Literal["margin", "estimate"] = "estimate"


def outlook(band: Band, now: int, method: Method, settings: Settings, margin: Amount | None, *, recent: int) -> Outlook:
    """Project from look `now`, with users arriving as in the last `recent` looks and behaving like those so far."""
    pair, at = band.pair, now - 1
    basis: Literal["margin", "estimate"] = "margin" if margin else "estimate"
    effect = abs(pair.estimate[at])
    if margin:
        effect = margin.size * (abs(pair.mean[0, at]) if margin.is_percent else 1)
    if not (pair.variance[at] > 0 and np.isfinite(effect)):
        return Outlook("unknown", basis=basis)
    reach = min(max(2 * settings.horizon, now + settings.horizon), MAX_LOOKS) - now
    span = min(recent, now - 1)
    rate = (pair.users[:, at] - pair.users[:, at - span]) / span if span else np.zeros(2)
    if reach <= 0 or (not rate.any() and (pair.within is None or now < 2)):
        return Outlook("unknown", basis=basis)
    users = np.hstack([pair.users[:, :now], pair.users[:, at, None] + rate[:, None] * np.arange(1, reach + 1)])
    size = (1 / pair.users[:, at]).sum()
    if pair.within is None:
        design = Design(users, (pair.variance[at] / size,) * 2)
    else:
        between, within = (each[at] ** 2 for each in cohort_sigmas(pair, replace(settings, sigmas=None), 1))
        if not between + within > 0:
            return Outlook("unknown", basis=basis)
        design = Design(users, (between, between), max(within, 1e-9 * between))
        effect /= np.broadcast_to(period_scale(pair), pair.estimate.shape)[at]
    enough = np.flatnonzero(power_by_look(design, method, settings, effect, after=now) >= POWER)
    if len(enough):
        return Outlook("reached", int(enough[0]) + 1 - now, basis)
    if not rate.any():
        spread = np.sqrt(design.between[0] * size)
        floor = (
            static_terms(pair, settings)[0][at]
            if method.name == "static"
            else -scipy.special.ndtri(settings.error / 2) * spread
        )
        if effect < floor + scipy.special.ndtri(POWER) * spread:
            return Outlook("never", basis=basis)
    return Outlook("later", reach, basis)
