"""The charts behind the main one: arms, methods, ages, traffic and Theorem 20's radius."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from abcore.analysis.breakdowns import by_age
from abcore.analysis.bridge import Step
from abcore.analysis.evaluation import Analysis
from abcore.analysis.paper import CohortTests
from abcore.core.arrays import divide
from abcore.core.timeline import Timeline
from abcore.report.charts import style
from abcore.report.charts.band import forest
from abcore.report.diagnostics import changes_in_lift
from abcore.report.naming import Unit, metric_name, unit_noun
from abcore.report.palette import GREY, MAIN, colour, faded, settled_range

_ESTIMATE_SIZE = "Size of the estimate"


def arms_chart(analysis: Analysis) -> Any:
    """Draw each arm's own level. With one look, the arms stand side by side."""
    bands, looks = analysis.primary.observed_bands, analysis.timeline.count
    sides = {analysis.control: (next(iter(bands.values())), 0)}
    sides |= {arm: (band, 1) for arm, band in bands.items()}
    unit = Unit.of(analysis.primary.metric)
    scale, suffix = style.units(unit, as_lift=unit.is_share)
    chart = style.figure("", style.plain(metric_name(analysis), 45), 340)
    drawn = []
    for place, (arm, (band, side)) in enumerate(sides.items()):
        mean, low, high = (scale * each[side] for each in (band.contrast.mean, *band.arm_ends))
        x, mode = (np.arange(1, looks + 1), "lines") if looks > 1 else ([place + 1], "markers")
        tint = colour(place - 1) if place else GREY
        name = style.plain(analysis.arms[arm], 30)
        style.add_ribbon(chart, x, low, high, name="", tint=tint, opacity=0.14)
        style.add_line(chart, x, mean, name, tint, mode=mode, hoverinfo="y+name")
        drawn += [low, high, mean]
    if looks > 1:
        style.look_axis(chart, analysis.timeline, looks)
    else:
        chart.update_xaxes(
            tickvals=list(range(1, len(sides) + 1)),
            ticktext=[style.plain(analysis.arms[arm], 20) for arm in sides],
            range=[0.5, len(sides) + 0.5],
        )
    return chart.update_yaxes(ticksuffix=suffix, **style.spanning(settled_range(*drawn)))


def bridge_chart(steps: Sequence[Step], arm: str) -> Any:
    """Draw the lift of a plain pivot, what each step adds to it, and abcore's lift."""
    changes = [100 * each for each in changes_in_lift(steps, arm)]
    waterfall = go.Waterfall(
        orientation="h",
        y=[*(step.title for step in steps), "abcore's figure"],
        x=[*changes, 0],
        measure=["absolute", *["relative"] * (len(steps) - 1), "total"],
        increasing={"marker": {"color": colour(2)}},
        decreasing={"marker": {"color": colour(3)}},
        totals={"marker": {"color": MAIN}},
        connector={"line": {"color": GREY, "width": 1}},
        hoverinfo="skip",
    )
    chart = style.figure("Lift", "", 110 + 38 * len(steps)).add_trace(waterfall)
    chart.update_xaxes(ticksuffix="%", showgrid=True, zeroline=True, zerolinecolor=GREY)
    return chart.update_yaxes(autorange="reversed", showgrid=False)


def methods_chart(by_method: Sequence[Analysis], arm: int) -> Any:
    """A method shows a difference once its half-width falls below the size of the estimate."""
    first = by_method[0]
    bands = [(each.method.title, each.primary.bands[arm]) for each in by_method]
    if first.timeline.count == 1:
        return forest(bands, first.plan.primary, look=1, as_lift=False, title="Difference")
    scale, suffix = style.units(Unit.of(first.primary.metric))
    chart = style.figure("", "Half-width of the confidence interval", 360)
    x = np.arange(1, first.timeline.count + 1)
    for index, (name, band) in enumerate(bands):
        mode = "lines" if np.isfinite(band.half).sum() > 1 else "markers"
        style.add_line(chart, x, scale * band.half, name, colour(index), mode=mode, marker_size=9)
    size = scale * np.abs(first.primary.bands[arm].estimate)
    style.add_line(chart, x, size, _ESTIMATE_SIZE, GREY, line_width=3, line_dash="dot")
    style.look_axis(chart, first.timeline, len(x))
    halves = [scale * band.half for _, band in bands]
    _, top = settled_range(*halves, size, always=[0]) or [0, 1]
    chart.update_yaxes(ticksuffix=suffix, **style.spanning([0, top]))
    return chart.update_traces(hoverinfo="y+name")


def age_chart(analysis: Analysis, arm: int) -> Any:
    scale, suffix = style.units(Unit.of(analysis.primary.metric))
    estimate, low, high = scale * np.stack(by_age(analysis)[arm].figures(as_lift=False))
    x, noun = np.arange(1, len(estimate) + 1), analysis.timeline.noun
    chart = style.figure("", f"Difference in that {noun}", 340)
    style.add_ribbon(chart, x, low, high, name="Confidence band, for all ages at once", tint=MAIN)
    style.add_line(chart, x, estimate, "Estimate", MAIN, mode="lines+markers")
    style.add_rule(chart, style.ZERO_LINE, y=0)
    style.look_axis(chart, Timeline("period", 1, len(x)), len(x))
    chart.update_xaxes(title=f"{noun.capitalize()}s since exposure (1 is the {noun} of exposure)")
    # Here it is the last ages that have few users and wide bands.
    span = settled_range(low[::-1], high[::-1], estimate[::-1], always=[0])
    return chart.update_yaxes(ticksuffix=suffix, **style.spanning(span))


def radius_chart(tests: CohortTests) -> Any:
    timeline = tests.adaptive.timeline
    x = np.arange(1, timeline.count + 1)
    chart = style.figure("", f"Per user and {timeline.noun}", 340)
    terms = [
        ("Floor: users differ, and time does not help", tests.floor, 0.65),
        ("Noise: shrinks with time", tests.noise, 0.25),
    ]
    for name, values, opacity in terms:
        chart.add_bar(x=x, y=style.listed(values), name=name, marker_color=faded(MAIN, opacity))
    style.add_line(
        chart, x, tests.observed, _ESTIMATE_SIZE, colour(1), mode="lines+markers", line_width=2.5
    )
    style.look_axis(chart, timeline, len(x))
    chart.update_xaxes(range=[0.4, len(x) + 0.6])
    return chart.update_layout(barmode="stack").update_traces(hoverinfo="y+name")


def has_arrivals(analysis: Analysis) -> bool:
    return not analysis.primary.statistics.is_fixed_cohort


def shares_chart(analysis: Analysis) -> Any:
    """Stacked, with the control on top, so that a ramp is seen to rise."""
    timeline, noun = analysis.timeline, unit_noun(analysis)
    new = np.maximum(np.diff(analysis.primary.statistics.entered, prepend=0), 0)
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
