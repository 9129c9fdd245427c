"""The JSON of an analysis. Fields are only ever added."""

from dataclasses import asdict
from typing import Any

from abcore.analysis.breakdowns import by_age, segments
from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.analysis.worth import expected_effect, worth_of
from abcore.base.figures import finite
from abcore.health.covariates import variance_saved
from abcore.plans.caps import Limits
from abcore.rows.account import Account
from abcore.views.comparisons import status_of
from abcore.views.reading import reading_sentence
from abcore.views.rows import band_row, design_row, look_rows
from abcore.views.verdict import verdict_of

SCHEMA = 1


def payload(analysis: Analysis) -> dict[str, Any]:
    measured = analysis.measured
    primary, *further = zip(analysis.metrics, measured.caps, strict=True)
    return {
        "schema": SCHEMA,
        "method": analysis.method.name,
        "alpha": analysis.plan.decision.alpha,
        "error": analysis.error,
        "horizon": analysis.settings.horizon,
        "guarantee": analysis.guarantee,
        "verdict": asdict(verdict_of(analysis)),
        "outlook": analysis.outlook and asdict(analysis.outlook),
        "worth": _worth(analysis),
        "name": analysis.plan.primary.name,
        **_metric(analysis, *primary),
        "metrics": [
            {
                "name": scored.metric.name,
                "role": scored.metric.role,
                **_metric(analysis, scored, cap),
            }
            for scored, cap in further
        ],
        "segments": _segments(analysis),
        "by_age": _ages(analysis),
        "notes": [
            {"code": note.code, "message": note.message, "level": note.level}
            for note in analysis.notes
        ],
        "plan": analysis.plan.document(),
        "reading": reading_sentence(analysis),
        "guessed": measured.guessed,
        "rows": _rows(measured.account),
    }


def _metric(analysis: Analysis, scored: Scored, cap: Limits) -> dict[str, Any]:
    comparisons = []
    for arm, band in scored.bands.items():
        status = status_of(band, scored.metric, analysis.current)
        expected = expected_effect(analysis, scored, arm)
        comparisons.append(
            {
                "arm": analysis.arms[arm],
                "control": analysis.arms[analysis.control],
                "status": status.words.lower().replace(" ", "_"),
                "expected_difference": expected and finite(expected.difference),
                "expected_lift": expected and finite(expected.lift),
                "looks": look_rows(analysis, band),
            }
        )
    return {
        "metric": scored.kind.name,
        "cap": cap.high,
        "cap_low": cap.low,
        "variance_saved": variance_saved(scored, analysis.control),
        "comparisons": comparisons,
    }


def _worth(analysis: Analysis) -> dict[str, Any] | None:
    arm = analysis.leading_arm
    worth = worth_of(analysis, arm)
    return {"arm": analysis.arms[arm], **asdict(worth)} if worth else None


def _segments(analysis: Analysis) -> list[dict[str, Any]]:
    return [
        {
            "segment": segment.name,
            "arm": analysis.arms[arm],
            "sample_ratio_failed": segment.split_failed,
            **band_row(band, analysis.current),
            **design_row(band, analysis.current),
        }
        for segment in segments(analysis)
        for arm, band in segment.bands.items()
    ]


def _ages(analysis: Analysis) -> list[dict[str, Any]]:
    return [
        {"arm": analysis.arms[arm], "age": age, **band_row(band, age)}
        for arm, band in by_age(analysis).items()
        for age in range(1, len(band.estimate) + 1)
    ]


def _rows(account: Account) -> dict[str, Any]:
    left_out = [
        asdict(each) | {"first_lines": [{"file": f, "line": n} for f, n in each.first_lines]}
        for each in account.left_out
    ]
    found = {"total": account.rows, "used": account.used, "left_out": left_out}
    tables = {name: _rows(own) for name, own in account.tables.items()}
    return found | {"tables": tables} if tables else found
