"""What an experiment's record adds to its verdict, such as a late change of plan."""

from collections.abc import Iterator, Sequence
from typing import Any

from abcore.analysis.direction import Sense, sense_of
from abcore.analysis.evaluation import Analysis
from abcore.config.options import LateChange, PlanOption
from abcore.config.plan import OPTIONS, AnyPlan
from abcore.config.tables import TablePlan
from abcore.config.values import NO_COLUMN
from abcore.core import timeline
from abcore.core.messages import Message, Note, note, say
from abcore.experiments.record import DataChange, Explanation, PlanChange, Record, StateChange
from abcore.ingest.cells import ANY
from abcore.report.options import plan_difference
from abcore.stats.stopping import DECIDED


def plan_entry(before: AnyPlan, after: AnyPlan, text: str = "") -> PlanChange:
    """Record a change of plan. Without `text`, it is told by the settings that differ."""
    old, new = before.without_folders().to_dict(), after.without_folders().to_dict()
    was = {name: old.get(name) for name in OPTIONS if old.get(name) != new.get(name)}
    return PlanChange(at=timeline.now(), text=text or plan_difference(before, after), was=was)


def could_sway(changes: Sequence[PlanChange], analysis: Analysis) -> bool:
    """Whether today's plan differs from the first in a way that could be chosen to suit a result.

    A change that does not say what it replaced may have been of that kind.
    """
    first: dict[str, Any] = {}
    for change in changes:
        if change.was is None:
            return True
        first = change.was | first
    now = analysis.plan.to_dict()
    return any(_is_a_choice(name, was, now.get(name), analysis) for name, was in first.items())


def _is_suspect(option: PlanOption, was: Any, now: Any) -> bool:
    is_first_stated = option.late is LateChange.SUSPECT_ONCE_STATED and was is None
    return was != now and option.late is not LateChange.HARMLESS and not is_first_stated


def _is_a_choice(name: str, was: Any, now: Any, analysis: Analysis) -> bool:
    """Some options are suspect only between certain values, or for certain data."""
    if not _is_suspect(OPTIONS[name], was, now):
        return False
    if name == "lower_is_better" and was is None:  # Saying it for the first time is no choice.
        return sense_of(analysis.plan.primary, analysis.plan) is Sense.GOOD
    if name == "cluster":  # Dropping one narrows the band.
        return was not in (None, NO_COLUMN)
    if name == "currency":
        return bool(now != ANY)
    if name == "metrics":
        first, today = _guardrails(was), _guardrails(now)
        if len(first) == len(today):
            pairs = zip(first, today, strict=True)
            return any(_with_direction_of(old, new, analysis) != new for old, new in pairs)
        return True
    if name == "tables":
        return any(_rows_differ(own, (now or {}).get(key, own)) for key, own in (was or {}).items())
    if name == "stratify":
        return "entry" in (was, now)
    if name == "method":  # Changed shares leave only one.
        return not (analysis.assignment.changed and analysis.method.allows_ramps)
    return True


def _rows_differ(was: dict[str, Any], now: dict[str, Any]) -> bool:
    options = TablePlan.plan_options().items()
    return any(_is_suspect(option, was.get(name), now.get(name)) for name, option in options)


def _guardrails(metrics: Sequence[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [each for each in metrics or () if each.get("role") == "guardrail"]


def _with_direction_of(was: dict[str, Any], now: dict[str, Any], analysis: Analysis) -> object:
    """A guardrail as it was, with the direction that has been said since, if its name has none."""
    (metric,) = (each for each in analysis.plan.further if each.name == now["name"])
    if "lower_is_better" not in now or sense_of(metric, analysis.plan) is Sense.GOOD:
        return was
    return {"lower_is_better": now["lower_is_better"]} | was


_CHANGES_LISTED = 4


def record_notes(record: Record, analysis: Analysis) -> Iterator[Note]:
    if record.stale:
        when = f"{record.updated_at:%Y-%m-%d %H:%M}"
        yield note("stale", level="alert", when=when, why=record.stale)
    if analysis.aggregates.is_outdated and record.files:
        yield note("outdated", level="info")
    if record.entries(PlanChange):
        yield _plan_changed(record, analysis)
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
        was_planned = bool(analysis.plan.inference.horizon)
        horizon = analysis.settings.horizon
        yield note("uploads_are_looks", level="info" if was_planned else "warning", horizon=horizon)


def _plan_changed(record: Record, analysis: Analysis) -> Note:
    """A change that could sway the result is a doubt, and once it has a reason, a warning."""
    changes = record.entries(PlanChange)
    listed: Message | str
    listed = "; ".join(f"{entry.text} ({entry.day})" for entry in changes[-_CHANGES_LISTED:])
    if (earlier := len(changes) - _CHANGES_LISTED) > 0:
        listed = say("plan_changed.many", changes=listed, earlier=earlier)
    if not could_sway(changes, analysis):
        return note("plan_changed.harmless", level="info", changes=listed)
    if could_sway(list(record.unexplained_changes.values()), analysis):
        return note("plan_changed", changes=listed)
    reasons = [each.text for each in record.entries(Explanation)[-_CHANGES_LISTED:]]
    return note("plan_explained", changes=listed, reason="; ".join(reasons))


def is_withdrawn(state: StateChange, analysis: Analysis) -> bool:
    """Whether an entry told of a verdict that is no longer today's."""
    decision, (outcome, arm, _) = analysis.decision, state.advice
    arm_today = None if decision.arm is None else analysis.arms[decision.arm]
    return outcome in DECIDED and (outcome, arm) != (decision.outcome, arm_today)
