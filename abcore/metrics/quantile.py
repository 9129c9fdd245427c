"""The kind that compares a percentile, of users' totals or of single rows."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from abcore.config.metric import PRE_EXPERIMENT, Metric, Quantity
from abcore.core.arrays import Floats, divide
from abcore.core.messages import Sentence, refusal
from abcore.core.shards import Shards
from abcore.core.work import Progress
from abcore.metrics.attributes import Breakdown
from abcore.metrics.events import EventLog, Events
from abcore.metrics.kind import MetricAggregate, MetricKind
from abcore.metrics.ordering import Ordering
from abcore.metrics.scope import Placed, Scope, periods_of, when_complete
from abcore.stats.comparison import as_stored, contrast_of
from abcore.stats.contrast import Contrast
from abcore.stats.kernel import total_by_slot
from abcore.stats.moments import VALUE
from abcore.stats.quantiles import (
    MIDDLE,
    PERCENTILES,
    RUNGS,
    Items,
    Ranked,
    Ranks,
    rung_shares,
    sum_below,
)
from abcore.stats.ramps import EntryStrata
from abcore.stats.sufficient import Statistics, firsts_of_joined

# How a quantile goes from a log's shards to its ranks at each look.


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

    def looks(self, events: Shards[Events]) -> list[Statistics]:
        """Give the statistics of each segment of the breakdown, or else of all users."""
        shards = events.derive(self._shard)
        entered = sum(shards.map(lambda shard: shard.entered), np.zeros(1))
        is_one_each = self.metric.quantile_of != "rows" and not self.is_clustered
        found = self._ranked(shards.derive(lambda shard: shard.items), entered, is_one_each)
        if not self.strata:
            return found
        weighted = self._ranked(shards.derive(_weighted), entered, is_one_each=False)
        return [replace(own, reweighted=each) for own, each in zip(found, weighted, strict=True)]

    def _ranked(self, items: Shards[Items], entered: Floats, is_one_each: bool) -> list[Statistics]:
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
            Statistics(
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
            user=steps.at.user,
            since=steps.at.look,
            until=steps.at.until(looks),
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


# The lowest value with a given share at or below it: of users' totals, or of rows.

_MOST_GROUP_LOOKS = 20_000
_NEEDS_A_SHARE = Sentence(
    "quantile_needs_share",
    "A percentile needs {@quantile}, such as 0.5 for the median or 0.95 for the 95th.",
)
_NOT_FOR_A_QUANTILE = Sentence(
    "not_for_a_quantile",
    "A percentile is of the values as they are, so it has no {@}. Leave that out.",
)
_ONE_ROW_EACH = Sentence(
    "quantile_of_rows",
    "A percentile of rows needs the column of their values. Name it with {@value}, or use "
    "{@quantile_of:users} for the number of rows a user has.",
)
_TOO_LARGE = Sentence(
    "too_many_ranks",
    "A percentile keeps its ranks for each variant, segment and period, and here that is over "
    "{limit:,}. Use longer periods with {@every}, or leave out {@by}.",
)


class Quantile(MetricKind):
    title = "Percentile"
    family = "A percentile"
    settings = (
        *("value", "event", "quantile", "quantile_of"),
        *("window", "complete_windows", "delay", "trigger", "once_per"),
    )
    starts_with = (("quantile", "50%"),)
    is_plain_mean = False
    is_ranked = True
    accrues = True

    def variant(self, metric: Metric) -> MetricKind:
        return _OfRows(self.name) if metric.quantile_of == "rows" else self

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return bool(metric.quantile) or metric.quantile_of == "rows"

    def settled(self, metric: Metric) -> Metric:
        if not metric.quantile:
            raise refusal(_NEEDS_A_SHARE)
        if metric.covariates == (PRE_EXPERIMENT,):  # Nobody need have asked for that.
            metric = replace(metric, covariates=())
        for option in ("cap", "covariate"):
            if metric.settings()[option]:
                raise refusal(_NOT_FOR_A_QUANTILE, option=option)
        if metric.quantile_of == "rows" and not metric.value:
            raise refusal(_ONE_ROW_EACH)
        return super().settled(metric)

    def label(self, metric: Metric, what: str, period: str) -> str:
        assert metric.quantile
        unit = "row" if metric.quantile_of == "rows" else "user"
        return f"{percentile_name(metric.quantile)} {what} per {unit}"

    def aggregate(
        self,
        log: EventLog,
        metric: Metric,
        scope: Scope,
        breakdowns: tuple[Breakdown, ...],
        progress: Progress,
    ) -> MetricAggregate:
        segments = sum(len(each.names) for each in breakdowns)
        if len(log.arms) * max(segments, 1) * scope.looks > _MOST_GROUP_LOOKS:
            raise refusal(_TOO_LARGE, limit=_MOST_GROUP_LOOKS)
        ranking = Ranking.of(metric, self.outcome(metric), scope, log)
        progress(0, "Ranking the values")
        (everyone,) = ranking.looks(log.shards)
        by_segment: dict[tuple[str, str], Statistics] = {}
        for done, breakdown in enumerate(breakdowns, 1):
            progress(done / (len(breakdowns) + 1), "Ranking the values")
            found = replace(ranking, breakdown=breakdown).looks(log.shards)
            by_segment |= dict(zip(breakdown.segments, found, strict=True))
        if log.has_repeats and self.depends_on_repeats(metric):
            once = replace(log, shards=log.shards.derive(Events.without_repeats), has_repeats=False)
            other = self.aggregate(once, metric, scope, (), progress).statistics
            everyone = replace(everyone, without_repeats=other)
        return MetricAggregate(statistics=everyone.with_segments(by_segment))

    def contrast(
        self, statistics: Statistics, control: int, arm: int, *, adjust: bool = True
    ) -> Contrast:
        plain = _ranked(statistics, control, arm)
        if not (statistics.is_stratified and statistics.reweighted):
            return plain
        weighted = replace(_ranked(statistics.reweighted, control, arm), plain=plain)
        return as_stored(weighted, statistics.plain_looks_of(control, arm))


class _OfRows(Quantile):
    accrues = False
    blank_is_zero = False


def percentile_name(share: float) -> str:
    """Name a percentile, as in "median" or "the 95th percentile of"."""
    if share == 0.5:
        return "median"
    number = f"{100 * share:.10g}"
    is_teen = number in ("11", "12", "13") or "." in number
    ending = "th" if is_teen else {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th")
    return f"the {number}{ending} percentile of"


def _ranked(statistics: Statistics, control: int, arm: int) -> Ranked:
    assert statistics.ranks
    below, ranks = contrast_of(statistics, control, arm), statistics.ranks[[control, arm]]
    return Ranked(
        users=below.users,
        nonzero=below.users,
        mean=ranks.ladder[..., MIDDLE],
        squares=below.squares,
        cross=below.cross,
        covariance=_known_covariance(below),
        is_observed_once=below.is_observed_once,
        members=ranks.people if ranks.of_clusters else None,
        effective=below.effective,
        ranks=ranks,
    )


def _known_covariance(below: Contrast) -> Floats | None:
    """Where every value lies at or below the quantile, all that the products hold is rounding."""
    if below.covariance is None:
        return None
    varies = below.squares.sum(0)[: len(below.covariance)] > 0
    return np.where(np.outer(varies, varies), below.covariance, np.nan)
