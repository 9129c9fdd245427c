"""What Proposition 19 and Theorem 20 promise a fixed cohort."""

import math
from dataclasses import dataclass

from abcore import bounds
from abcore.base.arrays import Floats
from abcore.inference.settings import Settings


@dataclass(frozen=True, kw_only=True)
class CohortSizes:
    """Sizes at which a test is sure to find the gap whenever its bound holds.

    That is more than 80% power asks.
    """

    proposition19_users: int
    proposition19_regret: float
    theorem20_minimum_users: int
    theorem20_period: int | None
    """This is None when no number of periods is enough."""
    theorem20_regret: float | None


def cohort_sizes(
    gap: float, users: Floats, sigmas: tuple[float, float], settings: Settings
) -> CohortSizes:
    """Regret charges the gap to the larger arm in every period, as either may be the worse."""
    between, within = sigmas
    share = users[1] / users.sum()
    regret_a_period = float(users.max() * gap)
    delta = settings.delta or float(bounds.calibrate("theorem20", settings.error))
    at_horizon = bounds.proposition19_users(
        gap,
        horizon=settings.horizon,
        sigma_user=between,
        sigma_noise=within,
        alpha=settings.error,
        share=share,
    )
    fewest = bounds.theorem20_minimum_users(gap, sigma_user=between, delta=delta, share=share)
    period = bounds.theorem20_period(
        gap, n_control=users[0], n_arm=users[1], sigma_user=between, sigma_noise=within, delta=delta
    )
    is_sure = math.isfinite(period)
    return CohortSizes(
        proposition19_users=int(at_horizon),
        proposition19_regret=regret_a_period * settings.horizon,
        theorem20_minimum_users=int(fewest),
        theorem20_period=int(period) if is_sure else None,
        theorem20_regret=regret_a_period * int(period) if is_sure else None,
    )
