"""The JSON of an analysis. Fields are only ever added."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from abcore.analysis.breakdowns import by_age, segments
from abcore.analysis.judged import Analysis, Scored
from abcore.analysis.study import pinned
from abcore.inference.adjustment import variance_saved
from abcore.notes import Note
from abcore.views.tables import band_row, look_rows, status_of
from abcore.views.verdict import verdict_of

SCHEMA = 1


def _comparisons(analysis: Analysis, scored: Scored) -> list[dict[str, Any]]:
    return [
        {
            "arm": analysis.arms[arm],
            "control": analysis.arms[analysis.control],
            "status": status_of(band, scored.options, scored.role, analysis.current)[0].lower().replace(" ", "_"),
            "looks": look_rows(analysis, band),
        }
        for arm, band in scored.bands.items()
    ]


def _metric(analysis: Analysis, index: int) -> dict[str, Any]:
    scored = analysis.metrics[index]
    return {
        "metric": scored.options.metric,
        "cap": analysis.measured.caps[index],
        "variance_saved": variance_saved(scored.looks, analysis.control, scored.bands),
        "comparisons": _comparisons(analysis, scored),
    }


def payload(analysis: Analysis, more_notes: Sequence[Note] = ()) -> dict[str, Any]:
    account, arms, outlook = analysis.measured.account, analysis.arms, analysis.outlook
    left_out = [
        {
            "code": e.code,
            "reason": e.reason,
            "rows": e.rows,
            "first_lines": [{"file": f, "line": n} for f, n in e.first_lines],
        }
        for e in account.left_out
    ]
    return {
        "schema": SCHEMA,
        "method": analysis.method.name,
        "alpha": analysis.options.alpha,
        "error": analysis.error,
        "horizon": analysis.settings.horizon,
        "guarantee": analysis.guarantee,
        "verdict": asdict(verdict_of(analysis)),
        "outlook": outlook and asdict(outlook),
        **_metric(analysis, 0),
        "metrics": [
            {"name": m.name, "role": m.role, **_metric(analysis, i)} for i, m in enumerate(analysis.metrics) if i
        ],
        "segments": [
            {
                "segment": each.name,
                "arm": arms[arm],
                "sample_ratio_failed": each.split_failed,
                **band_row(band, analysis.current),
            }
            for each in segments(analysis)
            for arm, band in each.bands.items()
        ],
        "by_age": [
            {"arm": arms[arm], "age": age, **band_row(band, age)}
            for arm, band in (by_age(analysis) or {}).items()
            for age in range(1, len(band.estimate) + 1)
        ],
        "notes": [asdict(note) for note in (*more_notes, *analysis.notes)],
        "plan": pinned(analysis.options).to_dict(),
        "guessed": analysis.guessed,
        "rows": {"total": account.rows, "used": account.used, "left_out": left_out},
    }
