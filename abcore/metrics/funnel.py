"""1 once a user has passed every step in order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.base.progress import Progress
from abcore.base.timeline import FROM_THE_START
from abcore.messages import Note, Sentence, refusal
from abcore.metrics.breakdowns import Breakdown
from abcore.metrics.conversion import Conversion
from abcore.metrics.kind import Measurement
from abcore.metrics.periods import periods_of
from abcore.metrics.preparing import prepare
from abcore.metrics.scope import Placed, Scope, first_after
from abcore.metrics.summing import Summing
from abcore.plans.metric import Metric
from abcore.plans.quantity import Quantity
from abcore.plans.values import NO_COLUMN
from abcore.sums.moments import VALUE
from abcore.sums.shard import Sums
from abcore.users.events import EventLog, Events

_NEEDS_STEPS = Sentence(
    "funnel_needs_steps", "A funnel needs its steps, in order. Give them with {@funnel}."
)
_COUNTS_STEPS = Sentence(
    "funnel_counts_steps",
    "A funnel counts the users who reach its last step, so it has no {@}. Leave that out.",
)


class Funnel(Conversion):
    title = "Funnel"
    family = "A funnel"
    settings = ("funnel", "window", "complete_windows", "delay", "covariate", "trigger")
    starts_with = (("value", [NO_COLUMN]),)
    has_ages = False

    def outcome(self, metric: Metric) -> Quantity:
        return Quantity(steps=metric.funnel, table=metric.table)

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return bool(metric.funnel)

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return False

    def settled(self, metric: Metric) -> Metric:
        if not metric.funnel:
            raise refusal(_NEEDS_STEPS)
        if metric.value or metric.event:
            raise refusal(_COUNTS_STEPS, option="value" if metric.value else "event")
        return super().settled(metric)

    def notes(self, metric: Metric, *, is_binary: bool) -> list[Note]:
        return []

    def label(self, metric: Metric, what: str, period: str) -> str:
        assert metric.funnel
        return f"the funnel from {metric.funnel.labels[0]} to {metric.funnel.labels[-1]}"

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        *_, last = self._reaching(events, metric, placed)
        return _ones_at(last, events)

    def _reaching(self, events: Events, metric: Metric, placed: Placed) -> Iterator[Ints]:
        """Yield the rows at which users reach each step: the earliest from the step before on."""
        assert metric.funnel
        step = events.values[self.outcome(metric)]
        reached = np.full(len(events.entry), FROM_THE_START)
        for number in range(1, len(metric.funnel.labels) + 1):
            rows = np.flatnonzero((step == number) & placed.counts)
            reached = first_after(events, rows, reached)
            yield rows[(events.time[rows] == reached[events.user[rows]])]

    def measure(
        self,
        log: EventLog,
        metric: Metric,
        scope: Scope,
        breakdowns: tuple[Breakdown, ...],
        progress: Progress,
    ) -> Measurement:
        whole = super().measure(log, metric, scope, breakdowns, progress)
        summing = prepare(self, metric, log, scope, groups=len(log.arms))
        by_shard = log.shards.map(partial(self._earlier_steps, summing, len(log.arms)))
        totals = reduce(lambda left, right: list(map(add, left, right)), by_shard)
        return replace(whole, looks=replace(whole.looks, steps=tuple(map(summing.finish, totals))))

    def _earlier_steps(self, summing: Summing, arms: int, events: Events) -> list[Sums]:
        placed, found = summing.scope.placed(events), []
        *earlier, _ = self._reaching(events, summing.metric, placed)
        for rows in earlier:
            periods = periods_of(events, _ones_at(rows, events), placed, summing.scope.looks)
            units = summing.units(summing.users(events, periods), events.cluster)
            found.append(summing.sums(periods, units, events.arm, arms))
        return found


def _ones_at(rows: Ints, events: Events) -> dict[str, Floats]:
    values = np.full(len(events.user), np.nan)
    values[rows] = 1
    return {VALUE: values}
