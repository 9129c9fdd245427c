"""The charts of an A/A test, a power analysis and a simulation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from abcore.analysis.planning import PowerAnalysis
from abcore.config.metric import Metric
from abcore.report.aa_test import named_tests
from abcore.report.charts import style
from abcore.report.charts.band import BandChart
from abcore.report.palette import TONES, colour
from abcore.report.power import effect_title, speaks_in_lifts
from abcore.simulation.aa_test import AATest
from abcore.simulation.bandits import BanditRun
from abcore.simulation.outcomes import Endings
from abcore.simulation.runner import Simulated, Tried


def false_winners_chart(checked: AATest) -> Any:
    chart = _curves(checked, named_tests(checked), "Splits with a false winner")
    style.add_mark(chart, checked.alpha, "alpha")
    return chart


def found_chart(checked: AATest) -> Any:
    name = f"This plan, with a {checked.request.lift} improvement"
    chart = _curves(checked, {name: checked.trials.lifted}, "Splits that found it")
    style.add_mark(chart, 0.8, "80%", "top left")
    return chart.update_yaxes(range=[0, 1.03])


def _curves(checked: AATest, curves: Mapping[str, Endings], title: str) -> Any:
    chart = style.figure("", title, 340)
    looks = np.arange(1, checked.timeline.count + 1)
    mode = "lines" if len(looks) > 1 else "markers"
    for index, (name, endings) in enumerate(curves.items()):
        shares, width = checked.by_look(endings), 2 if index else 3.5
        style.add_line(chart, looks, shares, name, colour(index), mode=mode, line_width=width)
    style.look_axis(chart, checked.timeline, len(looks))
    chart.update_yaxes(tickformat=".0%", rangemode="tozero")
    return chart.update_traces(hoverinfo="y+name").update_layout(showlegend=True)


def power_chart(planned: PowerAnalysis) -> Any:
    chart = style.figure("Day", "Chance of having found the effect", 360)
    days = list(range(1, planned.request.compared_days + 1))
    for index, plan in enumerate(planned.methods):  # Plotly adds markers to a short line itself.
        style.add_line(chart, days, plan.power_by_day, plan.method.title, colour(index), mode=None)
    style.add_mark(chart, planned.request.power, "wanted power", "top left")
    return chart.update_yaxes(range=[0, 1.02], tickformat=".0%")


def effect_chart(planned: PowerAnalysis) -> Any:
    chart = style.figure("Days planned", effect_title(planned), 360)
    unit = 1.0
    if speaks_in_lifts(planned):
        unit = abs(planned.request.baseline or 1)
        chart.update_yaxes(tickformat=".0%")
    for index, plan in enumerate(planned.methods):
        days, effects = list(plan.effect_by_days), [e / unit for e in plan.effect_by_days.values()]
        style.add_line(chart, days, effects, plan.method.title, colour(index), mode="lines+markers")
    style.add_mark(chart, planned.request.absolute_effect / unit, "your effect", "bottom left")
    return chart.update_yaxes(rangemode="tozero")


_LOG_AXIS_ABOVE = 200


def _time_axis(last: int) -> dict[str, Any]:
    if last <= _LOG_AXIS_ABOVE:
        return {}
    ticks = [step * 10**power for power in range(7) for step in (1, 3)]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:,}" for tick in ticks]}


def times_chart(simulated: Simulated) -> Any:
    chart = style.figure("Decision time", "", 130 + 55 * len(simulated.tried))
    shares = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}
    for index, tried in enumerate(simulated.tried):
        box = {name: [np.quantile(tried.endings.time, share)] for name, share in shares.items()}
        chart.add_box(y=[index], orientation="h", marker_color=colour(index), name="", **box)
    names = [tried.contestant.name for tried in simulated.tried]
    ticks = list(range(len(names)))
    chart.update_yaxes(tickvals=ticks, ticktext=names, autorange="reversed", showgrid=False)
    chart.update_xaxes(_time_axis(simulated.spec.world.periods), showgrid=True)
    return chart.update_layout(showlegend=False)


def winners_chart(simulated: Simulated) -> Any:
    """The share of runs that have named a winner by each time."""
    has_effect = simulated.spec.world.has_effect
    last = max(int(tried.endings.time.max()) for tried in simulated.tried)
    times = np.unique(np.geomspace(1, last, 300).round().astype(int))
    chart = style.figure(
        "Period", "Runs decided" if has_effect else "Runs with a false winner", 360
    )
    for index, tried in enumerate(simulated.tried):
        shares = tried.endings.decided_by(times)
        style.add_line(chart, times, shares, tried.contestant.name, colour(index))
    if not has_effect:
        if simulated.z_tests:
            shares, name = simulated.z_tests.decided_by(times), "Daily z-test (not valid)"
            style.add_line(chart, times, shares, name, TONES["bad"], line_width=3)
        style.add_mark(chart, simulated.spec.alpha, "alpha")
    chart.update_yaxes(tickformat=".0%", rangemode="tozero")
    return chart.update_xaxes(_time_axis(last)).update_layout(showlegend=True)


def tradeoff_chart(simulated: Simulated) -> Any:
    chart = style.figure("Mean decision time", "Mean regret", 400)
    for index, (policy, name) in enumerate([("ucb", "UCB, by exploration factor"), ("etc", "ETC")]):
        group = [tried for tried in simulated.tried if tried.contestant.strategy.policy == policy]
        regrets = [tried.figures["mean_regret"] for tried in group]
        chart.add_scatter(
            x=[tried.figures["mean_time"].value for tried in group],
            y=[regret.value for regret in regrets],
            error_y={"array": [regret.error or 0 for regret in regrets], "thickness": 1},
            text=[_point_label(tried) for tried in group],
            textposition="top right",
            cliponaxis=False,
            mode="lines+markers+text",
            marker={"size": 10},
            line={"color": colour(index)},
            name=name,
        )
    chart.update_xaxes(_time_axis(simulated.spec.world.periods), showgrid=True)
    return chart.update_yaxes(rangemode="tozero")


def _point_label(tried: Tried) -> str:
    factor = tried.contestant.strategy.exploration
    label = "ETC" if factor is None else f"{factor:g}".replace("inf", "∞")
    undecided = tried.figures["undecided_rate"].value
    return f"{label} ({undecided:.0%} undecided)" if undecided >= 0.01 else label


def run_chart(run: BanditRun) -> BandChart:
    control, arm = run.bandit.sampler.arms
    return BandChart(
        band=run.band,
        timeline=run.timeline,
        metric=Metric(kind="mean"),
        arm=arm,
        control=control,
        name=f"{run.bandit.name}'s confidence band",
        ended=run.timeline.count,
    )
