"""One metric's bands: the kind, the method and the settings that the plan gives it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from abcore.analysis.planned import change_spans
from abcore.base.arrays import Floats, Ints
from abcore.base.timeline import Timeline
from abcore.inference.bands import Band, bands_of, z_test_bands
from abcore.inference.method import Method, Population
from abcore.inference.rules import Earliest, Standing, standing
from abcore.inference.settings import Settings, settings_for
from abcore.messages import refusal
from abcore.methods.table import METHODS
from abcore.metrics.kind import MetricKind
from abcore.metrics.kinds import kind_of
from abcore.planning.chance import chance_of_winning
from abcore.planning.pace import Pace, pace_at
from abcore.plans.decision import DecisionPlan
from abcore.plans.metric import Metric
from abcore.plans.plan import ResolvedPlan
from abcore.sums.clusters import are_clusters
from abcore.sums.contrast import Contrast
from abcore.sums.looks import Looks


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """Real logs, re-splits and simulated runs all get their bands here."""

    metric: Metric
    kind: MetricKind
    method: Method
    decision: DecisionPlan
    settings: Settings
    recent: int
    """The pace is taken from this many of the latest looks."""
    steady_from: int
    """The first look after the plan's last change of shares. Until then the pace is no guide."""
    alike: int = 1
    """This many of the plan's metrics have this role.

    Any could seem harmed, so they share alpha.
    """

    @staticmethod
    def of(metric: Metric, plan: ResolvedPlan, timeline: Timeline, arms: int) -> "Scorer":
        decision = plan.decision if metric.is_primary else for_any_metric(plan.decision)
        method = METHODS[decision.method]
        if decision.futility and not method.uses_horizon:
            raise refusal("futility_without_end", method=method.name)
        if decision.futility and kind_of(metric).is_ranked:
            raise refusal("futility_of_quantile")
        settings = settings_for(
            decision, timeline, arms=arms, takes_one_sigma=method.takes_one_sigma
        )
        alike = max(sum(each.role == metric.role for each in plan.further), 1)
        if not metric.is_guardrail:  # To ship, all must be safe, so that needs no sharing.
            settings = replace(settings, error=settings.error / alike)
        changes = timeline.index_of(change_spans(plan.design, timeline)[0])
        return Scorer(
            metric=metric,
            kind=kind_of(metric),
            method=method,
            decision=decision,
            settings=settings,
            recent=timeline.looks_in_a_week,
            steady_from=int(changes[changes < settings.horizon].max(initial=0)) + 1,
            alike=alike,
        )

    @property
    def settings_alone(self) -> Settings:
        """These would be the settings if the plan had no other metric in this role."""
        times = 1 if self.metric.is_guardrail else self.alike
        return replace(self.settings, error=self.settings.error * times)

    @property
    def first_to_give_up(self) -> int:
        """The first look at which a low chance of a winner counts: a quarter of the plan."""
        return max(math.ceil(self.settings.horizon / 4), self.decision.min_looks)

    @property
    def earliest(self) -> Earliest:
        no_difference = self.settings.horizon if self.kind.accrues else 1
        return Earliest(any_ruling=self.decision.min_looks, no_difference=no_difference)

    def pace(self, band: Band, look: int) -> Pace | None:
        waits = bool(self.metric.delay or self.metric.complete_windows)
        return pace_at(band.contrast, look, self.recent, accrues=self.kind.accrues, waits=waits)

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
        if are_clusters(looks.moments) and self.method.statement and not looks.ranks:
            raise refusal("paper_with_clusters", method=self.method.name)
        self.method.require(self.population(looks), self.settings)

    def score(self, looks: Looks, control: int) -> "Scored":
        return Scored(scorer=self, looks=looks, control=control)

    def score_by_z_tests(self, looks: Looks, control: int) -> "Scored":
        """Evaluate the plain difference by a z-test at every look, to compare the method with."""
        plain = replace(looks, is_stratified=False, typical=None)
        careless = replace(self, decision=replace(self.decision, futility=None))
        return Scored(scorer=careless, looks=plain, control=control, by_z_tests=True)


@dataclass(frozen=True, kw_only=True)
class Scored:
    scorer: Scorer
    looks: Looks
    control: int
    by_z_tests: bool = False

    @cached_property
    def bands(self) -> dict[int, Band]:
        """Every arm but the control has a band, under its index."""
        scorer, contrasts = self.scorer, self.kind.contrasts(self.looks, self.control)
        if self.by_z_tests:
            return z_test_bands(contrasts, scorer.settings.error)
        return self._bands(contrasts, scorer.method, scorer.settings)

    def _bands(
        self, contrasts: dict[int, Contrast], method: Method, settings: Settings
    ) -> dict[int, Band]:
        bands = bands_of(contrasts, method, settings)
        if self.scorer.alike == 1 or not self.metric.is_guardrail:
            return bands
        shared = replace(settings, error=settings.error / self.scorer.alike)
        wider = bands_of(contrasts, method, shared)
        return {arm: replace(band, for_harm=wider[arm]) for arm, band in bands.items()}

    @cached_property
    def observed_bands(self) -> dict[int, Band]:
        """These bands are around the arms' own levels, with no weights or covariate.

        They only describe.
        """
        plain = replace(self.looks, is_stratified=False)
        contrasts = {
            arm: self.kind.contrast(plain, self.control, arm, adjust=False) for arm in self.bands
        }
        return bands_of(contrasts, self.scorer.method, self.scorer.settings)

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

    @cached_property
    def segment_bands(self) -> dict[tuple[str, str], dict[int, Band]]:
        """Each segment, known by its column and name, has a band for each arm."""
        segments = self.looks.segments
        return {key: self.exploratory(each, len(segments)) for key, each in segments.items()}

    def exploratory(self, part: Looks, among: int) -> dict[int, Band]:
        """Spending bands for one of several parts, with alpha shared so that all hold together."""
        settings = replace(self.scorer.settings, error=self.scorer.settings.error / among)
        compared = replace(part, is_stratified=self.looks.is_stratified)
        contrasts = self.kind.contrasts(compared, self.control)
        return self._bands(contrasts, METHODS["spending"], settings)

    def place(self, arm: int) -> int:
        """Give an arm's position on the first axis of `standing`."""
        return list(self.bands).index(arm)

    def chance_at(self, look: int) -> Floats:
        """That some arm is shown to be better by the planned end, for each run; NaN if unknown.

        The arms count as independent. They share a control, so this errs toward going on.
        """
        scorer = self.scorer
        can_forecast = scorer.method.uses_horizon and not self.kind.is_ranked
        if not (can_forecast and scorer.steady_from <= look < scorer.settings.horizon):
            return np.full(self.looks.entered.shape[1:-1], np.nan)
        by_arm = [
            chance_of_winning(
                band,
                scorer.method,
                scorer.settings,
                sign=self.metric.sign,
                look=look,
                pace=scorer.pace(band, look),
            )
            for band in self.bands.values()
        ]
        return np.asarray(1 - np.prod(1 - np.stack(by_arm), axis=0))

    def gives_up_at(self, ended: int) -> Ints:
        """For each run, the first look whose chance is under the plan's limit; 0 if none is."""
        found = np.zeros(self.looks.entered.shape[1:-1], int)
        if limit := self.scorer.decision.futility:
            for look in range(self.scorer.first_to_give_up, ended + 1):
                found = np.where((found == 0) & (self.chance_at(look) < limit), look, found)
                if found.all():
                    break
        return found


def for_any_metric(decision: DecisionPlan) -> DecisionPlan:
    """Take out the settings that describe the primary metric alone."""
    method = decision.method if METHODS[decision.method].judges_any_metric else "spending"
    names = ("sigma_user", "sigma_noise", "range", "delta", "futility")
    own: dict[str, Any] = dict.fromkeys(names)
    return replace(decision, method=method, **own)
