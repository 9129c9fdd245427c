"""Each arm on each metric as it stands now, written out."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.health.doubts import doubts_of
from abcore.inference.bands import Band
from abcore.inference.rules import standing
from abcore.metrics.kind import MetricKind
from abcore.plans.metric import Metric
from abcore.views.naming import Effect, effect_of, levels_of, margin_of, title_of


class Status(NamedTuple):
    words: str
    tone: str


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
    """Empty unless clusters were randomised."""
    observed: str
    """The means of all users, where the levels are weighted by entry period. Otherwise empty."""
    control_level: str
    arm_level: str
    difference: Effect
    lift: Effect
    status: Status
    lift_ends: Ends | None
    difference_ends: Ends | None

    @property
    def effect(self) -> Effect:
        """The lift, where it has a band."""
        return self.lift if self.lift.band else self.difference


def status_of(band: Band, metric: Metric, look: int) -> Status:
    """Where a band lies."""
    if band.closed[look - 1]:
        return Status("No band", "neutral")
    found, at = standing([band], metric), (0, look - 1)
    if metric.is_guardrail:
        if found.safe[at]:
            return Status("Safe", "good")
        return Status("Broken", "bad") if found.broken[at] else Status("Not shown safe", "alert")
    if found.better[at]:
        return Status("Better", "good")
    if found.worse[at]:
        return Status("Worse", "bad")
    return Status("Within margin" if found.inside[at] else "Unclear", "neutral")


def comparison(
    analysis: Analysis, scored: Scored, arm: int, band: Band, look: int, *, is_part: bool = False
) -> Comparison:
    """With `is_part`, the band is of a step or a segment, which has no role of its own."""
    metric, kind = scored.metric.described if is_part else scored.metric, scored.kind
    control_users, arm_users = band.contrast.people[:, look - 1]
    control_mean, arm_mean = band.contrast.mean[:, look - 1]
    control_level, arm_level = levels_of(control_mean, arm_mean, kind)
    role = metric.role
    if metric.is_guardrail and metric.margin:
        role += f", margin {margin_of(metric.margin, kind)}"
    if metric.lower_is_better:
        role += ", lower is better"
    found = Comparison(
        metric=title_of(analysis, scored),
        role=role,
        arm=analysis.arms[arm],
        users=f"{arm_users:,.0f} vs {control_users:,.0f}",
        clusters=_clusters(band, look),
        observed=_observed(band, look, kind),
        control_level=control_level,
        arm_level=arm_level,
        difference=effect_of(band, look, kind, as_lift=False),
        lift=effect_of(band, look, kind, as_lift=True),
        status=status_of(band, metric, look),
        lift_ends=_ends(band, look, as_lift=True),
        difference_ends=_ends(band, look, as_lift=False),
    )
    if analysis.decision.cause in ("sample_ratio", "split_changed"):
        return replace(found, status=Status("Not trusted", "alert"))
    if found.status.tone in ("good", "bad") and doubts_of(analysis):
        return replace(found, status=Status(f"{found.status.words}, in doubt", "alert"))
    return found


def _ends(band: Band, look: int, *, as_lift: bool) -> Ends | None:
    estimate, low, high = (float(each[look - 1]) for each in band.figures(as_lift=as_lift))
    return Ends(low, estimate, high) if math.isfinite(high - low) else None


def _clusters(band: Band, look: int) -> str:
    control, arm = band.contrast.users[:, look - 1]
    return "" if band.contrast.members is None else f"{arm:,.0f} vs {control:,.0f}"


def _observed(band: Band, look: int, kind: MetricKind) -> str:
    if not band.contrast.is_stratified[look - 1]:
        return ""
    control, arm = band.contrast.observed.mean[:, look - 1]
    return " vs ".join(reversed(levels_of(control, arm, kind)))


def comparisons(analysis: Analysis) -> list[Comparison]:
    return [
        comparison(analysis, scored, arm, band, analysis.shown_look(scored))
        for scored in analysis.metrics
        for arm, band in scored.bands.items()
    ]
