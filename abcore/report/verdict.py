"""The verdict in words: a headline and a reason. The one effect that they quote is today's."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from abcore.analysis.evaluation import Analysis, Doubt
from abcore.analysis.metric_results import MetricResult
from abcore.core.formatting import ABSENT, counted, level, percent, rough_chance
from abcore.report.naming import (
    Effect,
    closed_reason,
    effect_of,
    margin_of,
    method_name,
    planned_end,
    title_of,
)
from abcore.stats.stopping import Cause, Decision, Outcome

# Each outcome as a headline and a reason. The one effect that they quote is today's.

_NO_LONGER = "The current bands no longer support that decision."
_ARMS_NAMED = 3


class Headline(NamedTuple):
    """A verdict in a few words, in parts, so that a doubt can be fitted into it."""

    action: str
    """This is "Stop" or "Continue". It is empty once the bands no longer support the verdict."""
    claim: str
    tells_of: str = ""
    """This is the code of a doubt that the claim already states."""

    def __str__(self) -> str:
        return f"{self.action}: {self.claim}" if self.action else self.claim


Words = tuple[Headline, list[str]]
"""The sentences of the reason follow the headline."""


def words_for(analysis: Analysis) -> Words:
    return _WORDING[analysis.decision.outcome](_Story(analysis))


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
        self.today = analysis.shown_look(analysis.primary)
        self.measure = title_of(analysis, analysis.primary)
        if analysis.has_note("buyers_only"):
            self.measure += ", among users who appear in this log"

    @property
    def margin(self) -> str:
        assert self.primary.metric.margin
        return margin_of(self.primary.metric.margin, self.primary.kind)

    def effect(self, arm: int, look: int) -> Effect:
        return effect_of(self.primary.bands[arm], look, self.primary.kind)

    def figures(self, arm: int) -> str:
        effect = self.effect(arm, self.today)
        return f"{effect.estimate} (band {effect.band or ABSENT}) in {self.measure}"

    def so_far(self, arm: int) -> str:
        whose = f" of {self.analysis.arms[arm]}" if self.has_several_arms else ""
        return f"With all the data so far, the effect{whose} is {self.figures(arm)}."

    def with_effect(self, happened: str, arm: int) -> str:
        """The lift on the day of a verdict flatters, so it is told only while it is today's."""
        if self.look == self.today:
            return f"{happened}{self.when}, by {self.figures(arm)}."
        return f"{happened}{self.when}. {self.so_far(arm)}"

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
        effect = self.effect(self.arm, look)
        who = f"The leading arm, {self.name}," if self.has_several_arms else self.name
        return (
            f"{who} is at {effect.estimate} in {self.measure}, and its true effect could be "
            f"anywhere from {effect.band}."
        )


def _names(metrics: Sequence[MetricResult]) -> str:
    return ", ".join(str(each.metric.name) for each in metrics)


def _ship(story: _Story) -> Words:
    name, when, now = story.name, story.when, story.analysis.current
    said = [story.with_effect(f"{name} beat {story.control}", story.arm)]
    today, standing = (story.primary.place(story.arm), story.today - 1), story.primary.standing
    if standing.inside[today] and standing.better[today]:
        said.append(f"The gain is real, but inside the margin of {story.margin}.")
    if story.has_several_arms:
        said += _against_the_others(story)
    if story.analysis.guardrails:
        said.append("Every guardrail was shown safe then.")
    if story.decision.still_supported:
        return Headline("Stop", f"ship {name}"), said
    if unsafe := story.unsafe(story.arm, now):
        is_broken = bool(story.broken(story.arm, now))
        state = "broken" if is_broken else "no longer shown safe"
        said.append(f"That no longer holds for {unsafe}.")
        claim = f"{name} could ship{when}; a guardrail is now {state}"
        return Headline("", claim, "guardrail_broken" if is_broken else ""), said
    return Headline("", f"{name} was ahead{when}; no longer clear"), [*said, _NO_LONGER]


def _against_the_others(story: _Story) -> list[str]:
    analysis, by_winner = story.analysis, defaultdict(list)
    if not analysis.pairs:
        return ["It is shown to beat the control; so many arms are not compared with each other."]
    for pair in (each for each in analysis.pairs if story.arm in (each.base, each.arm)):
        other, winner = pair.base + pair.arm - story.arm, pair.winner(story.today)
        result = "open" if winner is None else "won" if winner == story.arm else "lost"
        by_winner[result].append(analysis.arms[other])
    sentences = {
        "won": "It also beats {}.",
        "open": "It is not shown to beat {}.",
        "lost": "On this metric it is now behind {}.",
    }
    return [
        sentences[key].format(", ".join(by_winner[key])) for key in sentences if key in by_winner
    ]


def _keep_control(story: _Story) -> Words:
    arms, when, said = list(story.primary.bands), story.when, []
    for arm in arms[:_ARMS_NAMED]:
        name = story.analysis.arms[arm]
        if broken := story.broken(arm, story.look):
            said.append(f"{name} broke the guardrail {broken}{when}.")
        else:
            said.append(story.with_effect(f"{name} did worse than {story.control}", arm))
    if len(arms) > _ARMS_NAMED:
        said.append("Every other arm is ruled out too.")
    if story.decision.still_supported:
        return Headline("Stop", f"keep {story.control}"), said
    by_guardrail = any(story.broken(arm, story.look) for arm in arms)
    what = "A guardrail was broken" if by_guardrail else f"{story.control} was ahead"
    return Headline("", f"{what}{when}; no longer clear"), [*said, _NO_LONGER]


def _no_difference(story: _Story) -> Words:
    who = "every arm not ruled out" if story.has_several_arms else story.name
    where = f"within ±{story.margin} of {story.control}"
    said = [f"The band for {who} lay {where}{story.when}.", story.so_far(story.arm)]
    if story.decision.still_supported:
        return Headline("Stop", "no difference that matters"), said
    return Headline("", f"No difference was found{story.when}; no longer clear"), said


def _inconclusive(story: _Story) -> Words:
    look = story.analysis.current
    if story.primary.bands[story.arm].closed[look - 1]:
        look = story.look
    if story.decision.cause == Cause.FUTILITY:
        return _given_up(story, look)
    if story.analysis.settings.is_single_look:
        said = ["These data show no winner."]
    else:
        said = [f"The plan ended{story.when} with no winner."]
    if obstacle := story.obstacle(look):
        said.append(obstacle)
    else:
        said += [story.span(look), "That does not show that there is no effect."]
    return Headline("Stop", "inconclusive"), said


def _given_up(story: _Story, look: int) -> Words:
    limit = level(story.analysis.plan.inference.futility or 0)
    said = [
        f"The chance of a winner by the planned end fell under {limit}{story.when}, which is when "
        "the plan gives up.",
        story.obstacle(look) or story.span(look),
    ]
    if story.decision.still_supported:
        return Headline("Stop", "inconclusive"), said
    said.append("A win still counts if giving up is taken out of the plan.")
    return Headline("", f"Given up{story.when}; {story.name} is now ahead"), said


def _check_data(story: _Story) -> Words:
    if story.decision.cause == Cause.SAMPLE_RATIO:
        said = (
            f"The split of users broke from the plan{story.when}, so no comparison can be trusted."
        )
    elif story.decision.cause == Cause.SPLIT_CHANGED:
        said = f"The arms' shares had changed{story.when}, so a plain comparison cannot be trusted."
    else:
        first = story.analysis.timeline.when(story.decision.withdrawn or 1)
        said = (
            f"The band lay on one side of zero {first} and on the other{story.when}. The effect "
            "has changed, or the data are faulty."
        )
    return Headline("Stop", "check the data"), [said]


def _continue(story: _Story) -> Words:
    analysis = story.analysis
    noun, now, earliest = (
        analysis.timeline.noun,
        analysis.current,
        analysis.plan.inference.min_looks,
    )
    if not analysis.ended:
        return Headline("Continue", "too early to say"), [f"The first {noun} has not ended."]
    said = [story.obstacle(now) or story.span(now)]
    if analysis.ended < earliest:
        said.append(f"The plan holds back any verdict until {noun} {earliest}.")
        return Headline("Continue", "too early to say"), said
    outlook = analysis.outlook
    if not outlook or story.primary.standing.better[:, now - 1].any():
        return Headline("Continue", "no winner yet"), said
    if outlook.chance is not None:
        chance = rough_chance(outlook.chance)
        said.append(f"The chance of a winner by {planned_end(analysis)} is {chance}.")
    if analysis.is_unlikely_to_win:
        return Headline("Continue", "unlikely to win"), said
    size = {"margin": "the margin", "estimate": "the current estimate"}[outlook.basis]
    more = counted(outlook.looks or 0, f"more {noun}")
    if outlook.status == "never":
        said.append(
            f"This fixed cohort is too small to show an effect the size of {size} reliably, "
            "however long it runs: it needs more users."
        )
        return Headline("Continue", "more users are needed"), said
    if outlook.status == "reached":
        said.append(f"An effect the size of {size} would probably show within {more}.")
    elif outlook.status == "later" and outlook.chance is None:
        said.append(f"An effect the size of {size} may well not show within {more}.")
    return Headline("Continue", "no winner yet"), said


_WORDING: dict[Outcome, Callable[[_Story], Words]] = {
    Outcome.SHIP: _ship,
    Outcome.KEEP_CONTROL: _keep_control,
    Outcome.NO_DIFFERENCE: _no_difference,
    Outcome.INCONCLUSIVE: _inconclusive,
    Outcome.CHECK_DATA: _check_data,
    Outcome.CONTINUE: _continue,
}


# The decision in words.

LABELS = {
    Outcome.SHIP: "Ship",
    Outcome.KEEP_CONTROL: "Keep control",
    Outcome.NO_DIFFERENCE: "No difference",
    Outcome.INCONCLUSIVE: "Inconclusive",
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
    more = f" (and {counted(len(others), 'more doubt')})" if others else ""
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
        method += ", within entry periods"
    return f"{method}: at most a {_promise(analysis)}. {kind}."


def plain_guarantee(analysis: Analysis) -> str:
    """State the guarantee without naming its method."""
    return f"There is at most a {_promise(analysis)}."
