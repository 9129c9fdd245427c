"""How an additive metric goes from a shard's events to its sums, and from sums to looks."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol

import numpy as np

from abcore.config.metric import PRE_EXPERIMENT, Metric, Quantity
from abcore.config.notation import NO_LIMITS, Limits
from abcore.core.arrays import Floats, Ints
from abcore.core.messages import refusal
from abcore.core.work import Memo
from abcore.metrics.attributes import Breakdown, Covariate, History, covariates_of
from abcore.metrics.events import EventLog, Events
from abcore.metrics.scope import Periods, Placed, Scope, periods_of, when_complete
from abcore.metrics.units import Units, first_and_later
from abcore.stats import estimators
from abcore.stats.kernel import sum_sparse, sum_steps, total_by_slot
from abcore.stats.moments import VALUE, Moments, StepFunctions
from abcore.stats.products import (
    Extremes,
    Products,
    Sums,
    reach,
    within_squares,
)
from abcore.stats.ramps import EntryStrata
from abcore.stats.sufficient import Statistics, Strata, has_no_arrivals
from abcore.stats.tiles import Ages, moments_of, sum_products

_FEW_LOOKS = 45
"""Up to here, a table of users by looks is summed sooner than their steps are."""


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
    def depends_on_repeats(self, metric: Metric) -> bool: ...
    def earlier_steps(self, log: EventLog, summing: "Summing") -> tuple[Statistics, ...]: ...


@dataclass(frozen=True, kw_only=True)
class Summing:
    """All that a shard must know. It is small, since Spark sends it to the executors."""

    kind: Shaping
    metric: Metric
    scope: Scope
    cap: Limits = NO_LIMITS
    covariates: tuple[Covariate | History, ...] = ()
    is_clustered: bool = False
    counts_repeats: bool = True
    """Whether rows that repeat an earlier one count, where the plan does not say."""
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

    def periods(self, events: Events, shared: Memo | None = None) -> Periods:
        """`shared` keeps what other metrics of the same shard may use again."""
        scope = self.scope
        placed = (shared or Memo()).get("placed", scope, lambda: scope.placed(events), keep=3)
        counted = events if self.counts_repeats else events.without_repeats()
        inputs = self.kind.rows(counted, self.metric, placed)
        return periods_of(events, inputs, placed, scope.looks, self.cap)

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
        return steps.with_values({name: by_user[steps.at.user] for name, by_user in known})

    def units(self, users: Units, cluster: Ints | None) -> Units:
        """`cluster` is by user."""
        return users if cluster is None else users.in_clusters(cluster, self.scope.looks)

    def sum_events(
        self, arms: int, breakdowns: tuple[Breakdown, ...], events: Events, shared: Memo
    ) -> list[Sums]:
        """The sums of all the shard's users, then those of each segment."""
        periods = self.periods(events, shared)
        users = self.users(events, periods)
        units = self.units(users, events.cluster)
        whole = self.sums(periods, units, events.arm, arms, with_products=True)
        whole = self.with_details(whole, periods, units, events.arm, events.key)
        sums = [replace(whole, first_and_later=self._first_and_later(periods, users, events, arms))]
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
            or not self.counts_repeats
            or self.metric.delay
            or looks <= week
        ):
            return None
        steps = first_and_later(periods, self.kind.amounts(periods), week, looks)
        strata = self._fewer_strata(arms)
        cohort = strata.place_of(events.randomised_at) if strata else users.cohort
        units = self.units(replace(users, steps=steps, cohort=cohort, ages=None), events.cluster)
        summing = replace(self, cohorts=strata.look if strata else np.zeros(1, int))
        if looks > _FEW_LOOKS:
            return summing.running(units, events.arm, arms)
        cell, cohorts = summing._cell(units, events.arm), len(summing.cohorts)
        products = sum_products(units.steps, cell, arms * cohorts, looks)
        return moments_of(products, units.steps, cell).grouped(arms, cohorts)

    def _fewer_strata(self, arms: int) -> EntryStrata | None:
        """Those sums have twice the values, so in a long test their entry periods are joined."""
        return self.strata and self.strata.at_most(STRATUM_CELLS // (16 * arms * self.scope.looks))

    def _cell(self, units: Units, group: Ints) -> Ints:
        """Number each unit's group and cohort together. `group` is by user."""
        cell, cohorts = group[units.user].astype(np.intp), len(self.cohorts)
        return cell * cohorts + units.cohort if cohorts > 1 else cell

    def running(self, units: Units, group: Ints, groups: int) -> Moments:
        """Sum the units into moments shaped (groups, cohorts, looks).

        `group` gives each user's group.
        """
        cell, cohorts = self._cell(units, group), len(self.cohorts)
        moments = sum_steps(units.steps, cell, groups * cohorts, self.scope.looks)
        return moments.grouped(groups, cohorts)

    def sums(
        self,
        periods: Periods,
        units: Units,
        group: Ints,
        groups: int,
        *,
        with_products: bool = False,
    ) -> Sums:
        """Give what every band needs, and perhaps the products that the joint band needs too."""
        looks = self.scope.looks
        products = by_stratum = None
        if with_products and looks > 1:
            products, by_stratum = self._products(units, group, groups)
        by_cohort = by_stratum or (products and products.grouped(groups, 1))
        if by_cohort and by_cohort.users.shape[1:] == (len(self.cohorts), looks) and not units.ages:
            cell, flat = self._cell(units, group), by_cohort.ungrouped()
            running = moments_of(flat, units.steps, cell).grouped(groups, len(self.cohorts))
        else:
            running = self.running(units, group, groups)
        row = group[units.user].astype(np.intp) * looks
        return Sums(
            running=running,
            entered=self._entered(units, row, groups),
            returning=self._returning(periods, units, row, groups),
            products=products,
            products_by_stratum=by_stratum,
        )

    def _returning(self, periods: Periods, units: Units, row: Ints, rows: int) -> Floats:
        shape, at = (rows, self.scope.looks), units.steps.at
        if self.is_clustered:
            return total_by_slot(row[at.user] + at.look, ~at.is_first, shape).cumsum(1)
        is_return = (periods.age > 0) & (periods.recorded > 0)
        return periods.items.memo.get(
            "returning",
            (row.tobytes(), is_return.tobytes(), rows),
            lambda: total_by_slot(periods.slots(row), is_return, shape).cumsum(1),
        )

    def _entered(self, units: Units, row: Ints, rows: int) -> Floats:
        entries = (row + units.entry)[units.entry < self.scope.looks]
        return total_by_slot(entries, None, (rows, self.scope.looks)).cumsum(1)

    def _products(
        self, units: Units, group: Ints, groups: int
    ) -> tuple[Products | None, Products | None]:
        """Give the products between looks of all the units, and those of each stratum.

        Only the strata that have users at the first looks are kept. Where they reach as far as the
        whole would, that is left for `finish` to pool from them.
        """
        steps, group = units.steps, group[units.user].astype(np.intp)
        looks = reach(self.scope.looks, arms=groups, values=self.size)
        by_stratum = None
        if self.strata:
            first_looks = reach(looks, arms=groups, values=self.size, by_stratum=True)
            early = max(int((self.cohorts < first_looks).sum()), 1)
            cell = group * early + units.cohort
            by_stratum = sum_products(steps, cell, groups * early, first_looks, units.ages)
            by_stratum = by_stratum.grouped(groups, early)
            if first_looks == looks:
                return None, by_stratum
        return sum_products(steps, group, groups, looks, units.ages), by_stratum

    def with_details(
        self, sums: Sums, periods: Periods, units: Units, arm: Ints, key: Ints | None = None
    ) -> Sums:
        """Add what the paper's methods, the health checks and the breakdown by age need too.

        All of those speak of independent users.
        """
        kind, arms = self.kind, len(sums.entered)
        if self.is_clustered:
            return sums
        level = kind.level(periods)
        slot = periods.slots(arm.astype(np.intp) * self.scope.looks)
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
        slot = periods.slots(row - periods.entry)
        return sum_sparse(level, slot, of_age).grouped(arms, strata)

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
        last = steps.at.firsts + steps.at.counts - 1
        final, user = steps.values[VALUE][last], steps.at.user[last]
        if self.kind.averages_periods:
            final = final / self._counted(self.scope.looks - periods.entry[user])
        keys = user if key is None else key[user]
        arm = arm[user]
        by_arm = (np.flatnonzero(arm == index) for index in range(arms))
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
        strata, products, by_stratum = None, sums.products, sums.products_by_stratum
        if self.strata:
            may_join = self.strata.may_join
            strata = Strata(moments=running, products=by_stratum, by_age=by_age, may_join=may_join)
        if by_stratum and not products:
            products = by_stratum.joined(np.zeros(1, int))[:, 0]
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
            products=products,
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
    summing = with_cap(summing, log)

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


def with_cap(summing: Summing, log: EventLog) -> Summing:
    """Work out the limits of the metric's cap.

    Zero must stay inside them, since it is the value of users who did nothing.
    """
    if not (cap := summing.metric.cap):
        return summing
    summing = replace(summing, cap=NO_LIMITS)
    low, high = (each.value if each else None for each in (cap.low, cap.high))
    if cap.high and cap.high.is_percent:
        high = _percentile(log, summing, cap.high.size)
        if high is not None and high <= 0:
            raise refusal("negative_percentile")
    if cap.low and cap.low.is_percent:
        negated = _percentile(log, summing, 1 - cap.low.size, sign=-1)
        low = negated and min(-negated, 0.0)
    return replace(summing, cap=Limits(low, high))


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
