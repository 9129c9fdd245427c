"""A saved experiment's record in words."""

from collections.abc import Sequence

from abcore.analysis.evaluation import Analysis
from abcore.core import timeline
from abcore.core.formatting import counted, listing
from abcore.experiments.record import Entry, Record
from abcore.report.naming import Row, unit_noun
from abcore.report.options import plan_difference
from abcore.report.verdict import verdict_of


def history_rows(history: Sequence[Entry]) -> list[Row]:
    """Give the history as rows of a table, the latest first."""
    return [
        {
            "When (UTC)": f"{entry.at:%Y-%m-%d %H:%M}",
            "What": entry.title,
            "Detail": entry.text,
        }
        for entry in reversed(history)
    ]


def change_rows(before: Analysis, after: Analysis) -> list[Row]:
    """What new data would change."""
    now, then = _facts(before), _facts(after)
    rows = [{" ": name, "Before": now[name], "After": then[name]} for name in now]
    if after.plan.differs_from(before.plan):
        difference = plan_difference(before.plan, after.plan)
        rows.append({" ": "Plan", "Before": "", "After": f"Changed too: {difference}"})
    return rows


def _facts(analysis: Analysis) -> dict[str, str]:
    periods, account = analysis.timeline, analysis.aggregates.account
    span = f"{periods.spoken(1)} to {periods.spoken(periods.count)}"
    return {
        "Files": listing(account.files, most=3),
        "Rows used": f"{account.used:,}",
        unit_noun(analysis).capitalize()
        + "s": f"{analysis.primary.statistics.entered[:, -1].sum():,.0f}",
        "Looks": f"{periods.count:,}: {span if periods.count > 1 else periods.spoken(1)}",
        "Verdict": verdict_of(analysis).headline,
    }


def state_of(record: Record) -> str:
    if record.archived:
        return "archived"
    if record.stale:
        return "stale"
    return "followed" if record.follow else ""


def freshness(record: Record) -> str:
    state = state_of(record)
    words = {"followed": "Following its source", "": "Saved"}.get(state, state.capitalize())
    if state == "followed" and record.follow and record.follow.every:
        words = f"Refreshed every {schedule_in_words(record.follow.every)}"
    minutes = (timeline.now() - record.updated_at).total_seconds() / 60
    return f"{words} · data from {_ago(minutes)}"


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
