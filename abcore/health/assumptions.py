"""The data are not what the method was proved for."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.base.figures import number
from abcore.inference.sigmas import mean_inverse_age
from abcore.inference.width import MIN_USERS
from abcore.messages import Note, Sentence, note
from abcore.sums.contrast import Contrast

_UNDERSTATED = 1.5
"""The sigmas are too small if users' variance is this many times what they allow."""
_UNPROVED = Sentence(
    "method_unproved",
    "The method '{method}' is proved only for users observed once, which these data do not show. "
    "With returning users its error can pass {alpha:level} in a long test; 'joint' allows for "
    "them.",
)
_TOO_SMALL = Sentence(
    "sigma_too_small",
    "Users' values are {times} times as spread out as the given sigmas allow, so the band is too "
    "narrow. Raise the sigmas, or leave them out to estimate them.",
)


def _assumptions(analysis: Analysis) -> Iterator[Note]:
    method, sigmas = analysis.method, analysis.settings.sigmas
    contrasts = [band.contrast for band in analysis.primary.bands.values()]
    is_once = analysis.timeline.count == 1 or all(each.is_observed_once[-1] for each in contrasts)
    if method.assumes_one_observation and not is_once:
        yield note(_UNPROVED, method=method.name, alpha=analysis.plan.decision.alpha)
        return
    if not (sigmas and method.statement):
        return
    for contrast in contrasts:
        excess = _excess_variance(contrast, sigmas, is_once=method.assumes_one_observation)
        if excess > _UNDERSTATED and contrast.users[:, -1].min() >= MIN_USERS:
            yield note(_TOO_SMALL, level="alert", times=number(excess**0.5, digits=2))
            return


def _excess_variance(contrast: Contrast, sigmas: tuple[float, float], *, is_once: bool) -> float:
    """Give users' variance at the last look as a multiple of the stated one, in the worse arm."""
    between, within = np.square(sigmas)
    if is_once:
        stated = between + within
    else:
        per_period = between + within * mean_inverse_age(contrast.users)[:, -1]
        stated = per_period * contrast.period_scale[-1] ** 2
    return float(np.max(contrast.user_variance[:, -1] / np.maximum(stated, 1e-300)))


ASSUMPTIONS = Check(
    "sigma_too_small", _assumptions, Doubt("The given spread is too small", "the given sigmas hold")
)
