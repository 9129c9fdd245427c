"""The paper on a real experiment: the arm that UCB would pick next, and the tests on a fixed
cohort.
"""

from dataclasses import dataclass, replace

import numpy as np

from abcore import bounds
from abcore.analysis.evaluation import Analysis
from abcore.config.choices import DEFAULT_METHOD
from abcore.core.arrays import Floats, first_true
from abcore.core.messages import refusal
from abcore.stats.contrast import Contrast
from abcore.stats.method import Settings, closed_looks
from abcore.stats.paper_methods import Static, cohort_sigmas, estimated_variances
from abcore.stats.power import CohortSizes, cohort_sizes
from abcore.stats.registry import METHODS

# Which arm the paper's UCB rule would give the next user of a running experiment.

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


# The paper's two tests on a fixed cohort, side by side.

_THEOREM_20 = Static("static")
_PROPOSITION_19 = METHODS["static-fixed"]


@dataclass(frozen=True, kw_only=True)
class CohortTests:
    """Radii and the gap are per user and period, whatever the metric."""

    adaptive: Analysis
    fixed: Analysis
    arm: int
    users: float
    floor: Floats
    noise: Floats
    observed: Floats
    sigmas: tuple[float, float] | None
    """The spreads between and within users are None after one look, which cannot tell them apart.
    """
    foreseen_radius: float | None
    """Proposition 19's at the horizon, under today's sigmas."""
    delta: float
    gap: float
    sizes: CohortSizes | None
    """This is None when there is no gap to find, or no spread to go by."""

    @property
    def first_decided(self) -> int | None:
        """The first look at which Theorem 20 told this arm from the control."""
        evaluated = self.adaptive.primary
        is_clear = (evaluated.standing.better | evaluated.standing.worse)[evaluated.place(self.arm)]
        return int(first_true(is_clear[: self.adaptive.current])) + 1 or None


def suits_cohort_tests(analysis: Analysis) -> bool:
    """Whether the tests apply as it is. Data that no change of plan would suit are refused."""
    if not _THEOREM_20.obstacle(analysis.primary.population, analysis.settings):
        return True
    if analysis.plan.design.cluster_column:
        raise refusal("paper_with_clusters", method=_THEOREM_20.name)
    if (
        analysis.plan.data.summary
        or not analysis.primary.kind.is_plain_mean
        or analysis.plan.primary.funnel
    ):
        raise refusal("no_period_values")
    return False


def suggested_cohort(analysis: Analysis) -> int:
    """The periods of entry that take in a quarter of the users, while leaving half of the looks."""
    entered = analysis.primary.statistics.entered.sum(0)
    quarter = int(np.searchsorted(entered, entered[-1] / 4)) + 1
    return max(min(quarter, len(entered) // 2), 1)


def cohort_horizon(analysis: Analysis, cohort: int | None) -> int | None:
    """The periods since entry that the plan leaves for the test; None if it leaves none.

    The cohort's periods of entry come out of a planned length.
    """
    plan = analysis.plan
    if not plan.inference.horizon:
        return analysis.settings.horizon
    left = plan.inference.horizon - (cohort or 1) + (plan.design.cohort or 1)
    return left if left > 0 else None


def cohort_changes(analysis: Analysis, cohort: int | None) -> dict[str, object]:
    """What turns the plan into the nearest one that the two tests apply to."""
    plan = analysis.plan
    changes: dict[str, object] = {"method": DEFAULT_METHOD, "metric": "per-period"}
    changes["cohort"] = cohort
    dropped = ["window", "complete_windows", "delay", "trigger", "covariate", "delta", "futility"]
    if not analysis.primary.kind.averages_periods:  # These were stated in another metric's units.
        dropped += ["sigma_user", "sigma_noise", "range"]
        if plan.primary.margin and not plan.primary.margin.is_percent:
            dropped.append("margin")
    return changes | dict.fromkeys(dropped)


def cohort_tests(analysis: Analysis, arm: int) -> CohortTests:
    """The gap is the margin if the plan has one, and otherwise the current estimate."""
    adaptive = analysis.under(_THEOREM_20)
    contrast, settings = adaptive.primary.bands[arm].contrast, adaptive.settings
    at, margin = analysis.current - 1, analysis.plan.primary.margin
    size = margin.of(contrast.mean[0, at]) if margin else abs(contrast.estimate[at])
    gap = float(size / contrast.period_scale[at])
    between, within = (float(each[at]) for each in cohort_sigmas(contrast, settings, 0.5))
    sizes = foreseen = None
    are_known = bool(settings.sigmas) or at > 0
    if are_known and between + within > 0:
        users = {"n_control": contrast.users[0, at], "n_arm": contrast.users[1, at]}
        spreads = {"sigma_user": between, "sigma_noise": within, "alpha": settings.error}
        foreseen = float(bounds.proposition19_radius(settings.horizon, **users, **spreads))
    if foreseen and gap > 0:
        sizes = cohort_sizes(gap, contrast.users[:, at], (between, within), settings)
    floor, noise = _THEOREM_20.terms(contrast, settings)
    return CohortTests(
        adaptive=adaptive,
        fixed=analysis.under(_PROPOSITION_19),
        users=float(contrast.users[:, -1].sum()),
        floor=floor,
        noise=noise,
        observed=np.abs(contrast.estimate) / contrast.period_scale,
        arm=arm,
        sigmas=(between, within) if are_known else None,
        foreseen_radius=foreseen,
        delta=_THEOREM_20.delta(settings),
        gap=gap,
        sizes=sizes,
    )
