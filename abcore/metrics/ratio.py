"""An arm's total of one quantity over its total of another, with users as the units."""

from abcore.base.arrays import divide
from abcore.messages import refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.periods import Periods
from abcore.plans.metric import Metric
from abcore.plans.quantity import Quantity
from abcore.sums.linear import Estimate
from abcore.sums.moments import VALUE, Moments
from abcore.sums.steps import Steps

DENOMINATOR = "denominator"


class Ratio(AdditiveKind):
    title = "Ratio of totals"
    family = "A ratio"
    settings = (*AdditiveKind.settings, "denominator")
    value_names = (VALUE, DENOMINATOR)
    is_plain_mean = False
    has_ages = False

    def inputs(self, metric: Metric) -> dict[str, Quantity]:
        inputs = super().inputs(metric)
        table = metric.denominator_table or metric.table
        columns = (metric.denominator,) if metric.denominator else ()
        if metric.has_denominator:  # An event is one of the numerator's table.
            rows = metric.event if table == metric.table and columns else None
            inputs[DENOMINATOR] = Quantity(columns, rows, table=table)
        return inputs

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return metric.has_denominator

    def settled(self, metric: Metric) -> Metric:
        if not metric.has_denominator:
            raise refusal("half_a_ratio", option="denominator")
        return super().settled(metric)

    def label(self, metric: Metric, what: str, period: str) -> str:
        *_, counted = (metric.denominator or "").rpartition("=")
        return f"{what} per {counted or f'row of {metric.denominator_table}'}"

    def user_values(self, periods: Periods) -> Steps:
        by_period = {VALUE: self.level(periods), DENOMINATOR: periods.total(DENOMINATOR)}
        return periods.running_totals(by_period)

    def estimate(self, moments: Moments) -> Estimate:
        top, bottom = moments.mean_of(VALUE), moments.mean_of(DENOMINATOR)
        gradient = {VALUE: divide(1, bottom, 0), DENOMINATOR: divide(-top, bottom**2, 0)}
        return divide(top, bottom), gradient
