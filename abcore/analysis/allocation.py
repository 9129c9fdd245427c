"""Which arm the paper's UCB rule would give the next user of a running experiment."""

from dataclasses import dataclass, replace

import numpy as np

from abcore import bounds
from abcore.analysis.judged import Analysis
from abcore.base.arrays import Floats
from abcore.inference.settings import Settings
from abcore.inference.sigmas import estimated_variances
from abcore.inference.width import closed_looks
from abcore.messages import refusal
from abcore.methods.table import METHODS
from abcore.sums.contrast import Contrast

_PROPOSITION_11 = METHODS["growing"]


@dataclass(frozen=True, kw_only=True)
class Allocation:
    policy: str
    arm: int
    means: Floats
    """This and `radii` and `indices` each hold the control's figure, and then the other arm's."""
    radii: Floats
    indices: Floats


def next_allocation(analysis: Analysis, exploration: float) -> Allocation:
    """UCB-MM for the per-period metric, and otherwise UCB. Ties go to the control."""
    if len(analysis.arms) != 2:
        raise refusal("policy_arms")
    if analysis.plan.design.cluster_column:
        raise refusal("policy_with_clusters")
    if analysis.primary.kind.is_ranked:
        raise refusal("policy_of_quantile")
    ((arm, band),) = analysis.primary.bands.items()
    contrast, settings = band.contrast.observed, analysis.settings
    if closed_looks(contrast, estimated=not settings.sigmas)[-1]:
        raise refusal("policy_too_early")
    obstacle = _PROPOSITION_11.obstacle(analysis.primary.population, settings)
    if not obstacle and analysis.timeline.count > 1:
        policy, radii = "UCB-MM", _radii_of_staying_users(contrast, settings)
    else:
        policy, radii = "UCB", _radii_of_values(contrast, settings)

    sign, means, users = analysis.plan.primary.sign, contrast.mean[:, -1], contrast.users[:, -1]
    indices = means + sign * exploration * radii
    if np.isinf(exploration):
        takes_arm = users[1] < users[0]
    else:
        takes_arm = sign * indices[1] > sign * indices[0]
    chosen = arm if takes_arm else analysis.control
    return Allocation(policy=policy, arm=chosen, means=means, radii=radii, indices=indices)


def _radii_of_staying_users(contrast: Contrast, settings: Settings) -> Floats:
    if settings.sigmas:
        between, within = np.square(settings.sigmas)
    else:
        between, within = (contrast.pooled(each)[-1] for each in estimated_variances(contrast))
    if not (between > 0 and within > 0):
        raise refusal("policy_without_spread")
    delta = bounds.calibrate("theorem18", settings.error, variance_ratio=float(between / within))
    known = replace(settings, sigmas=(between**0.5, within**0.5), delta=float(delta))
    return _PROPOSITION_11.width(contrast, known).arm_halves[:, -1]


def _radii_of_values(contrast: Contrast, settings: Settings) -> Floats:
    if settings.sigma_once and contrast.is_observed_once[-1]:
        sigma = settings.sigma_once
    else:
        sigma = np.sqrt(contrast.pooled(contrast.user_variance)[-1])
    delta = bounds.calibrate("theorem12", settings.error)
    return bounds.theorem12_radius(contrast.users[:, -1], sigma=sigma, delta=delta)
