"""The check's curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from abcore.simulation.outcomes import Endings
from abcore.simulation.resplit import Checked
from abcore.views.charts import style
from abcore.views.check import named_tests
from abcore.views.colours import colour


def false_winners_chart(checked: Checked) -> Any:
    chart = _curves(checked, named_tests(checked), "Splits with a false winner")
    style.add_mark(chart, checked.alpha, "alpha")
    return chart


def found_chart(checked: Checked) -> Any:
    name = f"This plan, with a {checked.request.lift} improvement"
    chart = _curves(checked, {name: checked.trials.lifted}, "Splits that found it")
    style.add_mark(chart, 0.8, "80%", "top left")
    return chart.update_yaxes(range=[0, 1.03])


def _curves(checked: Checked, curves: Mapping[str, Endings], title: str) -> Any:
    chart = style.figure("", title, 340)
    looks = np.arange(1, checked.timeline.count + 1)
    mode = "lines" if len(looks) > 1 else "markers"
    for index, (name, endings) in enumerate(curves.items()):
        shares, width = checked.by_look(endings), 2 if index else 3.5
        style.add_line(chart, looks, shares, name, colour(index), mode=mode, line_width=width)
    style.look_axis(chart, checked.timeline, len(looks))
    chart.update_yaxes(tickformat=".0%", rangemode="tozero")
    return chart.update_traces(hoverinfo="y+name").update_layout(showlegend=True)
