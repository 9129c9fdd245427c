"""What a metric is called, and how its values are written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.config.metric import NO_WORSE, Metric
from abcore.config.values import Amount
from abcore.core.formatting import ABSENT, number, percent
from abcore.metrics.registry import kind_of
from abcore.report.definitions import measure_of
from abcore.stats.bands import Band
from abcore.stats.method import MIN_NONZERO, MIN_USERS, Closed, Method

_CURRENCY_SIGNS = "$€£¥₹₩"
_CLOSED_REASONS = {
    Closed.EMPTY_ARM: "a variant has no {units}",
    Closed.ZERO_DENOMINATOR: "a variant's denominator sums to zero",
    Closed.FEW_USERS: f"a variant has fewer than {MIN_USERS} {{units}}",
    Closed.FEW_NONZERO: f"fewer than {MIN_NONZERO} {{units}} have a non-zero value",
    Closed.NO_VARIATION: "the values do not vary within either variant",
    Closed.NOT_HORIZON: "this method gives a confidence interval only at the planned end",
    Closed.NO_NOISE: "no variation within {units} can be measured yet",
    Closed.NO_SHARED_PERIOD: "the two variants never took new {units} in the same period",
    Closed.FEW_BEYOND: "too few {units} lie beyond the percentile",
}


class Effect(NamedTuple):
    """An estimate and the ends of its band, written out."""

    estimate: str
    ends: tuple[str, str] | None

    @property
    def band(self) -> str | None:
        """This reads like "+1.2% to +4.0%"."""
        return " to ".join(self.ends) if self.ends else None

    def __str__(self) -> str:
        return f"{self.estimate} ({self.band})" if self.band else self.estimate


def closed_reason(band: Band, look: int) -> str | None:
    reason = _CLOSED_REASONS.get(Closed(band.closed[look - 1]))
    return reason and reason.format(units="users" if band.contrast.members is None else "clusters")


def unit_noun(analysis: Analysis) -> str:
    """What was randomised."""
    return "cluster" if analysis.plan.design.cluster_column else "user"


def method_name(method: Method) -> str:
    return f"{method.title} ({method.source})"


def metric_name(analysis: Analysis, evaluated: MetricResult | None = None) -> str:
    """Name a metric by what it measures. By default, that is the primary one."""
    evaluated = evaluated or analysis.primary
    return uncapped_name(analysis, evaluated) + (", capped" if evaluated.metric.cap else "")


def uncapped_name(analysis: Analysis, evaluated: MetricResult) -> str:
    """Name a metric by what it measures, as the column `metric` of the looks has it."""
    if summary := dict(analysis.plan.data.summary):
        if "successes" in summary:
            return f"{summary['successes']} per {summary['users']}"
        return "the mean"
    trigger = evaluated.metric.trigger or analysis.plan.primary.trigger
    return measure_of(replace(evaluated.metric, trigger=trigger), analysis.timeline.noun)


def title_of(analysis: Analysis, evaluated: MetricResult) -> str:
    if not (name := evaluated.metric.name):
        return metric_name(analysis, evaluated)
    return f"{name}, capped" if evaluated.metric.cap and "cap" not in name.lower() else name


def names_of(metrics: Sequence[MetricResult]) -> str:
    """List further metrics by the names that the plan gave them."""
    return ", ".join(str(each.metric.name) for each in metrics)


def standing_title(analysis: Analysis) -> str:
    """What the scorecard shows."""
    timeline, look = analysis.timeline, analysis.current
    when = "Result" if timeline.is_single_look else f"As of {timeline.spoken(look)}"
    measure = metric_name(analysis)
    if name := analysis.plan.primary.name:
        measure = (
            f"{name}, which is {measure}" if measure.startswith("(") else f"{name} ({measure})"
        )
    return f"{when}: {measure}, against {analysis.arms[analysis.control]}"


def planned_end(analysis: Analysis) -> str:
    end = analysis.timeline.spoken(analysis.settings.horizon)
    return f"{end} (the {'planned' if analysis.plan.inference.horizon else 'default'} end)"


def success(analysis: Analysis) -> str:
    """Name what the plan hopes for, as in "the chance of a winner"."""
    return "passing the margin" if analysis.goal == NO_WORSE else "a significant win"


@dataclass(frozen=True)
class Unit:
    """How a metric's figures are written."""

    is_share: bool = False
    """Levels are then percentages, and differences are in points."""
    before: str = ""
    after: str = ""

    @staticmethod
    def of(metric: Metric) -> "Unit":
        unit = metric.unit or ""
        if kind_of(metric).is_rate or unit == "%":
            return Unit(is_share=True)
        if unit[-1:] in tuple(_CURRENCY_SIGNS):
            return Unit(before=unit)
        return Unit(after=unit and f"\N{NO-BREAK SPACE}{unit}")

    def on(self, figure: str) -> str:
        """Put the unit on a number that is written out. A currency comes after the sign."""
        if figure == ABSENT:
            return figure
        digits = figure.lstrip("+−")
        return f"{figure.removesuffix(digits)}{self.before}{digits}{self.after}"


def levels_of(
    control: float, arm: float, unit: Unit, others: Sequence[float] = ()
) -> tuple[str, str]:
    """Write two means, with enough digits to tell the control from the arm and any `others`."""
    if unit.is_share:
        return _rate(control), _rate(arm)
    digits = max(_digits_between(control, each) for each in (arm, *others))
    return _figure(control, unit, digits), _figure(arm, unit, digits)


def _digits_between(control: float, arm: float) -> int:
    shared_digits = 0.0
    if abs(arm - control) > 0:
        shared_digits = np.log10(max(abs(control), abs(arm)) / abs(arm - control))
    most = 4 if shared_digits < 4 else 13
    return int(np.clip(2 + np.ceil(shared_digits), 3, most))


def _figure(value: float, unit: Unit, digits: int = 3, *, signed: bool = False) -> str:
    """An amount of money has its cents, since $6.5 and $12.3 read as mistakes."""
    if unit.before and 10 <= abs(value) < 100:
        digits = max(digits, 4)
    elif unit.before and 100 <= abs(value) < 1000 and digits == 4:
        digits = 5
    return unit.on(number(value, digits=digits, signed=signed))


def _rate(value: float) -> str:
    return f"{100 * value:.2f}%" if value >= 0.001 else percent(value)


def difference_of(value: float, unit: Unit) -> str:
    if not (unit.is_share and np.isfinite(value)):
        return _figure(value, unit, signed=True)
    digits = 2 if abs(value) < 0.01 else 3
    return f"{number(100 * value, signed=True, digits=digits)} pt"


def margin_of(margin: Amount, unit: Unit) -> str:
    if margin.is_percent:
        return str(margin)
    return f"{100 * margin.value:g} pt" if unit.is_share else unit.on(str(margin))


def has_lift(band: Band, look: int) -> bool:
    """Whether a lift is the clearer way to speak of this look."""
    low, high = (end[look - 1] for end in band.lift_band)
    are_positive = band.contrast.mean[:, look - 1].min() > 0
    falls_by_over_all = low < -1 and are_positive
    return bool(1e-4 < high - low < 10 and not falls_by_over_all)


def effect_of(band: Band, look: int, unit: Unit, *, as_lift: bool | None = None) -> Effect:
    if as_lift is None:
        as_lift = has_lift(band, look)
    figures = [series[look - 1] for series in band.figures(as_lift=as_lift)]
    if as_lift:
        estimate, low, high = (percent(figure, signed=True) for figure in figures)
    else:
        estimate, low, high = (difference_of(figure, unit) for figure in figures)
    return Effect(estimate, (low, high) if np.isfinite(figures[1]) else None)


Words = tuple[str, str, str]
"""Headline, reason and tone."""
Row = dict[str, str]
"""A row that is written out for people: its cells by their headings."""
