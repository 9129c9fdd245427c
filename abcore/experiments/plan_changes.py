"""Changes to a plan after results were seen, and which of them the guarantee survives."""

from collections.abc import Sequence
from typing import Any

from abcore.analysis.direction import Sense, sense_of
from abcore.analysis.judged import Analysis
from abcore.base import timeline
from abcore.parsing.labels import ANY
from abcore.plans.declare import LateChange, PlanOption
from abcore.plans.plan import OPTIONS, AnyPlan
from abcore.plans.tables import TablePlan
from abcore.plans.values import NO_COLUMN
from abcore.store.history import PlanChange
from abcore.views.options import plan_difference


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
        return not (analysis.assignment.changed and analysis.method.allows_changed_shares)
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
