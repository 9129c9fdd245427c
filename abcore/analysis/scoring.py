"""One metric's bands: the kind, the method and the settings that the plan gives it."""

from dataclasses import dataclass, replace
from functools import cached_property

from abcore.base.timeline import Timeline
from abcore.inference.bands import Band, bands_of, z_test_bands
from abcore.inference.method import Method, Population
from abcore.inference.rules import Earliest, Standing, standing
from abcore.inference.settings import Settings, settings_for
from abcore.messages import refusal
from abcore.methods.table import METHODS
from abcore.metrics.kind import MetricKind
from abcore.metrics.kinds import kind_of
from abcore.plans.decision import DecisionPlan
from abcore.plans.metric import Metric
from abcore.sums.clusters import are_clusters
from abcore.sums.looks import Looks


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """Real logs, re-splits and simulated runs all get their bands here."""

    metric: Metric
    kind: MetricKind
    method: Method
    decision: DecisionPlan
    settings: Settings

    @staticmethod
    def of(metric: Metric, decision: DecisionPlan, timeline: Timeline, arms: int) -> "Scorer":
        if not metric.is_primary:
            decision = for_any_metric(decision)
        method = METHODS[decision.method]
        settings = settings_for(
            decision, timeline, arms=arms, takes_one_sigma=method.takes_one_sigma
        )
        return Scorer(
            metric=metric, kind=kind_of(metric), method=method, decision=decision, settings=settings
        )

    @property
    def earliest(self) -> Earliest:
        no_difference = self.settings.horizon if self.kind.accrues else 1
        return Earliest(any_ruling=self.decision.min_looks, no_difference=no_difference)

    def population(self, looks: Looks) -> Population:
        return Population.of(looks, averages_periods=self.kind.averages_periods)

    def check(self, looks: Looks) -> None:
        """Refuse data that break what the plan or the method assumes."""
        if self.decision.range and looks.limits is not None:
            low, high = looks.limits
            if low < self.decision.range[0] or high > self.decision.range[1]:
                raise refusal("outside_range", low=low, high=high)
        if self.decision.range and not self.kind.is_plain_mean:
            raise refusal("range_of_ratio")
        if are_clusters(looks.moments) and self.method.statement:
            raise refusal("paper_with_clusters", method=self.method.name)
        self.method.require(self.population(looks), self.settings)

    def score(self, looks: Looks, control: int) -> "Scored":
        bands = bands_of(self.kind.contrasts(looks, control), self.method, self.settings)
        return Scored(scorer=self, looks=looks, bands=bands)

    def score_by_z_tests(self, looks: Looks, control: int) -> "Scored":
        """On the plain difference, in place of the method, for comparison."""
        plain = replace(looks, stratified_from={}, typical=None)
        bands = z_test_bands(self.kind.contrasts(plain, control), self.settings.error)
        return Scored(scorer=self, looks=looks, bands=bands)


@dataclass(frozen=True, kw_only=True)
class Scored:
    scorer: Scorer
    looks: Looks
    bands: dict[int, Band]
    """By arm, for every arm but the control."""

    @property
    def metric(self) -> Metric:
        return self.scorer.metric

    @property
    def kind(self) -> MetricKind:
        return self.scorer.kind

    @property
    def population(self) -> Population:
        return self.scorer.population(self.looks)

    @cached_property
    def standing(self) -> Standing:
        return standing(self.bands.values(), self.metric)

    def place(self, arm: int) -> int:
        """Where an arm is in `standing`."""
        return list(self.bands).index(arm)


def for_any_metric(decision: DecisionPlan) -> DecisionPlan:
    """Without what describes the primary metric alone."""
    method = decision.method if METHODS[decision.method].judges_any_metric else "spending"
    return replace(
        decision, method=method, sigma_user=None, sigma_noise=None, range=None, delta=None
    )
