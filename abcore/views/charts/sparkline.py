"""A card's small chart, as an image that needs no script."""

import base64

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.views import markup
from abcore.views.charts.ranges import settled_range
from abcore.views.naming import has_lift

_WIDTH, _HEIGHT = 300, 64


def sparkline(analysis: Analysis, arm: int) -> str:
    """Draw a card's small chart, as the data URL of an image that needs no script."""
    svg = markup.render("sparkline.svg", width=_WIDTH, height=_HEIGHT, lines=_lines(analysis, arm))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.strip().encode()).decode()


def _lines(analysis: Analysis, arm: int) -> dict[str, list[str]]:
    """The points of each line; none if there is no band yet."""
    band, now = analysis.primary.bands[arm], analysis.current
    figures = np.stack(band.figures(as_lift=has_lift(band, now)))[:, :now]
    figures = figures[:, np.isfinite(figures[1])]
    span = settled_range(*figures, always=[0])
    if not span:
        return {}
    if figures.shape[1] == 1:
        figures = figures.repeat(2, axis=1)
    estimate, low, high = figures
    xs = np.linspace(0, _WIDTH, len(estimate))
    lines = {}
    for name, values in {"estimate": estimate, "low": low, "high": high, "zero": 0 * xs}.items():
        ys = _HEIGHT * (span[1] - values) / (span[1] - span[0])
        lines[name] = [f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)]
    return lines
