"""The kinds whose estimate follows from sums of users' values, so that shards add up."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from abcore.config.metric import Metric
from abcore.core.arrays import Floats, Ints
from abcore.core.work import Progress
from abcore.metrics.attributes import Breakdown
from abcore.metrics.events import EventLog, Events
from abcore.metrics.kind import MetricAggregate, MetricKind
from abcore.metrics.passes import aggregate_together
from abcore.metrics.scope import Periods, Placed, Scope
from abcore.metrics.summing import Summing
from abcore.stats.comparison import contrast_of
from abcore.stats.contrast import Contrast
from abcore.stats.estimators import Estimate, Estimator, plain_mean
from abcore.stats.moments import VALUE, Moments, StepFunctions
from abcore.stats.products import Sums
from abcore.stats.sufficient import Statistics


class AdditiveKind(MetricKind):
    """Windows, caps, covariates, segments, strata, clusters, Spark and A/A tests come with it.

    As it stands it is a total. A kind overrides whichever of the methods before `aggregate` differ.
    """

    sums_periods: ClassVar[bool] = False
    """The paper's methods may treat a user's value as a sum over periods."""
    has_ages: ClassVar[bool] = True
    """The mean level at each age, with 0 for idle users, means something."""
    may_fade: ClassVar[bool] = True
    """Each period adds an amount, so a first week can be set against the later ones."""

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        """Each of its inputs, by row."""
        return {name: events.values[quantity] for name, quantity in self.inputs(metric).items()}

    def thing(self, metric: Metric, what: str, period: str) -> str:
        """Name what a user has a total of."""
        return what

    def level(self, periods: Periods) -> Floats:
        """A user's value in one period, which is what caps and ranges speak of."""
        return periods.capped(periods.total(VALUE))

    def amounts(self, periods: Periods) -> dict[str, Floats]:
        """What one period adds to a user's total, and to its denominator if it has one."""
        return {VALUE: self.level(periods)}

    def user_values(self, periods: Periods) -> StepFunctions:
        """Each user's named values, at each look where they change."""
        return periods.running_totals(self.amounts(periods))

    def estimate(self, moments: Moments) -> Estimate:
        """A group's metric from the means of those values, with its gradient in them."""
        return plain_mean(moments)

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        """Moments of users' summed levels, where the data are the paper's panel."""
        return None

    def earlier_steps(self, log: EventLog, summing: Summing) -> tuple[Statistics, ...]:
        """Give the statistics of the steps that lead to its outcome, if it has any."""
        return ()

    def aggregate(
        self,
        log: EventLog,
        metric: Metric,
        scope: Scope,
        breakdowns: tuple[Breakdown, ...],
        progress: Progress,
    ) -> MetricAggregate:
        (found,) = aggregate_together(log, [(self, metric, scope)], breakdowns, progress)
        return found

    def contrast(
        self, statistics: Statistics, control: int, arm: int, *, adjust: bool = True
    ) -> Contrast:
        contrast = contrast_of(statistics, control, arm, Estimator(self.estimate, adjust))
        if self.averages_periods:  # An idle user's value falls with every look.
            contrast.is_observed_once[..., 1:] = False
        return replace(contrast, sums_periods=self.sums_periods)


COUNTING = (*(name for name in AdditiveKind.settings if name != "cap"), "at_least")
"""A kind that counts has these settings."""


def ones_at(rows: Ints, events: Events) -> dict[str, Floats]:
    """Give a kind's rows, where these count 1 and the others nothing."""
    values = np.full(len(events.user), np.nan)
    values[rows] = 1
    return {VALUE: values}
