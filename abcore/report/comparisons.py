"""Each arm on each metric as it stands now, written out and as a bar across a common zero line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from statistics import median
from typing import NamedTuple

from abcore.analysis.direction import is_undirected
from abcore.analysis.evaluation import Analysis
from abcore.analysis.expectations import expected_effect
from abcore.analysis.metric_results import MetricResult
from abcore.config.metric import Metric
from abcore.core.formatting import ABSENT, counted, percent, rough_chance
from abcore.metrics.registry import kind_of
from abcore.report.naming import (
    Effect,
    Unit,
    difference_of,
    effect_of,
    levels_of,
    margin_of,
    title_of,
)
from abcore.stats.bands import Band
from abcore.stats.stopping import Cause, standing

# Each arm on each metric as it stands now, written out.


class Position(Enum):
    """Where a band lies. Each has its words and its tone, and the JSON has its name."""

    NO_BAND = "No interval", "neutral"
    SAFE = "Safe", "good"
    BROKEN = "Broken", "bad"
    NOT_SHOWN_SAFE = "Not shown safe", "alert"
    BETTER = "Better", "good"
    WORSE = "Worse", "bad"
    WITHIN_MARGIN = "Within margin", "neutral"
    UNCLEAR = "Unclear", "neutral"
    HIGHER = "Higher", "neutral"
    LOWER = "Lower", "neutral"
    NOT_TRUSTED = "Not trusted", "alert"


_OF_THE_PRIMARY = {
    Position.SAFE: "No worse",
    Position.BROKEN: "Worse than the margin",
    Position.NOT_SHOWN_SAFE: "Not shown no worse",
}
"""Under the goal no-worse, the primary metric has a guardrail's positions, in words of its own."""


class Status(NamedTuple):
    position: Position
    is_primary: bool = False
    is_in_doubt: bool = False
    is_worse: bool = False
    """Whether the band is wholly on the bad side of zero, which even a safe one can be."""

    @property
    def words(self) -> str:
        words = str(self.position.value[0])
        if self.is_primary:
            words = _OF_THE_PRIMARY.get(self.position, words)
        if self.position is Position.SAFE and self.is_worse:
            words = "Worse, within margin"
        return words + (", in doubt" if self.is_in_doubt else "")

    @property
    def tone(self) -> str:
        if self.is_in_doubt:
            return "alert"
        is_tolerated = self.position is Position.SAFE and self.is_worse
        return "neutral" if is_tolerated else str(self.position.value[1])


class Ends(NamedTuple):
    low: float
    estimate: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    metric: str
    role: str
    arm: str
    users: str
    clusters: str
    """This is empty unless clusters were randomised."""
    is_adjusted: bool
    """Whether the difference and the lift allow for entry periods or a covariate. The levels never
    do."""
    control_level: str
    arm_level: str
    control_count: str
    """This says what the control's level is of, as in "412 of 5,000". `arm_count` does so too."""
    arm_count: str
    difference: Effect
    lift: Effect
    status: Status
    lift_ends: Ends | None
    difference_ends: Ends | None

    @property
    def effect(self) -> Effect:
        """The lift, where it has a band."""
        return self.lift if self.lift.band else self.difference


def position_of(band: Band, metric: Metric, look: int) -> Position:
    if band.closed[look - 1]:
        return Position.NO_BAND
    found, at = standing([band], metric), (0, look - 1)
    if metric.guards_against_harm:
        if found.safe[at]:
            return Position.SAFE
        return Position.BROKEN if found.broken[at] else Position.NOT_SHOWN_SAFE
    if found.better[at]:
        return Position.BETTER
    if found.worse[at]:
        return Position.WORSE
    return Position.WITHIN_MARGIN if found.inside[at] else Position.UNCLEAR


def _status(analysis: Analysis, metric: Metric, position: Position, *, is_worse: bool) -> Status:
    """Tell a band's position no more firmly than the data and the plan allow."""
    if analysis.decision.cause in (Cause.SAMPLE_RATIO, Cause.SPLIT_CHANGED, Cause.FAILED_CHECK):
        return Status(Position.NOT_TRUSTED)
    if position not in (Position.SAFE, Position.BROKEN, Position.BETTER, Position.WORSE):
        return Status(position, is_primary=metric.is_primary)
    if metric.role == "info" and is_undirected(metric, analysis.plan):
        return Status(Position.HIGHER if position is Position.BETTER else Position.LOWER)
    return Status(
        position, is_primary=metric.is_primary, is_in_doubt=bool(analysis.doubts), is_worse=is_worse
    )


def comparison(
    analysis: Analysis,
    evaluated: MetricResult,
    arm: int,
    band: Band,
    look: int,
    *,
    is_part: bool = False,
) -> Comparison:
    """With `is_part`, the band is of a funnel's step, which has no role of its own."""
    metric = evaluated.metric.described if is_part else evaluated.metric
    unit = Unit.of(metric)
    control_users, arm_users = band.contrast.observed.people[:, look - 1]
    control_mean, arm_mean = band.contrast.observed_mean[:, look - 1]
    rivals = [] if is_part else evaluated.bands.values()
    others = [each.contrast.observed_mean[1, look - 1] for each in rivals]
    control_level, arm_level = levels_of(control_mean, arm_mean, unit, others)
    role = "for information" if metric.role == "info" else metric.role
    if metric.guards_against_harm and metric.margin:
        role += f", margin {margin_of(metric.margin, unit)}"
    if metric.lower_is_better:
        role += ", lower is better"
    is_worse = bool(standing([band], metric).worse[0, look - 1])
    return Comparison(
        metric=title_of(analysis, evaluated),
        role=role,
        arm=analysis.arms[arm],
        users=f"{arm_users:,.0f} vs {control_users:,.0f}",
        clusters=_clusters(band, look),
        is_adjusted=bool(band.contrast.is_adjusted[look - 1]),
        control_level=control_level,
        arm_level=arm_level,
        control_count=_count(metric, control_mean, control_users),
        arm_count=_count(metric, arm_mean, arm_users),
        difference=effect_of(band, look, unit, as_lift=False),
        lift=effect_of(band, look, unit, as_lift=True),
        status=_status(
            analysis, evaluated.metric, position_of(band, metric, look), is_worse=is_worse
        ),
        lift_ends=_ends(band, look, as_lift=True),
        difference_ends=_ends(band, look, as_lift=False),
    )


def _count(metric: Metric, level: float, users: float) -> str:
    """A rate that is a whole number of its users is told as that number."""
    successes = level * users
    if (
        kind_of(metric).is_rate
        and math.isfinite(successes)
        and math.isclose(successes, round(successes))
    ):
        return f"{successes:,.0f} of {users:,.0f}"
    return counted(users, "user")


def _ends(band: Band, look: int, *, as_lift: bool) -> Ends | None:
    estimate, low, high = (float(each[look - 1]) for each in band.figures(as_lift=as_lift))
    return Ends(low, estimate, high) if math.isfinite(high - low) else None


def _clusters(band: Band, look: int) -> str:
    control, arm = band.contrast.observed.users[:, look - 1]
    return "" if band.contrast.members is None else f"{arm:,.0f} vs {control:,.0f}"


def adjustment(analysis: Analysis) -> str:
    """What the lifts of the scorecard allow for, in a sentence. It is empty if none is adjusted."""
    if not any(each.is_adjusted for each in comparisons(analysis)):
        return ""
    causes = []
    if analysis.assignment.is_stratified:
        causes.append("when users entered")
    if any(each.has_covariate for each in analysis.metrics):
        causes.append("what was known of users beforehand")
    said = (
        f"Values are as observed. The lift and difference are adjusted for {' and '.join(causes)}"
    )
    if analysis.assignment.changed:
        return f"{said}. The shares changed, so the values themselves are no fair comparison."
    return f"{said}, so they can differ from the gap between the values."


def comparisons(analysis: Analysis) -> list[Comparison]:
    return [
        comparison(analysis, evaluated, arm, band, analysis.shown_look(evaluated))
        for evaluated in analysis.metrics
        for arm, band in evaluated.bands.items()
    ]


# How sure each comparison is, in the figures that other tools give.


class Evidence(NamedTuple):
    standard_error: str
    p_value: str
    chance_better: str


def evidence(analysis: Analysis) -> list[Evidence]:
    """Write out the figures of each of `comparisons`, in the same order."""
    found = []
    for evaluated, p_values in zip(analysis.metrics, analysis.p_values, strict=True):
        is_directed = not (
            evaluated.metric.role == "info" and is_undirected(evaluated.metric, analysis.plan)
        )
        for arm, band in evaluated.bands.items():
            error = band.standard_error[analysis.shown_look(evaluated) - 1]
            expected = is_directed and expected_effect(analysis, evaluated, arm)
            chance = rough_chance(expected.chance_better) if expected else ABSENT
            found.append(
                Evidence(
                    standard_error=difference_of(error, Unit.of(evaluated.metric)).removeprefix(
                        "+"
                    ),
                    p_value=_p_value(p_values[arm], analysis.plan.inference.alpha),
                    chance_better=chance.removeprefix("about "),
                )
            )
    return found


def _p_value(value: float, alpha: float) -> str:
    """Write two digits, or as many as it takes to show on which side of alpha it lies."""
    if not math.isfinite(value):
        return ABSENT
    if value < min(0.0001, alpha):
        return f"under {min(0.0001, alpha):g}"
    texts = (f"{value:.{digits}g}" for digits in (2, 3, 4))
    side = "under" if value < alpha else "over"
    return next((each for each in texts if float(each) != alpha), f"just {side} {alpha:g}")


# Bands as bars across a common zero line.

_WIDEST = 4
"""A band is cut at this many times the median reach, so that it does not flatten the others."""


class Bar(NamedTuple):
    """Places are in per cent of the width, with zero at 50."""

    low: float
    estimate: float
    high: float
    is_cut_low: bool
    is_cut_high: bool


def bars_of(comparisons: Sequence[Comparison]) -> list[Bar | None]:
    """Lifts share one scale. A band that has no lift gets its own, in its metric's units."""
    lifts = [each.lift_ends for each in comparisons if each.lift_ends]
    bars: list[Bar | None] = []
    for each in comparisons:
        if each.lift_ends:
            bars.append(_bar(each.lift_ends, _scale(lifts)))
        elif each.difference_ends:
            bars.append(_bar(each.difference_ends, _scale([each.difference_ends])))
        else:
            bars.append(None)
    return bars


def axis_of(comparisons: Sequence[Comparison]) -> tuple[str, str]:
    """Label the two ends of the lifts' scale. They are blank if no band has a lift."""
    if not (lifts := [each.lift_ends for each in comparisons if each.lift_ends]):
        return "", ""
    return percent(-_scale(lifts), signed=True), percent(_scale(lifts), signed=True)


def _scale(bands: Sequence[Ends]) -> float:
    """Every bar keeps its end that is nearest to zero, which is what tells its side."""
    reaches = [max(-band.low, band.high) for band in bands]
    nearest = max(max(band.low, -band.high) for band in bands)
    return max(min(max(reaches), _WIDEST * median(reaches)), 1.25 * nearest) or 1


def _bar(ends: Ends, scale: float) -> Bar:
    low, estimate, high = (round(50 + 50 * min(max(each / scale, -1), 1), 2) for each in ends)
    return Bar(low, estimate, high, is_cut_low=ends.low < -scale, is_cut_high=ends.high > scale)
