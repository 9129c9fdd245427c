"""Checks on whether a result will last: one that came early, has crossed over, or fades."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.checks import Check, Doubt
from abcore.analysis.evaluation import Analysis
from abcore.config.metric import MEASURE, NO_WORSE
from abcore.core.formatting import percent
from abcore.core.messages import Level, Note, Sentence, note
from abcore.stats.stopping import DECIDED, Outcome

_UNDER_A_WEEK = Sentence(
    "early_verdict",
    "The verdict rests on less than a week. Weekdays differ and novelty fades: let the test run "
    "for a full week.",
)
_LONG_AGO = Sentence(
    "early_verdict",
    "The verdict came in the first week, when weekday and novelty effects are strongest. Compare "
    "it with the current estimate.",
)


def _early_verdict(analysis: Analysis) -> Iterator[Note]:
    decision, timeline = analysis.decision, analysis.timeline
    if decision.outcome not in DECIDED or not decision.look or not timeline.is_dated:
        return
    if analysis.ended < timeline.looks_in_a_week:
        is_doubt = decision.outcome == Outcome.SHIP and analysis.ended < analysis.settings.horizon
        yield note(_UNDER_A_WEEK, level="alert" if is_doubt else "warning")
    elif decision.look < timeline.looks_in_a_week:
        yield note(_LONG_AGO, level="info")


EARLY_VERDICT = Check(
    "early_verdict",
    _early_verdict,
    Doubt("Won on under a week of data", "it holds for a full week"),
    title="A verdict rests on at least a week",
    concerns=lambda analysis: analysis.timeline.is_dated and analysis.decision.outcome in DECIDED,
)


_CROSSED = Sentence(
    "estimate_crossed",
    "Since {arm:quoted} won, its estimate has crossed to the wrong side of {limit}. The win may "
    "have been luck, or novelty. Do not ship on it.",
)


def _crossed_estimate(analysis: Analysis) -> Iterator[Note]:
    decision, metric = analysis.decision, analysis.plan.primary
    if decision.outcome != Outcome.SHIP or decision.arm is None:
        return
    band, at = analysis.primary.bands[decision.arm], analysis.shown_look(analysis.primary) - 1
    allowed, limit = 0.0, "zero"
    if metric.margin and metric.guards_against_harm:
        allowed, limit = metric.margin.of(band.contrast.mean[0, at]), "the margin"
    if metric.sign * band.estimate[at] < -allowed:
        yield note(_CROSSED, level="alert", arm=analysis.arms[decision.arm], limit=limit)


ESTIMATE_CROSSED = Check(
    "estimate_crossed",
    _crossed_estimate,
    Doubt("The winner has since fallen behind", "the later data are the ones that mislead"),
    title="The winner has not since fallen behind",
    concerns=lambda analysis: analysis.decision.outcome in DECIDED and analysis.timeline.count > 1,
)


_FADING = (
    "The effect of {arm:quoted} fades: it is {first} in users' first week, and {later} for the "
    "same users after it. That may be novelty, and the later lift is the one to expect."
)
_FADES = Sentence("effect_fades", _FADING)
_FADES_WITH_REMEDY = Sentence(
    "effect_fades", _FADING + " To judge by the later days alone, use {@delay:{week}}."
)


def _fading_effects(analysis: Analysis) -> Iterator[Note]:
    can_delay = "delay" in analysis.primary.kind.settings and not analysis.plan.primary.window
    for arm, fading in analysis.fading.items():
        level: Level = "alert" if _rests_on(analysis, arm) else "warning"
        first, later = (
            percent(np.expm1(each), signed=True) for each in (fading.first, fading.later)
        )
        yield note(
            _FADES_WITH_REMEDY if can_delay else _FADES,
            level=level,
            arm=analysis.arms[arm],
            first=first,
            later=later,
            week=analysis.timeline.looks_in_a_week,
        )


def _rests_on(analysis: Analysis, arm: int) -> bool:
    """Whether the verdict would change if this arm's effect went away."""
    decision = analysis.decision
    is_gain = analysis.plan.primary.sign * analysis.fading[arm].first > 0
    if decision.outcome == Outcome.SHIP:
        needs_it = analysis.goal != NO_WORSE or not _is_harmless_later(analysis, arm)
        return arm == decision.arm and is_gain and needs_it
    return analysis.goal == MEASURE or (decision.outcome == Outcome.KEEP_CONTROL and not is_gain)


def _is_harmless_later(analysis: Analysis, arm: int) -> bool:
    """Whether the later lift is two standard errors on the good side of the margin of harm."""
    fading, metric = analysis.fading[arm], analysis.plan.primary
    level = analysis.primary.bands[arm].contrast.mean[0, analysis.current - 1]
    worst = np.expm1(fading.later - 2 * metric.sign * fading.later_error) * abs(level)
    return bool(metric.margin and metric.sign * worst > -metric.margin.of(level))


EFFECT_FADES = Check(
    "effect_fades",
    _fading_effects,
    Doubt("The effect fades", "the effect lasts"),
    title="The effect is not shown to fade",
    concerns=lambda analysis: analysis.primary.statistics.first_and_later,
)
