"""Each arm's share of the new users, over time."""

from typing import Any

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.base.arrays import divide
from abcore.views.charts import style
from abcore.views.colours import GREY, colour, faded
from abcore.views.naming import unit_noun


def has_arrivals(analysis: Analysis) -> bool:
    return not analysis.primary.looks.is_fixed_cohort


def shares_chart(analysis: Analysis) -> Any:
    """Stacked, with the control on top, so that a ramp is seen to rise."""
    timeline, noun = analysis.timeline, unit_noun(analysis)
    new = np.maximum(np.diff(analysis.primary.looks.entered, prepend=0), 0)
    shares = 100 * divide(new, new.sum(0))
    x = np.arange(1, timeline.count + 1)
    chart = style.figure("", f"Share of new {noun}s", 300)
    order = [*analysis.primary.bands, analysis.control]
    for place, arm in enumerate(order):
        tint = faded(GREY, 0.35) if arm == analysis.control else faded(colour(place), 0.8)
        name = style.plain(analysis.arms[arm], 30)
        said = [
            f"{timeline.spoken(look)}<br>{name}: {share:.1f}% ({count:,.0f} {noun}s)"
            for look, share, count in zip(x.tolist(), shares[arm], new[arm], strict=True)
        ]
        chart.add_bar(
            x=x,
            y=style.listed(shares[arm]),
            name=name,
            marker={"color": tint, "line_width": 0},
            hovertext=said,
            hoverinfo="text",
        )
    style.look_axis(chart, timeline, timeline.count)
    chart.update_xaxes(range=[0.4, timeline.count + 0.6])
    chart.update_yaxes(range=[0, 100], ticksuffix="%", dtick=25)
    return chart.update_layout(barmode="stack", bargap=0.08 if timeline.count < 100 else 0)
