"""How a quantile goes from a log's shards to its ranks at each look."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from abcore.base.arrays import Floats, divide
from abcore.metrics.breakdowns import Breakdown
from abcore.metrics.ordering import Ordering
from abcore.metrics.periods import periods_of, when_complete
from abcore.metrics.scope import Placed, Scope
from abcore.plans.metric import Metric
from abcore.plans.quantity import Quantity
from abcore.rows.shards import Shards
from abcore.shares.strata import EntryStrata
from abcore.sums.below import sum_below
from abcore.sums.items import Items
from abcore.sums.kernel import total_by_slot
from abcore.sums.looks import Looks, firsts_of_joined
from abcore.sums.moments import VALUE
from abcore.sums.ranks import PERCENTILES, RUNGS, Ranks, rung_shares
from abcore.users.events import EventLog, Events


class _Shard(NamedTuple):
    items: Items
    entered: Floats
    """This counts the units that have entered, by group and look."""
    weight: Floats | None
    """These weights, one for each user, give every arm the same mix of entry periods."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """All that a shard must know. It is small, since Spark sends it to the executors."""

    metric: Metric
    outcome: Quantity
    scope: Scope
    arms: int
    is_clustered: bool
    strata: EntryStrata | None = None
    weights: Floats | None = None
    """A unit has the weight of its arm and stratum."""
    breakdown: Breakdown | None = None

    @staticmethod
    def of(metric: Metric, outcome: Quantity, scope: Scope, log: EventLog) -> "Ranking":
        return Ranking(
            metric=metric,
            outcome=outcome,
            scope=scope,
            arms=len(log.arms),
            is_clustered=log.is_clustered,
            strata=log.strata,
            weights=_weights(log.strata, log, scope) if log.strata else None,
        )

    @property
    def _groups(self) -> int:
        return self.arms * (len(self.breakdown.names) if self.breakdown else 1)

    def looks(self, events: Shards[Events]) -> list[Looks]:
        """Give the statistics of each segment of the breakdown, or else of all users."""
        shards = events.derive(self._shard)
        entered = sum(shards.map(lambda shard: shard.entered), np.zeros(1))
        is_one_each = self.metric.quantile_of == "users" and not self.is_clustered
        found = self._ranked(shards.derive(lambda shard: shard.items), entered, is_one_each)
        if not self.strata:
            return found
        weighted = self._ranked(shards.derive(_weighted), entered, is_one_each=False)
        return [replace(own, reweighted=each) for own, each in zip(found, weighted, strict=True)]

    def _ranked(self, items: Shards[Items], entered: Floats, is_one_each: bool) -> list[Looks]:
        share, shape = self.metric.quantile, (self._groups, self.scope.looks)
        assert share
        ordering = Ordering.of(items, groups=self._groups, looks=self.scope.looks)
        quantiles = ordering.at(np.full((*shape, 1), share))[..., 0]
        summed = partial(
            sum_below,
            quantiles=quantiles,
            is_one_each=is_one_each,
            with_products=not self.breakdown,
        )
        below = reduce(add, items.map(summed))
        drawn = np.zeros((*shape, 0 if self.breakdown else len(PERCENTILES)))
        drawn[:, -1] = PERCENTILES[: drawn.shape[-1]]
        found = ordering.at(np.concatenate([rung_shares(share, below.worth), drawn], axis=-1))
        ranks = Ranks(
            share=share,
            of_clusters=self.is_clustered,
            ladder=found[..., : len(RUNGS)],
            worth=below.worth,
            people=below.people,
            percentiles=None if self.breakdown else found[:, -1, len(RUNGS) :],
        )
        by_segment = (slice(first, first + self.arms) for first in range(0, shape[0], self.arms))
        return [
            Looks(
                moments=below.moments[own],
                entered=entered[own],
                products=below.products,
                ranks=ranks[own],
            )
            for own in by_segment
        ]

    def _shard(self, events: Events) -> _Shard:
        placed, looks = self.scope.placed(events), self.scope.looks
        group, cluster = events.arm.astype(np.int16), events.cluster
        if self.breakdown:
            segment = self.breakdown.segment_of(events)
            group = (segment * self.arms + group).astype(np.int16)
            cluster = events.clusters_within(segment)
        of_items = self._rows if self.metric.quantile_of == "rows" else self._totals
        items = replace(of_items(events, placed), group=group, cluster=cluster)

        unit = np.arange(len(group)) if cluster is None else cluster
        entry = np.full(unit.max(initial=0) + 1, looks)
        np.minimum.at(entry, unit, placed.entry)
        first = np.zeros(len(entry), np.intp)
        first[unit] = group.astype(np.intp) * (looks + 1)
        entered = total_by_slot(first + entry, None, (self._groups, looks + 1))[:, :looks].cumsum(1)
        weight = None
        if self.strata and self.weights is not None:
            weight = self.weights[events.arm, self.strata.place_of(events.randomised_at)]
        return _Shard(items, entered, weight)

    def _rows(self, events: Events, placed: Placed) -> Items:
        value, looks = events.values[self.outcome], self.scope.looks
        since = placed.complete[events.user] if self.metric.complete_windows else placed.look
        rows = np.flatnonzero(placed.counts & ~np.isnan(value) & (since < looks))
        return Items.of(
            value=value[rows],
            user=events.user[rows],
            since=since[rows],
            looks=looks,
            group=events.arm,
        )

    def _totals(self, events: Events, placed: Placed) -> Items:
        looks = self.scope.looks
        periods = periods_of(events, {VALUE: events.values[self.outcome]}, placed, looks)
        steps = periods.running_totals({VALUE: periods.total(VALUE)})
        if self.metric.complete_windows:
            steps = when_complete(steps, periods, looks)
        return Items.of(
            value=_without_rounding(steps.values[VALUE]),
            user=steps.user,
            since=steps.look,
            until=np.where(steps.is_last, looks, np.roll(steps.look, -1)),
            looks=looks,
            group=events.arm,
        )


def _without_rounding(totals: Floats) -> Floats:
    """Round to 12 digits, so 0.1 + 0.2 ties with 0.3 and no arm wins by the order of its sums."""
    _, exponent = np.frexp(totals)
    places = 10.0 ** (12 - np.ceil(np.clip(exponent, -900, 900) * np.log10(2)))
    rounded: Floats = np.where(places > 1, np.round(totals * places) / places, totals)
    return rounded


def _weighted(shard: _Shard) -> Items:
    items = replace(shard.items, weight=shard.weight)
    assert items.weights is not None
    return items.only(np.flatnonzero(items.weights))


def _weights(strata: EntryStrata, log: EventLog, scope: Scope) -> Floats:
    """Each arm's units of a stratum weigh the same in all: the harmonic mean of their numbers.

    With two arms that is the weight which a mean gives the stratum. One that lacks an arm has none.
    """
    arrivals = log.entries.placed(log.timeline, scope.cohort)
    place = strata.place_of(arrivals.starts)
    counts = np.stack([np.bincount(place, each, len(strata)) for each in arrivals.counts])
    if strata.joins_small_ones:
        firsts = firsts_of_joined(counts.sum(0)[:, None], ~strata.is_change, len(counts))
        lengths = np.diff(firsts, append=len(strata))
        counts = np.add.reduceat(counts, firsts, 1).repeat(lengths, 1)
    harmonic = len(counts) / divide(1, counts, np.inf).sum(0)
    return divide(harmonic, counts, 0)
