"""A result in its parts, written out: a funnel's steps, arm against arm, and segments."""

from collections.abc import Iterator
from dataclasses import dataclass

from abcore.analysis.breakdowns import Heterogeneity, heterogeneity, segments, steps_of
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.core.formatting import percent
from abcore.report.comparisons import comparison
from abcore.report.naming import Row, closed_reason, title_of
from abcore.report.tables import figures_of, without_empty_columns
from abcore.stats.bands import Band
from abcore.stats.stopping import Outcome

ABOUT_FUNNELS = (
    "Each step is a share of all the variant's users, so its confidence interval is a fair "
    "comparison. The share who went on from the step before only describes: the variants bring "
    "different users that far."
)
ABOUT_PAIRS = (
    "Every two variants other than the control, with the chance of a false result shared between "
    "the pairs. The verdict rests on the comparisons with the control."
)
ABOUT_SEGMENTS = (
    "Exploratory. The confidence intervals are widened for the number of segments. One segment "
    "being clear and another not is no proof that they differ, so that is tested by itself."
)


@dataclass(frozen=True, kw_only=True)
class Section:
    title: str
    about: str
    rows: list[Row]
    findings: tuple[str, ...] = ()


def sections(analysis: Analysis) -> Iterator[Section]:
    for evaluated in (each for each in analysis.metrics if each.metric.funnel):
        yield funnel_section(analysis, evaluated)
    if analysis.pairs:
        yield pairs_section(analysis)
    for evaluated in analysis.metrics:
        yield from (segments_section(analysis, evaluated, by) for by in columns_of(evaluated))


def columns_of(evaluated: MetricResult) -> list[str]:
    """List the columns by which a metric has segments."""
    return list(dict.fromkeys(by for by, _ in evaluated.statistics.segments))


def _row(
    analysis: Analysis, evaluated: MetricResult, arm: int, band: Band, *, is_part: bool
) -> Row:
    row = figures_of(comparison(analysis, evaluated, arm, band, analysis.current, is_part=is_part))
    if reason := closed_reason(band, analysis.current):
        row["Status"] = f"No interval: {reason}"
    return row


def _of_metric(analysis: Analysis, evaluated: MetricResult) -> str:
    return f": {title_of(analysis, evaluated)}" if len(analysis.metrics) > 1 else ""


def funnel_section(analysis: Analysis, evaluated: MetricResult) -> Section:
    rows = []
    for place, step in enumerate(steps_of(evaluated)):
        for arm, band in step.bands.items():
            row = {"Step": step.name} | _row(analysis, evaluated, arm, band, is_part=True)
            control, own = step.continued[arm][:, analysis.current - 1]
            row["Went on (variant vs control)"] = (
                f"{percent(own)} vs {percent(control)}" if place else ""
            )
            del row["Users (variant vs control)"], row["Clusters"]
            rows.append(row)
    title = "Step by step" + _of_metric(analysis, evaluated)
    return Section(title=title, about=ABOUT_FUNNELS, rows=without_empty_columns(rows))


def distribution_section(analysis: Analysis, evaluated: MetricResult) -> Section:
    about = (
        "The share of each variant at or below each value, with all the data. It only describes."
    )
    if analysis.assignment.changed:
        about += " The shares changed, so one variant's users are newer than another's."
    return Section(title="Distribution" + _of_metric(analysis, evaluated), about=about, rows=[])


def pairs_section(analysis: Analysis) -> Section:
    renamed = {"Users (variant vs control)": "Users", "Control": "Other's value"}
    rows = []
    for pair in analysis.pairs:
        row = _row(analysis, analysis.primary, pair.arm, pair.band, is_part=False)
        row = {"Variant": "", "Against": analysis.arms[pair.base]} | row
        rows.append({renamed.get(name, name): cell for name, cell in row.items()})
    return Section(
        title="Variant against variant", about=ABOUT_PAIRS, rows=without_empty_columns(rows)
    )


def segments_section(analysis: Analysis, evaluated: MetricResult, by: str) -> Section:
    rows = []
    for segment in (each for each in segments(analysis, evaluated) if each.by == by):
        for arm, band in segment.bands.items():
            row = {"Segment": segment.name} | _row(analysis, evaluated, arm, band, is_part=False)
            rows.append(row | {"Split": "Mismatch (SRM)" if segment.split_failed else "Fine"})
    tests = [each for each in heterogeneity(analysis, evaluated) if each.by == by]
    return Section(
        title=f"By {by}{_of_metric(analysis, evaluated)}",
        about=ABOUT_SEGMENTS,
        rows=without_empty_columns(rows),
        findings=tuple(finding(analysis, each) for each in tests),
    )


def finding(analysis: Analysis, test: Heterogeneity) -> str:
    effect = f"The effect of {analysis.arms[test.arm]}"
    if analysis.decision.outcome == Outcome.CHECK_DATA:
        return f"{effect} cannot be compared by {test.by} until the data are mended."
    if test.look and test.lift_look:
        return f"{effect} differs by {test.by}."
    if test.look:
        return f"{effect} differs by {test.by} in size. As a lift, it is not shown to differ."
    if test.lift_look:
        return f"{effect} differs by {test.by} as a lift. In size, it is not shown to differ."
    if test.tested < 2:
        return (
            f"{effect} cannot be compared by {test.by} yet: fewer than two segments have a "
            "confidence interval."
        )
    return f"{effect} is not shown to differ by {test.by}."
