"""A saved experiment's record in words."""

from collections.abc import Sequence

from abcore.analysis.evaluation import Analysis
from abcore.core import timeline
from abcore.core.formatting import counted, listing
from abcore.experiments.record import Entry, Record
from abcore.report.comparisons import comparisons
from abcore.report.naming import Row, unit_noun
from abcore.report.options import plan_difference
from abcore.report.verdict import verdict_of


def history_rows(history: Sequence[Entry]) -> list[Row]:
    """Give the history as rows of a table, the latest first."""
    names_anyone = any(entry.by for entry in history)
    return [
        {
            "When (UTC)": f"{entry.at:%Y-%m-%d %H:%M}",
            **({"Who": entry.by} if names_anyone else {}),
            "What": entry.title,
            "Detail": entry.text,
        }
        for entry in reversed(history)
    ]


def change_rows(before: Analysis, after: Analysis, *, only_changes: bool = False) -> list[Row]:
    """What new data or a new plan would change. The effect and the verdict are always told."""
    now, then = _facts(before), _facts(after)
    rows = [
        {" ": name, "Before": now.get(name, ""), "After": then.get(name, "")}
        for name in now | then
        if not only_changes or now.get(name) != then.get(name) or name in ("Effect", "Verdict")
    ]
    if after.plan.differs_from(before.plan):
        difference = plan_difference(before.plan, after.plan)
        rows.append({" ": "Plan", "Before": "", "After": f"Changed: {difference}"})
    return rows


def _facts(analysis: Analysis) -> dict[str, str]:
    periods, account = analysis.timeline, analysis.aggregates.account
    leading = comparisons(analysis)[analysis.primary.place(analysis.leading_arm)]
    span = f"{periods.spoken(1)} to {periods.spoken(periods.count)}"
    return {
        "Files": listing(account.files, most=3),
        "Rows used": f"{account.used:,}",
        unit_noun(analysis).capitalize()
        + "s": f"{analysis.primary.statistics.entered[:, -1].sum():,.0f}",
        "Periods": f"{periods.count:,}: {span if periods.count > 1 else periods.spoken(1)}",
        "Effect": f"{leading.effect} in {leading.metric}",
        "Verdict": verdict_of(analysis).headline,
    }


def state_of(record: Record) -> str:
    if record.archived:
        return "Archived"
    if record.stale:
        return "Stale"
    return "Updates automatically" if record.follow else ""


def freshness(record: Record) -> str:
    words = state_of(record) or "Saved"
    if record.follow and record.follow.every and not (record.archived or record.stale):
        words = f"Updates every {schedule_in_words(record.follow.every)}"
    minutes = (timeline.now() - record.updated_at).total_seconds() / 60
    return f"{words} · data read {_ago(minutes)}"


def schedule_in_words(seconds: int) -> str:
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    noun = next((noun for noun, length in units.items() if not seconds % length), "minute")
    return counted(seconds / units[noun], noun).removeprefix("1 ")


def _ago(minutes: float) -> str:
    if minutes < 1:
        return "just now"
    if minutes < 90:
        return f"{minutes:.0f} min ago"
    if minutes < 48 * 60:
        return f"{minutes / 60:.0f} hours ago"
    return f"{minutes / (24 * 60):.0f} days ago"
