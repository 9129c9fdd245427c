"""How segments' estimates vary together, where one cluster has users in several of them."""

from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from abcore.core.arrays import Floats, divide
from abcore.metrics.attributes import Breakdown
from abcore.metrics.events import EventLog, Events
from abcore.metrics.summing import Summing
from abcore.stats.kernel import sum_steps
from abcore.stats.moments import DENOMINATOR, VALUE, Moments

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
    moments = reduce(add, log.shards.map(partial(_sums, plain, breakdown, len(log.arms))))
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


def _sums(summing: Summing, breakdown: Breakdown, arms: int, events: Events) -> Moments:
    """Sum a vector for each cluster, with its numerator and its denominator in each segment."""
    users = summing.users(events, summing.periods(events))
    steps = users.steps
    segment, values = breakdown.segment_of(events)[steps.at.user], {VALUE: steps.values[VALUE]}
    for each in range(len(breakdown.names)):
        values[f"top {each}"] = steps.values[VALUE] * (segment == each)
        values[f"bottom {each}"] = steps.values.get(DENOMINATOR, 1.0) * (segment == each)
    units = summing.units(replace(users, steps=replace(steps, values=values)), events.cluster)
    return sum_steps(units.steps, events.arm[units.user], arms, summing.scope.looks)
