"""Error spending: each look gets a part of alpha, and credit for its likeness to the one before."""

from collections.abc import Sequence

import numpy as np
import scipy

from abcore.base.ahead import in_threads
from abcore.base.arrays import Bools, Floats
from abcore.bounds.spending import as_students, critical_values, error_spent
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.width import Width, closed_looks, in_standard_errors
from abcore.sums.contrast import Contrast

_ARMS_FOR_THREADS = 5


class Spending(Method):
    title = "Error spending"
    source = "Hunter-Worsley bound"
    uses_horizon = True
    judges_any_metric = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        return self.widths([contrast], settings)[0]

    def widths(self, contrasts: Sequence[Contrast], settings: Settings) -> list[Width]:
        """Looks must be taken in turn, so all the arms take each step together."""
        normal = self._normal_critical_values(contrasts, settings)
        return [
            in_standard_errors(each, as_students(own, each.degrees_of_freedom))
            for each, own in zip(contrasts, normal, strict=True)
        ]

    def first_values(self, contrast: Contrast, spent: Floats, is_open: Bools) -> Floats | None:
        """Normal critical values for the first looks, from a method that has sharper ones."""
        return None

    def _normal_critical_values(self, contrasts: Sequence[Contrast], settings: Settings) -> Floats:
        is_open = np.stack([closed_looks(each) == 0 for each in contrasts])
        if settings.is_single_look:
            return np.full(is_open.shape, -scipy.special.ndtri(settings.error / 2))
        spent = error_spent(contrasts[0].periods, settings.horizon, settings.error)
        firsts = self._first_values_of_each(contrasts, spent, is_open)
        known = [each for each in firsts if each is not None]
        if known and [each.shape for each in known] != [known[0].shape] * len(contrasts):
            return np.concatenate([self._normal_critical_values([c], settings) for c in contrasts])
        correlation = np.stack([each.correlation for each in contrasts])
        return critical_values(spent, correlation, is_open, np.stack(known) if known else None)

    def _first_values_of_each(
        self, contrasts: Sequence[Contrast], spent: Floats, is_open: Bools
    ) -> list[Floats | None]:
        def of_arm(arm: int) -> Floats | None:
            return self.first_values(contrasts[arm], spent, is_open[arm])

        if len(contrasts) < _ARMS_FOR_THREADS:
            return list(map(of_arm, range(len(contrasts))))
        return list(in_threads(of_arm, len(contrasts)))
