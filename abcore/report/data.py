"""An analysis for programs: as rows, as CSV that is safe in a spreadsheet, and as JSON.

Fields are only ever added.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from abcore.analysis.breakdowns import FunnelStep, by_age, heterogeneity, segments, steps_of
from abcore.analysis.bridge import Step
from abcore.analysis.diagnostics.covariates import variance_saved
from abcore.analysis.evaluation import Analysis
from abcore.analysis.expectations import Expected, expected_effect
from abcore.analysis.metric_results import MetricResult
from abcore.analysis.worth import worth_of
from abcore.config.metric import Metric
from abcore.config.notation import Limits
from abcore.core.formatting import finite
from abcore.ingest.reading import Reading
from abcore.ingest.rows.account import Account
from abcore.report.comparisons import position_of
from abcore.report.diagnostics import bridge_payload, checks_payload
from abcore.report.naming import closed_reason, uncapped_name
from abcore.report.options import reading_sentence
from abcore.report.verdict import verdict_of
from abcore.stats.bands import Band

# An analysis as rows of numbers, for programs.

FIGURES = ("mean_control", "mean_arm", "estimate", "low", "high", "lift", "lift_low", "lift_high")


def band_row(band: Band, look: int) -> dict[str, Any]:
    at, contrast = look - 1, band.contrast
    series = [*contrast.mean, *band.figures(as_lift=False), *band.figures(as_lift=True)]
    return {
        "n_control": int(contrast.users[0, at]),
        "n_arm": int(contrast.users[1, at]),
        **{name: finite(values[at]) for name, values in zip(FIGURES, series, strict=True)},
        "closed_reason": closed_reason(band, look),
    }


def design_row(band: Band, look: int) -> dict[str, Any]:
    """What differs from `band_row` under clusters, a covariate or entry periods, and the error."""
    at, contrast = look - 1, band.contrast
    return {
        "users_control": int(contrast.people[0, at]),
        "users_arm": int(contrast.people[1, at]),
        "within_entry_periods": bool(contrast.is_stratified[at]),
        "observed_control": finite(contrast.observed_mean[0, at]),
        "observed_arm": finite(contrast.observed_mean[1, at]),
        "adjusted": bool(contrast.is_adjusted[at]),
        "standard_error": finite(band.standard_error[at]),
    }


def look_rows(analysis: Analysis, band: Band) -> list[dict[str, Any]]:
    return [
        {
            "look": look,
            "period": analysis.timeline.label(look),
            **band_row(band, look),
            "provisional": look > analysis.ended,
            **design_row(band, look),
        }
        for look in range(1, analysis.timeline.count + 1)
    ]


def _label(analysis: Analysis, evaluated: MetricResult) -> str:
    """Programs know the primary metric by what it measures, whatever people call it."""
    return (not evaluated.metric.is_primary and evaluated.metric.name) or uncapped_name(
        analysis, evaluated
    )


def flat_rows(analysis: Analysis) -> list[dict[str, Any]]:
    """A row for each metric, arm and look."""
    control = analysis.arms[analysis.control]
    rows = []
    for evaluated in analysis.metrics:
        for arm, band in evaluated.bands.items():
            names = {
                "metric": _label(analysis, evaluated),
                "arm": analysis.arms[arm],
                "control": control,
            }
            rows += [names | row for row in look_rows(analysis, band)]
    return rows


# CSV that is safe to open in a spreadsheet.

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # The last four are the full-width forms.
_CONTROL_CODE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""All but the line end, and with those that turn the direction of writing around."""


def _inert(cell: Any) -> Any:
    """Text loses its control codes, and gets a leading apostrophe if it could run as a formula."""
    if not isinstance(cell, str):
        return cell
    text = _CONTROL_CODE.sub(" ", cell)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text


def safe_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_inert, row) for row in rows)
    return out.getvalue().encode("utf-8-sig")


def looks_csv(analysis: Analysis) -> bytes:
    rows = flat_rows(analysis)
    return safe_csv(list(rows[0]), (row.values() for row in rows))


def left_out_csv(reading: Reading) -> bytes:
    return safe_csv(["file", "line", "reason", "row"], reading.left_out_rows())


# The JSON of an analysis. Fields are only ever added.

SCHEMA = 1


def payload(analysis: Analysis, bridge: Sequence[Step] = ()) -> dict[str, Any]:
    aggregates = analysis.aggregates
    primary, *further = zip(analysis.metrics, aggregates.caps, analysis.p_values, strict=True)
    return {
        "schema": SCHEMA,
        "method": analysis.method.name,
        "goal": analysis.goal,
        "alpha": analysis.plan.inference.alpha,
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
                "name": evaluated.metric.name,
                "role": evaluated.metric.role,
                **_metric(analysis, evaluated, cap, p_values),
            }
            for evaluated, cap, p_values in further
        ],
        "pairs": _pairs(analysis),
        "by_age": _ages(analysis),
        "notes": [
            {"code": note.code, "message": note.message, "level": note.level}
            for note in analysis.notes
        ],
        "checks": checks_payload(analysis),
        "plan": analysis.plan.without_queries().document(),
        "reading": reading_sentence(analysis),
        "guessed": aggregates.guessed,
        "rows": _rows(aggregates.account),
        **({"bridge": bridge_payload(bridge)} if bridge else {}),
    }


def _metric(
    analysis: Analysis, evaluated: MetricResult, cap: Limits, p_values: dict[int, float]
) -> dict[str, Any]:
    comparisons = [
        _comparison(
            analysis,
            evaluated.metric,
            band,
            analysis.control,
            arm,
            p_values[arm],
            expected_effect(analysis, evaluated, arm),
        )
        for arm, band in evaluated.bands.items()
    ]
    return {
        "metric": evaluated.kind.name,
        "cap": cap.high,
        "cap_low": cap.low,
        "variance_saved": variance_saved(evaluated),
        "comparisons": comparisons,
        "funnel": _funnel(analysis, evaluated),
        "segments": _segments(analysis, evaluated),
        "heterogeneity": _heterogeneity(analysis, evaluated),
    }


def _comparison(
    analysis: Analysis,
    metric: Metric,
    band: Band,
    control: int,
    arm: int,
    p_value: float,
    expected: Expected | None = None,
) -> dict[str, Any]:
    return {
        "arm": analysis.arms[arm],
        "control": analysis.arms[control],
        "status": position_of(band, metric, analysis.current).name.lower(),
        "expected_difference": expected and finite(expected.difference),
        "expected_lift": expected and finite(expected.lift),
        "chance_better": expected and expected.chance_better,
        "p_value": finite(p_value),
        "looks": look_rows(analysis, band),
    }


def _pairs(analysis: Analysis) -> list[dict[str, Any]]:
    bands = {place: pair.band for place, pair in enumerate(analysis.pairs)}
    p_values = analysis.p_values_of(bands, analysis.shown_look(analysis.primary))
    return [
        _comparison(
            analysis, analysis.plan.primary, pair.band, pair.base, pair.arm, p_values[place]
        )
        for place, pair in enumerate(analysis.pairs)
    ]


def _funnel(analysis: Analysis, evaluated: MetricResult) -> list[dict[str, Any]]:
    def comparisons(step: FunnelStep) -> Iterator[dict[str, Any]]:
        for arm, p_value in analysis.p_values_of(step.bands, analysis.current).items():
            control, own = step.continued[arm][:, analysis.current - 1]
            metric, band = evaluated.metric.described, step.bands[arm]
            found = _comparison(analysis, metric, band, analysis.control, arm, p_value)
            yield found | {"continued_control": finite(control), "continued_arm": finite(own)}

    return [
        {"step": step.name, "comparisons": list(comparisons(step))} for step in steps_of(evaluated)
    ]


def _worth(analysis: Analysis) -> dict[str, Any] | None:
    arm = analysis.leading_arm
    if not (worth := worth_of(analysis, arm)):
        return None
    stretches = {"per": worth.per, "over_test": asdict(worth.over_test)}
    return {"arm": analysis.arms[arm], **asdict(worth.quoted), **stretches}


def _segments(analysis: Analysis, evaluated: MetricResult) -> list[dict[str, Any]]:
    return [
        {
            "by": segment.by,
            "segment": segment.name,
            "arm": analysis.arms[arm],
            "sample_ratio_failed": segment.split_failed,
            **band_row(band, analysis.current),
            **design_row(band, analysis.current),
        }
        for segment in segments(analysis, evaluated)
        for arm, band in segment.bands.items()
    ]


def _heterogeneity(analysis: Analysis, evaluated: MetricResult) -> list[dict[str, Any]]:
    return [
        {
            "by": each.by,
            "arm": analysis.arms[each.arm],
            "differs": bool(each.look),
            "lift_differs": bool(each.lift_look),
            "look": each.look,
            "segments_tested": each.tested,
        }
        for each in heterogeneity(analysis, evaluated)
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
