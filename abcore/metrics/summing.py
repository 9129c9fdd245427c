"""How an additive metric goes from a shard's events to its sums, and from sums to looks."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.metrics.breakdowns import Breakdown
from abcore.metrics.covariates import Covariate
from abcore.metrics.periods import Periods, periods_of, when_complete
from abcore.metrics.scope import Scope
from abcore.metrics.units import Units
from abcore.plans.caps import NO_LIMITS, Limits
from abcore.plans.metric import Metric
from abcore.shares.strata import EntryStrata
from abcore.sums import clusters
from abcore.sums.kernel import sum_sparse, sum_steps, total_by_slot
from abcore.sums.looks import Looks, Strata, has_no_arrivals
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Ages, reach, sum_products
from abcore.sums.shard import Extremes, Sums, within_squares
from abcore.sums.steps import Steps
from abcore.users.events import Events

if TYPE_CHECKING:
    from abcore.metrics.additive import AdditiveKind


@dataclass(frozen=True, kw_only=True)
class Summing:
    """All that a shard must know. It is small, since Spark sends it to the executors."""

    kind: "AdditiveKind"
    metric: Metric
    scope: Scope
    cap: Limits = NO_LIMITS
    covariates: tuple[Covariate, ...] = ()
    is_clustered: bool = False
    strata: EntryStrata | None = None
    cohorts: Ints = field(default_factory=lambda: np.zeros(1, int))
    """The first look of each set of users whose sums are kept apart: the strata, if there are any,
    and otherwise the entry periods, if the metric needs them."""

    @property
    def size(self) -> int:
        """This is the number of values that a unit has."""
        own = len(self.kind.value_names) + sum(len(each.names) for each in self.covariates)
        return own + len(clusters.NAMES) * self.is_clustered

    @property
    def divides_by_age(self) -> bool:
        """Whether that is left to the end, cohort by cohort, so that idle users need no steps."""
        return self.kind.averages_periods and not self.is_clustered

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

    def _steps(self, events: Events, periods: Periods) -> Steps:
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
        looks = reach(self.scope.looks, arms=arms, values=self.size)
        products = sum_products(units.steps, arm, running.pooled(1), looks, units.ages)
        if not self.strata:
            return replace(sums, products=products)
        looks = reach(self.scope.looks, arms=arms, values=self.size, by_stratum=True)
        early = max(int((self.cohorts < looks).sum()), 1)
        cell = arm.astype(np.intp) * early + units.cohort
        moments = running[:, :early].mapped(lambda each: each.reshape(-1, *each.shape[2:]))
        by_stratum = sum_products(units.steps, cell, moments, looks, units.ages)
        return replace(sums, products=products, products_by_stratum=by_stratum.grouped(arms, early))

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
        self, periods: Periods, steps: Steps, arm: Ints, arms: int, key: Ints | None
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

    def finish(self, sums: Sums) -> Looks:
        running = self._divided(sums.running)
        by_age = sums.by_age and sums.by_age[:, :, : self.scope.periods]
        strata = None
        if self.strata:
            products, may_join = sums.products_by_stratum, self.strata.may_join
            strata = Strata(moments=running, products=products, by_age=by_age, may_join=may_join)
        return Looks(
            moments=running.pooled(1),
            entered=sums.entered,
            returning=sums.returning,
            within=self._within(sums),
            limits=sums.limits,
            extremes=np.stack([each.padded for each in sums.extremes]) if sums.extremes else None,
            by_age=by_age and by_age.pooled(1),
            products=sums.products,
            strata=strata,
        )

    def _within(self, sums: Sums) -> Floats | None:
        if sums.by_period is None or self.metric.window or self.metric.delay or self.covariates:
            return None
        totals = self.kind.period_totals(sums, self._age)
        return within_squares(totals, sums.by_period, self._age) if totals else None
