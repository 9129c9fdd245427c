"""Simulated runs in words, rows and charts."""

import math
from typing import Any

import numpy as np

from abcore.figures import ABSENT, counted, number, percent
from abcore.options import Measurement
from abcore.options.spec import Spec
from abcore.simulation.bandits import Bandit
from abcore.simulation.runner import Simulated, Tried
from abcore.simulation.single import BanditRun
from abcore.views import style, text
from abcore.views.band_chart import BandChart
from abcore.views.payload import SCHEMA
from abcore.views.tables import Row, finite

FOOTNOTE = (
    "± is one Monte Carlo standard error. An undecided run counts with its last period. "
    "Regret is the gap times the users "
    "in worse arms, and in a static world times the periods too. Bounds invert the radius numerically."
)
ASYMPTOTE_NOTE = (
    "The asymptotic forms hold only as delta tends to 0. They can be 20 times too small, and are no bounds."
)


def _with_error(figure: tuple[float, float | None], *, is_rate: bool = False) -> str:
    value, error = figure
    if is_rate:
        return percent(value) + (f" ± {number(100 * error, digits=1)}" if error else "")
    return number(value) + (f" ± {number(error, digits=1)}" if error else "")


def _pair(pair: tuple[float, float] | None) -> str:
    return " / ".join(number(each) if math.isfinite(each) else "none" for each in pair) if pair else ABSENT


def strategy_rows(simulated: Simulated) -> list[Row]:
    rows = []
    for tried in simulated.tried:
        figures = tried.figures
        rates = (
            {"Named a winner": "winner_rate", "Wrong arm": "wrong_rate"}
            if simulated.has_effect
            else {"False winners": "winner_rate"}
        )
        row = {"Strategy": tried.contestant.name}
        row |= {
            title: _with_error(figures[name], is_rate=True)
            for title, name in (rates | {"Undecided": "undecided_rate"}).items()
        }
        row |= {"Mean time": _with_error(figures["mean_time"]), "Mean regret": _with_error(figures["mean_regret"])}
        bound, asymptote = tried.contestant.bound(), tried.contestant.asymptote()
        rows.append(row | {"Bound: time / regret": _pair(bound), "Asymptotic form": _pair(asymptote)})
    used = [name for name in rows[0] if any(row[name] != ABSENT for row in rows)]
    return [{name: row[name] for name in used} for row in rows]


def strategy_record(tried: Tried) -> dict[str, Any]:
    contestant = tried.contestant
    record: dict[str, Any] = {"name": contestant.name, "policy": contestant.strategy.policy}
    for name, (value, error) in tried.figures.items():
        record |= {name: value, f"{name}_se": error}
    for kind, pair in (("bound", contestant.bound()), ("asymptotic", contestant.asymptote())):
        record |= {f"{kind}_time": pair and finite(pair[0]), f"{kind}_regret": pair and finite(pair[1])}
    delta = contestant.delta if isinstance(contestant, Bandit) else contestant.strategy.delta
    return record | {"median_time": float(np.median(tried.endings.time)), "delta": delta}


def z_test_rate(simulated: Simulated) -> float | None:
    return simulated.z_tests.winner_rate if simulated.z_tests else None


def simulation_payload(simulated: Simulated) -> dict[str, Any]:
    spec, strategies = simulated.spec, [strategy_record(tried) for tried in simulated.tried]
    about = {"schema": SCHEMA, "simulated": True, "seed": spec.seed, "runs": spec.runs, "alpha": spec.alpha}
    return about | {"strategies": strategies, "z_test_winner_rate": z_test_rate(simulated)}


def described(spec: Spec) -> str:
    world = spec.world
    means = ", ".join(f"{arm} {mean:g}" for arm, mean in world.means)
    return (
        f"{counted(spec.runs, 'simulated run')}: {world.population} population, {world.outcome} outcome, means {means}."
    )


def footnote(simulated: Simulated) -> str:
    return FOOTNOTE + (f" {ASYMPTOTE_NOTE}" if any(tried.contestant.asymptote() for tried in simulated.tried) else "")


def simulation_text(simulated: Simulated) -> str:
    rate = z_test_rate(simulated)
    z_test = (
        ""
        if rate is None
        else f"A fresh z-test at every look names a winner in {percent(rate)} of the fixed split's runs."
    )
    return text.blocks(
        [described(simulated.spec), text.table(strategy_rows(simulated)), z_test, text.paragraph(footnote(simulated))]
    )


def _time_axis(last: int) -> dict[str, Any]:
    ticks = [step * 10**power for power in range(7) for step in (1, 3)]
    return {"type": "log", "tickvals": ticks, "ticktext": [f"{tick:,}" for tick in ticks]} if last > 200 else {}


def times_chart(simulated: Simulated) -> Any:
    chart = style.figure("Decision time", "", 130 + 55 * len(simulated.tried))
    for index, tried in enumerate(simulated.tried):
        low, first, median, third, high = (
            [value] for value in np.quantile(tried.endings.time, [0.05, 0.25, 0.5, 0.75, 0.95])
        )
        marker = {"color": style.colour(index)}
        chart.add_box(
            y=[index],
            q1=first,
            median=median,
            q3=third,
            lowerfence=low,
            upperfence=high,
            orientation="h",
            marker=marker,
            name="",
        )
    names = [tried.contestant.name for tried in simulated.tried]
    chart.update_yaxes(tickvals=list(range(len(names))), ticktext=names, autorange="reversed", showgrid=False)
    return chart.update_xaxes(_time_axis(simulated.spec.world.periods), showgrid=True).update_layout(showlegend=False)


def winners_chart(simulated: Simulated) -> Any:
    """The share of runs that have named a winner by each time. With no effect, every one is false."""
    spec, last = simulated.spec, max(int(tried.endings.time.max()) for tried in simulated.tried)
    times = np.unique(np.geomspace(1, last, 300).round().astype(int))
    chart = style.figure("Period", "Runs decided" if simulated.has_effect else "Runs with a false winner", 360)
    for index, tried in enumerate(simulated.tried):
        chart.add_scatter(
            x=times,
            y=tried.endings.decided_by(times),
            mode="lines",
            name=tried.contestant.name,
            line={"color": style.colour(index)},
        )
    if not simulated.has_effect:
        if simulated.z_tests:
            line = {"color": style.TONES["bad"], "width": 3}
            chart.add_scatter(
                x=times, y=simulated.z_tests.decided_by(times), mode="lines", name="Daily z-test (not valid)", line=line
            )
        chart.add_hline(y=spec.alpha, line={"color": style.GREY, "dash": "dot"}, annotation_text="alpha")
    return (
        chart.update_yaxes(tickformat=".0%", rangemode="tozero")
        .update_xaxes(_time_axis(last))
        .update_layout(showlegend=True)
    )


def tradeoff_chart(simulated: Simulated) -> Any:
    chart = style.figure("Mean decision time", "Mean regret", 400)
    for index, policy in enumerate(("ucb", "etc")):
        group = [tried for tried in simulated.tried if tried.contestant.strategy.policy == policy]
        time, regret, undecided = (
            [t.figures[name] for t in group] for name in ("mean_time", "mean_regret", "undecided_rate")
        )
        factors = [tried.contestant.strategy.exploration for tried in group]
        labels = ["ETC" if factor is None else f"{factor:g}".replace("inf", "∞") for factor in factors]
        chart.add_scatter(
            x=[value for value, _ in time],
            y=[value for value, _ in regret],
            error_y={"array": [error or 0 for _, error in regret], "thickness": 1},
            text=[
                label + (f" ({rate:.0%} undecided)" if rate >= 0.01 else "")
                for label, (rate, _) in zip(labels, undecided, strict=True)
            ],
            textposition="top right",
            cliponaxis=False,
            mode="lines+markers+text",
            marker={"size": 10},
            line={"color": style.colour(index)},
            name="ETC" if index else "UCB, by exploration factor",
        )
    return chart.update_xaxes(_time_axis(simulated.spec.world.periods), showgrid=True).update_yaxes(rangemode="tozero")


def run_chart(bandit: Bandit, run: BanditRun) -> BandChart:
    control, arm = bandit.source.arms
    return BandChart(
        run.band, run.timeline, Measurement(metric="mean"), arm, control, f"{bandit.name} band", run.timeline.count
    )


def run_words(bandit: Bandit, run: BanditRun, look: int) -> tuple[str, str, str]:
    """The headline, reason and tone of a single run at one of its looks."""
    (control, arm), users = bandit.source.arms, run.band.pair.users[:, look - 1]
    regret = (bandit.source.means.max() - bandit.source.means) @ users
    reason = (
        f"After {counted(users.sum(), run.timeline.noun)}: {users[0]:,.0f} in {control}, {users[1]:,.0f} in {arm}. "
        f"Regret so far: {number(regret)}."
    )
    if look < (run.decision.look or np.inf):
        return "Continue: no winner yet", reason, "open"
    words = {"ship": (f"Stop: ship {arm}", "good"), "keep_control": (f"Stop: keep {control}", "bad")}
    headline, tone = words.get(run.decision.outcome, ("Stop: still undecided", "neutral"))
    return headline, reason, tone
