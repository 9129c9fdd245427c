"""A saved experiment at a glance: where it stands on the board, and why, in a few words."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.analysis.worth import expected_effect, worth_of
from abcore.base.figures import finite, rough_chance, spoken_day
from abcore.base.timeline import Timeline
from abcore.health.doubts import doubts_of
from abcore.inference.sample_ratio import failing_look
from abcore.store.record import Record
from abcore.views.charts.sparkline import sparkline
from abcore.views.naming import Effect, effect_of, has_lift, title_of
from abcore.views.prospects import progress_of, stretch_of, worth_unit
from abcore.views.verdict import Verdict, verdict_of


class Group(StrEnum):
    """In the board's order."""

    DECISION = "needs_decision"
    DATA = "check_data"
    UNLIKELY = "unlikely_to_win"
    RUNNING = "running"
    DECIDED = "decided"


_DOUBTS = {
    "buyers_only": "The log may list buyers only",
    "plan_changed": "Plan changed after results were seen",
    "covariate_imbalance": "The covariate differs between arms",
    "few_users": "A few users carry the result",
    "unmatched_events": "Many ids match no assignment",
    "short_table": "A table ends earlier than the rest",
    "hidden_ramp": "The split may have changed",
    "split_changed": "The split changed over time",
    "suspected_cluster": "Perhaps not randomised by user",
    "no_cluster": "Some users have no cluster",
    "sigma_too_small": "The given spread is too small",
    "mixed_currencies": "Several currencies are added up",
    "stale": "Stale: its source cannot be read",
    "guardrail_broken": "A guardrail is broken",
    "unknown_direction": "Unclear whether a rise is good",
    "repeats_decide": "Repeated rows decide the result",
    "multiple_arms": "Users were seen in several arms",
}
_CAUSES = {"reversal": "The effect changed sides", "split_changed": _DOUBTS["split_changed"]}


@dataclass(frozen=True, kw_only=True)
class Gain:
    """What a shipped arm can be expected to bring."""

    lift: float | None
    worth: float | None
    unit: str
    """With its stretch of time, such as "conversions a month"."""


@dataclass(frozen=True, kw_only=True)
class Card:
    """All that the board shows of it, so that the board needs no sums."""

    record: Record
    """Without its history and files."""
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
    """Those that have ended."""
    timeline: Timeline
    progress: str
    share_done: float | None
    last_data: str
    last_day: str
    """The same, in a form that sorts."""
    is_dated: bool
    sparkline: str
    is_finished: bool
    days_to_verdict: float | None
    """Periods without dates count as days."""
    gain: Gain | None
    """Of the arm that the team shipped."""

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
    known_doubts = record.decision.detail.get("doubts", []) if record.decision else []
    if is_answered and record.decision and set(verdict.doubts) <= set(known_doubts):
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
        users=int(primary.looks.people[:, look - 1].sum()),
        effect=effect_of(band, look, primary.kind),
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
        is_finished=is_over and verdict.outcome != "check_data",
        days_to_verdict=(verdict.look or 0) * 7 / timeline.looks_in_a_week if has_length else None,
        gain=None if shipped is None else _gain(analysis, shipped),
    )


def _standing(analysis: Analysis, verdict: Verdict) -> tuple[Group, str]:
    if fault := _fault(analysis):
        return Group.DATA, fault
    if verdict.action == "stop":
        return Group.DECISION, _what_to_decide(analysis, verdict)
    chance = analysis.chance
    if analysis.is_unlikely_to_win:
        return Group.UNLIKELY, "Unlikely to win: under 1% chance"
    if chance == 1:
        return Group.RUNNING, "Ahead, but not yet cleared to ship"
    if chance is not None:
        return Group.RUNNING, f"Chance of a winner: {rough_chance(chance)}"
    if analysis.ended >= analysis.settings.horizon:
        return Group.RUNNING, "No winner, and no planned end"
    return Group.RUNNING, verdict.headline.removeprefix("Continue: ").capitalize()


def _fault(analysis: Analysis) -> str | None:
    codes = [doubt.code for doubt in doubts_of(analysis)]
    if analysis.decision.outcome == "check_data":
        codes.insert(0, analysis.decision.cause)
    if not codes:
        return None
    if codes[0] == "sample_ratio":
        return _uneven_split(analysis)
    return (_DOUBTS | _CAUSES).get(codes[0], f"Alert: {codes[0].replace('_', ' ')}")


def _uneven_split(analysis: Analysis) -> str:
    """Today's split, unless that has come right since it was seen to be wrong."""
    assignment, users = analysis.assignment, analysis.primary.looks.entered[:, -1]
    mismatch = assignment.mismatch
    assert mismatch
    if assignment.schedule.has_changes or not failing_look(users[:, None], mismatch.planned):
        users = mismatch.users
    shares = users / users.sum()
    gap = 100 * np.abs(shares - mismatch.planned).max()
    places = 0 if gap >= 2 else 1 if gap >= 0.2 else 2
    written = " / ".join(f"{100 * share:.{places}f}%" for share in shares)
    return f"{'Split off plan' if assignment.is_stated else 'Uneven split'}: {written}"


def _what_to_decide(analysis: Analysis, verdict: Verdict) -> str:
    if not verdict.still_supported:
        return verdict.headline
    if analysis.decision.cause == "futility":
        return "Given up: too little chance of a winner"
    control = analysis.arms[analysis.control]
    return {
        "ship": f"{verdict.arm} won: ship it?",
        "keep_control": f"Nothing beats {control}: keep it?",
        "no_difference": "No difference that matters",
        "inconclusive": "Ended with no winner",
    }[verdict.outcome]


def _last_data(analysis: Analysis, record: Record) -> str:
    timeline = analysis.timeline
    if timeline.is_dated:
        return f"Data to {timeline.spoken(timeline.count)}"
    taken = spoken_day(record.updated_at)
    if timeline.unit == "period":
        return f"Data to {timeline.spoken(timeline.count)}, taken {taken}"
    return f"Data taken {taken}"


def _shipped_arm(analysis: Analysis, record: Record) -> int | None:
    shipped = record.decision and record.decision.detail.get("shipped")
    return next((arm for arm in analysis.primary.bands if analysis.arms[arm] == shipped), None)


def _gain(analysis: Analysis, arm: int) -> Gain:
    expected, worth = expected_effect(analysis, analysis.primary, arm), worth_of(analysis, arm)
    return Gain(
        lift=finite(expected and expected.lift),
        worth=finite(worth and worth.expected),
        unit=f"{worth_unit(analysis)} {stretch_of(worth)}" if worth else "",
    )
