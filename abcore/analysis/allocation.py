"""Which arm the paper's UCB rule would give the next user of a running experiment."""

from dataclasses import dataclass, replace

import numpy as np

from abcore import bounds
from abcore.analysis.judged import Analysis
from abcore.errors import InputError
from abcore.inference import widths
from abcore.inference.methods import METHODS
from abcore.inference.sigmas import estimated_variances


@dataclass(frozen=True)
class Allocation:
    policy: str
    arm: int
    means: tuple[float, float]
    radii: tuple[float, float]
    """Like `means` and `indices`, the control's and then the other arm's."""
    indices: tuple[float, float]


def next_allocation(analysis: Analysis, exploration: float) -> Allocation:
    """UCB-MM for the per-period metric, and UCB on users' values otherwise. Ties go to the control."""
    if len(analysis.arms) != 2:
        raise InputError("The paper's policies compare two arms. Leave the others out with --exclude-arm.")
    ((arm, band),) = analysis.primary.bands.items()
    pair, settings = band.pair, analysis.settings
    if widths.closed_looks(pair, estimated=not settings.sigmas)[-1]:
        raise InputError("There are too few data for a radius yet. Keep splitting users evenly.")
    users, policy = pair.users[:, -1], "UCB"
    if not METHODS["growing"].obstacle(analysis.primary.looks, settings) and analysis.timeline.count > 1:
        between, within = (
            np.square(settings.sigmas) if settings.sigmas else (pair.pooled(v)[-1] for v in estimated_variances(pair))
        )
        if not (between > 0 and within > 0):
            raise InputError(
                "UCB-MM needs variation both between and within users. Give --sigma-user and --sigma-noise."
            )
        delta = float(bounds.calibrate("theorem18", settings.error, variance_ratio=float(between / within)))
        known = replace(settings, sigmas=(between**0.5, within**0.5), delta=delta)
        radii, policy = widths.growing(pair, known).arm_halves[:, -1], "UCB-MM"
    else:
        is_known = settings.sigma_once and pair.is_observed_once[-1]
        sigma = (
            settings.sigma_once if is_known and settings.sigma_once else np.sqrt(pair.pooled(pair.user_variance)[-1])
        )
        radii = bounds.theorem12_radius(users, sigma=sigma, delta=bounds.calibrate("theorem12", settings.error))
    sign, means = -1 if analysis.options.lower_is_better else 1, pair.mean[:, -1]
    indices = means + sign * exploration * radii
    takes_arm = users[1] < users[0] if np.isinf(exploration) else sign * indices[1] > sign * indices[0]
    chosen = arm if takes_arm else analysis.control
    return Allocation(policy, chosen, (means[0], means[1]), (radii[0], radii[1]), (indices[0], indices[1]))
