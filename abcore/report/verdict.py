"""The verdict as programs and people get it: its words, its doubts, its tone and its guarantee."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from abcore.analysis.checks import Doubt
from abcore.analysis.evaluation import Analysis
from abcore.core.formatting import counted, level, percent
from abcore.report.naming import (
    method_name,
)
from abcore.report.story import Headline, words_for
from abcore.stats.stopping import Decision, Outcome

LABELS = {
    Outcome.SHIP: "Ship",
    Outcome.KEEP_CONTROL: "Keep control",
    Outcome.NO_DIFFERENCE: "No difference",
    Outcome.INCONCLUSIVE: "Inconclusive",
    Outcome.MEASURED: "Measured",
    Outcome.CHECK_DATA: "Check data",
    Outcome.CONTINUE: "Continue",
}
_TONES = {
    Outcome.SHIP: "good",
    Outcome.KEEP_CONTROL: "bad",
    Outcome.CHECK_DATA: "alert",
    Outcome.CONTINUE: "open",
}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether to stop, and why.

    Attributes:
        action: "stop" or "continue".
        outcome: "ship", "keep_control", "no_difference", "inconclusive", "measured",
            "check_data" or "continue".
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
    outcome: Outcome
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"outcome": self.outcome.value}


def tone_of(verdict: Verdict) -> str:
    if verdict.doubts or verdict.still_supported is False:
        return "alert"
    return _TONES.get(verdict.outcome, "neutral")


def label_of(verdict: Verdict) -> str:
    if verdict.still_supported is False:
        return "No longer clear"
    is_in_doubt = verdict.doubts and verdict.outcome != Outcome.CHECK_DATA
    return LABELS[verdict.outcome] + (": in doubt" if is_in_doubt else "")


def _doubted(headline: Headline, decision: Decision, doubts: Mapping[str, Doubt]) -> str:
    if not doubts or decision.outcome == Outcome.CHECK_DATA:
        return str(headline)
    (code, first), *others = doubts.items()
    more = f" (and {counted(len(others), 'more warning')})" if others else ""
    if decision.still_supported is False:
        check = "" if code == headline.tells_of else f"; check that {first.condition}"
        return f"{headline}{check}{more}"
    action = "continue" if decision.outcome == Outcome.CONTINUE else headline.claim
    return f"{action[0].upper()}{action[1:]}, if {first.condition}{more}"


def verdict_of(analysis: Analysis) -> Verdict:
    decision, timeline = analysis.decision, analysis.timeline
    said, sentences = words_for(analysis)
    if decision.withdrawn and decision.outcome != Outcome.CHECK_DATA:
        when = timeline.when(decision.withdrawn)
        sentences.append(f"An earlier verdict of no difference, {when}, is withdrawn.")
    headline = _doubted(said, decision, analysis.doubts)
    if analysis.is_provisional:
        headline += " (provisional)"
    return Verdict(
        action="continue" if decision.outcome == Outcome.CONTINUE else "stop",
        outcome=decision.outcome,
        arm=None if decision.arm is None else analysis.arms[decision.arm],
        look=decision.look,
        period=timeline.label(decision.look) if decision.look else None,
        still_supported=decision.still_supported,
        provisional=analysis.is_provisional,
        headline=headline,
        reason=" ".join(sentences),
        doubts=list(analysis.doubts),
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
        method += ", within exposure periods"
    return f"{method}: at most a {_promise(analysis)}. {kind}."


def plain_guarantee(analysis: Analysis) -> str:
    """State the guarantee without naming its method, and only as far as it holds."""
    if analysis.decision.outcome == Outcome.CHECK_DATA:
        return "No guarantee holds for these data."
    if analysis.has_note("plan_explained") or "plan_changed" in analysis.doubts:
        start = "Unless the plan was changed to suit the result, there"
    else:
        start = "If the headline's condition holds, there" if analysis.doubts else "There"
    return f"{start} is at most a {_promise(analysis)}."
