"""Corollary 10 on the difference, for users who are observed once."""

import numpy as np

from abcore import bounds
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.width import Width, closed_looks, in_standard_errors
from abcore.sums.contrast import Contrast


class Independent(Method):
    title = "Independent users"
    source = "Corollary 10"
    statement = "corollary10"
    paper_rank = 1
    assumes_one_observation = True
    takes_one_sigma = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        """A known sigma serves only while it is the spread of a user's whole value."""
        smaller = contrast.present.min(0)
        delta = self.delta(settings)
        multiplier = bounds.corollary10_radius(smaller, sigma=np.sqrt(smaller), delta=delta)
        estimated = in_standard_errors(contrast, multiplier)
        if settings.sigma_once is None:
            return estimated
        is_known = contrast.is_observed_once
        variances = settings.sigma_once**2 / contrast.present
        are_equal = np.array_equal(contrast.users[0], contrast.users[1])
        return Width(
            half=np.where(is_known, multiplier * np.sqrt(variances.sum(0)), estimated.half),
            arm_halves=np.where(is_known, multiplier * np.sqrt(variances), estimated.arm_halves),
            closed=np.where(is_known, closed_looks(contrast, estimated=False), estimated.closed),
            is_finite_sample=bool(is_known.all() and are_equal),
        )
