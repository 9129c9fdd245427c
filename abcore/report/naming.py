"""What a metric is called, and how its values are written."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.config.metric import NO_WORSE, Metric
from abcore.config.notation import Duration, Length
from abcore.config.values import Amount, Match
from abcore.core.formatting import counted, number, percent
from abcore.ingest.cells import ANY
from abcore.ingest.columns.vocabulary import EVENT, ranked
from abcore.metrics.kind import MetricKind
from abcore.stats.bands import Band
from abcore.stats.method import MIN_NONZERO, MIN_USERS, Closed, Method

_CLOSED_REASONS = {
    Closed.EMPTY_ARM: "an arm has no {units}",
    Closed.ZERO_DENOMINATOR: "an arm's denominator sums to zero",
    Closed.FEW_USERS: f"an arm has fewer than {MIN_USERS} {{units}}",
    Closed.FEW_NONZERO: f"fewer than {MIN_NONZERO} {{units}} have a non-zero value",
    Closed.NO_VARIATION: "the values do not vary within either arm",
    Closed.NOT_HORIZON: "this method gives a band only at the planned horizon",
    Closed.NO_NOISE: "no variation within {units} can be measured yet",
    Closed.NO_SHARED_PERIOD: "the two arms never took new {units} in the same period",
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
    metric, noun = evaluated.metric, analysis.timeline.noun
    if summary := dict(analysis.plan.data.summary):
        if "successes" in summary:
            return f"{summary['successes']} per {summary['users']}"
        return "the mean"
    name = evaluated.kind.label(metric, measured_thing(metric), noun) + _stretch(metric, noun)
    if trigger := metric.trigger or analysis.plan.primary.trigger:
        how = "who reached" if _is_one_word(trigger) else "with a row where"
        name += f", among users {how} {_rows_of(trigger)}"
    return name


def _stretch(metric: Metric, noun: str) -> str:
    """The part of a user's time that counts."""
    delay, window = (_spoken(each, noun) for each in (metric.delay, metric.window))
    if not delay and isinstance(metric.window, int):
        return f" in the first {metric.window} {noun}s"
    if isinstance(metric.delay, int) and isinstance(metric.window, int):
        first, last = metric.delay + 1, metric.delay + metric.window
        return f" in {noun}s {first} to {last}" if last > first else f" in {noun} {first}"
    if delay:
        return (
            f" in the {window} after the first {delay}" if window else f" after the first {delay}"
        )
    return f" in the first {window}" if window else ""


def _spoken(length: Length | None, noun: str) -> str:
    if isinstance(length, Duration):
        return _spoken(length.count, length.noun)
    if not length:
        return ""
    return noun if length == 1 else counted(length, noun)


def measured_thing(metric: Metric) -> str:
    if len(metric.value) > 1:
        return f"{metric.value[0]} to {metric.value[-1]}"
    if metric.value:
        return metric.value[0]
    if not metric.event:
        return metric.table or "rows"
    return _rows_of(metric.event)


def _rows_of(match: Match) -> str:
    column, label = match
    if label == ANY:
        return column
    return label if _is_one_word(match) else f"{column} is {label}"


def _is_one_word(match: Match) -> bool:
    """An event is called by its label, and a filled cell by its column."""
    return match.label == ANY or bool(ranked([match.column], EVENT))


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
        measure = f"{name} ({measure})"
    return f"{when}: {measure}, against {analysis.arms[analysis.control]}"


def planned_end(analysis: Analysis) -> str:
    end = analysis.timeline.spoken(analysis.settings.horizon)
    return f"{end} (the {'planned' if analysis.plan.inference.horizon else 'default'} end)"


def success(analysis: Analysis) -> str:
    """Name what the plan hopes for, as in "the chance of a winner"."""
    return "passing the margin" if analysis.goal == NO_WORSE else "a winner"


def levels_of(control: float, arm: float, kind: MetricKind) -> tuple[str, str]:
    """Two means, with enough digits to tell them apart."""
    if kind.is_rate:
        return _rate(control), _rate(arm)
    shared_digits = 0.0
    if abs(arm - control) > 0:
        shared_digits = np.log10(max(abs(control), abs(arm)) / abs(arm - control))
    most = 4 if shared_digits < 4 else 13
    digits = int(np.clip(2 + np.ceil(shared_digits), 3, most))
    return number(control, digits=digits), number(arm, digits=digits)


def _rate(value: float) -> str:
    return f"{100 * value:.2f}%" if value >= 0.001 else percent(value)


def difference_of(value: float, kind: MetricKind) -> str:
    if not (kind.is_rate and np.isfinite(value)):
        return number(value, signed=True)
    digits = 2 if abs(value) < 0.01 else 3
    return f"{number(100 * value, signed=True, digits=digits)} pt"


def margin_of(margin: Amount, kind: MetricKind) -> str:
    if kind.is_rate and not margin.is_percent:
        return f"{100 * margin.value:g} pt"
    return str(margin)


def has_lift(band: Band, look: int) -> bool:
    """Whether a lift is the clearer way to speak of this look."""
    low, high = (end[look - 1] for end in band.lift_band)
    are_positive = band.contrast.mean[:, look - 1].min() > 0
    falls_by_over_all = low < -1 and are_positive
    return bool(1e-4 < high - low < 10 and not falls_by_over_all)


def effect_of(band: Band, look: int, kind: MetricKind, *, as_lift: bool | None = None) -> Effect:
    if as_lift is None:
        as_lift = has_lift(band, look)
    figures = [series[look - 1] for series in band.figures(as_lift=as_lift)]
    if as_lift:
        estimate, low, high = (percent(figure, signed=True) for figure in figures)
    else:
        estimate, low, high = (difference_of(figure, kind) for figure in figures)
    return Effect(estimate, (low, high) if np.isfinite(figures[1]) else None)


Row = dict[str, str]
"""A row that is written out for people: its cells by their headings."""
