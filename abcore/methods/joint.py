"""Error spending in which each look gets credit for its likeness to all the earlier ones."""

import numpy as np

from abcore.base.arrays import Bools, Floats, divide
from abcore.bounds.joint import joint_critical_values
from abcore.methods.spending import Spending
from abcore.sums.contrast import Contrast


class Joint(Spending):
    title = "Joint error spending"
    source = "Lan and DeMets"
    allows_changed_shares = True

    def first_values(self, contrast: Contrast, spent: Floats, is_open: Bools) -> Floats | None:
        """Simulated runs share one covariance, so those with the same open looks share values."""
        if contrast.covariance is None:
            return None
        spread = np.sqrt(np.maximum(np.diagonal(contrast.covariance), 0))
        correlation = divide(contrast.covariance, np.outer(spread, spread))
        count = len(correlation)
        by_run = is_open[..., :count].reshape(-1, count)
        patterns, pattern_of_run = np.unique(by_run, axis=0, return_inverse=True)
        values = np.stack(
            [joint_critical_values(spent[:count], correlation, each) for each in patterns]
        )
        return values[pattern_of_run].reshape(*is_open.shape[:-1], count)
