"""A saved experiment at a glance: where it stands on the board, and why, in a few words."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from abcore.analysis.evaluation import Analysis
from abcore.analysis.expectations import expected_effect
from abcore.analysis.worth import worth_of
from abcore.config.metric import BETTER, MEASURE, NO_WORSE
from abcore.core.formatting import finite, rough_chance, spoken_day
from abcore.core.timeline import Timeline
from abcore.experiments.record import Record
from abcore.report.markup import sparkline
from abcore.report.naming import Effect, Unit, effect_of, has_lift, names_of, success, title_of
from abcore.report.prospects import progress_of, stretch_of, worth_unit
from abcore.report.story import words_for
from abcore.report.verdict import Verdict, verdict_of
from abcore.stats.stopping import Cause, Outcome


class Group(StrEnum):
    """The groups of the board, in the order in which it shows them."""

    DECISION = "needs_decision"
    DATA = "check_data"
    UNLIKELY = "unlikely_to_win"
    RUNNING = "running"
    DECIDED = "decided"


@dataclass(frozen=True, kw_only=True)
class Gain:
    """What a shipped arm can be expected to bring."""

    lift: float | None
    worth: float | None
    unit: str
    """The unit includes its stretch of time, as in "conversions a month"."""


@dataclass(frozen=True, kw_only=True)
class Card:
    """All that the board shows of it, so that the board needs no sums."""

    record: Record
    """The record lacks its history and its files here."""
    verdict: Verdict
    group: Group
    reason: str
    warnings: int
    is_simulated: bool
    metric: str
    arm: str
    users: int
    effect: Effect
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    lift_error: float | None
    looks: int
    """This counts the looks that have ended."""
    timeline: Timeline
    progress: str
    share_done: float | None
    last_data: str
    last_day: str
    """The same, in a form that sorts."""
    is_dated: bool
    sparkline: str
    is_finished: bool
    seeks_a_winner: bool
    days_to_verdict: float | None
    """Periods without dates count as days."""
    gain: Gain | None
    """This is the gain of the arm that the team shipped."""

    @property
    def rank(self) -> tuple[bool, int, str]:
        return self.record.archived, list(Group).index(self.group), self.record.name.casefold()


def card_of(analysis: Analysis, record: Record, *, is_answered: bool) -> Card:
    """`is_answered` is whether the team has decided under today's verdict."""
    primary, timeline, verdict = analysis.primary, analysis.timeline, verdict_of(analysis)
    shipped = _shipped_arm(analysis, record)
    arm = analysis.leading_arm if shipped is None else shipped
    look, band = analysis.shown_look(primary), primary.bands[arm]
    group, reason = _standing(analysis, verdict)
    if is_answered and record.decision and set(verdict.doubts) <= set(record.decision.doubts):
        group, reason = Group.DECIDED, record.decision.text
    lift, low, high = (finite(each[look - 1]) for each in band.figures(as_lift=True))
    error = None
    if has_lift(band, look):
        error = band.contrast.variance[look - 1] ** 0.5 / abs(band.contrast.mean[0, look - 1])
    progress, share_done = progress_of(analysis)
    has_length = verdict.look and not (timeline.is_single_look or timeline.counts_uploads)
    is_over = is_answered or verdict.action == "stop" or analysis.ended >= analysis.settings.horizon
    last: datetime = timeline.start(timeline.count) if timeline.is_dated else record.updated_at
    return Card(
        record=record.without_contents(),
        verdict=verdict,
        group=group,
        reason=reason,
        warnings=sum(note.is_warning for note in analysis.notes),
        is_simulated=analysis.has_note("simulated"),
        metric=title_of(analysis, primary),
        arm=analysis.arms[arm],
        users=int(primary.statistics.people[:, look - 1].sum()),
        effect=effect_of(band, look, Unit.of(primary.metric)),
        lift=lift,
        lift_low=low,
        lift_high=high,
        lift_error=finite(error),
        looks=analysis.ended,
        timeline=timeline,
        progress=progress,
        share_done=share_done,
        last_data=_last_data(analysis, record),
        last_day=last.date().isoformat(),
        is_dated=timeline.is_dated,
        sparkline=sparkline(analysis, arm),
        is_finished=is_over and verdict.outcome != Outcome.CHECK_DATA,
        seeks_a_winner=analysis.goal == BETTER,
        days_to_verdict=(verdict.look or 0) * 7 / timeline.looks_in_a_week if has_length else None,
        gain=None if shipped is None else _gain(analysis, shipped),
    )


def _standing(analysis: Analysis, verdict: Verdict) -> tuple[Group, str]:
    if fault := _fault(analysis):
        return Group.DATA, fault
    if verdict.action == "stop":
        return Group.DECISION, _with_guardrails(analysis, _what_to_decide(analysis, verdict))
    if analysis.is_unlikely_to_win:
        return Group.UNLIKELY, _with_guardrails(analysis, f"Under 1% chance of {success(analysis)}")
    return Group.RUNNING, _with_guardrails(analysis, _prospect(analysis))


def _prospect(analysis: Analysis) -> str:
    chance = analysis.chance
    if chance == 1:
        return "Ahead, but not yet cleared to ship"
    if chance is not None:
        return f"Chance of {success(analysis)}: {rough_chance(chance)}"
    if analysis.ended >= analysis.settings.horizon and analysis.goal != MEASURE:
        return "No winner, and no planned end"
    return words_for(analysis)[0].claim.capitalize()


def _with_guardrails(analysis: Analysis, reason: str) -> str:
    """Name first any guardrail that is broken today, or that ended the test."""
    is_kept = analysis.decision.outcome == Outcome.KEEP_CONTROL
    look = (is_kept and analysis.decision.look) or analysis.current
    broken = analysis.broken_guardrails(look, analysis.decision.arm)
    return f"Broken guardrail: {names_of(broken)}. {reason}" if broken else reason


def _fault(analysis: Analysis) -> str | None:
    """Say what stopped the verdict, or else the most urgent doubt."""
    cause, doubts = analysis.decision.cause, analysis.doubts
    if cause is Cause.REVERSAL:
        return "The effect changed sides"
    doubt = doubts.get(cause or "") or next(iter(doubts.values()), None)
    return doubt.summary if doubt else None


def _what_to_decide(analysis: Analysis, verdict: Verdict) -> str:
    if not verdict.still_supported:
        return verdict.headline
    if analysis.decision.cause == Cause.FUTILITY:
        return "Given up: too little chance of a significant win"
    control = analysis.arms[analysis.control]
    won = "is no worse" if analysis.goal == NO_WORSE else "won"
    return {
        Outcome.SHIP: f"{verdict.arm} {won}: ship it?",
        Outcome.KEEP_CONTROL: f"Every other variant is ruled out: keep {control}?",
        Outcome.MEASURED: "The effect is measured",
        Outcome.NO_DIFFERENCE: "No difference that matters",
        Outcome.INCONCLUSIVE: "Ended with no winner",
    }[verdict.outcome]


def _last_data(analysis: Analysis, record: Record) -> str:
    timeline = analysis.timeline
    if timeline.is_dated:
        return f"Data to {timeline.spoken(timeline.count)}"
    taken = spoken_day(record.updated_at)
    if timeline.grain == "period":
        return f"Data to {timeline.spoken(timeline.count)}, taken {taken}"
    return f"Data taken {taken}"


def _shipped_arm(analysis: Analysis, record: Record) -> int | None:
    shipped = record.decision and record.decision.shipped
    return next((arm for arm in analysis.primary.bands if analysis.arms[arm] == shipped), None)


def _gain(analysis: Analysis, arm: int) -> Gain:
    expected, worth = expected_effect(analysis, analysis.primary, arm), worth_of(analysis, arm)
    return Gain(
        lift=finite(expected and expected.lift),
        worth=finite(worth and worth.quoted.expected),
        unit=f"{worth_unit(analysis)} {stretch_of(worth)}" if worth else "",
    )
