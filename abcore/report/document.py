"""One HTML file that holds the whole result, opens offline and prints well."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from abcore.analysis.breakdowns import has_ages
from abcore.analysis.bridge import Step
from abcore.analysis.checklist import checklist
from abcore.analysis.evaluation import Analysis
from abcore.core import timeline
from abcore.report import breakdowns, markup, prospects, tables
from abcore.report.aa_test import aa_test_rows, aa_test_words, power_words
from abcore.report.breakdowns import Section
from abcore.report.charts import breakdowns as drawn
from abcore.report.charts import details
from abcore.report.charts.band import band_chart
from abcore.report.charts.details import has_arrivals, shares_chart
from abcore.report.diagnostics import ABOUT_THE_BRIDGE, bridge_rows, soundness_of, tally_of
from abcore.report.naming import Row, title_of
from abcore.report.options import plan_rows, reading_sentence
from abcore.report.palette import GREY
from abcore.report.verdict import guarantee_of
from abcore.simulation.aa_test import AATest

_MOST_CHARTS = 12


@dataclass(frozen=True, kw_only=True)
class Cover:
    """What a report says of the experiment itself, beside its result."""

    name: str
    hypothesis: str
    owner: str
    decision: str | None
    data_at: datetime
    history: Sequence[Row]


def report_html(
    analysis: Analysis,
    cover: Cover,
    checked: AATest | None = None,
    bridge: Sequence[Step] = (),
    *,
    is_replay: bool = False,
) -> str:
    """`checked` is an A/A test of this plan on these data. A replay is of an earlier look."""
    notes, checks = analysis.notes, checklist(analysis)
    arm = analysis.leading_arm
    html = markup.render(
        "report.html",
        plotly=Markup(get_plotlyjs()),
        name=cover.name,
        hypothesis=cover.hypothesis,
        owner=cover.owner,
        decision=None if is_replay else cover.decision,
        replayed=is_replay and analysis.timeline.spoken(analysis.current),
        made_at=timeline.now(),
        data_at=cover.data_at,
        banner=markup.verdict_banner(analysis),
        simulated=[note for note in notes if note.code == "simulated"],
        warnings=[note for note in notes if note.is_warning],
        tiles=markup.tiles(prospects.brief_figures(analysis)),
        risks=prospects.risks(analysis),
        planned=prospects.planned(analysis),
        scorecard=markup.scorecard(analysis, is_open=True),
        soundness=soundness_of(analysis),
        progress=markup.progress(analysis),
        band_charts=_band_charts(analysis),
        parts=_parts(analysis),
        age_chart=has_ages(analysis) and _chart(details.age_chart(analysis, arm)),
        shares_chart=bool(analysis.assignment.changed)
        and has_arrivals(analysis)
        and _chart(shares_chart(analysis)),
        tally_of_checks=tally_of(checks),
        checks=markup.checks(checks),
        bridge=bridge and _bridge(analysis, bridge),
        guarantee=guarantee_of(analysis),
        remarks=[note for note in notes if not note.is_warning],
        reading=reading_sentence(analysis),
        plan=plan_rows(analysis),
        checked=checked and _check(checked),
        history=cover.history,
        files=analysis.aggregates.account.files,
        account=tables.account_rows(analysis.aggregates.account),
    )
    return str(html)


def _band_charts(analysis: Analysis) -> list[tuple[str, Markup]]:
    """Metric by metric, with the leading arm first."""
    arms = sorted(analysis.primary.bands, key=lambda arm: arm != analysis.leading_arm)
    wanted = [(evaluated, arm) for evaluated in analysis.metrics for arm in arms]
    charts = []
    for evaluated, arm in wanted[:_MOST_CHARTS]:
        figure = band_chart(analysis, arm, evaluated=evaluated).figure()
        charts.append((f"{analysis.arms[arm]}: {title_of(analysis, evaluated)}", _chart(figure)))
    return charts


def _parts(analysis: Analysis) -> list[tuple[Section, Markup | str]]:
    """Each with its chart, which is of the leading arm. Other metrics' segments are only listed."""
    arm, found = analysis.leading_arm, list[tuple[Section, Markup | str]]()
    for evaluated in analysis.metrics:
        if evaluated.metric.funnel:
            chart = _chart(drawn.funnel_chart(analysis, evaluated, arm))
            found.append((breakdowns.funnel_section(analysis, evaluated), chart))
        if drawn.distribution_of(evaluated):
            chart = _chart(drawn.distribution_chart(analysis, evaluated))
            found.append((breakdowns.distribution_section(analysis, evaluated), chart))
    if analysis.pairs:
        found.append((breakdowns.pairs_section(analysis), _chart(drawn.pairs_chart(analysis))))
    for evaluated in analysis.metrics:
        for by in breakdowns.columns_of(evaluated):
            figure = evaluated.metric.is_primary and drawn.segments_chart(
                analysis, evaluated, by, arm
            )
            section = breakdowns.segments_section(analysis, evaluated, by)
            found.append((section, _chart(figure) if figure else ""))
    return found


def _bridge(analysis: Analysis, steps: Sequence[Step]) -> Markup:
    arm = analysis.arms[analysis.leading_arm]
    chart = _chart(details.bridge_chart(steps, arm)) if len(steps) > 1 else ""
    return markup.soft(ABOUT_THE_BRIDGE) + chart + markup.table(bridge_rows(analysis, steps, arm))


def _chart(figure: Any) -> Markup:
    figure.update_layout(
        template="plotly_white", font={"family": "system-ui, sans-serif", "color": GREY}
    )
    config = {"displayModeBar": False}
    return Markup(figure.to_html(full_html=False, include_plotlyjs=False, config=config))


def _check(checked: AATest) -> Markup:
    banner = markup.banner(*aa_test_words(checked), ". ".join(power_words(checked)), small=True)
    return banner + markup.table(aa_test_rows(checked))
