"""A user's total, divided by the periods since entry. This is the paper's metric."""

from abcore.base.arrays import Floats
from abcore.metrics.additive import AdditiveKind
from abcore.plans.metric import Metric
from abcore.sums.moments import Moments
from abcore.sums.shard import Sums


class PerPeriod(AdditiveKind):
    title = "Per user and period"
    settings = ("value", "event", "cap", "window", "complete_windows", "covariate")
    averages_periods = True
    adds_up = True

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"{what} per user per {period}"

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        return sums.running
