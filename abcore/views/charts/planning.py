"""The planner's curves."""

from typing import Any

from abcore.planning.planner import Planned
from abcore.views.charts import style
from abcore.views.colours import colour


def power_chart(planned: Planned) -> Any:
    chart = style.figure("Day", "Chance of having found the effect", 360)
    days = list(range(1, planned.request.horizon + 1))
    for index, plan in enumerate(planned.methods):  # Plotly adds markers to a short line itself.
        style.add_line(chart, days, plan.power_by_day, plan.method.title, colour(index), mode=None)
    style.add_mark(chart, planned.request.power, "wanted power", "top left")
    return chart.update_yaxes(range=[0, 1.02], tickformat=".0%")


def effect_chart(planned: Planned) -> Any:
    chart = style.figure("Days planned", "Smallest detectable effect", 360)
    for index, plan in enumerate(planned.methods):
        days, effects = list(plan.effect_by_days), plan.effect_by_days.values()
        style.add_line(chart, days, effects, plan.method.title, colour(index), mode="lines+markers")
    style.add_mark(chart, planned.effect, "your effect", "bottom left")
    return chart.update_yaxes(rangemode="tozero")
