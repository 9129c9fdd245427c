"""How an additive metric goes from a shard's events to its sums, and from sums to looks."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.messages import refusal
from abcore.metrics.periods import Periods, Scope, periods_of
from abcore.plans.metric import Metric
from abcore.plans.quantity import Timing
from abcore.sums.covariates import COVARIATE, with_covariate
from abcore.sums.kernel import sum_sparse, sum_steps, total_by_slot
from abcore.sums.looks import Looks, has_no_arrivals
from abcore.sums.moments import VALUE, Moments
from abcore.sums.shard import Sums, extremes_of, within_squares
from abcore.sums.steps import Steps
from abcore.users.events import EventLog, Events

if TYPE_CHECKING:
    from abcore.metrics.additive import AdditiveKind

_MAX_COHORT_CELLS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Summing:
    """All that a shard must know. It is small, since Spark sends it to the executors."""

    kind: "AdditiveKind"
    metric: Metric
    scope: Scope
    cap: float | None = None
    cohorts: Ints = field(default_factory=lambda: np.zeros(1, int))
    """The looks at which users entered, where their sums are kept apart."""

    @staticmethod
    def prepare(
        kind: "AdditiveKind", metric: Metric, log: EventLog, *, cohort: int | None, groups: int
    ) -> "Summing":
        """Find what depends on the whole log: a percentile cap, and the entry cohorts."""
        scope = Scope(timeline=log.timeline, window=metric.window, cohort=cohort)
        summing = Summing(kind=kind, metric=metric, scope=scope)
        if metric.cap and metric.cap.is_percent:
            summing = replace(summing, cap=_percentile(log, summing, metric.cap.size))
        elif metric.cap:
            summing = replace(summing, cap=metric.cap.value)
        if kind.averages_periods and not cohort:
            summing = replace(summing, cohorts=_entry_cohorts(log, scope, groups))
        return summing

    def periods(self, events: Events) -> Periods:
        inputs = {
            name: events.values[quantity]
            for name, quantity in self.kind.inputs(self.metric).items()
            if quantity.timing is Timing.OUTCOME
        }
        return periods_of(events, inputs, self.scope, self.cap)

    def steps(self, events: Events, periods: Periods) -> Steps:
        steps = self.kind.user_values(periods)
        if covariate := self.kind.inputs(self.metric).get(COVARIATE):
            steps = with_covariate(steps, events.traits[covariate])
        window = self.metric.window or 1
        if self.metric.complete_windows and window > 1:
            steps = replace(steps, look=periods.entry[steps.user] + window - 1)
            steps = steps.only(steps.is_last & (steps.look < self.scope.looks))
        return steps

    def sum_events(self, arms: int, segments: int, events: Events) -> list[Sums]:
        """The sums of all the shard's users, then those of each segment."""
        periods = self.periods(events)
        steps = self.steps(events, periods)
        sums = [self.detailed_sums(periods, steps, events.arm, arms)]
        if segments and events.segment is not None:
            group = events.segment.astype(np.intp) * arms + events.arm
            whole = self.sums(periods, steps, group, segments * arms)
            for first in range(0, segments * arms, arms):
                own = slice(first, first + arms)
                entered, returning = whole.entered[own], whole.returning[own]
                sums.append(Sums(running=whole.running[own], entered=entered, returning=returning))
        return sums

    def running(self, periods: Periods, steps: Steps, group: Ints, groups: int) -> Moments:
        """Shaped (groups, entry cohorts, looks). `group` is by user."""
        cohorts = len(self.cohorts)
        if cohorts > 1:
            cohort = np.searchsorted(self.cohorts, periods.entry, side="right") - 1
            group = group.astype(np.intp) * cohorts + cohort
        return sum_steps(steps, group, groups * cohorts, self.scope.looks).grouped(groups, cohorts)

    def sums(self, periods: Periods, steps: Steps, group: Ints, groups: int) -> Sums:
        """What bands need."""
        shape = (groups, self.scope.looks)
        row = group.astype(np.intp) * self.scope.looks
        entries = (row + periods.entry)[periods.entry < self.scope.looks]
        is_return = (periods.age > 0) & (periods.recorded > 0)
        returns = (row[periods.user] + periods.look)[is_return]
        return Sums(
            running=self.running(periods, steps, group, groups),
            entered=total_by_slot(entries, None, shape).cumsum(1),
            returning=total_by_slot(returns, None, shape).cumsum(1),
        )

    def detailed_sums(self, periods: Periods, steps: Steps, arm: Ints, arms: int) -> Sums:
        """With what the paper's methods, the health checks and the breakdown by age need too."""
        kind, sums = self.kind, self.sums(periods, steps, arm, arms)
        level = kind.level(periods)
        row = arm.astype(np.intp)[periods.user] * self.scope.looks
        slot = row + periods.look
        by_period = single = by_age = None
        if kind.averages_periods or has_no_arrivals(sums.entered):
            by_period = sum_sparse(level, slot, sums.entered)
        if not kind.blank_is_zero:
            single = total_by_slot(slot[periods.recorded == 1], None, sums.entered.shape)
        if kind.has_ages:
            by_age = sum_sparse(level, row + periods.age, sums.entered[:, ::-1].copy())
        return replace(
            sums,
            by_period=by_period,
            single=single,
            limits=self._limits(periods, level, sums.entered),
            extremes=self._extremes(periods, steps, arm, arms),
            by_age=by_age,
        )

    def _limits(self, periods: Periods, level: Floats, entered: Floats) -> Floats:
        if not self.kind.blank_is_zero:
            level = level[periods.recorded > 0]
        low, high = level.min(initial=np.inf), level.max(initial=-np.inf)
        if self.kind.blank_is_zero and len(level) < entered.sum():
            low, high = min(low, 0), max(high, 0)
        return np.array([low, high], float)

    def _extremes(self, periods: Periods, steps: Steps, arm: Ints, arms: int) -> Floats:
        last = np.flatnonzero(steps.is_last)
        final, user = steps.values[VALUE][last], steps.user[last]
        if self.kind.averages_periods:
            final = final / self._counted(self.scope.looks - periods.entry[user])
        return np.stack([extremes_of(final[arm[user] == index]) for index in range(arms)])

    def _counted(self, age: Floats | Ints) -> Floats:
        """Of so many periods since entry, those inside the window."""
        return np.minimum(age, float(self.metric.window or self.scope.looks))

    def finish(self, sums: Sums) -> Looks:
        """Dividing by age comes only now, cohort by cohort, so that idle users need no steps."""
        age = np.maximum(np.arange(1.0, self.scope.looks + 1) - self.cohorts[:, None], 1)
        running = sums.running
        if self.kind.averages_periods:
            running = running.scaled(VALUE, 1 / self._counted(age))
        return Looks(
            moments=running.pooled(1),
            entered=sums.entered,
            returning=sums.returning,
            within=self._within(sums, age),
            limits=sums.limits,
            extremes=sums.extremes,
            by_age=sums.by_age and sums.by_age[:, : self.metric.window],
        )

    def _within(self, sums: Sums, age: Floats) -> Floats | None:
        if sums.by_period is None or self.metric.window or self.metric.covariate:
            return None
        totals = self.kind.period_totals(sums, age)
        return within_squares(totals, sums.by_period, age) if totals else None


def _percentile(log: EventLog, summing: Summing, share: float) -> float | None:
    """The smallest non-zero level with `share` of them at or below it."""

    def nonzero_levels(events: Events) -> Floats:
        level = summing.kind.level(summing.periods(events))
        nonzero: Floats = level[level != 0]
        return nonzero

    count = sum(log.shards.map(lambda events: len(nonzero_levels(events))))
    if not count:
        return None
    wanted = count - max(math.ceil(share * count - 1e-9), 1) + 1
    top = np.empty(0)  # Only the top of each shard comes back.
    for levels in log.shards.map(lambda events: np.sort(nonzero_levels(events))[-wanted:]):
        top = np.sort(np.concatenate([top, levels]))[-wanted:]
    if top[0] <= 0:
        raise refusal("negative_percentile")
    return float(top[0])


def _entry_cohorts(log: EventLog, scope: Scope, groups: int) -> Ints:
    by_shard = log.shards.map(lambda events: np.unique(scope.entry_of(events)))
    cohorts: Ints = np.unique(np.concatenate(list(by_shard)))
    if groups * len(cohorts) * scope.looks > _MAX_COHORT_CELLS:
        raise refusal("too_many_cohorts", limit=_MAX_COHORT_CELLS)
    return cohorts
