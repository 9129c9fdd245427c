"""Drawing a real log's arms again as the experiment did, and summing a metric under each draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from abcore.analysis.aggregating import strata_for
from abcore.analysis.assignment import Assignment, stated_shares
from abcore.analysis.metric_results import Evaluator, MetricResult
from abcore.config.metric import Metric
from abcore.config.parts import DesignPlan
from abcore.config.plan import ResolvedPlan
from abcore.core.arrays import Floats, Ints, divide
from abcore.core.messages import refusal
from abcore.ingest.columns.arms import control_arm
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.events import EventLog, Events
from abcore.metrics.scope import Scope
from abcore.metrics.summing import prepare_summing
from abcore.metrics.units import Units
from abcore.stats.moments import VALUE, Moments, StepFunctions, Steps
from abcore.stats.products import Sums
from abcore.stats.ramps import EntryStrata
from abcore.stats.registry import METHODS
from abcore.stats.regrouping import Regrouping
from abcore.stats.sufficient import Statistics
from abcore.stats.traffic import Arrivals

# How an A/A test draws arms again: as the experiment itself did.


@dataclass(frozen=True, kw_only=True)
class Redrawing:
    """Arms are numbered with the control first."""

    overall: Floats
    """The arms' shares of all users."""
    strata: EntryStrata | None = None
    """The plan compares users within these strata."""
    periods: EntryStrata | None = None
    """If the split changed, each of these periods has shares of its own."""
    by_period: Floats | None = None

    def bounds(self, events: Events) -> Floats:
        """Give the points at which one arm's part of each user's uniform draw ends and the next
        begins.
        """
        if self.periods is None or self.by_period is None:
            return self.overall.cumsum()[None, :-1]
        return self.by_period.cumsum(1)[self.periods.place_of(events.randomised_at), :-1]


def drawn_arms(rng: Generator, unit: Ints, bounds: Floats) -> Ints:
    """Give each user the arm that was drawn. The users of one unit share a draw."""
    arm: Ints = (rng.random(unit.max() + 1)[unit, None] >= bounds).sum(1)
    return arm


def redrawing(log: EventLog, plan: ResolvedPlan) -> Redrawing:
    design, method = plan.design_in_force, METHODS[plan.inference.method]
    if design.stratify == "entry" and not method.allows_ramps:
        raise refusal("strata_need_joint", method=method.name)
    assignment = _assignment(log, design, can_stratify=method.allows_ramps)
    arrivals = assignment.arrivals
    found = Redrawing(overall=assignment.schedule.shares[0])
    if assignment.is_stratified:
        strata = strata_for(design, arrivals, log.timeline, log.has_entry_times)
        found = replace(found, strata=strata)
    if assignment.mismatch and not assignment.is_stated:
        found = replace(found, overall=_shares(arrivals.counts.sum(1)))
    if not assignment.changed:
        return found
    periods = EntryStrata.of(arrivals, [*assignment.schedule.starts, *assignment.schedule.ends])
    counts = arrivals.between(np.searchsorted(arrivals.starts, periods.starts))
    overall = _shares(counts.sum(1))
    return replace(found, overall=overall, periods=periods, by_period=_shares(counts).T)


def _shares(counts: Floats) -> Floats:
    return divide(counts, counts.sum(0), 0)


def _assignment(log: EventLog, design: DesignPlan, *, can_stratify: bool) -> Assignment:
    """In a log without arms, the plan names its own, and users are taken to follow it exactly."""
    has_arms, arrivals = len(log.arms) > 1, log.entries.placed(log.timeline, design.cohort)
    arms = log.arms if has_arms else _planned_arms(design)
    control = control_arm(arms, design.control) if has_arms or design.control else arms[0]
    ordered = (control, *(arm for arm in arms if arm != control))
    design = design.among(ordered, control)
    if has_arms:
        counts = arrivals.counts[[arms.index(arm) for arm in ordered]]
    else:
        counts = stated_shares(design, ordered)[:, None] * arrivals.counts
    timeline = log.timeline.tail(log.timeline.count - (design.cohort or 1) + 1)

    def of(arrivals: Arrivals) -> Assignment:
        is_in = arrivals.look[:, None] <= np.arange(timeline.count)
        return Assignment.of(
            design=design,
            arms=ordered,
            control=0,
            timeline=timeline,
            arrivals=arrivals,
            entered=np.stack([row @ is_in for row in arrivals.counts]),
            can_stratify=can_stratify,
        )

    assignment = of(replace(arrivals, counts=counts))
    if has_arms:
        return assignment
    schedule = assignment.schedule
    planned = schedule.shares[schedule.phases(arrivals)[1]].T
    return of(replace(arrivals, counts=planned * arrivals.counts))


def _planned_arms(design: DesignPlan) -> tuple[str, ...]:
    phases = [design.split, *(change.weights for change in design.split_from)]
    return tuple(dict.fromkeys(label for weights in phases for label, _ in weights)) or ("A", "B")


# One metric of a real log, summed again under any split of its users.

_STRATUM_CELLS = 30_000
"""Fewer than an analysis keeps, since they are summed again for every split."""


class Replayed:
    """A user's values do not depend on the split, so they are worked out once."""

    def __init__(
        self, log: EventLog, events: Events, metric: Metric, plan: ResolvedPlan, design: Redrawing
    ) -> None:
        self._arms = len(design.overall)
        self.evaluator = Evaluator.of(metric, plan, log.timeline, self._arms)
        kind = self.evaluator.kind
        if not isinstance(kind, AdditiveKind):
            raise refusal("check_of_kind", kind=kind.name)
        self.kind = kind
        self.summing = prepare_summing(
            kind,
            metric,
            replace(log, strata=design.strata),
            Scope.of(metric, plan, log),
            groups=self._arms,
            stratum_cells=_STRATUM_CELLS,
        )
        self._cluster = events.cluster
        self._periods = self.summing.periods(events)
        self._users = self.summing.users(events, self._periods)
        self._units = self.summing.units(self._users, events.cluster)
        self._regrouping = Regrouping(
            steps=self._units.steps,
            owner=np.arange(len(events.arm))[self._units.user],
            cohort=self._units.cohort,
            owners=len(events.arm),
            shape=(self._arms, len(self.summing.cohorts), self.summing.scope.looks),
        )
        self._typical: Statistics | None = None

    def take_as_typical(self, splits: Sequence[Ints]) -> None:
        """All the runs then share the covariance of the looks under these few."""
        sums = [self._sums(arm, self._units, with_products=True) for arm in splits]
        self._typical = Statistics.of_runs([self.summing.finish(each) for each in sums])

    def looks(self, splits: Ints) -> list[Statistics]:
        """`splits` has a row of arms, by user, for each."""
        if self.evaluator.method.statement:
            sums = [self._sums(arm, self._units) for arm in splits]
        else:
            sums = [_bare_sums(each) for each in self._regrouping.moments(splits)]
        return [self.summing.finish(each) for each in sums]

    def _sums(self, arm: Ints, units: Units, *, with_products: bool = False) -> Sums:
        summing, periods, is_papers = self.summing, self._periods, self.evaluator.method.statement
        if not (is_papers or with_products):
            return _bare_sums(summing.running(units, arm, self._arms))
        sums = summing.sums(periods, units, arm, self._arms, with_products=with_products)
        return summing.with_details(sums, periods, units, arm) if is_papers else sums

    def lifted(self, arm: Ints, plain: Statistics, lift: float, chance: Floats) -> Statistics:
        """Arm 1 made better by `lift`. `chance` is a uniform draw for each user."""
        if self.evaluator.kind.is_rate:
            users = replace(self._users, steps=self._with_fewer_conversions(arm, lift, chance))
            return self.summing.finish(self._sums(arm, self.summing.units(users, self._cluster)))
        direction = self.evaluator.metric.sign * np.sign(plain.moments.mean_of(VALUE)[:, -1].sum())
        factor = np.ones(plain.entered.shape)
        factor[1] += lift * direction
        strata = plain.strata
        return replace(
            plain,
            moments=plain.moments.scaled(VALUE, factor),
            within=None if plain.within is None else plain.within * factor**2,
            strata=strata
            and replace(strata, moments=strata.moments.scaled(VALUE, factor[:, None])),
        )

    def _with_fewer_conversions(self, arm: Ints, lift: float, chance: Floats) -> StepFunctions:
        """A conversion cannot be scaled, so the arms that must end lower lose some."""
        if self.evaluator.metric.lower_is_better:
            loses = (arm == 1) & (chance < lift)
        else:
            loses = (arm != 1) & (chance < lift / (1 + lift))
        steps = self._users.steps
        return steps.with_values({VALUE: np.where(loses[steps.at.user], 0, steps.values[VALUE])})

    def evaluate(self, runs: Sequence[Statistics]) -> MetricResult:
        self.evaluator.check(runs[0])
        statistics = replace(Statistics.of_runs(runs), is_stratified=True, typical=self._typical)
        return self.evaluator.evaluate(statistics, 0)


def _bare_sums(running: Moments) -> Sums:
    """Make only the sums that every method needs, since only the paper's methods read anything
    else.
    """
    users = running.users.sum(1)
    return Sums(running=running, entered=users, returning=users)


class RowsAsUsers:
    """The primary metric with each row counted as a user, as a careless analysis would."""

    def __init__(self, events: Events, primary: Replayed, arms: int) -> None:
        scope, metric, kind = primary.summing.scope, primary.summing.metric, primary.kind
        value = kind.rows(events, metric, scope.placed(events))[VALUE]
        look = np.maximum(scope.timeline.tail(scope.looks).index_at(events.time), 0)
        blank_is_zero = kind.is_rate or not metric.value
        kept = ~np.isnan(value) | blank_is_zero
        value = np.nan_to_num(value[kept])
        if kind.is_rate:
            value = (value != 0).astype(float)
        self._regrouping = Regrouping(
            steps=StepFunctions(Steps(np.arange(len(value)), look[kept]), {VALUE: value}),
            owner=events.user[kept],
            cohort=np.zeros(len(value), int),
            owners=len(events.arm),
            shape=(arms, 1, scope.looks),
        )

    def looks(self, splits: Ints) -> list[Statistics]:
        pooled = [each.pooled(1) for each in self._regrouping.moments(splits)]
        return [Statistics(moments=each, entered=each.users) for each in pooled]
