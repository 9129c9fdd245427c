"""The main chart: an arm's difference from the control look by look, or as bars at one look."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.config.metric import Metric
from abcore.core.arrays import Floats, divide, first_true
from abcore.core.timeline import Timeline
from abcore.report.charts import style
from abcore.report.naming import Unit, effect_of, has_lift, margin_of
from abcore.report.palette import GREY, MAIN, TONES, colour, faded, settled_range
from abcore.report.verdict import LABELS
from abcore.stats.bands import Band
from abcore.stats.registry import paper_methods
from abcore.stats.stopping import Outcome, standing

# Named bands, each at one look, as bars beside the zero line.


def forest(
    rows: Sequence[tuple[str, Band]], metric: Metric, *, look: int, as_lift: bool, title: str
) -> Any:
    chart = style.figure(title, "", 110 + 52 * len(rows))
    for y, (_, band) in enumerate(rows):
        _add_bar(chart, y, band, metric, look=look, as_lift=as_lift)
    style.add_rule(chart, style.ZERO_LINE, x=0)
    drawn = np.array([0, *(x for trace in chart.data for x in trace.x if x is not None)])
    if pad := 0.15 * np.ptp(drawn):
        chart.update_xaxes(**style.spanning([drawn.min() - pad, drawn.max() + pad]))
    chart.update_xaxes(showgrid=True, ticksuffix=style.units(Unit.of(metric), as_lift=as_lift)[1])
    chart.update_yaxes(
        tickvals=list(range(len(rows))),
        ticktext=[style.plain(name, 32) for name, _ in rows],
        range=[len(rows) - 0.5, -0.8],
        showgrid=False,
    )
    return chart.update_layout(showlegend=False)


def _add_bar(chart: Any, y: int, band: Band, metric: Metric, *, look: int, as_lift: bool) -> None:
    unit, found, at = Unit.of(metric), standing([band], metric), look - 1
    word, tint = "unclear", TONES["open"]
    if found.better[0, at]:
        word, tint = "better", TONES["good"]
    elif found.worse[0, at]:
        word, tint = "worse", TONES["bad"]
    scale, _ = style.units(unit, as_lift=as_lift)
    estimate, low, high = (scale * series[at] for series in band.figures(as_lift=as_lift))
    effect = effect_of(band, look, unit, as_lift=as_lift)
    chart.add_scatter(
        x=style.listed([low, high]),
        y=[y, y],
        mode="lines",
        line={"color": faded(tint, 0.4), "width": 12},
        hoverinfo="skip",
    )
    chart.add_scatter(
        x=style.listed([estimate]),
        y=[y],
        mode="markers+text",
        marker={"color": tint, "size": 12},
        text=[f"{effect}: {word}" if effect.band else f"{effect}, no interval"],
        textposition="top center",
        hoverinfo="skip",
        cliponaxis=False,
    )


# The main chart: an arm's difference from the control, look by look.

_MOST_MARKERS = 45
_WIDEST_BESIDE = 3.5
"""Another method's band widens the chart only if it is under this many times as wide."""


@dataclass(frozen=True, kw_only=True)
class BandChart:
    band: Band
    timeline: Timeline
    metric: Metric
    arm: str
    control: str
    name: str
    ended: int
    beside: dict[str, Band] = field(default_factory=dict)
    horizon: int | None = None
    is_in_doubt: bool = False
    verdict: tuple[int, str] | None = None
    """This is the look at which a verdict fell, and its name."""

    @property
    def suits_lift(self) -> bool:
        opened = np.flatnonzero(self.band.closed == 0)
        return bool(len(opened)) and has_lift(self.band, int(opened[-1]) + 1)

    def figure(self, *, as_lift: bool | None = None, upto: int | None = None) -> Any:
        """With `upto`, the first looks are drawn on the axes of all, so a replay holds still."""
        if as_lift is None:
            as_lift = self.suits_lift
        drawing = _Drawing(self, as_lift=as_lift, looks=upto or self.timeline.count)
        return drawing.single_look() if self.timeline.count == 1 else drawing.over_time()


def suits_the_paper(analysis: Analysis) -> bool:
    """Its bands are around the plain difference of independent users' means."""
    if analysis.primary.kind.is_ranked:
        return False
    return not (analysis.assignment.changed or analysis.plan.design.cluster_column)


def band_chart(
    analysis: Analysis, arm: int, *, evaluated: MetricResult | None = None, with_paper: bool = True
) -> BandChart:
    evaluated = evaluated or analysis.primary
    beside, decision = {}, analysis.decision
    is_decided = decision.outcome != Outcome.CHECK_DATA
    if with_paper and suits_the_paper(analysis) and evaluated.metric.is_primary:
        for method in paper_methods(evaluated.population, analysis.settings):
            if method != analysis.method:
                name = "Checked once" if method.only_at_horizon else "Conservative bound"
                beside[f"{name} ({method.source})"] = analysis.under(method).primary.bands[arm]
    return BandChart(
        band=evaluated.bands[arm],
        timeline=analysis.timeline,
        metric=evaluated.metric,
        arm=analysis.arms[arm],
        control=analysis.arms[analysis.control],
        name=f"{100 * (1 - analysis.error):.4g}% confidence band",
        ended=analysis.ended,
        beside=beside,
        is_in_doubt=bool(analysis.doubts),
        horizon=analysis.plan.inference.horizon,
        verdict=(decision.look, LABELS[decision.outcome]) if is_decided and decision.look else None,
    )


class _Drawing:
    """One figure of a `BandChart`, on one scale."""

    def __init__(self, of: BandChart, *, as_lift: bool, looks: int) -> None:
        self.of = of
        self.as_lift = as_lift
        self.looks = looks
        self.x = np.arange(1, looks + 1)
        self.unit = Unit.of(of.metric)
        self.scale, self.suffix = style.units(self.unit, as_lift=as_lift)
        self.title = style.versus(of.arm, of.control, as_lift=as_lift)
        self.figures = self._scaled(of.band)
        self.in_view = [0.0]
        """Levels that the vertical range must take in."""

    def single_look(self) -> Any:
        rows = [(self.of.name, self.of.band), *self.of.beside.items()]
        chart = forest(rows, self.of.metric, look=1, as_lift=self.as_lift, title=self.title)
        margin = self._margin()[0]
        if np.isfinite(margin):
            for x in (-margin, margin):
                chart.add_vline(x=x, line=style.MARGIN_LINE, annotation_text="margin")
        return chart

    def over_time(self) -> Any:
        chart, metric = style.figure("", self.title), self.of.metric
        self._add_band(chart)
        for name, band in self.of.beside.items():
            self._add_beside(chart, name, self._scaled(band))
        self._add_margin(chart)
        self._add_estimate(chart)
        style.add_rule(chart, style.ZERO_LINE, y=0)
        self._add_crossing(chart)
        self._add_verdict(chart)
        self._add_sides(chart)
        self._add_time_axis(chart)
        span = settled_range(*self.figures, always=self.in_view)
        layout = chart.layout
        layout.yaxis.ticksuffix = self.suffix
        layout.yaxis.autorangeoptions = style.spanning(span).get("autorangeoptions")
        layout.hovermode = "x"
        layout.uirevision = f"{self.of.arm}{self.as_lift}{metric.kind}{metric.value}"
        return chart

    def _scaled(self, band: Band) -> Floats:
        """The estimate, the low end and the high end."""
        return self.scale * np.stack(band.figures(as_lift=self.as_lift))

    def _margin(self) -> Floats:
        """Give the margin at each look, on this figure's scale."""
        margin, base = self.of.metric.margin, np.abs(self.of.band.contrast.mean[0])
        size = np.full(len(base), self.scale * margin.size if margin else np.nan)
        if not margin or margin.is_percent == self.as_lift:
            return size
        return size * base if margin.is_percent else divide(size, base)

    def _add_band(self, chart: Any) -> None:
        x, ended = self.x, self.of.ended
        _, low, high = self.figures[:, : self.looks]
        style.add_ribbon(chart, x[:ended], low[:ended], high[:ended], name=self.of.name, tint=MAIN)
        if self.looks > ended:
            rest = slice(max(ended - 1, 0), None)
            style.add_ribbon(
                chart, x[rest], low[rest], high[rest], name="Provisional", tint=GREY, opacity=0.15
            )

    def _add_beside(self, chart: Any, name: str, figures: Floats) -> None:
        """Another method's band, in outline."""
        ends = figures[1:, np.isfinite(figures[1])]
        own_range = settled_range(*self.figures) or [0]
        if ends.size and np.ptp(ends[:, -1]) < _WIDEST_BESIDE * np.ptp(own_range):
            self.in_view += list(ends[:, -1])
        _, low, high = figures[:, : self.looks]
        present = np.flatnonzero(np.isfinite(low))
        if len(present) == 1:
            x, y = self.x[present].repeat(2), [low[present[0]], high[present[0]]]
            marker = {"symbol": "line-ew-open", "size": 12, "line": {"width": 2}}
            style.add_line(
                chart, x, y, name, colour(2), mode="lines+markers", marker=marker, hoverinfo="skip"
            )
        elif len(present):
            x_twice, outline = [*self.x, None, *self.x], [*low, np.nan, *high]
            dashes = {"line_width": 1.3, "line_dash": "dash", "hoverinfo": "skip"}
            style.add_line(chart, x_twice, outline, name, colour(1), **dashes)

    def _add_margin(self, chart: Any) -> None:
        """A margin of harm is drawn on that side alone."""
        metric, margin = self.of.metric, self._margin()
        if not metric.margin:
            return
        sides = [-metric.sign] if metric.guards_against_harm else [-1, 1]
        for side in sides:
            chart.add_scatter(
                x=self.x,
                y=style.listed(side * margin[: self.looks]),
                mode="lines",
                line=style.MARGIN_LINE,
                name=f"Margin ({margin_of(metric.margin, self.unit)})",
                showlegend=side == sides[0],
                hoverinfo="skip",
            )
            self.in_view += list(side * margin[np.isfinite(margin)][-1:])

    def _add_estimate(self, chart: Any) -> None:
        chart.add_scatter(
            x=self.x,
            y=style.listed(self.figures[0, : self.looks]),
            mode="lines+markers" if self.of.timeline.count <= _MOST_MARKERS else "lines",
            marker={"size": 5},
            line={"color": MAIN, "width": 2.2},
            name="Estimate",
            text=[self._hover(look) for look in range(1, self.looks + 1)],
            hovertemplate="%{text}<extra></extra>",
        )

    def _hover(self, look: int) -> str:
        effect = effect_of(self.of.band, look, self.unit, as_lift=self.as_lift)
        users = self.of.band.contrast.people[:, look - 1].sum()
        figures = f"{effect.estimate} ({effect.band or 'no band'})"
        return f"<b>{self.of.timeline.spoken(look)}</b><br>{figures}<br>{users:,.0f} users"

    def _add_crossing(self, chart: Any) -> None:
        found = standing([self.of.band], self.of.metric)
        is_clear = (found.better | found.worse)[0, : min(self.of.ended, self.looks)]
        at = int(first_true(is_clear))
        if at < 0 or not np.isfinite(self.figures[0, at]):
            return
        word, tone = ("better", "good") if found.better[0, at] else ("worse", "bad")
        if self.of.is_in_doubt:
            tone = "alert"
        edge = {"color": "white", "width": 1}
        chart.add_scatter(
            x=[at + 1],
            y=[self.figures[0, at]],
            mode="markers",
            marker={"color": TONES[tone], "size": 13, "symbol": "diamond", "line": edge},
            name=f"First shown {word}: {self.of.timeline.spoken(at + 1)}",
            hoverinfo="skip",
        )

    def _add_verdict(self, chart: Any) -> None:
        if not self.of.verdict or self.of.verdict[0] > self.looks:
            return
        look, name = self.of.verdict
        style.add_rule(chart, {"color": GREY, "width": 1.5}, x=look)
        chart.add_annotation(
            x=look,
            y=1,
            yref="paper",
            text=f"Verdict: {name.lower()}",
            showarrow=False,
            xanchor="right" if look > self.of.timeline.count / 2 else "left",
            yanchor="top",
            yshift=-16,
            font={"size": 12},
        )

    def _add_sides(self, chart: Any) -> None:
        below, above = ("worse", "bad"), ("better", "good")
        if self.of.metric.lower_is_better:
            below, above = above, below
        for y, arrow, anchor, (word, tone) in ((0, "▼", "bottom", below), (1, "▲", "top", above)):
            chart.add_annotation(
                x=0.005,
                y=y,
                xref="paper",
                yref="paper",
                text=f"{arrow} {word}",
                font={"size": 12, "color": TONES[tone]},
                showarrow=False,
                xanchor="left",
                yanchor=anchor,
            )

    def _add_time_axis(self, chart: Any) -> None:
        """It reaches the planned end, unless that is far off."""
        count, horizon = self.of.timeline.count, self.of.horizon
        if horizon and horizon <= 3 * count:
            count = max(count, horizon)
            style.add_rule(chart, {"color": GREY, "width": 1, "dash": "dot"}, x=horizon)
            chart.add_annotation(
                x=horizon,
                y=1,
                yref="paper",
                text="planned end",
                showarrow=False,
                xanchor="right",
                yanchor="top",
                font={"size": 11, "color": GREY},
            )
        style.look_axis(chart, self.of.timeline, count)
