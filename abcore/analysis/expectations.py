"""What to expect of an arm after launch, given that the estimates which stop a test flatter it."""

from dataclasses import dataclass

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.core.arrays import divide
from abcore.stats.bands import Band
from abcore.stats.fading import Fading
from abcore.stats.prior import Prior
from abcore.stats.stopping import Outcome


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the prior makes of today's estimate."""

    difference: float
    lift: float
    chance_better: float
    """This is the chance that the arm is better than the control."""


def expected_effect(analysis: Analysis, evaluated: MetricResult, arm: int) -> Expected | None:
    """Give the effect to expect after launch, or None if there is no band that can be trusted."""
    band, look = evaluated.bands[arm], analysis.shown_look(evaluated)
    error, sign = band.standard_error[look - 1], evaluated.metric.sign
    if not error > 0 or analysis.decision.outcome == Outcome.CHECK_DATA:
        return None
    prior = evaluated.evaluator.prior(band, look)
    if evaluated.metric.is_primary and arm in analysis.fading:
        level = abs(band.contrast.mean[0, look - 1])
        return _lasting(analysis.fading[arm], prior.scaled(error / level), level, sign)
    estimate = band.estimate[look - 1] / error
    kept = float(divide(prior.expected(estimate), estimate, 0))
    return Expected(
        difference=_shrunk(band, look, kept, as_lift=False),
        lift=_shrunk(band, look, kept, as_lift=True),
        chance_better=float(prior.chance_positive(sign * estimate)),
    )


def _shrunk(band: Band, look: int, kept: float, *, as_lift: bool) -> float:
    """No further than the band's end: a result so far from zero has refuted what was assumed."""
    estimate, low, high = (each[look - 1] for each in band.figures(as_lift=as_lift))
    return float(np.fmin(np.fmax(kept * estimate, low), high) if np.isfinite(estimate) else np.nan)


def _lasting(fading: Fading, of_lifts: Prior, level: float, sign: int) -> Expected:
    """Of an effect that fades, only what is left after users' first week is to be expected."""
    prior, estimate = of_lifts.scaled(1 / fading.later_error), fading.later / fading.later_error
    lift = float(np.expm1(prior.expected(estimate) * fading.later_error))
    chance = float(prior.chance_positive(sign * estimate))
    return Expected(difference=lift * level, lift=lift, chance_better=chance)
