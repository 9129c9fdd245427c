"""An analysis as rows. `look_rows` is for programs; the others are written out for people."""

import math
from dataclasses import dataclass
from typing import Any

from abcore.analysis.breakdowns import segments
from abcore.analysis.judged import Analysis, Scored
from abcore.figures import ABSENT, counted, level, percent
from abcore.inference.bands import Band
from abcore.inference.methods import applicable
from abcore.inference.rules import standing
from abcore.inference.widths import CLOSED_REASONS, Closed
from abcore.ingest.account import Account
from abcore.options import Options
from abcore.views.naming import effect_of, levels_of, margin_of, metric_name
from abcore.views.verdict import LABELS

Row = dict[str, str]


def finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def band_row(band: Band, look: int) -> dict[str, Any]:
    at, pair = look - 1, band.pair
    figures = {"mean_control": pair.mean[0], "mean_arm": pair.mean[1], "estimate": band.estimate, "low": band.low}
    figures |= {"high": band.high, "lift": band.lift, "lift_low": band.lift_band[0], "lift_high": band.lift_band[1]}
    users = {"n_control": int(pair.users[0, at]), "n_arm": int(pair.users[1, at])}
    closed = CLOSED_REASONS.get(Closed(band.closed[at]))
    return users | {name: finite(values[at]) for name, values in figures.items()} | {"closed_reason": closed}


def look_rows(analysis: Analysis, band: Band) -> list[dict[str, Any]]:
    timeline = analysis.timeline
    return [
        {"look": look, "period": timeline.label(look), **band_row(band, look), "provisional": look > analysis.ended}
        for look in range(1, timeline.count + 1)
    ]


def flat_rows(analysis: Analysis) -> list[dict[str, Any]]:
    """A row for each metric, arm and look."""
    return [
        {
            "metric": title_of(analysis, scored),
            "arm": analysis.arms[arm],
            "control": analysis.arms[analysis.control],
            **row,
        }
        for scored in analysis.metrics
        for arm, band in scored.bands.items()
        for row in look_rows(analysis, band)
    ]


def title_of(analysis: Analysis, scored: Scored) -> str:
    return scored.name or metric_name(scored.options, analysis.timeline)


@dataclass(frozen=True)
class Comparison:
    """One arm on one metric, as it stands now."""

    metric: str
    role: str
    arm: str
    users: str
    levels: list[str]
    """The control's, then the arm's."""
    difference: tuple[str, str]
    lift: tuple[str, str]
    status: str
    tone: str


def status_of(band: Band, options: Options, role: str, look: int) -> tuple[str, str]:
    """Where a band lies, in words and as a tone."""
    found, at = standing({1: band}, options), (0, look - 1)
    if band.closed[look - 1]:
        return "No band", "neutral"
    if role == "guardrail":
        return (
            ("Safe", "good")
            if found.safe[at]
            else ("Broken", "bad")
            if found.broken[at]
            else ("Not shown safe", "alert")
        )
    if found.better[at] or found.worse[at]:
        return ("Better", "good") if found.better[at] else ("Worse", "bad")
    return ("Within margin" if found.inside[at] else "Unclear"), "neutral"


def _comparison(analysis: Analysis, title: str, role: str, options: Options, arm: int, band: Band) -> Comparison:
    look, metric = analysis.current, options.metric
    if analysis.method.name == "static-fixed" and role == "primary":
        look = min(look, analysis.settings.horizon)
    users, mean = band.pair.users[:, look - 1], band.pair.mean[:, look - 1]
    status = status_of(band, options, role, look)
    if analysis.decision.cause == "sample_ratio":
        status = ("Not trusted", "alert")
    margin = f", margin {margin_of(options.margin, metric)}" if role == "guardrail" and options.margin else ""
    return Comparison(
        title,
        role + margin + (", lower is better" if options.lower_is_better else ""),
        analysis.arms[arm],
        f"{users[1]:,.0f} vs {users[0]:,.0f}",
        levels_of(mean[0], mean[1], metric),
        effect_of(band, look, metric, as_lift=False),
        effect_of(band, look, metric, as_lift=True),
        *status,
    )


def comparisons(analysis: Analysis) -> list[Comparison]:
    return [
        _comparison(analysis, title_of(analysis, scored), scored.role, scored.options, arm, band)
        for scored in analysis.metrics
        for arm, band in scored.bands.items()
    ]


def _with_band(effect: tuple[str, str]) -> str:
    return effect[0] if effect[1] == ABSENT else f"{effect[0]} ({effect[1]})"


def _figures(each: Comparison) -> Row:
    return {
        "Arm": each.arm,
        "Users (arm vs control)": each.users,
        "Control": each.levels[0],
        "Value": each.levels[1],
        "Difference": _with_band(each.difference),
        "Lift": _with_band(each.lift),
        "Status": each.status,
    }


def comparison_rows(analysis: Analysis) -> list[Row]:
    is_scorecard = len(analysis.metrics) > 1
    return [({"Metric": f"{c.metric} ({c.role})"} if is_scorecard else {}) | _figures(c) for c in comparisons(analysis)]


def segment_rows(analysis: Analysis) -> list[Row]:
    rows = []
    for segment in segments(analysis):
        for arm, band in segment.bands.items():
            row = {"Segment": segment.name} | _figures(
                _comparison(analysis, "", "segment", analysis.options, arm, band)
            )
            if closed := band.closed[analysis.current - 1]:
                row["Status"] = f"No band: {CLOSED_REASONS[Closed(closed)]}"
            rows.append(row | {"Split": "Too uneven" if segment.split_failed else "Fine"})
    return rows


def under_each_method(analysis: Analysis) -> list[Analysis]:
    return [analysis.under(method) for method in applicable(analysis.primary.looks, analysis.settings)]


def method_rows(others: list[Analysis], arm: int) -> list[Row]:
    rows = []
    for other in others:
        decision, band = other.decision, other.primary.bands[arm]
        look = min(other.current, other.settings.horizon) if other.method.name == "static-fixed" else other.current
        winner = f" {other.arms[decision.arm]}" if decision.outcome == "ship" and decision.arm is not None else ""
        is_unproved = any(note.code == "method_unproved" for note in other.notes)
        rows.append(
            {
                "Method": f"{other.method.title} ({other.method.source})",
                "Verdict": LABELS[decision.outcome] + winner,
                "Would have stopped": other.timeline.spoken(decision.look) if decision.look else "not yet",
                "Band": effect_of(band, look, other.options.metric, as_lift=False)[1],
                "Guarantee": "unproved for returning users" if is_unproved else other.guarantee,
            }
        )
    return rows


def account_rows(account: Account) -> list[Row]:
    def lines(places: tuple[tuple[str, int], ...], rows: int) -> str:
        by_file = {file: ", ".join(str(line) for other, line in places if other == file) for file, _ in places}
        shown = "; ".join(f"{file}: {found}" if len(account.files) > 1 else found for file, found in by_file.items())
        return shown + (", …" if rows > len(places) > 0 else "")

    entries = [
        ("Used", account.used, ""),
        *((f"Left out: {e.reason}", e.rows, lines(e.first_lines, e.rows)) for e in account.left_out),
    ]
    return [
        {"Rows": what, "Count": f"{rows:,}", "Share": percent(rows / account.rows), "Lines": at}
        for what, rows, at in entries
    ]


def written(value: Any) -> str:
    """An option's value as a flag would take it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return (
            f"{value['name']} ({value.get('role', 'info')}"
            + "".join(f"; {k} {written(v)}" for k, v in value.items() if k not in ("name", "role"))
            + ")"
        )
    if isinstance(value, list):
        return ", ".join("=".join(map(written, each)) if isinstance(each, list) else written(each) for each in value)
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def plan_rows(analysis: Analysis) -> list[Row]:
    options, declared = analysis.options, Options.declarations()
    values = options.to_dict() | {"method": options.method, "alpha": level(options.alpha)}
    if options.event:
        values["event"] = "=".join(options.event)
    if not analysis.settings.is_single_look:
        values["horizon"] = counted(analysis.settings.horizon, analysis.timeline.noun) + (
            "" if options.horizon else " (default)"
        )
    return [
        {
            "Setting": declared[name].title,
            "Value": written(values[name]) + (" (guessed)" if name in analysis.guessed else ""),
        }
        for name in sorted(
            values,
            key=lambda name: (declared[name].group not in ("columns", "reading"), name not in ("user", "arm", "time")),
        )
    ]
