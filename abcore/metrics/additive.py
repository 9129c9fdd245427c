"""Kinds whose estimate follows from sums of users' values, so that shards add up."""

from dataclasses import replace
from functools import partial
from operator import add
from typing import ClassVar

from abcore.base.arrays import Floats
from abcore.base.progress import Progress
from abcore.metrics.breakdowns import Breakdown
from abcore.metrics.kind import Measurement, MetricKind
from abcore.metrics.periods import Periods
from abcore.metrics.preparing import prepare
from abcore.metrics.scope import Placed, Scope
from abcore.plans.metric import Metric
from abcore.sums.comparing import contrast_of
from abcore.sums.contrast import Contrast
from abcore.sums.linear import Estimate, Estimator, plain_mean
from abcore.sums.looks import Looks
from abcore.sums.moments import VALUE, Moments
from abcore.sums.shard import Sums
from abcore.sums.steps import Steps
from abcore.users.events import EventLog, Events


class AdditiveKind(MetricKind):
    """Windows, caps, covariates, segments, strata, clusters, Spark and the check come with it.

    As it stands it is a total. A kind overrides whichever of the first four methods differ.
    """

    sums_periods: ClassVar[bool] = False
    """A user's value is the sum of the levels."""
    has_ages: ClassVar[bool] = True
    """The mean level at each age, with 0 for idle users, means something."""

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        """Each of its inputs, by row."""
        return {name: events.values[quantity] for name, quantity in self.inputs(metric).items()}

    def level(self, periods: Periods) -> Floats:
        """A user's value in one period, which is what caps and ranges speak of."""
        return periods.capped(periods.total(VALUE))

    def user_values(self, periods: Periods) -> Steps:
        """Each user's named values, at each look where they change."""
        return periods.running_totals({VALUE: self.level(periods)})

    def estimate(self, moments: Moments) -> Estimate:
        """A group's metric from the means of those values, with its gradient in them."""
        return plain_mean(moments)

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        """Moments of users' summed levels, where the data are the paper's panel."""
        return None

    def measure(
        self,
        log: EventLog,
        metric: Metric,
        scope: Scope,
        breakdowns: tuple[Breakdown, ...],
        progress: Progress,
    ) -> Measurement:
        segments = [key for breakdown in breakdowns for key in breakdown.segments]
        summing = prepare(self, metric, log, scope, groups=len(log.arms) * (1 + len(segments)))
        by_shard = log.shards.map(partial(summing.sum_events, len(log.arms), breakdowns))
        totals: list[Sums] = []
        for done, sums in enumerate(by_shard, 1):
            totals = list(map(add, totals, sums)) if totals else sums
            progress(done / len(log.shards), "Adding up each look")
        everyone, *by_segments = map(summing.finish, totals)
        return Measurement(
            looks=everyone.with_segments(dict(zip(segments, by_segments, strict=True))),
            cap=summing.cap,
            extremes=totals[0].extremes,
        )

    def contrast(self, looks: Looks, control: int, arm: int, *, adjust: bool = True) -> Contrast:
        contrast = contrast_of(looks, control, arm, Estimator(self.estimate, adjust))
        if self.averages_periods:  # An idle user's value falls with every look.
            contrast.is_observed_once[..., 1:] = False
        return replace(contrast, sums_periods=self.sums_periods)
