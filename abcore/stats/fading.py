"""Whether an effect fades: the lift in users' first week, against the same users' lift after it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from abcore.core.arrays import Floats, divide
from abcore.stats.comparison import contrast_of
from abcore.stats.estimators import Estimate, Estimator, per_user
from abcore.stats.method import closed_looks
from abcore.stats.moments import DENOMINATOR, VALUE, Moments
from abcore.stats.sufficient import Statistics

LATER = "later "
"""With this before its name, a value is that of the time after a user's first week."""
_BEYOND_CHANCE = 3.2
"""A one-sided test at so many standard errors errs about once in 100 tests that look daily."""
_MOST_KEPT = 2 / 3
"""An effect that keeps more of its first lift does not fade by enough to matter."""
_LEAST_ACTIVITY = 0.2
"""With a smaller share of the control's activity, the later days say little of the metric."""


@dataclass(frozen=True, kw_only=True)
class Fading:
    """Each figure is the logarithm of the arm's level over the control's."""

    first: float
    later: float
    later_error: float


def fading_effects(statistics: Statistics, control: int, look: int) -> dict[int, Fading]:
    """Find the arms whose effect is clear in users' first week, and clearly smaller after it."""
    parts = statistics.first_and_later
    if not parts or not _has_later_activity(per_user(parts.moments)[control, look - 1]):
        return {}
    parts = replace(parts, is_stratified=statistics.is_stratified)
    found = {}
    for arm in (arm for arm in range(parts.arms) if arm != control):
        compared = partial(_log_ratio, parts, control, arm, look)
        (first, first_error), (later, later_error) = compared({"": 1}), compared({LATER: 1})
        fall, fall_error = compared({"": 1, LATER: -1})
        side = np.sign(first)
        is_clear = min(side * first / first_error, side * fall / fall_error) > _BEYOND_CHANCE
        if is_clear and side * np.expm1(later) < _MOST_KEPT * side * np.expm1(first):
            found[arm] = Fading(first=first, later=later, later_error=later_error)
    return found


def _has_later_activity(control: Moments) -> bool:
    """Whether users go on after their first week.

    Where each acts only once, a gain in the first week is followed by a loss that is no fading. The
    two values' product is then 0, and for users who come back it is about that of their means.
    """
    own = [control.names.index(name) for name in (VALUE, LATER + VALUE)]
    first, later = control.mean[own]
    covariance = divide(control.squares[own[0], own[1]], control.users)
    return bool(later > _LEAST_ACTIVITY * (first + later) > 0 and covariance > -first * later / 2)


def _log_ratio(
    parts: Statistics, control: int, arm: int, look: int, signs: Mapping[str, int]
) -> tuple[float, float]:
    """Compare a signed sum of the levels' logarithms. Gives the estimate and its standard error."""
    powers = {part + VALUE: sign for part, sign in signs.items()}
    if DENOMINATOR in parts.moments.names:
        powers |= {part + DENOMINATOR: -sign for part, sign in signs.items()}

    def estimate(moments: Moments) -> Estimate:
        means = {name: _positive(moments.mean_of(name)) for name in powers}
        logarithm = np.sum([power * np.log(means[name]) for name, power in powers.items()], axis=0)
        return logarithm, {name: power / means[name] for name, power in powers.items()}

    contrast = contrast_of(parts, control, arm, Estimator(estimate))
    if closed_looks(contrast)[look - 1]:
        return np.nan, np.nan
    return float(contrast.estimate[look - 1]), float(np.sqrt(contrast.variance[look - 1]))


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
