"""What to expect of an estimate, given that the ones which stop a test are flattering."""

from collections.abc import Sequence

import numpy as np
import scipy

from abcore.inference.bands import Band
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.planning.pace import Pace, course_of
from abcore.planning.power import POWER

FEWEST_TO_FIT = 20
_LIFTS_TRIED = np.geomspace(1e-4, 10, 1200)


def planned_effect(
    band: Band, method: Method, settings: Settings, *, look: int, pace: Pace | None
) -> float:
    """The effect that the plan finds with 80% power, in the standard errors of this look."""
    pace = pace or Pace()
    if method.uses_horizon and not settings.is_single_look:
        detectable = course_of(method, settings, pace).detectable
    else:
        multiplier = band.half[look - 1] / np.sqrt(band.contrast.variance[look - 1])
        detectable = multiplier + scipy.special.ndtri(POWER)
    return float(detectable * pace.elapsed(look, settings.horizon) ** (pace.narrowing / 2))


def share_kept(typical: float) -> float:
    """Give the share of an estimate to keep, if true effects spread by so many standard errors."""
    return typical**2 / (typical**2 + 1)


def fitted_lift(lifts: Sequence[float], errors: Sequence[float]) -> float:
    """The likeliest spread of the true lifts around zero, from estimates and standard errors.

    A rule for stopping does not enter a likelihood, so early stops need no correction here.
    """
    variances = _LIFTS_TRIED[:, None] ** 2 + np.square(errors)
    misfit = (np.log(variances) + np.square(lifts) / variances).sum(1)
    return float(_LIFTS_TRIED[misfit.argmin()])
