"""An analysis as rows of numbers, for programs."""

from typing import Any

from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.base.figures import finite
from abcore.inference.bands import Band
from abcore.views.naming import closed_reason, uncapped_name

Row = dict[str, str]
"""A row that is written out for people: its cells by their headings."""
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
    """What differs from `band_row` under clusters, a covariate or entry periods."""
    at, contrast = look - 1, band.contrast
    return {
        "users_control": int(contrast.people[0, at]),
        "users_arm": int(contrast.people[1, at]),
        "within_entry_periods": bool(contrast.is_stratified[at]),
        "observed_control": finite(contrast.observed_mean[0, at]),
        "observed_arm": finite(contrast.observed_mean[1, at]),
        "adjusted": bool(contrast.is_adjusted[at]),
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


def _label(analysis: Analysis, scored: Scored) -> str:
    """Programs know the primary metric by what it measures, whatever people call it."""
    return (not scored.metric.is_primary and scored.metric.name) or uncapped_name(analysis, scored)


def flat_rows(analysis: Analysis) -> list[dict[str, Any]]:
    """A row for each metric, arm and look."""
    control = analysis.arms[analysis.control]
    rows = []
    for scored in analysis.metrics:
        for arm, band in scored.bands.items():
            names = {
                "metric": _label(analysis, scored),
                "arm": analysis.arms[arm],
                "control": control,
            }
            rows += [names | row for row in look_rows(analysis, band)]
    return rows
