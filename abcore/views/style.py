"""What every figure shares. The colours read on a light page and on a dark one."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go

from abcore.timeline import Timeline

TONES = {"good": "#2b9348", "bad": "#e03e3e", "alert": "#d97706", "open": "#4c6ef5", "neutral": "#7b8494"}
MAIN, GREY = TONES["open"], TONES["neutral"]
# Green and red are kept for good and bad.
SERIES = (MAIN, "#ae3ec9", "#1098ad", "#b08900", "#d6679a", "#7048e8", "#8d6e63", "#5c940d")


def plain(text: str, most: int = 60) -> str:
    """Users' text for Plotly, which would render its tags and fill in its templates."""
    short = text if len(text) <= most else text[: most - 1] + "…"
    return html.escape(short, quote=False).replace("%{", "%\u200b{")


def colour(index: int) -> str:
    return SERIES[index % len(SERIES)]


def faded(hex_colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def figure(x_title: str, y_title: str, height: int = 400) -> Any:
    axis = {"gridcolor": faded(GREY, 0.18), "zeroline": False, "automargin": True}
    return go.Figure(
        layout={
            "height": height,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
            "xaxis": axis | {"title": x_title, "showgrid": False},
            "yaxis": axis | {"title": y_title},
            "hovermode": "closest",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "paper_bgcolor": "rgba(0,0,0,0)",
        }
    )


def spanning(ends: list[float] | None) -> dict[str, Any]:
    """An axis's range. Given this way, it is also where a double click takes a viewer back to."""
    return {"autorangeoptions": {"minallowed": ends[0], "maxallowed": ends[1]}} if ends else {}


def look_axis(chart: Any, timeline: Timeline, looks: int) -> None:
    """Looks are numbers with written labels: a date axis could shift by a day in the viewer's time zone."""
    step = next(s for s in (1, 2, 4, 7, 14, 28, 56, 112, 168, 336, 10**6) if looks / s <= 8)
    ticks = list(range(1, looks + 1, step))
    if timeline.is_dated:
        starts = [timeline.start(look) for look in ticks]
        labels = [f"{s.day} {s:%b}" + (f" {s:%H}h" if timeline.unit == "hour" else "") for s in starts]
    else:
        labels = [str(timeline.label(look) or look) for look in ticks]
    pad = max(0.02 * looks, 0.3)
    title = "" if timeline.is_dated else timeline.noun.capitalize()
    chart.update_xaxes(tickvals=ticks, ticktext=labels, title=title, **spanning([1 - pad, looks + pad]))


def listed(values: Any) -> list[float | None]:
    return [float(value) if np.isfinite(value) else None for value in values]


def add_ribbon(
    chart: Any, x: Any, low: Any, high: Any, name: str, tint: str, *, opacity: float = 0.2, legend: bool = True
) -> None:
    """A filled band, broken wherever it is absent. A stretch of one look becomes a bar."""
    edges = np.flatnonzero(np.diff(np.r_[0, np.isfinite(low) & np.isfinite(high), 0])).reshape(-1, 2)
    xs: list[float | None] = []
    ys: list[float | None] = []
    for start, end in edges:
        part = np.arange(start, end).repeat(2 if end - start == 1 else 1)
        across = np.asarray(x, float)[part] + ([-0.08, 0.08] if end - start == 1 else 0)
        xs += [*across, *across[::-1], None]
        ys += [*high[part], *low[part][::-1], None]
    line = {"width": 1, "color": faded(tint, min(2.5 * opacity, 1))}
    chart.add_scatter(
        x=xs,
        y=ys,
        fill="toself",
        fillcolor=faded(tint, opacity),
        line=line,
        mode="lines",
        name=name,
        hoverinfo="skip",
        showlegend=legend,
    )


def settled_range(*series: Any, always: tuple[float, ...] = ()) -> list[float] | None:
    """A vertical range set by the later looks, so that wide early bands do not flatten the chart."""
    kept = [values[len(values) // 4 :] for values in (np.asarray(each)[np.isfinite(each)] for each in series)]
    values = np.concatenate([*kept, always])
    if not len(values) or not np.ptp(values):
        return None
    return [float(values.min() - 0.12 * np.ptp(values)), float(values.max() + 0.12 * np.ptp(values))]
