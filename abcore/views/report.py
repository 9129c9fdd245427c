"""One HTML file that holds the whole result, opens offline and prints well."""

from typing import Any

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from abcore.analysis.ages import has_ages
from abcore.analysis.judged import Analysis
from abcore.base import timeline
from abcore.simulation.resplit import Checked
from abcore.store.record import Record
from abcore.views import breakdowns, brief, markup, prospects, tables
from abcore.views.breakdowns import Section
from abcore.views.charts import breakdowns as drawn
from abcore.views.charts import details
from abcore.views.charts.band import band_chart
from abcore.views.charts.shares import has_arrivals, shares_chart
from abcore.views.check import check_rows, check_words, power_words
from abcore.views.naming import title_of
from abcore.views.options import plan_rows
from abcore.views.reading import reading_sentence
from abcore.views.record import history_rows
from abcore.views.verdict import guarantee_of

_MOST_CHARTS = 12


def report_html(
    analysis: Analysis, record: Record, checked: Checked | None = None, *, is_replay: bool = False
) -> str:
    """`checked` is a check of this plan on these data. A replay is of an earlier look."""
    notes = analysis.notes
    arm = analysis.leading_arm
    html = markup.render(
        "report.html",
        plotly=Markup(get_plotlyjs()),
        name=record.name,
        hypothesis=record.hypothesis,
        owner=record.owner,
        decision=None if is_replay else record.decision,
        replayed=is_replay and analysis.timeline.spoken(analysis.current),
        made_at=timeline.now(),
        data_at=record.updated_at,
        banner=markup.verdict_banner(analysis),
        simulated=[note for note in notes if note.code == "simulated"],
        warnings=[note for note in notes if note.is_warning],
        tiles=markup.tiles(prospects.brief_figures(analysis)),
        risks=brief.risks(analysis),
        planned=brief.planned(analysis),
        scorecard=markup.scorecard(analysis),
        progress=markup.progress(analysis),
        band_charts=_band_charts(analysis),
        parts=_parts(analysis),
        age_chart=has_ages(analysis) and _chart(details.age_chart(analysis, arm)),
        shares_chart=bool(analysis.assignment.changed)
        and has_arrivals(analysis)
        and _chart(shares_chart(analysis)),
        guarantee=guarantee_of(analysis),
        remarks=[note for note in notes if not note.is_warning],
        reading=reading_sentence(analysis),
        plan=plan_rows(analysis),
        checked=checked and _check(checked),
        history=history_rows(record.history),
        files=analysis.measured.account.files,
        account=tables.account_rows(analysis.measured.account),
    )
    return str(html)


def _band_charts(analysis: Analysis) -> list[tuple[str, Markup]]:
    """Metric by metric, with the leading arm first."""
    arms = sorted(analysis.primary.bands, key=lambda arm: arm != analysis.leading_arm)
    wanted = [(scored, arm) for scored in analysis.metrics for arm in arms]
    charts = []
    for scored, arm in wanted[:_MOST_CHARTS]:
        figure = band_chart(analysis, arm, scored=scored).figure()
        charts.append((f"{analysis.arms[arm]}: {title_of(analysis, scored)}", _chart(figure)))
    return charts


def _parts(analysis: Analysis) -> list[tuple[Section, Markup | str]]:
    """Each with its chart, which is of the leading arm. Other metrics' segments are only listed."""
    arm, found = analysis.leading_arm, list[tuple[Section, Markup | str]]()
    for scored in analysis.metrics:
        if scored.metric.funnel:
            chart = _chart(drawn.funnel_chart(analysis, scored, arm))
            found.append((breakdowns.funnel_section(analysis, scored), chart))
        if drawn.distribution_of(scored):
            chart = _chart(drawn.distribution_chart(analysis, scored))
            found.append((breakdowns.distribution_section(analysis, scored), chart))
    if analysis.pairs:
        found.append((breakdowns.pairs_section(analysis), _chart(drawn.pairs_chart(analysis))))
    for scored in analysis.metrics:
        for by in breakdowns.columns_of(scored):
            figure = scored.metric.is_primary and drawn.segments_chart(analysis, scored, by, arm)
            section = breakdowns.segments_section(analysis, scored, by)
            found.append((section, _chart(figure) if figure else ""))
    return found


def _chart(figure: Any) -> Markup:
    figure.update_layout(template="plotly_white", font={"family": "system-ui, sans-serif"})
    config = {"displayModeBar": False}
    return Markup(figure.to_html(full_html=False, include_plotlyjs=False, config=config))


def _check(checked: Checked) -> Markup:
    banner = markup.banner(*check_words(checked), ". ".join(power_words(checked)), small=True)
    return banner + markup.table(check_rows(checked))
