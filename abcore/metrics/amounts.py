"""The kinds that measure an amount: a total, a mean per period, a mean, and a ratio."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from abcore.config.metric import Metric, Quantity
from abcore.core.arrays import Floats, divide
from abcore.core.formatting import singular
from abcore.core.messages import refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.scope import Periods
from abcore.stats.estimators import Estimate
from abcore.stats.moments import DENOMINATOR, VALUE, Moments, StepFunctions
from abcore.stats.products import Sums
from abcore.stats.sufficient import has_no_arrivals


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


class PerPeriod(AdditiveKind):
    title = "Per user and period"
    settings = tuple(name for name in AdditiveKind.settings if name not in ("delay", "trigger"))
    averages_periods = True
    adds_up = True

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"{what} per user per {period}"

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        return sums.running


class Mean(AdditiveKind):
    title = "Mean of a user's values"
    blank_is_zero = False
    has_ages = False

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return True

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"mean {what}"

    def level(self, periods: Periods) -> Floats:
        return _capped_total(periods) / np.maximum(periods.recorded, 1)

    def amounts(self, periods: Periods) -> dict[str, Floats]:
        return {VALUE: _capped_total(periods), DENOMINATOR: periods.recorded}

    def user_values(self, periods: Periods) -> StepFunctions:
        sums = super().user_values(periods)
        sums = sums.only(sums.values[DENOMINATOR] > 0)
        return replace(sums, values={VALUE: sums.values[VALUE] / sums.values[DENOMINATOR]})

    def past_values(self, totals: Mapping[str, Floats], rows: Floats) -> Mapping[str, Floats]:
        return {VALUE: divide(totals[VALUE], rows, 0), "recorded": (rows > 0).astype(float)}

    def period_totals(self, sums: Sums, age: Floats) -> Moments | None:
        has_one_value_each = sums.single is not None and np.array_equal(sums.single, sums.entered)
        if has_one_value_each and has_no_arrivals(sums.entered):
            return sums.running.scaled(VALUE, age)
        return None


def _capped_total(periods: Periods) -> Floats:
    """The cap is on the period's mean."""
    return periods.capped(periods.total(VALUE), times=periods.recorded)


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
        if metric.has_denominator and table == metric.table:
            rows = (metric.filter,) if metric.filter else ()
            event = metric.event if columns else None
            inputs[DENOMINATOR] = Quantity(columns, rows, event, metric.once_per, table=table)
        elif metric.has_denominator:  # An event, a filter and a key are of the numerator's table.
            inputs[DENOMINATOR] = Quantity(columns, table=table)
        return inputs

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return metric.has_denominator

    def settled(self, metric: Metric) -> Metric:
        if not metric.has_denominator:
            raise refusal("half_a_ratio", option="denominator")
        return super().settled(metric)

    def label(self, metric: Metric, what: str, period: str) -> str:
        written = metric.denominator or ""
        if not written or written == "1":
            table = metric.denominator_table or metric.table or "rows"
            return (
                f"{what} per {singular(table) if singular(table) != table else f'row of {table}'}"
            )
        label = re.fullmatch(r"[^<>!=']+= *(?:'([^']+)'|([^<>=']+))", written)
        return f"{what} per {label[1] or label[2] if label else written}"

    def amounts(self, periods: Periods) -> dict[str, Floats]:
        return {VALUE: self.level(periods), DENOMINATOR: periods.total(DENOMINATOR)}

    def estimate(self, moments: Moments) -> Estimate:
        top, bottom = moments.mean_of(VALUE), moments.mean_of(DENOMINATOR)
        gradient = {VALUE: divide(1, bottom, 0), DENOMINATOR: divide(-top, bottom**2, 0)}
        return divide(top, bottom), gradient
