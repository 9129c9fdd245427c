"""What a metric's sums depend on in the whole log: a percentile cap, and the entry cohorts."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.messages import refusal
from abcore.metrics.covariates import covariates_of
from abcore.metrics.scope import Scope
from abcore.metrics.summing import Summing
from abcore.plans.caps import Cap, Limits
from abcore.plans.metric import Metric
from abcore.users.events import EventLog, Events

if TYPE_CHECKING:
    from abcore.metrics.additive import AdditiveKind

_MAX_COHORT_CELLS = 10_000_000
STRATUM_CELLS = 2_000_000
"""Past this many sums, entry periods are joined into longer strata."""


def prepare(
    kind: "AdditiveKind",
    metric: Metric,
    log: EventLog,
    scope: Scope,
    *,
    groups: int,
    stratum_cells: int = STRATUM_CELLS,
) -> Summing:
    summing = Summing(
        kind=kind,
        metric=metric,
        scope=scope,
        covariates=covariates_of(metric, kind.outcome(metric), log.labels),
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
