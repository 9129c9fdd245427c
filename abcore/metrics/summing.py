"""How an additive metric goes from a shard's events to its sums, and from sums to looks."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol

import numpy as np

from abcore.config.metric import PRE_EXPERIMENT, Metric, Quantity
from abcore.config.notation import NO_LIMITS, Cap, Limits
from abcore.core.arrays import Floats, Ints
from abcore.core.messages import refusal
from abcore.metrics.attributes import Breakdown, Covariate, History, covariates_of
from abcore.metrics.events import EventLog, Events
from abcore.metrics.scope import Periods, Placed, Scope, periods_of, when_complete
from abcore.metrics.units import Units, first_and_later
from abcore.stats import estimators
from abcore.stats.kernel import sum_sparse, sum_steps, total_by_slot
from abcore.stats.moments import VALUE, Moments, StepFunctions
from abcore.stats.products import (
    Ages,
    Extremes,
    Products,
    Sums,
    reach,
    sum_products,
    within_squares,
)
from abcore.stats.ramps import EntryStrata
from abcore.stats.sufficient import Statistics, Strata, has_no_arrivals


class Shaping(Protocol):
    """What summing asks of a kind. `AdditiveKind` says what each of these means."""

    value_names: ClassVar[tuple[str, ...]]
    averages_periods: ClassVar[bool]
    blank_is_zero: ClassVar[bool]
    has_ages: ClassVar[bool]
    may_fade: ClassVar[bool]

    def outcome(self, metric: Metric) -> Quantity: ...
    def history(self, metric: Metric) -> History: ...
    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]: ...
    def level(self, periods: Periods) -> Floats: ...
    def amounts(self, periods: Periods) -> dict[str, Floats]: ...
    def user_values(self, periods: Periods) -> StepFunctions: ...
    def period_totals(self, sums: Sums, age: Floats) -> Moments | None: ...


@dataclass(frozen=True, kw_only=True)
class Summing:
    """All that a shard must know. It is small, since Spark sends it to the executors."""

    kind: Shaping
    metric: Metric
    scope: Scope
    cap: Limits = NO_LIMITS
    covariates: tuple[Covariate | History, ...] = ()
    is_clustered: bool = False
    strata: EntryStrata | None = None
    cohorts: Ints = field(default_factory=lambda: np.zeros(1, int))
    """The first look of each set of users whose sums are kept apart: the strata, if there are any,
    and otherwise the entry periods, if the metric needs them."""

    @property
    def size(self) -> int:
        """This is the number of values that a unit has."""
        own = len(self.kind.value_names) + sum(len(each.names) for each in self.covariates)
        return own + len(estimators.CLUSTER_VALUES) * self.is_clustered

    @property
    def divides_by_age(self) -> bool:
        """Whether that is left to the end, cohort by cohort, so that idle users need no steps."""
        return self.kind.averages_periods and not self.is_clustered

    def loses_products(self, arms: int) -> bool:
        """Whether the covariates leave no room for the products of the last look.

        The band is then wider than its variance alone would make it.
        """
        looks, by_stratum = self.scope.looks, bool(self.strata)
        with_them, without = (
            reach(looks, arms=arms, values=each.size, by_stratum=by_stratum)
            for each in (self, replace(self, covariates=()))
        )
        return with_them < without == looks

    def periods(self, events: Events) -> Periods:
        placed = self.scope.placed(events)
        inputs = self.kind.rows(events, self.metric, placed)
        return periods_of(events, inputs, placed, self.scope.looks, self.cap)

    def users(self, events: Events, periods: Periods) -> Units:
        if self.strata:
            cohort = self.strata.place_of(events.randomised_at)
        else:
            cohort = np.searchsorted(self.cohorts, periods.entry, side="right") - 1
        most = self.scope.periods or self.scope.looks
        return Units(
            steps=self._steps(events, periods),
            entry=periods.entry,
            cohort=cohort,
            ages=Ages(periods.entry, most) if self.kind.averages_periods else None,
            user=slice(None),
        )

    def _steps(self, events: Events, periods: Periods) -> StepFunctions:
        steps = self.kind.user_values(periods)
        if self.metric.complete_windows:
            steps = when_complete(steps, periods, self.scope.looks)
        known = (each for covariate in self.covariates for each in covariate.values(events))
        return steps.with_values({name: by_user[steps.user] for name, by_user in known})

    def units(self, users: Units, cluster: Ints | None) -> Units:
        """`cluster` is by user."""
        return users if cluster is None else users.in_clusters(cluster, self.scope.looks)

    def sum_events(
        self, arms: int, breakdowns: tuple[Breakdown, ...], events: Events
    ) -> list[Sums]:
        """The sums of all the shard's users, then those of each segment."""
        periods = self.periods(events)
        users = self.users(events, periods)
        units = self.units(users, events.cluster)
        whole = self.detailed_sums(periods, units, events.arm, arms, events.key)
        whole = replace(whole, first_and_later=self._first_and_later(periods, users, events, arms))
        sums = [self.with_products(whole, units, events.arm)]
        for breakdown in breakdowns:
            segment, segments = breakdown.segment_of(events), len(breakdown.names)
            units = self.units(users, events.clusters_within(segment))
            group = segment * arms + events.arm
            whole = self.sums(periods, units, group, segments * arms)
            for first in range(0, segments * arms, arms):
                own = slice(first, first + arms)
                entered, returning = whole.entered[own], whole.returning[own]
                sums.append(Sums(running=whole.running[own], entered=entered, returning=returning))
        return sums

    def _first_and_later(
        self, periods: Periods, users: Units, events: Events, arms: int
    ) -> Moments | None:
        """Sum what tells whether the primary metric's effect fades."""
        week, looks = self.scope.timeline.looks_in_a_week, self.scope.looks
        if (
            not (self.metric.is_primary and self.kind.may_fade)
            or self.metric.delay
            or looks <= week
        ):
            return None
        steps = first_and_later(periods, self.kind.amounts(periods), week, looks)
        strata = self._fewer_strata(arms)
        cohort = strata.place_of(events.randomised_at) if strata else users.cohort
        units = self.units(replace(users, steps=steps, cohort=cohort, ages=None), events.cluster)
        cohorts = strata.look if strata else np.zeros(1, int)
        return replace(self, cohorts=cohorts).running(units, events.arm, arms)

    def _fewer_strata(self, arms: int) -> EntryStrata | None:
        """Those sums have twice the values, so in a long test their entry periods are joined."""
        return self.strata and self.strata.at_most(STRATUM_CELLS // (16 * arms * self.scope.looks))

    def running(self, units: Units, group: Ints, groups: int) -> Moments:
        """Sum the units into moments shaped (groups, cohorts, looks).

        `group` gives each user's group.
        """
        cohorts = len(self.cohorts)
        cell = group[units.user]
        if cohorts > 1:
            cell = cell.astype(np.intp) * cohorts + units.cohort
        moments = sum_steps(units.steps, cell, groups * cohorts, self.scope.looks)
        return moments.grouped(groups, cohorts)

    def sums(self, periods: Periods, units: Units, group: Ints, groups: int) -> Sums:
        """What every band needs."""
        shape = (groups, self.scope.looks)
        row = group[units.user].astype(np.intp) * self.scope.looks
        if self.is_clustered:
            returns = (row[units.steps.user] + units.steps.look)[~units.steps.is_first]
        else:
            is_return = (periods.age > 0) & (periods.recorded > 0)
            returns = (row[periods.user] + periods.look)[is_return]
        return Sums(
            running=self.running(units, group, groups),
            entered=self._entered(units, row, groups),
            returning=total_by_slot(returns, None, shape).cumsum(1),
        )

    def _entered(self, units: Units, row: Ints, rows: int) -> Floats:
        entries = (row + units.entry)[units.entry < self.scope.looks]
        return total_by_slot(entries, None, (rows, self.scope.looks)).cumsum(1)

    def with_products(self, sums: Sums, units: Units, arm: Ints) -> Sums:
        """Add the products between looks, which the joint band needs."""
        arms, arm = len(sums.entered), arm[units.user]
        if self.scope.looks == 1:
            return sums
        running = self._divided(sums.running)
        by_stratum = self._products_by_stratum(running, units, arm) if self.strata else None
        looks = reach(self.scope.looks, arms=arms, values=self.size)
        if (
            by_stratum and by_stratum.count == looks
        ):  # Pooling them spares a second pass over users.
            products = by_stratum.joined(np.zeros(1, int))[:, 0]
        else:
            products = sum_products(units.steps, arm, running.pooled(1), looks, units.ages)
        return replace(sums, products=products, products_by_stratum=by_stratum)

    def _products_by_stratum(self, running: Moments, units: Units, arm: Ints) -> Products:
        """Only the strata that have users at the first looks are kept. `arm` is by unit."""
        arms = len(running.users)
        looks = reach(self.scope.looks, arms=arms, values=self.size, by_stratum=True)
        early = max(int((self.cohorts < looks).sum()), 1)
        cell = arm.astype(np.intp) * early + units.cohort
        moments = running[:, :early].mapped(lambda each: each.reshape(-1, *each.shape[2:]))
        return sum_products(units.steps, cell, moments, looks, units.ages).grouped(arms, early)

    def detailed_sums(
        self, periods: Periods, units: Units, arm: Ints, arms: int, key: Ints | None = None
    ) -> Sums:
        """With what the paper's methods, the health checks and the breakdown by age need too.

        All of those speak of independent users.
        """
        kind, sums = self.kind, self.sums(periods, units, arm, arms)
        if self.is_clustered:
            return sums
        level = kind.level(periods)
        slot = arm.astype(np.intp)[periods.user] * self.scope.looks + periods.look
        has_ages = kind.has_ages and self.scope.counts_from_entry
        by_period = single = None
        if kind.averages_periods or has_no_arrivals(sums.entered):
            by_period = sum_sparse(level, slot, sums.entered)
        if not kind.blank_is_zero:
            single = total_by_slot(slot[periods.recorded == 1], None, sums.entered.shape)
        return replace(
            sums,
            by_period=by_period,
            single=single,
            limits=self._limits(periods, level, sums.entered),
            extremes=self._extremes(periods, units.steps, arm, arms, key),
            by_age=self._by_age(periods, level, units, arm, arms) if has_ages else None,
        )

    def _by_age(
        self, periods: Periods, level: Floats, users: Units, arm: Ints, arms: int
    ) -> Moments:
        strata = len(self.strata) if self.strata else 1
        cell = arm.astype(np.intp) * strata + (users.cohort if self.strata else 0)
        row = cell * self.scope.looks
        of_age = self._entered(users, row, arms * strata)[:, ::-1].copy()
        return sum_sparse(level, row[periods.user] + periods.age, of_age).grouped(arms, strata)

    def _limits(self, periods: Periods, level: Floats, entered: Floats) -> Floats:
        if not self.kind.blank_is_zero:
            level = level[periods.recorded > 0]
        low, high = level.min(initial=np.inf), level.max(initial=-np.inf)
        if self.kind.blank_is_zero and len(level) < entered.sum():
            low, high = min(low, 0), max(high, 0)
        return np.array([low, high], float)

    def _extremes(
        self, periods: Periods, steps: StepFunctions, arm: Ints, arms: int, key: Ints | None
    ) -> tuple[Extremes, ...]:
        last = np.flatnonzero(steps.is_last)
        final, user = steps.values[VALUE][last], steps.user[last]
        if self.kind.averages_periods:
            final = final / self._counted(self.scope.looks - periods.entry[user])
        keys = user if key is None else key[user]
        by_arm = (arm[user] == index for index in range(arms))
        return tuple(Extremes.of(final[own], keys[own]) for own in by_arm)

    def _counted(self, age: Floats | Ints) -> Floats:
        """Limit a number of periods since entry to those inside the window."""
        return np.minimum(age, float(self.scope.periods or self.scope.looks))

    @property
    def _age(self) -> Floats:
        """This is the number of periods since entry, by cohort and look."""
        return np.maximum(np.arange(1.0, self.scope.looks + 1) - self.cohorts[:, None], 1)

    def _divided(self, running: Moments) -> Moments:
        if not self.divides_by_age:
            return running
        return running.scaled(VALUE, 1 / self._counted(self._age))

    def finish(self, sums: Sums) -> Statistics:
        running = self._divided(sums.running)
        by_age = sums.by_age and sums.by_age[:, :, : self.scope.periods]
        strata = None
        if self.strata:
            products, may_join = sums.products_by_stratum, self.strata.may_join
            strata = Strata(moments=running, products=products, by_age=by_age, may_join=may_join)
        return Statistics(
            moments=running.pooled(1),
            entered=sums.entered,
            returning=sums.returning,
            within=self._within(sums),
            total=self._total(sums),
            first_and_later=self._by_stratum(sums.first_and_later)
            if sums.first_and_later
            else None,
            limits=sums.limits,
            extremes=np.stack([each.padded for each in sums.extremes]) if sums.extremes else None,
            by_age=by_age and by_age.pooled(1),
            products=sums.products,
            strata=strata,
        )

    def _by_stratum(self, running: Moments) -> Statistics:
        pooled = running.pooled(1)
        fewer = self._fewer_strata(len(running.users))
        strata = Strata(moments=running, may_join=fewer.may_join) if fewer else None
        return Statistics(moments=pooled, entered=pooled.users, strata=strata)

    def _total(self, sums: Sums) -> Floats | None:
        if not (self.kind.averages_periods and sums.by_period):
            return None
        return (sums.by_period.users * sums.by_period.mean_of(VALUE)).cumsum(-1)

    def _within(self, sums: Sums) -> Floats | None:
        metric = self.metric
        has_other_covariates = metric.covariates not in ((), (PRE_EXPERIMENT,))
        if sums.by_period is None or metric.window or metric.delay or has_other_covariates:
            return None
        totals = self.kind.period_totals(sums, self._age)
        return within_squares(totals, sums.by_period, self._age) if totals else None


# What a metric's sums depend on in the whole log: a percentile cap, and the entry cohorts.

_MAX_COHORT_CELLS = 10_000_000
STRATUM_CELLS = 2_000_000
"""Past this many sums, entry periods are joined into longer strata."""


def prepare_summing(
    kind: Shaping,
    metric: Metric,
    log: EventLog,
    scope: Scope,
    *,
    groups: int,
    stratum_cells: int = STRATUM_CELLS,
) -> Summing:
    history = [kind.history(metric)] if metric.has_history else []
    summing = Summing(
        kind=kind,
        metric=metric,
        scope=scope,
        covariates=(*covariates_of(metric, kind.outcome(metric), log.labels), *history),
        is_clustered=log.is_clustered,
    )
    if metric.cap:
        summing = replace(summing, cap=_limits(metric.cap, log, summing))

    needs_cohorts = summing.divides_by_age and not scope.cohort
    if strata := log.strata:
        if needs_cohorts:
            looks = _entry_cohorts(log)
            strata = strata.cut_at(log.timeline.start_ticks(looks + 1), looks)
        else:
            strata = strata.at_most(stratum_cells // (groups * scope.looks * summing.size**2))
        summing = replace(summing, strata=strata, cohorts=strata.look)
    elif needs_cohorts:
        summing = replace(summing, cohorts=_entry_cohorts(log))
    if needs_cohorts and groups * len(summing.cohorts) * scope.looks > _MAX_COHORT_CELLS:
        raise refusal("too_many_cohorts", limit=_MAX_COHORT_CELLS)
    return summing


def _limits(cap: Cap, log: EventLog, summing: Summing) -> Limits:
    """Zero must stay inside them, since it is the value of users who did nothing."""
    low, high = (each.value if each else None for each in (cap.low, cap.high))
    if cap.high and cap.high.is_percent:
        high = _percentile(log, summing, cap.high.size)
        if high is not None and high <= 0:
            raise refusal("negative_percentile")
    if cap.low and cap.low.is_percent:
        negated = _percentile(log, summing, 1 - cap.low.size, sign=-1)
        low = negated and min(-negated, 0.0)
    return Limits(low, high)


def _percentile(log: EventLog, summing: Summing, share: float, sign: int = 1) -> float | None:
    """Give the percentile `share` of the non-zero levels, after multiplying them by `sign`."""

    def nonzero_levels(events: Events) -> Floats:
        level = summing.kind.level(summing.periods(events))
        nonzero: Floats = sign * level[level != 0]
        return nonzero

    count = sum(log.shards.map(lambda events: len(nonzero_levels(events))))
    if not count:
        return None
    wanted = count - max(math.ceil(share * count - 1e-9), 1) + 1
    top = np.empty(0)  # Only the top of each shard comes back.
    for levels in log.shards.map(lambda events: np.sort(nonzero_levels(events))[-wanted:]):
        top = np.sort(np.concatenate([top, levels]))[-wanted:]
    return float(top[0])


def _entry_cohorts(log: EventLog) -> Ints:
    return np.union1d(log.entries.placed(log.timeline).look, [0])
