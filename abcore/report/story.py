"""Each outcome as a headline and a reason. The one effect that they quote is today's."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from abcore.analysis.evaluation import Analysis
from abcore.config.metric import MEASURE, NO_WORSE
from abcore.core.formatting import ABSENT, counted, level, rough_chance
from abcore.report.naming import (
    Effect,
    Unit,
    closed_reason,
    effect_of,
    margin_of,
    names_of,
    planned_end,
    success,
    title_of,
)
from abcore.stats.forecasts import Outlook
from abcore.stats.prior import FLAT
from abcore.stats.stopping import Cause, Outcome

_NO_LONGER = "The current confidence intervals no longer support that decision."
_ONLY_WIDER = (
    "The confidence interval is less clear now only because it is made wider after the planned "
    "end, so the verdict stands."
)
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
        self.needs_no_gain = analysis.goal == NO_WORSE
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
        return margin_of(self.primary.metric.margin, Unit.of(self.primary.metric))

    def effect(self, arm: int, look: int) -> Effect:
        return effect_of(self.primary.bands[arm], look, Unit.of(self.primary.metric))

    def figures(self, arm: int) -> str:
        effect = self.effect(arm, self.today)
        return f"{effect.estimate} (confidence interval {effect.band or ABSENT}) in {self.measure}"

    def so_far(self, arm: int) -> str:
        whose = f" of {self.analysis.arms[arm]}" if self.has_several_arms else ""
        return f"With all the data so far, the effect{whose} is {self.figures(arm)}."

    def with_effect(self, happened: str, arm: int) -> str:
        """The lift on the day of a verdict flatters, so it is told only while it is today's."""
        if self.look == self.today and not self.needs_no_gain:
            return f"{happened}{self.when}, by {self.figures(arm)}."
        return f"{happened}{self.when}. {self.so_far(arm)}"

    def broken(self, arm: int, look: int) -> str:
        """The names of the guardrails that the arm breaks; empty if there are none."""
        return names_of(self.analysis.broken_guardrails(look, arm))

    def unsafe(self, arm: int, look: int) -> str:
        at = (self.primary.place(arm), look - 1)
        return names_of(
            [each for each in self.analysis.guardrails if not each.lasting_standing.safe[at]]
        )

    def obstacle(self, look: int) -> str | None:
        """What keeps a look from deciding, unless it is only the width of the band."""
        if reason := closed_reason(self.primary.bands[self.arm], look):
            return f"There is no confidence interval: {reason}."
        if not self.primary.standing.passes[self.primary.place(self.arm), look - 1]:
            return None
        leads = f"{self.name} is {'within the margin' if self.needs_no_gain else 'ahead'}"
        if broken := self.broken(self.arm, look):
            return f"{leads}, but breaks the guardrail {broken}."
        if unsafe := self.unsafe(self.arm, look):
            return f"{leads}, but the guardrail {unsafe} is not shown safe."
        return None

    def span(self, look: int) -> str:
        effect = self.effect(self.arm, look)
        who = f"The leading variant, {self.name}," if self.has_several_arms else self.name
        return (
            f"{who} is at {effect.estimate} in {self.measure}, and its true effect could be "
            f"anywhere from {effect.band}."
        )


def _ship(story: _Story) -> Words:
    name, when, now = story.name, story.when, story.analysis.current
    won = f"beat {story.control}"
    if story.needs_no_gain:
        won = f"was shown no worse than {story.control}, within the margin of {story.margin},"
    said = [story.with_effect(f"{name} {won}" if when else f"{name} {won}".rstrip(","), story.arm)]
    said += _of_the_winner(story)
    if story.decision.still_supported:
        return Headline("Stop", f"ship {name}"), said
    if unsafe := story.unsafe(story.arm, now):
        is_broken = bool(story.broken(story.arm, now))
        state = "broken" if is_broken else "no longer shown safe"
        said.append(f"That no longer holds for {unsafe}.")
        claim = f"{name} could ship{when}; a guardrail is now {state}"
        return Headline("", claim, "guardrail_broken" if is_broken else ""), said
    led = f"{name} was {'within the margin' if story.needs_no_gain else 'ahead'}{when}"
    if story.analysis.has_note("estimate_crossed"):
        now_at = "now past it" if story.needs_no_gain else "now behind"
        return Headline("", f"{led}; {now_at}", "estimate_crossed"), [*said, _NO_LONGER]
    return Headline("", f"{led}; no longer clear"), [*said, _NO_LONGER]


def _of_the_winner(story: _Story) -> Iterator[str]:
    today, standing = (story.primary.place(story.arm), story.today - 1), story.primary.standing
    if standing.inside[today] and standing.better[today] and not story.needs_no_gain:
        yield f"The gain is real, but inside the margin of {story.margin}."
    if standing.safe[today] and standing.worse[today]:
        yield "It is surely worse, but by less than the margin."
    if story.primary.lasting_standing.passes[today] and not standing.passes[today]:
        yield _ONLY_WIDER
    if story.has_several_arms:
        yield from _against_the_others(story)
    if guardrails := story.analysis.guardrails:
        yield "Every guardrail was shown safe then."
        worse = [each for each in guardrails if (each.standing.safe & each.standing.worse)[today]]
        if worse:
            yield f"Surely worse, but inside the margin: {names_of(worse)}."


def _against_the_others(story: _Story) -> list[str]:
    analysis, by_winner = story.analysis, defaultdict(list)
    if not analysis.pairs:
        return [
            "It is compared with the control; so many variants are not compared with each other."
        ]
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
            beyond = f" by more than the margin of {story.margin}" if story.needs_no_gain else ""
            said.append(story.with_effect(f"{name} did worse than {story.control}{beyond}", arm))
    if len(arms) > _ARMS_NAMED:
        said.append("Every other variant is ruled out too.")
    if story.decision.still_supported:
        today, primary = story.today - 1, story.primary
        if (primary.lasting_standing.fails & ~primary.standing.fails)[:, today].any():
            said.append(_ONLY_WIDER)
        return Headline("Stop", f"keep {story.control}"), said
    by_guardrail = any(story.broken(arm, story.look) for arm in arms)
    what = "A guardrail was broken" if by_guardrail else f"{story.control} was ahead"
    return Headline("", f"{what}{when}; no longer clear"), [*said, _NO_LONGER]


def _no_difference(story: _Story) -> Words:
    who = "every variant not ruled out" if story.has_several_arms else story.name
    where = f"within ±{story.margin} of {story.control}"
    said = [f"The confidence interval for {who} lay {where}{story.when}.", story.so_far(story.arm)]
    if story.decision.still_supported:
        return Headline("Stop", "no difference that matters"), said
    return Headline("", f"No difference was found{story.when}; no longer clear"), said


def _inconclusive(story: _Story) -> Words:
    look = story.analysis.current
    if story.primary.bands[story.arm].closed[look - 1]:
        look = story.look
    if story.decision.cause == Cause.FUTILITY:
        return _given_up(story, look)
    lacking = f"no variant shown within the margin of {story.margin}" if story.needs_no_gain else ""
    if story.analysis.settings.is_single_look:
        said = [f"These data leave {lacking}." if lacking else "These data show no winner."]
    else:
        said = [f"The plan ended{story.when} with {lacking or 'no winner'}."]
    if obstacle := story.obstacle(look):
        said.append(obstacle)
    else:
        unproved = "it is worse" if story.needs_no_gain else "there is no effect"
        said += [story.span(look), f"That does not show that {unproved}."]
    return Headline("Stop", "inconclusive"), said


def _given_up(story: _Story, look: int) -> Words:
    limit = level(story.analysis.plan.inference.futility or 0)
    said = [
        f"Even if large effects were common, the chance of {success(story.analysis)} by the "
        f"planned end fell under {limit}{story.when}, which is when the plan gives up.",
        story.obstacle(look) or story.span(look),
    ]
    if story.decision.still_supported:
        return Headline("Stop", "inconclusive"), said
    said.append("A win still counts if giving up is taken out of the plan.")
    return Headline("", f"Given up{story.when}; {story.name} is now ahead"), said


def _check_data(story: _Story) -> Words:
    if story.decision.cause == Cause.FAILED_CHECK:
        fault = story.analysis.doubts[story.analysis.stops[0]].summary
        said = f"{fault}, so no comparison can be trusted."
    elif story.decision.cause == Cause.SAMPLE_RATIO:
        said = (
            f"The split of users broke from the plan{story.when}: a sample ratio mismatch (SRM). "
            "So no comparison can be trusted."
        )
    elif story.decision.cause == Cause.SPLIT_CHANGED:
        said = (
            f"The variants' shares had changed{story.when}, so a plain comparison cannot be "
            "trusted."
        )
    else:
        first = story.analysis.timeline.when(story.decision.withdrawn or 1)
        said = (
            f"The confidence interval lay on one side of zero {first} and on the "
            f"other{story.when}. The effect has changed, or the data are faulty."
        )
    return Headline("Stop", "check the data"), [said]


def _measured(story: _Story) -> Words:
    analysis = story.analysis
    has_band = not story.primary.bands[story.arm].closed[story.today - 1]
    arms = list(story.primary.bands)[:_ARMS_NAMED]
    said = [*map(story.so_far, arms)] if has_band else [story.obstacle(story.today) or ""]
    said.append("The plan only measures the effect, and gives no advice to ship.")
    action = "Stop" if analysis.decision.outcome == Outcome.MEASURED else "Continue"
    if story.has_several_arms or not has_band:
        return Headline(action, "measured" if action == "Stop" else "measuring"), said
    estimate = story.effect(story.arm, story.today).estimate
    claim = f"measured at {estimate}" if action == "Stop" else f"measuring, {estimate} so far"
    return Headline(action, claim), said


def _continue(story: _Story) -> Words:
    analysis, now = story.analysis, story.analysis.current
    noun, earliest = analysis.timeline.noun, story.primary.evaluator.earliest
    if not analysis.ended:
        return Headline("Continue", "too early to say"), [f"The first {noun} has not ended."]
    if analysis.goal == MEASURE:
        return _measured(story)
    said = [story.obstacle(now) or story.span(now)]
    if analysis.ended < earliest.any_ruling:
        said.append(f"The plan holds back any verdict until {noun} {earliest.any_ruling}.")
        return Headline("Continue", "too early to say"), said
    undecided = "not yet shown no worse" if story.needs_no_gain else "no winner yet"
    passes = story.primary.standing.passes[:, now - 1].any()
    if passes and analysis.ended < earliest.ship:
        said.append(
            f"That rules out a harm of {story.margin}, but the metric still builds up, so the "
            f"verdict waits for {planned_end(analysis)}."
        )
        return Headline("Continue", "no worse so far"), said
    if not analysis.outlook or passes:
        return Headline("Continue", undecided), said
    said += _chances(analysis)
    if analysis.is_unlikely_to_win:
        return Headline(
            "Continue", "unlikely to pass" if story.needs_no_gain else "unlikely to win"
        ), said
    said += _time_needed(story, analysis.outlook)
    is_too_small = analysis.outlook.status == "never"
    return Headline("Continue", "more users are needed" if is_too_small else undecided), said


def _chances(analysis: Analysis) -> Iterator[str]:
    if analysis.chance is None:
        return
    chance, limit = rough_chance(analysis.chance), analysis.plan.inference.futility
    yield f"The chance of {success(analysis)} by {planned_end(analysis)} is {chance}."
    hopeful = float(analysis.primary.chance_at(analysis.ended, FLAT))
    if limit and analysis.chance < limit <= hopeful:
        yield f"Giving up goes by the chance if large effects were common, {rough_chance(hopeful)}."


def _time_needed(story: _Story, outlook: Outlook) -> Iterator[str]:
    size = {"margin": "the margin", "estimate": "the current estimate"}[outlook.basis]
    truth = "a lack of any harm" if story.needs_no_gain else f"an effect the size of {size}"
    more = counted(outlook.looks or 0, f"more {story.analysis.timeline.noun}")
    if outlook.status == "never":
        yield (
            f"This fixed cohort is too small to show {truth} reliably, however long it runs: it "
            "needs more users."
        )
    elif outlook.status == "reached":
        yield f"If it is real, {truth} would probably show within {more}."
    elif outlook.status == "later" and outlook.chance is None:
        yield f"Even if it is real, {truth} may well not show within {more}."


_WORDING: dict[Outcome, Callable[[_Story], Words]] = {
    Outcome.SHIP: _ship,
    Outcome.KEEP_CONTROL: _keep_control,
    Outcome.NO_DIFFERENCE: _no_difference,
    Outcome.INCONCLUSIVE: _inconclusive,
    Outcome.MEASURED: _measured,
    Outcome.CHECK_DATA: _check_data,
    Outcome.CONTINUE: _continue,
}
