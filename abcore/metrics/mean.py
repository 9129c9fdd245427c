"""The mean of a user's recorded values. A user who has none yet does not count."""

from dataclasses import replace

import numpy as np

from abcore.base.arrays import Floats
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.periods import Periods
from abcore.plans.metric import Metric
from abcore.sums.looks import has_no_arrivals
from abcore.sums.moments import VALUE, Moments
from abcore.sums.shard import Sums
from abcore.sums.steps import Steps


class Mean(AdditiveKind):
    title = "Mean of a user's values"
    blank_is_zero = False
    has_ages = False

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return True

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"mean {what}"

    def level(self, periods: Periods) -> Floats:
        return _amounts(periods) / np.maximum(periods.recorded, 1)

    def user_values(self, periods: Periods) -> Steps:
        sums = periods.running_totals({"amount": _amounts(periods), "count": periods.recorded})
        sums = sums.only(sums.values["count"] > 0)
        return replace(sums, values={VALUE: sums.values["amount"] / sums.values["count"]})

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        has_one_value_each = sums.single is not None and np.array_equal(sums.single, sums.entered)
        if has_one_value_each and has_no_arrivals(sums.entered):
            return sums.running.scaled(VALUE, age)
        return None


def _amounts(periods: Periods) -> Floats:
    """The cap is on the period's mean."""
    return periods.capped(periods.total(VALUE), times=periods.recorded)
