"""The sum of a user's values since entry."""

from abcore.base.arrays import Floats
from abcore.metrics.additive import AdditiveKind
from abcore.plans.metric import Metric
from abcore.sums.looks import has_no_arrivals
from abcore.sums.moments import Moments
from abcore.sums.shard import Sums


class Total(AdditiveKind):
    title = "Total per user"
    accrues = True
    adds_up = True
    sums_periods = True

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return True

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return True

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"{what} per user"

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        return sums.running if has_no_arrivals(sums.entered) else None
