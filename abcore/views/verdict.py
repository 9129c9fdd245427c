"""The decision in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from abcore.analysis.judged import Analysis
from abcore.base.figures import counted, level, percent
from abcore.health.doubts import Doubt, doubts_of
from abcore.inference.decision import Decision
from abcore.views.naming import method_name
from abcore.views.story import words_for

LABELS = {
    "ship": "Ship",
    "keep_control": "Keep control",
    "no_difference": "No difference",
    "inconclusive": "Inconclusive",
    "check_data": "Check data",
    "continue": "Continue",
}
_TONES = {"ship": "good", "keep_control": "bad", "check_data": "alert", "continue": "open"}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether to stop, and why.

    Attributes:
        action: "stop" or "continue".
        outcome: "ship", "keep_control", "no_difference", "inconclusive", "check_data" or
            "continue".
        arm: The arm to ship.
        look: Where the decision fell. It stands whatever later looks show.
        period: That look's date, hour or number.
        still_supported: Whether today's bands would give the same decision.
        provisional: Whether it fell in a period that the data do not cover whole.
        headline: The verdict in a few words.
        reason: The verdict in a few sentences.
        doubts: The codes of the notes that could overturn it. Act on it only once there are none.
    """

    action: str
    outcome: str
    arm: str | None
    look: int | None
    period: str | None
    still_supported: bool | None
    provisional: bool
    headline: str
    reason: str
    doubts: list[str] = field(default_factory=list, hash=False)

    def __str__(self) -> str:
        return f"{self.headline}. {self.reason}"


def tone_of(verdict: Verdict) -> str:
    if verdict.doubts or verdict.still_supported is False:
        return "alert"
    return _TONES.get(verdict.outcome, "neutral")


def label_of(verdict: Verdict) -> str:
    if verdict.still_supported is False:
        return "No longer clear"
    is_in_doubt = verdict.doubts and verdict.outcome != "check_data"
    return LABELS[verdict.outcome] + (": in doubt" if is_in_doubt else "")


def _doubted(headline: str, decision: Decision, doubts: Sequence[Doubt]) -> str:
    first, *others = doubts
    more = f" (and {counted(len(others), 'more doubt')})" if others else ""
    if decision.outcome == "check_data":
        return headline
    if decision.still_supported is False:
        is_said = first.code == "guardrail_broken" and "guardrail is now broken" in headline
        return headline + more if is_said else f"{headline}; check that {first.condition}{more}"
    action = "continue" if decision.outcome == "continue" else headline.removeprefix("Stop: ")
    return f"{action[0].upper()}{action[1:]}, if {first.condition}{more}"


def verdict_of(analysis: Analysis) -> Verdict:
    decision, timeline = analysis.decision, analysis.timeline
    headline, sentences = words_for(analysis)
    if decision.withdrawn and decision.outcome != "check_data":
        when = timeline.when(decision.withdrawn)
        sentences.append(f"An earlier verdict of no difference, {when}, is withdrawn.")
    if doubts := doubts_of(analysis):
        headline = _doubted(headline, decision, doubts)
    if analysis.is_provisional:
        headline += " (provisional)"
    return Verdict(
        action="continue" if decision.outcome == "continue" else "stop",
        outcome=decision.outcome,
        arm=None if decision.arm is None else analysis.arms[decision.arm],
        look=decision.look,
        period=timeline.label(decision.look) if decision.look else None,
        still_supported=decision.still_supported,
        provisional=analysis.is_provisional,
        headline=headline,
        reason=" ".join(sentences),
        doubts=[doubt.code for doubt in doubts],
    )


def _promise(analysis: Analysis) -> str:
    error = percent(analysis.error) if analysis.settings.delta else level(analysis.error)
    if analysis.settings.is_single_look:
        when = "in this one analysis"
    elif analysis.method.only_at_horizon:
        when = "at the planned end"
    else:
        when = "however often you check"
    return f"{error} chance of a false verdict, {when}"


def guarantee_of(analysis: Analysis) -> str:
    if analysis.is_finite_sample:
        kind = "Finite-sample guarantee, if the given spreads hold"
    else:
        kind = "Approximate guarantee, for large samples"
    method = method_name(analysis.method)
    if cluster := analysis.plan.design.cluster_column:
        method += f", randomised by {cluster}"
    if analysis.assignment.is_stratified:
        method += ", within entry periods"
    return f"{method}: at most a {_promise(analysis)}. {kind}."


def plain_guarantee(analysis: Analysis) -> str:
    """The promise without its method."""
    return f"There is at most a {_promise(analysis)}."
