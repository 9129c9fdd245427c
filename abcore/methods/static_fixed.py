"""Proposition 19, for a fixed cohort that is looked at once, at the planned end."""

from dataclasses import replace

import numpy as np

from abcore import bounds
from abcore.base.arrays import Floats
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.sigmas import cohort_sigmas
from abcore.inference.width import Closed, Width
from abcore.methods.static import cohort_width
from abcore.sums.contrast import Contrast


class StaticFixed(Method):
    title = "Fixed cohort, one look"
    source = "Proposition 19"
    statement = "proposition19"
    paper_rank = 3
    needs_fixed_cohort = True
    uses_horizon = True
    only_at_horizon = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        between, within = cohort_sigmas(contrast, settings, first_share=1)
        radius = bounds.proposition19_radius(
            contrast.periods,
            n_control=contrast.present[0],
            n_arm=contrast.present[1],
            sigma_user=between,
            sigma_noise=within,
            alpha=_error(settings),
        )
        width = cohort_width(contrast, settings, radius)
        is_horizon = contrast.periods == settings.horizon
        return replace(width, closed=np.where(is_horizon, width.closed, Closed.NOT_HORIZON))

    def sure_by(self, gap: float, users: Floats, settings: Settings) -> float | None:
        if not settings.sigmas:
            return None
        needed = bounds.proposition19_users(
            gap,
            horizon=settings.horizon,
            sigma_user=settings.sigmas[0],
            sigma_noise=settings.sigmas[1],
            alpha=_error(settings),
            share=users[1] / users.sum(),
        )
        return settings.horizon if users.sum() >= needed else np.inf


def _error(settings: Settings) -> float:
    """The paper's delta is one-sided."""
    return min(2 * settings.delta, 1) if settings.delta else settings.error
