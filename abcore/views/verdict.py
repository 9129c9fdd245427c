"""The decision in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.base.figures import ABSENT, counted, level, percent
from abcore.health.doubts import Doubt, doubts_of
from abcore.inference.decision import Decision
from abcore.planning.outlook import Outlook
from abcore.views.naming import closed_reason, effect_of, margin_of, method_name, metric_name

LABELS = {
    "ship": "Ship",
    "keep_control": "Keep control",
    "no_difference": "No difference",
    "inconclusive": "Inconclusive",
    "check_data": "Check data",
    "continue": "Continue",
}
_TONES = {"ship": "good", "keep_control": "bad", "check_data": "alert", "continue": "open"}
_NO_LONGER = "The current bands no longer support that decision."
_ARMS_NAMED = 3
Words = tuple[str, list[str]]
"""A headline, and the sentences of the reason."""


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


def bare_headline(analysis: Analysis) -> str:
    """As it would be without its doubts."""
    headline, _ = _WORDING[analysis.decision.outcome](_Story(analysis))
    return headline + (" (provisional)" if analysis.is_provisional else "")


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
    headline, sentences = _WORDING[decision.outcome](_Story(analysis))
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


def guarantee_of(analysis: Analysis) -> str:
    error = percent(analysis.error) if analysis.settings.delta else level(analysis.error)
    if analysis.settings.is_single_look:
        when = "at this one look"
    elif analysis.method.only_at_horizon:
        when = "at the planned horizon"
    else:
        when = "however often you look"
    if analysis.is_finite_sample:
        kind = "Finite-sample guarantee, if the given spreads hold"
    else:
        kind = "Approximate guarantee, for large samples"
    method = method_name(analysis.method)
    if cluster := analysis.plan.design.cluster_column:
        method += f", randomised by {cluster}"
    if analysis.assignment.stratified_from:
        method += ", within entry periods"
    return f"{method}: at most a {error} chance of a false verdict, {when}. {kind}."


class _Story:
    """The phrases that every outcome is told with."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.decision = analysis.decision
        self.primary = analysis.primary
        self.look = analysis.decision.look or 1
        self.arm = analysis.leading_arm
        self.name = analysis.arms[self.arm]
        self.control = analysis.arms[analysis.control]
        self.has_several_arms = len(analysis.arms) > 2
        self.when = (
            "" if analysis.settings.is_single_look else f" {analysis.timeline.when(self.look)}"
        )
        self.measure = metric_name(analysis)
        if analysis.has_note("buyers_only"):
            self.measure += ", among users who appear in this log"

    @property
    def margin(self) -> str:
        assert self.primary.metric.margin
        return margin_of(self.primary.metric.margin, self.primary.kind)

    def by_how_much(self, arm: int) -> str:
        effect = effect_of(self.primary.bands[arm], self.look, self.primary.kind)
        return f"by {effect.estimate} (band {effect.band or ABSENT}) in {self.measure}"

    def broken(self, arm: int, look: int) -> str:
        """The names of the guardrails that the arm breaks; empty if there are none."""
        at = (self.primary.place(arm), look - 1)
        return _names([each for each in self.analysis.guardrails if each.standing.broken[at]])

    def unsafe(self, arm: int, look: int) -> str:
        at = (self.primary.place(arm), look - 1)
        return _names([each for each in self.analysis.guardrails if not each.standing.safe[at]])

    def obstacle(self, look: int) -> str | None:
        """What keeps a look from deciding, unless it is only the width of the band."""
        if reason := closed_reason(self.primary.bands[self.arm], look):
            return f"There is no band: {reason}."
        if not self.primary.standing.better[self.primary.place(self.arm), look - 1]:
            return None
        if broken := self.broken(self.arm, look):
            return f"{self.name} is ahead, but breaks the guardrail {broken}."
        if unsafe := self.unsafe(self.arm, look):
            return f"{self.name} is ahead, but the guardrail {unsafe} is not shown safe."
        return None

    def span(self, look: int) -> str:
        band = effect_of(self.primary.bands[self.arm], look, self.primary.kind).band
        who = f"the leading arm, {self.name}," if self.has_several_arms else self.name
        return f"The effect of {who} could be anywhere from {band} in {self.measure}."


def _names(metrics: Sequence[Scored]) -> str:
    return ", ".join(str(each.metric.name) for each in metrics)


def _ship(story: _Story) -> Words:
    name, when, now = story.name, story.when, story.analysis.current
    said = [f"{name} beat {story.control}{when}, {story.by_how_much(story.arm)}."]
    if story.primary.standing.inside[story.primary.place(story.arm), story.look - 1]:
        said.append(f"The gain is real, but inside the margin of {story.margin}.")
    if story.has_several_arms:
        said.append("It is shown to beat the control, not the other arms.")
    if story.analysis.guardrails:
        said.append("Every guardrail was shown safe then.")
    if story.decision.still_supported:
        return f"Stop: ship {name}", said
    if unsafe := story.unsafe(story.arm, now):
        state = "broken" if story.broken(story.arm, now) else "no longer shown safe"
        said.append(f"That no longer holds for {unsafe}.")
        return f"{name} could ship{when}; a guardrail is now {state}", said
    return f"{name} was ahead{when}; no longer clear", [*said, _NO_LONGER]


def _keep_control(story: _Story) -> Words:
    arms, when, said = list(story.primary.bands), story.when, []
    for arm in arms[:_ARMS_NAMED]:
        name = story.analysis.arms[arm]
        if broken := story.broken(arm, story.look):
            said.append(f"{name} broke the guardrail {broken}{when}.")
        else:
            said.append(f"{name} did worse than {story.control}{when}, {story.by_how_much(arm)}.")
    if len(arms) > _ARMS_NAMED:
        said.append("Every other arm is ruled out too.")
    if story.decision.still_supported:
        return f"Stop: keep {story.control}", said
    by_guardrail = any(story.broken(arm, story.look) for arm in arms)
    what = "A guardrail was broken" if by_guardrail else f"{story.control} was ahead"
    return f"{what}{when}; no longer clear", [*said, _NO_LONGER]


def _no_difference(story: _Story) -> Words:
    who = "every arm not ruled out" if story.has_several_arms else story.name
    where = f"within ±{story.margin} of {story.control}"
    said = [f"The band for {who} lay {where}{story.when}, in {story.measure}."]
    if story.decision.still_supported:
        return "Stop: no difference that matters", said
    return f"No difference was found{story.when}; no longer clear", said


def _inconclusive(story: _Story) -> Words:
    look = story.analysis.current
    if story.primary.bands[story.arm].closed[look - 1]:
        look = story.look
    if story.analysis.settings.is_single_look:
        said = ["The only look shows no winner."]
    else:
        said = [f"The plan ended{story.when} with no winner."]
    if obstacle := story.obstacle(look):
        said.append(obstacle)
    else:
        said += [story.span(look), "Anything beyond that is ruled out."]
    return "Stop: inconclusive", said


def _check_data(story: _Story) -> Words:
    if story.decision.cause == "sample_ratio":
        said = (
            f"The split of users broke from the plan{story.when}, so no comparison can be trusted."
        )
    elif story.decision.cause == "split_changed":
        said = f"The arms' shares had changed{story.when}, so a plain comparison cannot be trusted."
    else:
        first = story.analysis.timeline.when(story.decision.withdrawn or 1)
        said = (
            f"The band lay on one side of zero {first} and on the other{story.when}. The effect "
            "has changed, or the data are faulty."
        )
    return "Stop: check the data", [said]


def _continue(story: _Story) -> Words:
    analysis = story.analysis
    noun, now, earliest = analysis.timeline.noun, analysis.current, analysis.plan.decision.min_looks
    if not analysis.ended:
        return "Continue: too early to say", [f"The first {noun} has not ended."]
    said = [story.obstacle(now) or story.span(now)]
    if analysis.ended < earliest:
        said.append(f"The plan holds back any verdict until {noun} {earliest}.")
        return "Continue: too early to say", said
    outlook = analysis.outlook
    is_ahead = story.primary.standing.better[:, now - 1].any()
    if not outlook or outlook.status == "unknown" or is_ahead:
        return "Continue: no winner yet", said
    said.append(_how_much_longer(outlook, noun))
    if outlook.status == "never":
        return "Continue: more users are needed", said
    return "Continue: no winner yet", said


def _how_much_longer(outlook: Outlook, noun: str) -> str:
    size = {"margin": "the margin", "estimate": "the current estimate"}[outlook.basis]
    target = f"an effect the size of {size}"
    if outlook.status == "never":
        return (
            f"This fixed cohort is too small to show {target} reliably, however long it runs: it "
            "needs more users."
        )
    more = counted(outlook.looks or 0, f"more {noun}")
    if outlook.status == "later":
        return f"Even {more} would not give an 80% chance of showing {target}."
    return f"About {more} would give an 80% chance of showing {target}."


_WORDING: dict[str, Callable[[_Story], Words]] = {
    "ship": _ship,
    "keep_control": _keep_control,
    "no_difference": _no_difference,
    "inconclusive": _inconclusive,
    "check_data": _check_data,
    "continue": _continue,
}
