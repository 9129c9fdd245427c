"""The JSON of an analysis. Fields are only ever added."""

from dataclasses import asdict
from typing import Any

from abcore.analysis.ages import by_age
from abcore.analysis.funnels import Step, steps_of
from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.analysis.segments import heterogeneity, segments
from abcore.analysis.worth import Expected, expected_effect, worth_of
from abcore.base.figures import finite
from abcore.health.covariates import variance_saved
from abcore.inference.bands import Band
from abcore.plans.caps import Limits
from abcore.plans.metric import Metric
from abcore.rows.account import Account
from abcore.views.comparisons import position_of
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
        "verdict": verdict_of(analysis).to_dict(),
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
        "pairs": [
            _comparison(analysis, analysis.plan.primary, each.band, each.base, each.arm)
            for each in analysis.pairs
        ],
        "by_age": _ages(analysis),
        "notes": [
            {"code": note.code, "message": note.message, "level": note.level}
            for note in analysis.notes
        ],
        "plan": analysis.plan.without_queries().document(),
        "reading": reading_sentence(analysis),
        "guessed": measured.guessed,
        "rows": _rows(measured.account),
    }


def _metric(analysis: Analysis, scored: Scored, cap: Limits) -> dict[str, Any]:
    comparisons = [
        _comparison(
            analysis,
            scored.metric,
            band,
            analysis.control,
            arm,
            expected_effect(analysis, scored, arm),
        )
        for arm, band in scored.bands.items()
    ]
    return {
        "metric": scored.kind.name,
        "cap": cap.high,
        "cap_low": cap.low,
        "variance_saved": variance_saved(scored, analysis.control),
        "comparisons": comparisons,
        "funnel": _funnel(analysis, scored),
        "segments": _segments(analysis, scored),
        "heterogeneity": _heterogeneity(analysis, scored),
    }


def _comparison(
    analysis: Analysis,
    metric: Metric,
    band: Band,
    control: int,
    arm: int,
    expected: Expected | None = None,
) -> dict[str, Any]:
    return {
        "arm": analysis.arms[arm],
        "control": analysis.arms[control],
        "status": position_of(band, metric, analysis.current).name.lower(),
        "expected_difference": expected and finite(expected.difference),
        "expected_lift": expected and finite(expected.lift),
        "looks": look_rows(analysis, band),
    }


def _funnel(analysis: Analysis, scored: Scored) -> list[dict[str, Any]]:
    def comparison(step: Step, arm: int) -> dict[str, Any]:
        control, own = step.continued[arm][:, analysis.current - 1]
        found = _comparison(
            analysis, scored.metric.described, step.bands[arm], analysis.control, arm
        )
        return found | {"continued_control": finite(control), "continued_arm": finite(own)}

    return [
        {"step": step.name, "comparisons": [comparison(step, arm) for arm in step.bands]}
        for step in steps_of(scored)
    ]


def _worth(analysis: Analysis) -> dict[str, Any] | None:
    arm = analysis.leading_arm
    worth = worth_of(analysis, arm)
    return {"arm": analysis.arms[arm], **asdict(worth)} if worth else None


def _segments(analysis: Analysis, scored: Scored) -> list[dict[str, Any]]:
    return [
        {
            "by": segment.by,
            "segment": segment.name,
            "arm": analysis.arms[arm],
            "sample_ratio_failed": segment.split_failed,
            **band_row(band, analysis.current),
            **design_row(band, analysis.current),
        }
        for segment in segments(analysis, scored)
        for arm, band in segment.bands.items()
    ]


def _heterogeneity(analysis: Analysis, scored: Scored) -> list[dict[str, Any]]:
    return [
        {
            "by": each.by,
            "arm": analysis.arms[each.arm],
            "differs": bool(each.look),
            "lift_differs": bool(each.lift_look),
            "look": each.look,
            "segments_tested": each.tested,
        }
        for each in heterogeneity(analysis, scored)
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
