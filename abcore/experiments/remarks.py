"""What an experiment's record adds to its verdict."""

from collections.abc import Iterator

from abcore.analysis.judged import Analysis
from abcore.experiments.plan_changes import could_sway
from abcore.inference.decision import DECIDED
from abcore.messages import Message, Note, note, say
from abcore.store.history import DataChange, PlanChange, StateChange
from abcore.store.record import Record

_CHANGES_LISTED = 4


def record_notes(record: Record, analysis: Analysis) -> Iterator[Note]:
    if record.stale:
        when = f"{record.updated_at:%Y-%m-%d %H:%M}"
        yield note("stale", level="alert", when=when, why=record.stale)
    if analysis.measured.is_outdated and record.files:
        yield note("outdated", level="info")
    if changes := record.entries(PlanChange):
        yield _plan_changed(changes, analysis)
    if late := [entry for entry in record.entries(DataChange) if entry.late]:
        is_latest = late[-1] is record.last(DataChange)
        day, what = late[-1].day, late[-1].late
        yield note("late_rows", level="warning" if is_latest else "info", day=day, what=what)
    if withdrawn := [
        entry for entry in record.entries(StateChange) if is_withdrawn(entry, analysis)
    ]:
        last = withdrawn[-1]
        yield note("verdict_withdrawn", day=last.day, headline=last.headline)
    if analysis.timeline.counts_uploads:
        was_planned = bool(analysis.plan.decision.horizon)
        horizon = analysis.settings.horizon
        yield note("uploads_are_looks", level="info" if was_planned else "warning", horizon=horizon)


def _plan_changed(changes: list[PlanChange], analysis: Analysis) -> Note:
    listed: Message | str
    listed = "; ".join(f"{entry.text} ({entry.day})" for entry in changes[-_CHANGES_LISTED:])
    if (earlier := len(changes) - _CHANGES_LISTED) > 0:
        listed = say("plan_changed.many", changes=listed, earlier=earlier)
    if could_sway(changes, analysis):
        return note("plan_changed", changes=listed)
    return note("plan_changed.harmless", level="info", changes=listed)


def is_withdrawn(state: StateChange, analysis: Analysis) -> bool:
    """Whether an entry told of a verdict that is no longer today's."""
    decision, (outcome, arm, _) = analysis.decision, state.advice
    arm_today = None if decision.arm is None else analysis.arms[decision.arm]
    return outcome in DECIDED and (outcome, arm) != (decision.outcome, arm_today)
