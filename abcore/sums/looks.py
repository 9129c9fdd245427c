"""One metric's finished sums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Floats
from abcore.sums.covariates import COVARIATE
from abcore.sums.moments import Moments


@dataclass(frozen=True, kw_only=True)
class Looks:
    """Arrays are shaped (arms, ..., looks). Any middle axes are simulated runs."""

    moments: Moments
    entered: Floats
    """Users who have entered, whether or not the metric counts them."""
    returning: Floats | None = None
    """How often so far a user had a value in a period after entry; None where unknown."""
    within: Floats | None = None
    """Squares of users' values in each period about their own means, with the arm's period means
    removed. None where the data are not the paper's panel of one value a user and period."""
    limits: Floats | None = None
    """The lowest and highest value of a user in a period."""
    extremes: Floats | None = None
    """At the last look, each arm's lowest and highest users' values, in order, padded with NaN."""
    by_age: Moments | None = None
    """At the last look, the value in each period since entry, over the users of that age."""

    @property
    def arms(self) -> int:
        return len(self.entered)

    @property
    def count(self) -> int:
        return int(self.entered.shape[-1])

    @property
    def has_covariate(self) -> bool:
        return COVARIATE in self.moments.names

    @property
    def is_fixed_cohort(self) -> bool:
        return has_no_arrivals(self.entered)

    def head(self, count: int) -> "Looks":
        """The sums as they stood at an earlier look."""
        if count >= self.count:
            return self
        cut = (*[slice(None)] * (self.entered.ndim - 1), slice(count))
        by_look = {name: array[cut] for name, array in self._by_look().items()}
        return replace(self, moments=self.moments[cut], extremes=None, by_age=None, **by_look)

    @staticmethod
    def of_runs(runs: Sequence["Looks"]) -> "Looks":
        """With an axis of runs after the arms."""
        by_run = [run._by_look() for run in runs]
        by_look = {name: np.stack([run[name] for run in by_run], 1) for name in by_run[0]}
        return Looks(
            moments=Moments.stack([run.moments for run in runs], 1), by_age=None, **by_look
        )

    def _by_look(self) -> dict[str, Floats]:
        arrays = {"entered": self.entered, "returning": self.returning, "within": self.within}
        return {name: array for name, array in arrays.items() if array is not None}


def has_no_arrivals(entered: Floats) -> bool:
    return bool(np.all(entered[..., 0] == entered[..., -1]))
