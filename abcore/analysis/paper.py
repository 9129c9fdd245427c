"""The paper on a real experiment: the arm that UCB would pick next, and the tests on a fixed
cohort.
"""

from dataclasses import dataclass, replace

import numpy as np

from abcore import bounds
from abcore.analysis.evaluation import Analysis
from abcore.config.choices import DEFAULT_METHOD
from abcore.config.values import NO_COLUMN
from abcore.core.arrays import Floats, first_true
from abcore.core.messages import refusal
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Settings, closed_looks
from abcore.stats.paper_methods import (
    Static,
    cohort_sigmas,
    estimated_variances,
    fading_activity,
    proposition19_error,
)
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
class Radius:
    """One test's radius per user and period, with all that its formula takes."""

    method: Method
    look: int
    seen_at: int
    """The users and sigmas are this look's. It is the earlier one where the radius is foreseen."""
    users: Floats
    sigmas: tuple[float, float] | None
    """The spreads between and within users cannot be told apart after one look."""
    constant: float
    """This is Proposition 19's alpha or Theorem 20's delta, for this one comparison."""
    per_period: float


@dataclass(frozen=True, kw_only=True)
class CohortTests:
    """Radii and the gap are per user and period, whatever the metric."""

    adaptive: Analysis
    fixed: Analysis
    arm: int

    @property
    def look(self) -> int:
        """The gap and the sizes are this look's: the horizon, or today's until that has come."""
        return min(self.adaptive.settings.horizon, self.adaptive.current)

    @property
    def first_decided(self) -> int | None:
        """The first look at which Theorem 20 told this arm from the control."""
        evaluated = self.adaptive.primary
        is_clear = (evaluated.standing.better | evaluated.standing.worse)[evaluated.place(self.arm)]
        return int(first_true(is_clear[: self.adaptive.current])) + 1 or None

    @property
    def adaptive_look(self) -> int:
        """Theorem 20's answer is that of this look."""
        return self.first_decided or self.adaptive.current

    @property
    def _contrast(self) -> Contrast:
        return self.adaptive.primary.bands[self.arm].contrast

    @property
    def users(self) -> float:
        return float(self._contrast.users[:, self.look - 1].sum())

    @property
    def floor(self) -> Floats:
        return _THEOREM_20.terms(self._contrast, self.adaptive.settings)[0]

    @property
    def noise(self) -> Floats:
        return _THEOREM_20.terms(self._contrast, self.adaptive.settings)[1]

    @property
    def observed(self) -> Floats:
        return np.abs(self._contrast.estimate) / self._contrast.period_scale

    @property
    def gap(self) -> float:
        """This is the margin if the plan has one, and otherwise the estimate."""
        contrast, at, margin = self._contrast, self.look - 1, self.adaptive.plan.primary.margin
        size = margin.of(contrast.mean[0, at]) if margin else abs(contrast.estimate[at])
        return float(size / contrast.period_scale[at])

    def sigmas_at(self, look: int) -> tuple[float, float] | None:
        settings = self.adaptive.settings
        between, within = (float(s[look - 1]) for s in cohort_sigmas(self._contrast, settings, 1))
        are_known = (settings.sigmas or look > 1) and between + within > 0
        return (between, within) if are_known else None

    @property
    def sizes(self) -> CohortSizes | None:
        """This is None when there is no gap to find, or no spread to go by."""
        at, sigmas = self.look - 1, self.sigmas_at(self.look)
        if not (sigmas and self.gap > 0):
            return None
        is_arm_worse = self.adaptive.plan.primary.sign * self._contrast.estimate[at] < 0
        users, settings = self._contrast.users[:, at], self.adaptive.settings
        return cohort_sizes(self.gap, users, sigmas, settings, worse=int(is_arm_worse))

    @property
    def radii(self) -> list[Radius]:
        """These are Proposition 19's, and Theorem 20's at that look and at its answer's."""
        looks = sorted({self.look, self.adaptive_look})
        return [self._fixed_radius(), *map(self._adaptive_radius, looks)]

    def _adaptive_radius(self, look: int) -> Radius:
        band = self.adaptive.primary.bands[self.arm]
        return Radius(
            method=_THEOREM_20,
            look=look,
            seen_at=look,
            users=self._contrast.users[:, look - 1],
            sigmas=self.sigmas_at(look),
            constant=_THEOREM_20.delta(self.adaptive.settings),
            per_period=float((band.half / band.contrast.period_scale)[look - 1]),
        )

    def _fixed_radius(self) -> Radius:
        band, settings = self.fixed.primary.bands[self.arm], self.fixed.settings
        users, sigmas = self._contrast.users[:, self.look - 1], self.sigmas_at(self.look)
        radius, alpha = (
            (band.half / band.contrast.period_scale)[self.look - 1],
            proposition19_error(settings),
        )
        if sigmas and self.look < settings.horizon:
            sizes = {"n_control": users[0], "n_arm": users[1]}
            spreads = {"sigma_user": sigmas[0], "sigma_noise": sigmas[1]}
            radius = bounds.proposition19_radius(settings.horizon, **sizes, **spreads, alpha=alpha)
        return Radius(
            method=_PROPOSITION_19,
            look=settings.horizon,
            seen_at=self.look,
            users=users,
            sigmas=sigmas,
            constant=alpha,
            per_period=float(radius),
        )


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


def own_changes(cohort: int | None) -> dict[str, object]:
    """These changes judge the plan's own metric on a cohort, by the method that fits any users."""
    paper_only = dict.fromkeys(["delta", "futility", "sigma_user", "sigma_noise", "range"])
    return {"method": DEFAULT_METHOD, "cohort": cohort, **paper_only}


def cohort_changes(analysis: Analysis, cohort: int | None) -> dict[str, object]:
    """These turn the plan into the nearest one that the two tests apply to.

    A user's total keeps the metric's own units, which dividing by the periods would not.
    """
    metric = analysis.plan.primary
    changes: dict[str, object] = {
        "method": DEFAULT_METHOD,
        "cohort": cohort,
        "covariate": NO_COLUMN,
    }
    dropped = ["window", "complete_windows", "delay", "trigger", "delta", "futility"]
    if not analysis.primary.kind.averages_periods:
        changes["metric"] = "total"
        dropped += ["sigma_user", "sigma_noise", "range"]  # These were in another metric's units.
        if metric.margin and not metric.margin.is_percent:
            dropped += ["margin", "goal"]
    return changes | dict.fromkeys(dropped)


def cohort_tests(analysis: Analysis, arm: int) -> CohortTests:
    adaptive, fixed = analysis.under(_THEOREM_20), analysis.under(_PROPOSITION_19)
    return CohortTests(adaptive=adaptive, fixed=fixed, arm=arm)


def misfit(analysis: Analysis) -> tuple[float, float] | None:
    """Give the users' earlier and later activity, if it dies away as the paper's never does."""
    return fading_activity(analysis.primary.statistics)
