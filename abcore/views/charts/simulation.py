"""Charts of simulated runs."""

from typing import Any

import numpy as np

from abcore.plans.metric import Metric
from abcore.simulation.runner import Simulated, Tried
from abcore.simulation.single import BanditRun
from abcore.views.charts import style
from abcore.views.charts.band import BandChart
from abcore.views.colours import TONES, colour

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
        name=f"{run.bandit.name} band",
        ended=run.timeline.count,
    )
