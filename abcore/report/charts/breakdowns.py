"""A result in its parts, drawn: steps, distributions, pairs of arms, and segments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abcore.analysis.breakdowns import steps_of
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.core.formatting import level, percent
from abcore.report.charts import style
from abcore.report.charts.band import forest
from abcore.report.definitions import measured_thing
from abcore.report.naming import Unit, difference_of, has_lift
from abcore.report.palette import GREY, MAIN, TONES, colour, faded
from abcore.stats.bands import Band
from abcore.stats.quantiles import MIDDLE, PERCENTILES, Ranks
from abcore.stats.stopping import standing

_WIDEST_TAIL = 0.95
"""The axis stops here, or a little past the metric's own, since a long tail would fill it."""


def funnel_chart(analysis: Analysis, evaluated: MetricResult, arm: int) -> Any:
    """On the left, who is left at each step. On the right, the gap: a step at which it widens is
    where the arm gains."""
    steps, at = steps_of(evaluated), analysis.current - 1
    bands, y = [step.bands[arm] for step in steps], list(range(len(steps)))
    chart = style.figure("Users who reached the step", "", 130 + 62 * len(steps))
    sides = [(analysis.control, GREY), (arm, MAIN)]
    for side, (which, tint) in enumerate(sides):
        shares = [band.contrast.observed_mean[side, at] for band in bands]
        chart.add_bar(
            x=style.listed(100 * each for each in shares),
            y=y,
            orientation="h",
            name=style.plain(analysis.arms[which], 30),
            marker_color=tint,
            text=list(map(percent, shares)),
            textposition="auto",
            insidetextfont={"color": "white"},
            hoverinfo="skip",
        )
    _add_gaps(chart, bands, evaluated, at)
    names = [style.plain(step.name, 24) for step in steps]
    gap_axis = {"domain": [0.56, 1], "anchor": "y", "ticksuffix": " pt", "automargin": True}
    title = style.versus(analysis.arms[arm], analysis.arms[analysis.control], as_lift=False)
    return chart.update_layout(
        barmode="group",
        bargap=0.3,
        xaxis={"domain": [0, 0.5], "ticksuffix": "%", "rangemode": "tozero"},
        xaxis2=gap_axis | {"title": title, "zeroline": False},
        yaxis={"tickvals": y, "ticktext": names, "range": [len(y) - 0.5, -0.6], "showgrid": False},
    )


def _add_gaps(chart: Any, bands: Sequence[Band], evaluated: MetricResult, at: int) -> None:
    found = standing(bands, evaluated.metric)
    tones = np.select([found.better[:, at], found.worse[:, at]], ["good", "bad"], "open")
    shared: dict[str, Any] = {"xaxis": "x2", "hoverinfo": "skip", "showlegend": False}
    chart.add_scatter(x=[0, 0], y=[-1, len(bands)], mode="lines", line=style.ZERO_LINE, **shared)
    for y, (band, tone) in enumerate(zip(bands, tones, strict=True)):
        ends = style.listed([100 * band.low[at], 100 * band.high[at]])
        line = {"color": faded(TONES[tone], 0.4), "width": 12}
        chart.add_scatter(x=ends, y=[y, y], mode="lines", line=line, **shared)
    chart.add_scatter(
        x=style.listed(100 * band.estimate[at] for band in bands),
        y=list(range(len(bands))),
        mode="lines+markers+text",
        line={"color": GREY, "width": 1, "dash": "dot"},
        marker={"color": [TONES[tone] for tone in tones], "size": 11},
        text=[difference_of(band.estimate[at], Unit.of(evaluated.metric)) for band in bands],
        textposition="top center",
        cliponaxis=False,
        **shared,
    )


def distribution_of(evaluated: MetricResult) -> Ranks | None:
    """It is kept for the latest look alone."""
    ranks = evaluated.statistics.ranks
    return ranks if ranks and ranks.percentiles is not None else None


def distribution_chart(analysis: Analysis, evaluated: MetricResult) -> Any:
    """Each arm's share at or below each value, with the metric's percentile marked."""
    ranks, metric = distribution_of(evaluated), evaluated.metric
    assert ranks and ranks.percentiles is not None
    what = style.plain(measured_thing(metric), 45)
    title = what if metric.quantile_of == "rows" else f"A user's total of {what}"
    chart = style.figure(title, f"{str(metric.quantile_of).capitalize()} at or below", 360)
    quantiles = ranks.ladder[:, -1, MIDDLE]
    for place, arm in enumerate([analysis.control, *evaluated.bands]):
        tint, name = colour(place - 1) if place else GREY, style.plain(analysis.arms[arm], 30)
        x = style.listed(ranks.percentiles[arm])
        style.add_line(
            chart, x, 100 * PERCENTILES, name, tint, line_shape="hv", hoverinfo="x+y+name"
        )
        marked = {"mode": "markers", "marker_size": 10, "showlegend": False, "hoverinfo": "x+name"}
        style.add_line(
            chart, style.listed([quantiles[arm]]), [100 * ranks.share], name, tint, **marked
        )
    style.add_mark(chart, 100 * ranks.share, level(ranks.share), "bottom right")
    shown = ranks.percentiles[:, max(_WIDEST_TAIL, (1 + ranks.share) / 2) >= PERCENTILES]
    drawn = np.append(shown, quantiles)
    drawn = drawn[np.isfinite(drawn)]
    if drawn.size and (pad := 0.04 * np.ptp(drawn)):
        chart.update_xaxes(**style.spanning([drawn.min() - pad, drawn.max() + pad]))
    return chart.update_yaxes(ticksuffix="%", range=[0, 102])


def pairs_chart(analysis: Analysis) -> Any:
    names = [style.short(arm, 15) for arm in analysis.arms]
    rows = [(f"{names[each.arm]} vs {names[each.base]}", each.band) for each in analysis.pairs]
    as_lift = _suit_lifts(rows, analysis.current)
    title = "Lift" if as_lift else "Difference"
    return forest(rows, analysis.plan.primary, look=analysis.current, as_lift=as_lift, title=title)


def segments_chart(analysis: Analysis, evaluated: MetricResult, by: str, arm: int) -> Any:
    rows = [("All users", evaluated.bands[arm])]
    rows += [
        (name, each[arm]) for (own, name), each in evaluated.segment_bands.items() if own == by
    ]
    as_lift = _suit_lifts(rows, analysis.current)
    title = style.versus(analysis.arms[arm], analysis.arms[analysis.control], as_lift=as_lift)
    return forest(rows, evaluated.metric, look=analysis.current, as_lift=as_lift, title=title)


def _suit_lifts(rows: Sequence[tuple[str, Band]], look: int) -> bool:
    return all(has_lift(band, look) or band.closed[look - 1] for _, band in rows)
