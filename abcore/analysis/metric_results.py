"""One metric's bands, against the control and between the other arms."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from abcore.analysis.assignment import change_spans
from abcore.config.metric import MEASURE, NO_WORSE, PRE_EXPERIMENT, Metric
from abcore.config.parts import InferencePlan
from abcore.config.plan import ResolvedPlan
from abcore.core.arrays import Floats, Ints, divide
from abcore.core.limits import MAX_ARMS_IN_PAIRS
from abcore.core.messages import refusal
from abcore.core.timeline import Timeline
from abcore.metrics.kind import MetricKind
from abcore.metrics.registry import kind_of
from abcore.stats.bands import Band, bands_of, z_test_bands
from abcore.stats.contrast import Contrast
from abcore.stats.estimators import are_clusters
from abcore.stats.forecasts import Pace, chance_of_winning, course_of, pace_at, planned_effect
from abcore.stats.method import Method, Population, Settings, settings_for
from abcore.stats.prior import FLAT, Prior
from abcore.stats.registry import METHODS
from abcore.stats.stopping import Earliest, Standing, standing
from abcore.stats.sufficient import Statistics

# One metric's bands: the kind, the method and the settings that the plan gives it.


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """Real logs, re-splits and simulated runs all get their bands here."""

    metric: Metric
    kind: MetricKind
    method: Method
    inference: InferencePlan
    settings: Settings
    recent: int
    """The pace is taken from this many of the latest looks."""
    steady_from: int
    """The first look after the plan's last change of shares. Until then the pace is no guide."""
    first_pace: Pace
    """This is taken for the pace until the data tell it."""
    alike: int = 1
    """This many of the plan's metrics have this role.

    Any could seem harmed, so they share alpha.
    """

    @staticmethod
    def of(metric: Metric, plan: ResolvedPlan, timeline: Timeline, arms: int) -> "Evaluator":
        inference = plan.inference if metric.is_primary else for_any_metric(plan.inference)
        method = METHODS[inference.method]
        if inference.futility and not method.uses_horizon:
            raise refusal("futility_without_end", method=method.name)
        if inference.futility and kind_of(metric).is_ranked:
            raise refusal("futility_of_quantile")
        if inference.futility and metric.goal == MEASURE:
            raise refusal("futility_of_measure")
        if metric.goal == NO_WORSE and not metric.margin:
            raise refusal("goal_without_margin", option="margin")
        settings = settings_for(
            inference, timeline, arms=arms, takes_one_sigma=method.takes_one_sigma
        )
        alike = max(sum(each.role == metric.role for each in plan.further), 1)
        if not metric.is_guardrail:  # To ship, all must be safe, so that needs no sharing.
            settings = replace(settings, error=settings.error / alike)
        changes = timeline.index_of(change_spans(plan.design, timeline)[0])
        return Evaluator(
            metric=metric,
            kind=kind_of(metric),
            method=method,
            inference=inference,
            settings=settings,
            recent=timeline.looks_in_a_week,
            steady_from=int(changes[changes < settings.horizon].max(initial=0)) + 1,
            # A first upload may well be all that there is to come.
            first_pace=Pace(narrowing=0) if timeline.counts_uploads else Pace(),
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
        return max(math.ceil(self.settings.horizon / 4), self.inference.min_looks)

    @property
    def adjusts(self) -> bool:
        """Whether covariates apply. The paper's methods go without the default, history."""
        return not (self.method.statement and self.metric.covariates == (PRE_EXPERIMENT,))

    @property
    def earliest(self) -> Earliest:
        """Values that accrue may yet come apart, so they are not called alike before the end."""
        alike = self.settings.horizon if self.kind.accrues else 1
        if self.metric.goal == NO_WORSE:
            return Earliest(any_ruling=self.inference.min_looks, ship=alike, no_difference=math.inf)
        return Earliest(any_ruling=self.inference.min_looks, no_difference=alike)

    def pace(self, band: Band, look: int) -> Pace | None:
        waits = bool(self.metric.delay or self.metric.complete_windows)
        return pace_at(band.contrast, look, self.recent, accrues=self.kind.accrues, waits=waits)

    def prior(self, band: Band, look: int) -> Prior:
        """Give the prior on an arm's effect, in the standard errors of a look that has a band."""
        if self.inference.typical_lift and (level := _level_in_errors(band, look)):
            return Prior.with_typical(self.inference.typical_lift * level)
        pace = self.pace(band, look) or self.first_pace
        effect = planned_effect(band, self.method, self.settings_alone, look=look, pace=pace)
        return Prior.for_plan(effect)

    def chance(self, band: Band, look: int, prior: Prior | None) -> Floats:
        """Give each run's chance that the arm meets its goal by the planned end; NaN if unknown."""
        error, pace = band.standard_error[..., look - 1], self.pace(band, look)
        gain = divide(self.metric.sign * band.estimate[..., look - 1], error)
        if not pace or np.isnan(gain).all():
            return np.full(gain.shape, np.nan)
        margin = self._allowed_harm(band, look)
        if math.isnan(margin):
            return np.full(gain.shape, np.nan)
        critical = course_of(self.method, self.settings, pace).critical
        prior, first = prior or self.prior(band, look), self.earliest.ship
        return chance_of_winning(gain, prior, critical, pace, look=look, first=first, margin=margin)

    def _allowed_harm(self, band: Band, look: int) -> float:
        """Give the harm that the goal allows, in a look's standard errors.

        It is NaN for an absolute margin on values that accrue, which shrinks beside them.
        """
        margin = self.metric.margin
        if not (margin and self.metric.guards_against_harm):
            return 0.0
        if margin.is_percent:
            return margin.size * _level_in_errors(band, look)
        if self.kind.accrues and not band.contrast.is_observed_once[..., look - 1].all():
            return math.nan
        return margin.size / float(np.nanmedian(band.standard_error[..., look - 1]))

    def population(self, statistics: Statistics) -> Population:
        return Population.of(statistics, averages_periods=self.kind.averages_periods)

    def check(self, statistics: Statistics) -> None:
        """Refuse data that break what the plan or the method assumes."""
        if self.inference.range and statistics.limits is not None:
            low, high = statistics.limits
            if low < self.inference.range[0] or high > self.inference.range[1]:
                raise refusal("outside_range", low=low, high=high)
        if self.inference.range and not self.kind.is_plain_mean:
            raise refusal("range_of_ratio")
        if are_clusters(statistics.moments) and self.method.statement and not statistics.ranks:
            raise refusal("paper_with_clusters", method=self.method.name)
        self.method.require(self.population(statistics), self.settings)

    def evaluate(self, statistics: Statistics, control: int) -> "MetricResult":
        return MetricResult(evaluator=self, statistics=statistics, control=control)

    def evaluate_by_z_tests(self, statistics: Statistics, control: int) -> "MetricResult":
        """Evaluate the plain difference by a z-test at every look, with no other rule to stop."""
        plain = replace(statistics, is_stratified=False, typical=None)
        inference, metric = (
            replace(self.inference, futility=None),
            replace(self.metric, margin=None),
        )
        careless = replace(self, inference=inference, metric=metric)
        return MetricResult(evaluator=careless, statistics=plain, control=control, by_z_tests=True)


def _level_in_errors(band: Band, look: int) -> float:
    """Give the size of the control's mean in standard errors. Simulated runs share their median."""
    at = (..., look - 1)
    return float(np.nanmedian(divide(np.abs(band.contrast.mean[0][at]), band.standard_error[at])))


@dataclass(frozen=True, kw_only=True)
class MetricResult:
    evaluator: Evaluator
    statistics: Statistics
    control: int
    by_z_tests: bool = False

    @cached_property
    def bands(self) -> dict[int, Band]:
        """Every arm but the control has a band, under its index."""
        evaluator = self.evaluator
        contrasts = self.kind.contrasts(self.statistics, self.control, adjust=evaluator.adjusts)
        if self.by_z_tests:
            return z_test_bands(contrasts, evaluator.settings.error)
        return self._bands(contrasts, evaluator.method, evaluator.settings)

    def _bands(
        self, contrasts: dict[int, Contrast], method: Method, settings: Settings
    ) -> dict[int, Band]:
        bands = bands_of(contrasts, method, settings)
        if self.evaluator.alike == 1 or not self.metric.is_guardrail:
            return bands
        shared = replace(settings, error=settings.error / self.evaluator.alike)
        wider = bands_of(contrasts, method, shared)
        return {arm: replace(band, for_harm=wider[arm]) for arm, band in bands.items()}

    @cached_property
    def observed_bands(self) -> dict[int, Band]:
        """These bands are around the arms' own levels, with no weights or covariate.

        They only describe.
        """
        plain = replace(self.statistics, is_stratified=False)
        return self._unadjusted(plain)

    @cached_property
    def bands_without_covariates(self) -> dict[int, Band]:
        own = self.statistics
        return self._unadjusted(
            replace(
                own.without_covariates or own,
                is_stratified=own.is_stratified,
                plain_looks=own.plain_looks,
            )
        )

    def _unadjusted(self, statistics: Statistics) -> dict[int, Band]:
        contrasts = self.kind.contrasts(statistics, self.control, adjust=False)
        return bands_of(contrasts, self.evaluator.method, self.evaluator.settings)

    @property
    def has_covariate(self) -> bool:
        return self.statistics.has_covariate and self.evaluator.adjusts

    @property
    def metric(self) -> Metric:
        return self.evaluator.metric

    @property
    def kind(self) -> MetricKind:
        return self.evaluator.kind

    @property
    def population(self) -> Population:
        return self.evaluator.population(self.statistics)

    @cached_property
    def standing(self) -> Standing:
        return standing(self.bands.values(), self.metric)

    @cached_property
    def lasting_standing(self) -> Standing:
        """This is where the bands would lie, if they were not made wider after the planned end."""
        if not self.evaluator.method.uses_horizon:
            return self.standing
        horizon = self.evaluator.settings.horizon
        bands = (band.without_widening(horizon) for band in self.bands.values())
        return standing(bands, self.metric)

    @cached_property
    def segment_bands(self) -> dict[tuple[str, str], dict[int, Band]]:
        """Each segment, known by its column and name, has a band for each arm."""
        segments = self.statistics.segments
        return {key: self.exploratory(each, len(segments)) for key, each in segments.items()}

    def exploratory(self, part: Statistics, among: int) -> dict[int, Band]:
        """Spending bands for one of several parts, with alpha shared so that all hold together."""
        settings = replace(self.evaluator.settings, error=self.evaluator.settings.error / among)
        compared = replace(part, is_stratified=self.statistics.is_stratified)
        contrasts = self.kind.contrasts(compared, self.control, adjust=self.evaluator.adjusts)
        return self._bands(contrasts, METHODS["spending"], settings)

    def place(self, arm: int) -> int:
        """Give an arm's position on the first axis of `standing`."""
        return list(self.bands).index(arm)

    def chance_at(self, look: int, prior: Prior | None = None) -> Floats:
        """That some arm meets the goal by the planned end, for each run; NaN if unknown.

        The prior is the plan's, unless one is given. The arms count as independent. They share a
        control, so this errs toward going on.
        """
        evaluator = self.evaluator
        can_forecast = evaluator.method.uses_horizon and self.metric.goal != MEASURE
        if not (can_forecast and evaluator.steady_from <= look < evaluator.settings.horizon):
            return np.full(self.statistics.entered.shape[1:-1], np.nan)
        by_arm = np.stack([evaluator.chance(band, look, prior) for band in self.bands.values()])
        if look >= evaluator.earliest.ship:
            by_arm[self.standing.passes[..., look - 1] & ~np.isnan(by_arm)] = 1
        return np.asarray(1 - np.prod(1 - by_arm, axis=0))

    def gives_up_at(self, ended: int) -> Ints:
        """For each run, the first look whose chance is under the plan's limit; 0 if none is.

        The prior is flat here. One that expects small effects would give up on many true ones.
        """
        found = np.zeros(self.statistics.entered.shape[1:-1], int)
        if limit := self.evaluator.inference.futility:
            for look in range(self.evaluator.first_to_give_up, ended + 1):
                is_hopeless = self.chance_at(look, FLAT) < limit
                found = np.where((found == 0) & is_hopeless, look, found)
                if found.all():
                    break
        return found


def for_any_metric(inference: InferencePlan) -> InferencePlan:
    """Take out the settings that describe the primary metric alone."""
    method = inference.method if METHODS[inference.method].suits_any_metric else "spending"
    names = ("sigma_user", "sigma_noise", "range", "delta", "futility", "typical_lift")
    own: dict[str, Any] = dict.fromkeys(names)
    return replace(inference, method=method, **own)


# The arms other than the control, against each other, in the primary metric.


@dataclass(frozen=True, kw_only=True)
class Pair:
    base: int
    """It stands where the control does in any other comparison."""
    arm: int
    evaluated: MetricResult

    @cached_property
    def band(self) -> Band:
        """Alpha is shared between all the pairs."""
        evaluator, others = self.evaluated.evaluator, self.evaluated.statistics.arms - 1
        settings = replace(
            evaluator.settings, error=evaluator.inference.alpha / math.comb(others, 2)
        )
        statistics = self.evaluated.statistics
        contrast = evaluator.kind.contrast(
            statistics, self.base, self.arm, adjust=evaluator.adjusts
        )
        return bands_of({self.arm: contrast}, evaluator.method, settings)[self.arm]

    def winner(self, look: int) -> int | None:
        found = standing([self.band], self.evaluated.metric)
        if found.better[0, look - 1]:
            return self.arm
        return self.base if found.worse[0, look - 1] else None


def pairs_of(evaluated: MetricResult) -> list[Pair]:
    """List the pairs in the order of their labels. There are none past `MAX_ARMS_IN_PAIRS` arms."""
    if evaluated.statistics.arms > MAX_ARMS_IN_PAIRS:
        return []
    others = (arm for arm in range(evaluated.statistics.arms) if arm != evaluated.control)
    return [Pair(base=base, arm=arm, evaluated=evaluated) for base, arm in combinations(others, 2)]
