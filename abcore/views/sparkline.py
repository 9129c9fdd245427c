"""A card's small chart, as an image that needs no script."""

import base64

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.views.naming import has_lift
from abcore.views.style import GREY, MAIN, settled_range

_WIDTH, _HEIGHT = 300, 64


def sparkline(analysis: Analysis) -> str:
    band = analysis.primary.bands[analysis.leading_arm]
    low_and_high = band.lift_band if (as_lift := has_lift(band, analysis.current)) else (band.low, band.high)
    ends = np.stack([low_and_high[0], band.lift if as_lift else band.estimate, low_and_high[1]])[:, : analysis.current]
    ends = ends[:, np.isfinite(ends[0])]
    span, shapes = settled_range(*ends, always=(0,)), ""
    if span and ends.size:
        ends = ends.repeat(2, axis=1) if ends.shape[1] == 1 else ends
        x = np.linspace(0, _WIDTH, ends.shape[1])
        low, estimate, high, zero = (
            [f"{a:.1f},{b:.1f}" for a, b in zip(x, _HEIGHT * (span[1] - each) / (span[1] - span[0]), strict=True)]
            for each in (*ends, np.zeros(len(x)))
        )
        shapes = (
            f'<polygon points="{" ".join(high + low[::-1])}" fill="{MAIN}" opacity=".2"/>'
            f'<polyline points="{zero[0]} {zero[-1]}" stroke="{GREY}" stroke-dasharray="3"/>'
            f'<polyline points="{" ".join(estimate)}" fill="none" stroke="{MAIN}" stroke-width="1.8"/>'
        )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'preserveAspectRatio="none">{shapes}</svg>'
    )
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<img class="ab-spark" alt="The band over time, against zero" src="{source}">'
