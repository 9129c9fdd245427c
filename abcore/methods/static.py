"""Theorem 20, for a fixed cohort that is looked at in every period."""

import numpy as np

from abcore import bounds
from abcore.base.arrays import Floats, divide
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.sigmas import cohort_sigmas
from abcore.inference.width import Width, closed_looks
from abcore.sums.contrast import Contrast


class Static(Method):
    title = "Fixed cohort"
    source = "Theorem 20"
    statement = "theorem20"
    paper_rank = 3
    needs_fixed_cohort = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        floor, noise = self.terms(contrast, settings)
        return cohort_width(contrast, settings, floor + noise)

    def floor(self, contrast: Contrast, settings: Settings) -> Floats | None:
        return self.terms(contrast, settings)[0]

    def terms(self, contrast: Contrast, settings: Settings) -> tuple[Floats, Floats]:
        """The radius's two terms, per period.

        Look 1 takes the split of the variance that makes their sum largest.
        """
        delta = self.delta(settings)
        unit_floor, unit_noise = bounds.theorem20_terms(
            1, n_control=1, n_arm=1, sigma_user=1, sigma_noise=1, delta=delta
        )
        widest_share = float(unit_floor**2 / (unit_floor**2 + unit_noise**2))
        between, within = cohort_sigmas(contrast, settings, widest_share)
        return bounds.theorem20_terms(
            contrast.periods,
            n_control=contrast.present[0],
            n_arm=contrast.present[1],
            sigma_user=between,
            sigma_noise=within,
            delta=delta,
        )

    def sure_by(self, gap: float, users: Floats, settings: Settings) -> float | None:
        if not settings.sigmas:
            return None
        period = bounds.theorem20_period(
            gap,
            n_control=users[0],
            n_arm=users[1],
            sigma_user=settings.sigmas[0],
            sigma_noise=settings.sigmas[1],
            delta=self.delta(settings),
        )
        return float(period)


def cohort_width(contrast: Contrast, settings: Settings, radius: Floats) -> Width:
    """Make a width from the difference's radius per period, which the arms share by their
    variances.
    """
    half = radius * contrast.period_scale
    if settings.sigmas:
        shares = divide(1 / contrast.present, (1 / contrast.present).sum(0))
    else:
        shares = divide(contrast.mean_variance, contrast.variance)
    return Width(
        half=half,
        arm_halves=half * np.sqrt(shares),
        closed=closed_looks(contrast, estimated=not settings.sigmas),
        is_finite_sample=bool(settings.sigmas),
    )
