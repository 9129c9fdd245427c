"""What an experiment's record adds to its verdict."""

from collections.abc import Iterator

from abcore.analysis.judged import Analysis
from abcore.inference.decision import DECIDED
from abcore.messages import Note, note
from abcore.store.record import Entry, Record
from abcore.views.verdict import Verdict

_CHANGES_LISTED = 4


def record_notes(record: Record, analysis: Analysis, verdict: Verdict) -> Iterator[Note]:
    if record.stale:
        when = f"{record.updated_at:%Y-%m-%d %H:%M}"
        yield note("stale", level="alert", when=when, why=record.stale)
    if changes := record.entries("plan"):
        yield _plan_changed(changes)
    if late := [entry for entry in record.entries("data") if entry.detail.get("late")]:
        is_latest = late[-1] is record.last("data")
        day, what = late[-1].day, late[-1].detail["late"]
        yield note("late_rows", level="warning" if is_latest else "info", day=day, what=what)
    if withdrawn := [entry for entry in record.entries("state") if _is_withdrawn(entry, verdict)]:
        last = withdrawn[-1]
        yield note("verdict_withdrawn", day=last.day, headline=last.detail["headline"])
    if analysis.timeline.counts_uploads:
        was_planned = bool(analysis.plan.decision.horizon)
        horizon = analysis.settings.horizon
        yield note("uploads_are_looks", level="info" if was_planned else "warning", horizon=horizon)


def _plan_changed(changes: list[Entry]) -> Note:
    listed = "; ".join(f"{entry.text} ({entry.day})" for entry in changes[-_CHANGES_LISTED:])
    earlier = len(changes) - _CHANGES_LISTED
    if earlier > 0:
        return note("plan_changed.many", changes=listed, earlier=earlier)
    return note("plan_changed", changes=listed)


def _is_withdrawn(state: Entry, verdict: Verdict) -> bool:
    outcome, arm = state.detail["outcome"], state.detail["arm"]
    return outcome in DECIDED and (outcome, arm) != (verdict.outcome, verdict.arm)
