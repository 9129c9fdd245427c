"""The main chart: an arm's difference from the control, look by look."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from abcore.analysis.judged import Analysis, Scored
from abcore.arrays import Floats, divide
from abcore.figures import ABSENT
from abcore.inference.bands import Band
from abcore.inference.methods import paper_methods
from abcore.inference.rules import first_true, standing
from abcore.options import Measurement
from abcore.timeline import Timeline
from abcore.views import style
from abcore.views.naming import effect_of, has_lift, margin_of
from abcore.views.style import GREY, MAIN, TONES, plain


@dataclass(frozen=True)
class BandChart:
    band: Band
    timeline: Timeline
    measurement: Measurement
    arm: str
    control: str
    name: str
    ended: int
    beside: dict[str, Band] = field(default_factory=dict)
    horizon: int | None = None
    is_guardrail: bool = False

    @property
    def suits_lift(self) -> bool:
        opened = np.flatnonzero(self.band.closed == 0)
        return bool(len(opened)) and has_lift(self.band, int(opened[-1]) + 1)

    def _scale(self, as_lift: bool) -> int:
        return 100 if as_lift or self.measurement.metric == "conversion" else 1

    def _ends(self, band: Band, as_lift: bool) -> Floats:
        return self._scale(as_lift) * np.stack(
            [band.lift, *band.lift_band] if as_lift else [band.estimate, band.low, band.high]
        )

    def _margin(self, as_lift: bool) -> Floats | None:
        margin, base = self.measurement.margin, np.abs(self.band.pair.mean[0])
        if not margin:
            return None
        factor = np.ones(len(base)) if margin.is_percent == as_lift else base if margin.is_percent else divide(1, base)
        return self._scale(as_lift) * margin.size * factor

    def _axis_title(self, as_lift: bool) -> str:
        return f"{'Lift' if as_lift else 'Difference'}: {plain(self.arm, 20)} vs {plain(self.control, 20)}"

    def _suffix(self, as_lift: bool) -> str:
        return "%" if as_lift else " pt" if self.measurement.metric == "conversion" else ""

    def figure(self, *, as_lift: bool | None = None, upto: int | None = None) -> Any:
        """With `upto`, only the first looks are drawn, on the axes of them all, so that a replay holds still."""
        as_lift = self.suits_lift if as_lift is None else as_lift
        if self.timeline.count == 1:
            return self._single_look(as_lift)
        count, shown = self.timeline.count, slice(upto or self.timeline.count)
        x, ends, margin = np.arange(1, count + 1)[shown], self._ends(self.band, as_lift), self._margin(as_lift)
        estimate, low, high = ends[:, shown]
        chart = style.figure("", self._axis_title(as_lift))
        final = slice(min(self.ended, len(x)))
        style.add_ribbon(chart, x[final], low[final], high[final], self.name, MAIN)
        if len(x) > self.ended:
            rest = slice(max(self.ended - 1, 0), None)
            style.add_ribbon(chart, x[rest], low[rest], high[rest], "Provisional", GREY, opacity=0.15)
        always = [0.0]
        for name, band in self.beside.items():
            other = self._ends(band, as_lift)
            self._add_outline(chart, name, x, other[:, shown])
            last = other[1:, np.isfinite(other[1])][:, -1:].ravel()
            if len(last) and np.ptp(last) < 3.5 * np.ptp(style.settled_range(*ends) or [0]):
                always += list(last)
        if margin is not None and self.measurement.margin:
            sides = [1 if self.measurement.lower_is_better else -1] if self.is_guardrail else [-1, 1]
            for side in sides:
                name = f"Margin ({margin_of(self.measurement.margin, self.measurement.metric)})"
                line = {"color": TONES["alert"], "width": 1.2, "dash": "dashdot"}
                chart.add_scatter(
                    x=x,
                    y=style.listed(side * margin[shown]),
                    mode="lines",
                    line=line,
                    name=name,
                    showlegend=side == sides[0],
                    hoverinfo="skip",
                )
                always += list(side * margin[np.isfinite(margin)][-1:])
        chart.add_scatter(
            x=x,
            y=style.listed(estimate),
            mode="lines+markers" if count <= 45 else "lines",
            marker={"size": 5},
            line={"color": MAIN, "width": 2.2},
            name="Estimate",
            text=[self._hover(look, as_lift) for look in x],
            hovertemplate="%{text}<extra></extra>",
        )
        chart.add_hline(y=0, line={"color": GREY, "width": 1.2})
        self._add_crossing(chart, estimate, min(self.ended, len(x)))
        self._add_sides(chart)
        reach = self.horizon if self.horizon and count <= self.horizon <= 3 * count else count
        if self.horizon and self.horizon <= reach:
            chart.add_vline(x=self.horizon, line={"color": GREY, "width": 1, "dash": "dot"})
            chart.add_annotation(
                x=self.horizon,
                y=1,
                yref="paper",
                text="planned end",
                showarrow=False,
                xanchor="right",
                yanchor="top",
                font={"size": 11, "color": GREY},
            )
        style.look_axis(chart, self.timeline, reach)
        chart.update_yaxes(
            ticksuffix=self._suffix(as_lift), **style.spanning(style.settled_range(*ends, always=tuple(always)))
        )
        return chart.update_layout(
            hovermode="x", uirevision=f"{self.arm}{as_lift}{self.measurement.metric}{self.measurement.value}"
        )

    def _hover(self, look: int, as_lift: bool) -> str:
        estimate, band = effect_of(self.band, look, self.measurement.metric, as_lift=as_lift)
        users = self.band.pair.users[:, look - 1].sum()
        return (
            f"<b>{self.timeline.spoken(look)}</b><br>{estimate} "
            f"({'no band' if band == ABSENT else band})<br>{users:,.0f} users"
        )

    @staticmethod
    def _add_outline(chart: Any, name: str, x: Any, ends: Floats) -> None:
        present = np.flatnonzero(np.isfinite(ends[1]))
        if len(present) == 1:
            marker = {"symbol": "line-ew-open", "size": 12, "line": {"width": 2}}
            chart.add_scatter(
                x=x[present].repeat(2),
                y=ends[1:, present[0]],
                mode="lines+markers",
                marker=marker,
                line={"color": style.colour(2)},
                name=name,
                hoverinfo="skip",
            )
        elif len(present):
            outline = [*style.listed(ends[1]), None, *style.listed(ends[2])]
            line = {"color": style.colour(1), "width": 1.3, "dash": "dash"}
            chart.add_scatter(x=[*x, None, *x], y=outline, mode="lines", line=line, name=name, hoverinfo="skip")

    def _add_crossing(self, chart: Any, estimate: Floats, ended: int) -> None:
        found = standing({1: self.band}, self.measurement)
        at = int(first_true((found.better | found.worse)[0, :ended]))
        if at >= 0 and np.isfinite(estimate[at]):
            word, tone = ("better", "good") if found.better[0, at] else ("worse", "bad")
            marker = {"color": TONES[tone], "size": 13, "symbol": "diamond", "line": {"color": "white", "width": 1}}
            name = f"First shown {word}: {self.timeline.spoken(at + 1)}"
            chart.add_scatter(x=[at + 1], y=[estimate[at]], mode="markers", marker=marker, name=name, hoverinfo="skip")

    def _add_sides(self, chart: Any) -> None:
        sides = [("worse", "bad"), ("better", "good")][:: -1 if self.measurement.lower_is_better else 1]
        for y, (word, tone) in enumerate(sides):
            text, font = f"{'▼▲'[y]} {word}", {"size": 12, "color": TONES[tone]}
            chart.add_annotation(
                x=0.005,
                y=y,
                xref="paper",
                yref="paper",
                text=text,
                font=font,
                showarrow=False,
                xanchor="left",
                yanchor=("bottom", "top")[y],
            )

    def _single_look(self, as_lift: bool) -> Any:
        bands = {self.name: self.band, **self.beside}
        rows = [(name, band, 1) for name, band in bands.items()]
        chart = forest(rows, self.measurement, as_lift, self._axis_title(as_lift))
        if (margin := self._margin(as_lift)) is not None and np.isfinite(margin[0]):
            for side in (-1, 1):
                chart.add_vline(
                    x=side * margin[0],
                    line={"color": TONES["alert"], "width": 1.2, "dash": "dashdot"},
                    annotation_text="margin",
                )
        return chart


def forest(rows: list[tuple[str, Band, int]], measurement: Measurement, as_lift: bool, title: str) -> Any:
    """Named bands, each at one look, as bars beside the zero line."""
    chart = style.figure(title, "", 110 + 52 * len(rows))
    scale = 100 if as_lift or measurement.metric == "conversion" else 1
    for y, (_, band, look) in enumerate(rows):
        at, found = look - 1, standing({1: band}, measurement)
        estimate, low, high = (
            scale * e[at] for e in ((band.lift, *band.lift_band) if as_lift else (band.estimate, band.low, band.high))
        )
        word, tone = (
            ("better", "good")
            if found.better[0, at]
            else ("worse", "bad")
            if found.worse[0, at]
            else ("unclear", "open")
        )
        said, ends = effect_of(band, look, measurement.metric, as_lift=as_lift)
        text = f"{said}, no band" if ends == ABSENT else f"{said} ({ends}): {word}"
        chart.add_scatter(
            x=style.listed([low, high]),
            y=[y, y],
            mode="lines",
            line={"color": style.faded(TONES[tone], 0.4), "width": 12},
            hoverinfo="skip",
        )
        marker = {"color": TONES[tone], "size": 12}
        chart.add_scatter(
            x=style.listed([estimate]),
            y=[y],
            mode="markers+text",
            marker=marker,
            text=[text],
            textposition="top center",
            hoverinfo="skip",
            cliponaxis=False,
        )
    chart.add_vline(x=0, line={"color": GREY, "width": 1.2})
    reach = np.array([0, *(x for trace in chart.data for x in trace.x if x is not None)])
    ends_shown = [reach.min() - 0.15 * np.ptp(reach), reach.max() + 0.15 * np.ptp(reach)] if np.ptp(reach) else None
    chart.update_xaxes(
        **style.spanning(ends_shown), showgrid=True, ticksuffix="%" if as_lift else " pt" if scale > 1 else ""
    )
    chart.update_yaxes(
        tickvals=list(range(len(rows))),
        ticktext=[plain(row[0], 32) for row in rows],
        range=[len(rows) - 0.5, -0.8],
        showgrid=False,
    )
    return chart.update_layout(showlegend=False)


def band_chart(
    analysis: Analysis, arm: int | None = None, *, scored: Scored | None = None, with_paper: bool = True
) -> BandChart:
    scored, arm = scored or analysis.primary, analysis.leading_arm if arm is None else arm
    beside = {}
    if with_paper and scored is analysis.primary:
        others = [each for each in paper_methods(scored.looks, analysis.settings) if each is not analysis.method]
        beside = {f"Paper: {each.source}": analysis.under(each).primary.bands[arm] for each in others}
    return BandChart(
        scored.bands[arm],
        analysis.timeline,
        scored.options,
        analysis.arms[arm],
        analysis.arms[analysis.control],
        f"{100 * (1 - analysis.error):.4g}% band",
        analysis.ended,
        beside,
        analysis.options.horizon,
        scored.role == "guardrail",
    )
