"""Changes to a plan after results were seen, and which of them the guarantee survives."""

from collections.abc import Sequence
from typing import Any

from abcore.analysis.direction import Sense, sense_of
from abcore.analysis.judged import Analysis
from abcore.base import timeline
from abcore.parsing.labels import ANY
from abcore.plans.plan import OPTIONS, Plan
from abcore.plans.values import NO_COLUMN
from abcore.store.record import Entry

_NO_CHOICE = (
    *("arm", "split", "control_share", "split_from", "two_arm_users", "all_users_listed"),
    *("by", "metric_name", "typical_lift", "fixed", "futility"),
)
"""These say how the experiment was run, or add what decides nothing. The band's guarantee does not
count on giving up, so that may come and go too."""


def plan_entry(before: Plan, after: Plan, text: str) -> Entry:
    """It keeps the settings that were replaced, None for one that was left out."""
    old, new = before.without_folders().to_dict(), after.without_folders().to_dict()
    was = {name: old.get(name) for name in OPTIONS if old.get(name) != new.get(name)}
    return Entry(at=timeline.now(), kind="plan", detail={"text": text, "was": was})


def could_sway(entries: Sequence[Entry], analysis: Analysis) -> bool:
    """Whether today's plan differs from the first in a way that could be chosen to suit a result.

    An entry of format 1 does not say what it changed, so it may have.
    """
    if any("was" not in entry.detail for entry in entries):
        return True
    first: dict[str, Any] = {}
    for entry in entries:
        first = entry.detail["was"] | first
    now = analysis.plan.to_dict()
    return any(_is_a_choice(name, was, now.get(name), analysis) for name, was in first.items())


def _is_a_choice(name: str, was: Any, now: Any, analysis: Analysis) -> bool:
    if name in _NO_CHOICE or was == now:
        return False
    if name == "lower_is_better" and was is None:  # Saying it for the first time is no choice.
        return sense_of(analysis.plan.primary, analysis.plan) is Sense.GOOD
    if name == "drop_duplicates":  # Nor is saying for the first time whether repeats are real.
        return was is not None
    if name == "exposure_time":  # There was none to choose without assignments.
        return was is not None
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
    """Moving a table is no choice, nor is the guess of a column of one that was not in use."""
    names: tuple[str, ...] = (
        "role",
        "table",
        "query",
        "where",
        "currency",
        "timezone",
    )
    names += tuple(name for name in ("user", "time", "drop_duplicates") if name in was)
    return any(was.get(name) != now.get(name) for name in names)


def _guardrails(metrics: Sequence[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [each for each in metrics or () if each.get("role") == "guardrail"]


def _with_direction_of(was: dict[str, Any], now: dict[str, Any], analysis: Analysis) -> object:
    """A guardrail as it was, with the direction that has been said since, if its name has none."""
    (metric,) = (each for each in analysis.plan.further if each.name == now["name"])
    if "lower_is_better" not in now or sense_of(metric, analysis.plan) is Sense.GOOD:
        return was
    return {"lower_is_better": now["lower_is_better"]} | was
