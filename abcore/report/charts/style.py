"""What every figure shares."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from abcore.core.formatting import finite
from abcore.core.timeline import Timeline
from abcore.report.naming import Unit
from abcore.report.palette import GREY, TONES, faded

ZERO_LINE = {"color": GREY, "width": 1.2}
MARGIN_LINE = {"color": TONES["alert"], "width": 1.2, "dash": "dashdot"}
_TICK_STEPS = (1, 2, 4, 7, 14, 28, 56, 112, 168, 336, 10**6)
_MOST_TICKS = 8


def short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def plain(text: str, most: int = 60) -> str:
    """Users' text for Plotly, which would render its tags and fill in its templates."""
    return html.escape(short(text, most), quote=False).replace("%{", "%\u200b{")


def units(unit: Unit, *, as_lift: bool = False) -> tuple[int, str]:
    """The factor on a difference or a lift, and the suffix of its axis."""
    if as_lift:
        return 100, "%"
    return (100, " pt") if unit.is_share else (1, (unit.before and f" {unit.before}") or unit.after)


def versus(arm: str, control: str, *, as_lift: bool) -> str:
    """Give the title of an axis that compares an arm with the control."""
    return f"{'Lift' if as_lift else 'Difference'}: {plain(arm, 20)} vs {plain(control, 20)}"


def figure(x_title: str, y_title: str, height: int = 400) -> Any:
    axis = {"gridcolor": faded(GREY, 0.18), "zeroline": False, "automargin": True}
    legend = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"}
    return go.Figure(
        layout={
            "height": height,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": legend,
            "xaxis": axis | {"title": x_title, "showgrid": False},
            "yaxis": axis | {"title": y_title},
            "hovermode": "closest",
            "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": GREY, "activecolor": GREY},
            "plot_bgcolor": "rgba(0,0,0,0)",
            "paper_bgcolor": "rgba(0,0,0,0)",
        }
    )


def spanning(ends: list[float] | None) -> dict[str, Any]:
    """Give an axis's range in the form that a double click also takes a viewer back to."""
    return {"autorangeoptions": {"minallowed": ends[0], "maxallowed": ends[1]}} if ends else {}


def look_axis(chart: Any, timeline: Timeline, looks: int) -> None:
    """Looks are numbers with labels: a date axis could shift by a day in the viewer's time zone."""
    step = next(step for step in _TICK_STEPS if looks / step <= _MOST_TICKS)
    ticks = list(range(1, looks + 1, step))
    pad = max(0.02 * looks, 0.3)
    axis = chart.layout.xaxis  # Setting its properties is far quicker than `update_xaxes`.
    axis.tickvals, axis.ticktext = ticks, [_tick_label(timeline, look) for look in ticks]
    axis.title.text = "" if timeline.is_dated else timeline.noun.capitalize()
    axis.autorangeoptions = spanning([1 - pad, looks + pad])["autorangeoptions"]


def _tick_label(timeline: Timeline, look: int) -> str:
    if not timeline.is_dated:
        return str(timeline.label(look) or look)
    start = timeline.start(look)
    day = f"{start.day} {start:%b}"
    return f"{day} {start:%H}h" if timeline.grain == "hour" else day


def listed(values: Iterable[float]) -> list[float | None]:
    return [finite(value) for value in values]


def add_line(chart: Any, x: Any, y: Any, name: str, tint: str, **trace: Any) -> None:
    """`trace` may set any more of Plotly's properties, such as `line_width`."""
    chart.add_scatter(x=x, y=listed(y), name=name, line_color=tint, **({"mode": "lines"} | trace))


def add_rule(chart: Any, line: dict[str, Any], *, x: float | None = None, y: float = 0) -> None:
    """Draw a line right across, at `x` or else at `y`. Plotly's `add_vline` takes far longer."""
    if x is None:
        chart.add_shape(type="line", line=line, xref="x domain", x0=0, x1=1, yref="y", y0=y, y1=y)
    else:
        chart.add_shape(type="line", line=line, xref="x", x0=x, x1=x, yref="y domain", y0=0, y1=1)


def add_mark(chart: Any, y: float, label: str, position: str = "top right") -> None:
    """A dotted level to read the curves against."""
    line = {"color": GREY, "dash": "dot"}
    chart.add_hline(y=y, line=line, annotation_text=label, annotation_position=position)


def add_ribbon(
    chart: Any, x: Any, low: Any, high: Any, *, name: str, tint: str, opacity: float = 0.2
) -> None:
    """A filled band, broken wherever it is absent. A stretch of one look becomes a bar."""
    is_present = np.isfinite(low) & np.isfinite(high)
    stretches = np.flatnonzero(np.diff(np.r_[0, is_present, 0])).reshape(-1, 2)
    xs: list[float | None] = []
    ys: list[float | None] = []
    for start, end in stretches:
        part = np.arange(start, end)
        across = np.asarray(x, float)[part]
        if len(part) == 1:
            part, across = part.repeat(2), across + np.array([-0.08, 0.08])
        xs += [*across, *across[::-1], None]
        ys += [*high[part], *low[part][::-1], None]
    chart.add_scatter(
        x=xs,
        y=ys,
        fill="toself",
        fillcolor=faded(tint, opacity),
        line={"width": 1, "color": faded(tint, min(2.5 * opacity, 1))},
        mode="lines",
        name=name,
        hoverinfo="skip",
        showlegend=bool(name),
    )
