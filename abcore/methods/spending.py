"""Error spending: each look gets a part of alpha, and credit for its likeness to the one before."""

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats
from abcore.bounds.spending import critical_values, error_spent
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.width import Width, closed_looks, in_standard_errors
from abcore.sums.contrast import Contrast


class Spending(Method):
    title = "Error spending"
    source = "Hunter-Worsley bound"
    uses_horizon = True
    judges_any_metric = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        tail = scipy.special.ndtr(-self._normal_critical_values(contrast, settings))
        multiplier = -scipy.special.stdtrit(contrast.degrees_of_freedom, tail)
        return in_standard_errors(contrast, multiplier)

    def first_values(self, contrast: Contrast, spent: Floats, is_open: Bools) -> Floats | None:
        """Normal critical values for the first looks, from a method that has sharper ones."""
        return None

    def _normal_critical_values(self, contrast: Contrast, settings: Settings) -> Floats:
        is_open = closed_looks(contrast) == 0
        if settings.is_single_look:
            return np.full(is_open.shape, -scipy.special.ndtri(settings.error / 2))
        spent = error_spent(contrast.periods, settings.horizon, settings.error)
        first = self.first_values(contrast, spent, is_open)
        return critical_values(spent, contrast.correlation, is_open, first)
