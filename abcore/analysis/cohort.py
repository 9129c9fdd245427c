"""The paper's two tests on a fixed cohort, side by side."""

from dataclasses import dataclass

import numpy as np

from abcore import bounds
from abcore.analysis.judged import Analysis
from abcore.arrays import Floats
from abcore.inference.methods import METHODS
from abcore.inference.sigmas import period_scale
from abcore.inference.widths import cohort_sigmas, static_terms
from abcore.options import Options
from abcore.planning.cohort import CohortSizes, cohort_sizes


@dataclass(frozen=True)
class CohortTests:
    """Radii and the gap are per user and period, whatever the metric."""

    adaptive: Analysis
    fixed: Analysis
    floor: Floats
    noise: Floats
    observed: Floats
    sigmas: tuple[float, float]
    delta: float
    gap: float
    sizes: CohortSizes | None
    """None when there is no gap to find, or no spread to go by."""


def suggested_cohort(analysis: Analysis) -> int:
    """The periods of entry that take in a quarter of the users, while leaving half of the looks."""
    entered = analysis.primary.looks.entered.sum(0)
    return max(min(int(np.searchsorted(entered, entered[-1] / 4)) + 1, len(entered) // 2), 1)


def cohort_options(options: Options, cohort: int | None) -> Options:
    """The nearest plan that the two tests apply to. Freezing a cohort takes its periods of entry out of the horizon."""
    horizon = options.horizon and max(options.horizon - (cohort or 1) + (options.cohort or 1), 1)
    dropped = ["window", "complete_windows", "covariate", "delta"]
    if options.metric != "per-period":  # These were stated in another metric's units.
        dropped += [
            "sigma_user",
            "sigma_noise",
            "range",
            *(["margin"] if options.margin and not options.margin.is_percent else []),
        ]
    return options.changed(
        method="spending", metric="per-period", cohort=cohort, horizon=horizon, **dict.fromkeys(dropped)
    )


def cohort_tests(analysis: Analysis, arm: int) -> CohortTests:
    """The gap is the margin if the plan has one, and otherwise the current estimate."""
    adaptive, fixed = analysis.under(METHODS["static"]), analysis.under(METHODS["static-fixed"])
    pair, settings, at = adaptive.primary.bands[arm].pair, adaptive.settings, analysis.current - 1
    scale = np.broadcast_to(period_scale(pair), pair.estimate.shape)
    margin = analysis.options.margin
    size = margin.size * (pair.mean[0, at] if margin.is_percent else 1) if margin else pair.estimate[at]
    gap = float(abs(size) / scale[at])
    between, within = (float(each[at]) for each in cohort_sigmas(pair, settings, 0.5))
    delta = settings.delta or float(bounds.calibrate("theorem20", settings.error))
    sizes = None
    if gap > 0 and between + within > 0:
        sizes = cohort_sizes(
            gap, (pair.users[0, at], pair.users[1, at]), (between, within), settings.horizon, settings.error, delta
        )
    floor, noise = static_terms(pair, settings)
    return CohortTests(
        adaptive, fixed, floor, noise, np.abs(pair.estimate) / scale, (between, within), delta, gap, sizes
    )
