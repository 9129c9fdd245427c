"""The charts behind the main one: arms, methods, segments, time since entry, and Theorem 20's radius."""

from typing import Any

import numpy as np

from abcore.analysis.breakdowns import by_age, segments
from abcore.analysis.cohort import CohortTests
from abcore.analysis.judged import Analysis
from abcore.timeline import Timeline
from abcore.views import style
from abcore.views.band_chart import forest
from abcore.views.naming import has_lift, metric_name
from abcore.views.style import GREY, MAIN, plain


def _units(analysis: Analysis, suffix: str) -> tuple[int, str]:
    return (100, suffix) if analysis.options.metric == "conversion" else (1, "")


def arms_chart(analysis: Analysis) -> Any:
    bands, (scale, suffix) = analysis.primary.bands, _units(analysis, "%")
    first = next(iter(bands.values()))
    series = [(analysis.control, first.pair.mean[0], first.arm_halves[0], GREY)]
    series += [(arm, b.pair.mean[1], b.arm_halves[1], style.colour(i)) for i, (arm, b) in enumerate(bands.items())]
    chart = style.figure("", plain(metric_name(analysis.options, analysis.timeline), 45), 340)
    looks, ends = analysis.timeline.count, []
    for place, (arm, mean, half, tint) in enumerate(series):
        x = np.arange(1, looks + 1) + (place if looks == 1 else 0)
        ends += [scale * (mean - half), scale * (mean + half), scale * mean]
        style.add_ribbon(chart, x, ends[-3], ends[-2], "", tint, opacity=0.14, legend=False)
        mode = "lines" if looks > 1 else "markers"
        chart.add_scatter(
            x=x, y=style.listed(ends[-1]), mode=mode, line={"color": tint}, name=plain(analysis.arms[arm], 30)
        )
    if looks > 1:
        style.look_axis(chart, analysis.timeline, looks)
    else:
        names = [plain(analysis.arms[arm], 20) for arm, *_ in series]
        chart.update_xaxes(tickvals=list(range(1, len(series) + 1)), ticktext=names, range=[0.5, len(series) + 0.5])
    return chart.update_yaxes(ticksuffix=suffix, **style.spanning(style.settled_range(*ends))).update_traces(
        hoverinfo="y+name", selector={"fill": None}
    )


def methods_chart(others: list[Analysis], arm: int) -> Any:
    """A method shows a difference once its half-width falls below the size of the estimate."""
    first = others[0]
    if first.timeline.count == 1:
        return forest(
            [(other.method.title, other.primary.bands[arm], 1) for other in others], first.options, False, "Difference"
        )
    scale, suffix = _units(first, " pt")
    chart, x = style.figure("", "Half-width of the band", 360), np.arange(1, first.timeline.count + 1)
    halves = [scale * other.primary.bands[arm].half for other in others]
    for index, (other, half) in enumerate(zip(others, halves, strict=True)):
        mode = "lines" if np.isfinite(half).sum() > 1 else "markers"
        chart.add_scatter(
            x=x,
            y=style.listed(half),
            mode=mode,
            line={"color": style.colour(index)},
            marker={"size": 9},
            name=other.method.title,
        )
    size = scale * np.abs(first.primary.bands[arm].estimate)
    chart.add_scatter(
        x=x,
        y=style.listed(size),
        mode="lines",
        line={"color": GREY, "width": 3, "dash": "dot"},
        name="Size of the estimate",
    )
    style.look_axis(chart, first.timeline, len(x))
    top = (style.settled_range(*halves, size, always=(0,)) or [0, 1])[1]
    return chart.update_yaxes(ticksuffix=suffix, **style.spanning([0, top])).update_traces(hoverinfo="y+name")


def segments_chart(analysis: Analysis, arm: int) -> Any:
    look = analysis.current
    rows = [
        ("All users", analysis.primary.bands[arm], look),
        *((each.name, each.bands[arm], look) for each in segments(analysis)),
    ]
    as_lift = all(has_lift(band, look) or band.closed[look - 1] for _, band, _ in rows)
    versus = f"{plain(analysis.arms[arm], 20)} vs {plain(analysis.arms[analysis.control], 20)}"
    return forest(rows, analysis.options, as_lift, f"{'Lift' if as_lift else 'Difference'}: {versus}")


def age_chart(analysis: Analysis, arm: int) -> Any | None:
    bands = by_age(analysis)
    if not bands:
        return None
    band, (scale, suffix), noun = bands[arm], _units(analysis, " pt"), analysis.timeline.noun
    x = np.arange(1, len(band.estimate) + 1)
    chart = style.figure("", f"Difference in that {noun}", 340)
    style.add_ribbon(chart, x, scale * band.low, scale * band.high, "Band, for all ages at once", MAIN)
    chart.add_scatter(
        x=x, y=style.listed(scale * band.estimate), mode="lines+markers", line={"color": MAIN}, name="Estimate"
    )
    chart.add_hline(y=0, line={"color": GREY, "width": 1.2})
    style.look_axis(chart, Timeline("period", 1, len(x)), len(x))
    chart.update_xaxes(title=f"{noun.capitalize()}s since entry (1 is the {noun} of entry)")
    ends = (scale * each[::-1] for each in (band.low, band.high, band.estimate))
    return chart.update_yaxes(ticksuffix=suffix, **style.spanning(style.settled_range(*ends, always=(0,))))


def radius_chart(tests: CohortTests) -> Any:
    timeline = tests.adaptive.timeline
    x = np.arange(1, timeline.count + 1)
    chart = style.figure("", f"Per user and {timeline.noun}", 340)
    chart.add_bar(
        x=x,
        y=style.listed(tests.floor),
        name="Floor: users differ, and time does not help",
        marker_color=style.faded(MAIN, 0.65),
    )
    chart.add_bar(
        x=x, y=style.listed(tests.noise), name="Noise: shrinks with time", marker_color=style.faded(MAIN, 0.25)
    )
    line = {"color": style.colour(1), "width": 2.5}
    chart.add_scatter(x=x, y=style.listed(tests.observed), mode="lines+markers", line=line, name="Size of the estimate")
    style.look_axis(chart, timeline, len(x))
    return (
        chart.update_layout(barmode="stack").update_xaxes(range=[0.4, len(x) + 0.6]).update_traces(hoverinfo="y+name")
    )
