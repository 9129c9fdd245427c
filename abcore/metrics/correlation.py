"""How the estimates of several metrics move together, since the same users give them all."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from abcore.config.metric import Metric
from abcore.config.plan import ResolvedPlan
from abcore.core.arrays import Floats, divide
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.events import EventLog, Events
from abcore.metrics.registry import kind_of
from abcore.metrics.scope import Scope
from abcore.metrics.summing import Summing, prepare_summing
from abcore.stats.estimators import Estimator
from abcore.stats.moments import Moments

_Weights = dict[str, float]
"""A unit's part in an estimate is the sum of its named values, each times its weight."""


def correlation_of(
    log: EventLog, plan: ResolvedPlan, metrics: Sequence[Metric], sides: Sequence[Moments]
) -> Floats:
    """Give the correlation of additive metrics' gains, at the last look. `sides` are their sums."""
    parts = []
    for metric, moments in zip(metrics, sides, strict=True):
        kind = kind_of(metric)
        assert isinstance(kind, AdditiveKind)
        summing = prepare_summing(kind, metric, log, Scope.of(metric, plan, log), groups=1)
        weights = metric.sign * Estimator(kind.estimate).linear(moments).weights[0, -1]
        parts.append((summing, dict(zip(moments.names, weights, strict=True))))
    products = np.sum(list(log.shards.map(partial(_products, parts))), axis=0)
    spread = np.sqrt(np.diag(products))
    correlation = divide(products, np.outer(spread, spread), 0)
    np.fill_diagonal(correlation, 1)
    return correlation


def _products(parts: Sequence[tuple[Summing, _Weights]], events: Events) -> Floats:
    residuals = np.stack([_residuals(summing, weights, events) for summing, weights in parts])
    return np.asarray(residuals @ residuals.T)


def _residuals(summing: Summing, weights: _Weights, events: Events) -> Floats:
    """Give each unit's part about its entry period's mean, and 0 where the metric leaves it out."""
    units = summing.units(summing.users(events, summing.periods(events)), events.cluster)
    last = units.steps.only(units.steps.at.is_last)
    values = np.sum([weight * last.values[name] for name, weight in weights.items()], axis=0)
    entry = units.entry[last.at.user]
    residuals = np.zeros(len(units.entry))
    residuals[last.at.user] = values - divide(np.bincount(entry, values), np.bincount(entry))[entry]
    return residuals
