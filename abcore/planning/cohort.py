"""What Proposition 19 and Theorem 20 promise a fixed cohort."""

import math
from dataclasses import dataclass

from abcore import bounds


@dataclass(frozen=True)
class CohortSizes:
    """Sizes at which a test is sure to find the gap whenever its bound holds, which is more than 80% power asks."""

    proposition19_users: int
    proposition19_regret: float
    theorem20_minimum_users: int
    theorem20_period: int | None
    """None when no number of periods is enough."""
    theorem20_regret: float | None


def cohort_sizes(
    gap: float, users: tuple[float, float], sigmas: tuple[float, float], horizon: int, error: float, delta: float
) -> CohortSizes:
    """Regret charges the gap to the larger arm in every period: the worse case, as either may be the worse arm."""
    share, (between, within) = users[1] / sum(users), sigmas
    period = float(
        bounds.theorem20_period(
            gap, n_control=users[0], n_arm=users[1], sigma_user=between, sigma_noise=within, delta=delta
        )
    )
    fixed = bounds.proposition19_users(
        gap, horizon=horizon, sigma_user=between, sigma_noise=within, alpha=error, share=share
    )
    return CohortSizes(
        int(fixed),
        float(max(users) * horizon * gap),
        int(bounds.theorem20_minimum_users(gap, sigma_user=between, delta=delta, share=share)),
        int(period) if math.isfinite(period) else None,
        float(max(users) * period * gap) if math.isfinite(period) else None,
    )
