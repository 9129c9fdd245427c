"""Several additive metrics in one pass over the shards, sharing what they have in common."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby
from operator import add
from typing import Any, NamedTuple

import numpy as np

from abcore.config.metric import Metric
from abcore.core.arrays import Floats, divide
from abcore.core.work import Memo, Progress
from abcore.metrics.attributes import Breakdown
from abcore.metrics.events import EventLog, Events
from abcore.metrics.kind import MetricAggregate
from abcore.metrics.scope import Scope
from abcore.metrics.summing import Shaping, Summing, prepare_summing, with_cap
from abcore.stats.kernel import sum_steps
from abcore.stats.moments import DENOMINATOR, VALUE, Moments
from abcore.stats.products import MOST_LOOKS, Sums

_MOST_CELLS_IN_A_PASS = 4_000_000
"""Each thread holds a shard's sums of every metric in the pass."""


class _Work(NamedTuple):
    summing: Summing
    breakdowns: tuple[Breakdown, ...] = ()
    follows_its_twin: bool = False
    """Whether it differs from the work before only by leaving out repeated rows."""


def aggregate_together(
    log: EventLog,
    metrics: Sequence[tuple[Shaping, Metric, Scope]],
    breakdowns: tuple[Breakdown, ...],
    progress: Progress,
) -> list[MetricAggregate]:
    """Aggregate each of the metrics, in as few passes as memory allows."""
    by_metric = [_work_of(log, *each, breakdowns) for each in metrics]
    sizes = np.cumsum([sum(_cells(each, log) for each in own.values()) for own in by_metric])
    pass_of = (sizes // _MOST_CELLS_IN_A_PASS).tolist()
    found: list[MetricAggregate] = []
    for _, places in groupby(range(len(metrics)), pass_of.__getitem__):
        together = [by_metric[place] for place in places]
        works = [each for own in together for each in own.values()]
        totals: list[list[Sums]] = []
        for done, sums in enumerate(log.shards.map(partial(_sum_shard, works, len(log.arms))), 1):
            totals = list(map(_added, totals, sums)) if totals else sums
            share = (len(found) + len(together) * done / len(log.shards)) / len(metrics)
            progress(share, "Adding up each period")
        remaining = iter(totals)
        for own in together:
            found.append(_finished(log, own, dict(zip(own, remaining, strict=False))))
    return found


def _work_of(
    log: EventLog, kind: Shaping, metric: Metric, scope: Scope, breakdowns: tuple[Breakdown, ...]
) -> dict[str, _Work]:
    """List a metric's own sums under "", and its variants under their names in `Statistics`."""
    arms, segments = len(log.arms), sum(len(each.names) for each in breakdowns)
    summing = prepare_summing(kind, metric, log, scope, groups=arms * (1 + segments))
    works = {"": _Work(summing, breakdowns)}
    if log.has_repeats and kind.depends_on_repeats(metric):
        once = with_cap(replace(summing, counts_repeats=False), log)
        works["without_repeats"] = _Work(once, follows_its_twin=once.cap == summing.cap)
    if summing.loses_products(arms):
        plain = replace(metric, covariates=(), role="info")
        works["without_covariates"] = _Work(prepare_summing(kind, plain, log, scope, groups=arms))
    return works


def _cells(work: _Work, log: EventLog) -> int:
    """Estimate how many numbers one shard's sums have."""
    summing, segments = work.summing, sum(len(each.names) for each in work.breakdowns)
    looks = summing.scope.looks
    by_look = len(log.arms) * len(summing.cohorts) * summing.size**2
    return by_look * (2 * looks * (1 + segments) + min(looks, MOST_LOOKS) ** 2)


def _sum_shard(works: Sequence[_Work], arms: int, events: Events) -> list[list[Sums]]:
    shared, found = Memo(), list[list[Sums]]()
    for work in works:
        if work.follows_its_twin and events.is_repeat is None:
            found.append([replace(found[-1][0], first_and_later=None)])
        else:
            found.append(work.summing.sum_events(arms, work.breakdowns, events, shared))
    return found


def _added(left: list[Sums], right: list[Sums]) -> list[Sums]:
    return list(map(add, left, right))


def _finished(
    log: EventLog, works: dict[str, _Work], totals: dict[str, list[Sums]]
) -> MetricAggregate:
    summing, breakdowns, _ = works[""]
    everyone, *by_segment = map(summing.finish, totals[""])
    variants: dict[str, Any] = {
        name: work.summing.finish(totals[name][0]) for name, work in works.items() if name
    }
    segments = [key for breakdown in breakdowns for key in breakdown.segments]
    everyone = replace(everyone, steps=summing.kind.earlier_steps(log, summing), **variants)
    everyone = everyone.with_segments(dict(zip(segments, by_segment, strict=True)))
    for each in breakdowns:
        if (found := correlations(summing, log, each)) is not None:
            kept = np.flatnonzero([key in everyone.segments for key in each.segments])
            own = {each.column: found[:, kept][:, :, kept]}
            everyone = replace(everyone, correlations={**everyone.correlations, **own})
    return MetricAggregate(statistics=everyone, cap=summing.cap, extremes=totals[""][0].extremes)


# How segments' estimates vary together, where one cluster has users in several of them.

MOST_SEGMENTS = 13
"""The sums grow with the square of their number. One of these is that of users with no value."""


def correlations(summing: Summing, log: EventLog, breakdown: Breakdown) -> Floats | None:
    """Give the correlations of segments' plain means, shaped (arms, segments, segments, looks)."""
    if (
        not log.is_clustered
        or summing.kind.averages_periods
        or len(breakdown.names) > MOST_SEGMENTS
    ):
        return None
    plain = replace(summing, covariates=(), strata=None)
    moments = reduce(add, log.shards.map(partial(_sum_segments, plain, breakdown, len(log.arms))))
    count = len(breakdown.names)
    tops = [moments.names.index(f"top {each}") for each in range(count)]
    bottoms = [moments.names.index(f"bottom {each}") for each in range(count)]
    # A cluster adds its total, less the segment's mean for each of its users there.
    residuals = np.zeros((*moments.users.shape, count, len(moments.names)))
    residuals[..., range(count), tops] = 1
    means = divide(moments.mean[..., tops], moments.mean[..., bottoms], 0)
    residuals[..., range(count), bottoms] = -means
    covariance = residuals @ moments.squares @ residuals.swapaxes(-1, -2)
    spread = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0))
    return np.moveaxis(divide(covariance, spread[..., None] * spread[..., None, :], 0), 1, -1)


def _sum_segments(summing: Summing, breakdown: Breakdown, arms: int, events: Events) -> Moments:
    """Sum a vector for each cluster, with its numerator and its denominator in each segment."""
    users = summing.users(events, summing.periods(events))
    steps = users.steps
    segment, values = breakdown.segment_of(events)[steps.at.user], {VALUE: steps.values[VALUE]}
    for each in range(len(breakdown.names)):
        values[f"top {each}"] = steps.values[VALUE] * (segment == each)
        values[f"bottom {each}"] = steps.values.get(DENOMINATOR, 1.0) * (segment == each)
    units = summing.units(replace(users, steps=replace(steps, values=values)), events.cluster)
    return sum_steps(units.steps, events.arm[units.user], arms, summing.scope.looks)
