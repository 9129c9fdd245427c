"""Named bands, each at one look, as bars beside the zero line."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abcore.inference.bands import Band
from abcore.inference.rules import standing
from abcore.metrics.kinds import kind_of
from abcore.plans.metric import Metric
from abcore.views.charts import style
from abcore.views.colours import TONES, faded
from abcore.views.naming import effect_of


def forest(
    rows: Sequence[tuple[str, Band]], metric: Metric, *, look: int, as_lift: bool, title: str
) -> Any:
    chart = style.figure(title, "", 110 + 52 * len(rows))
    for y, (_, band) in enumerate(rows):
        _add_bar(chart, y, band, metric, look=look, as_lift=as_lift)
    chart.add_vline(x=0, line=style.ZERO_LINE)
    drawn = np.array([0, *(x for trace in chart.data for x in trace.x if x is not None)])
    if pad := 0.15 * np.ptp(drawn):
        chart.update_xaxes(**style.spanning([drawn.min() - pad, drawn.max() + pad]))
    chart.update_xaxes(showgrid=True, ticksuffix=style.units(kind_of(metric), as_lift=as_lift)[1])
    chart.update_yaxes(
        tickvals=list(range(len(rows))),
        ticktext=[style.plain(name, 32) for name, _ in rows],
        range=[len(rows) - 0.5, -0.8],
        showgrid=False,
    )
    return chart.update_layout(showlegend=False)


def _add_bar(chart: Any, y: int, band: Band, metric: Metric, *, look: int, as_lift: bool) -> None:
    kind, found, at = kind_of(metric), standing([band], metric), look - 1
    word, tint = "unclear", TONES["open"]
    if found.better[0, at]:
        word, tint = "better", TONES["good"]
    elif found.worse[0, at]:
        word, tint = "worse", TONES["bad"]
    scale, _ = style.units(kind, as_lift=as_lift)
    estimate, low, high = (scale * series[at] for series in band.figures(as_lift=as_lift))
    effect = effect_of(band, look, kind, as_lift=as_lift)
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
        text=[f"{effect}: {word}" if effect.band else f"{effect}, no band"],
        textposition="top center",
        hoverinfo="skip",
        cliponaxis=False,
    )
