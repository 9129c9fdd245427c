"""Simulated runs in words and rows."""

import math
from typing import Any

import numpy as np

from abcore.base.figures import ABSENT, counted, finite, number, percent
from abcore.plans.spec import Spec
from abcore.simulation.outcomes import Cost
from abcore.simulation.runner import Figure, Simulated, Tried
from abcore.simulation.single import BanditRun
from abcore.views import text
from abcore.views.payload import SCHEMA
from abcore.views.rows import Row

_FOOTNOTE = (
    "± is one Monte Carlo standard error. An undecided run counts with its last period. Regret is "
    "the gap times the users in worse arms, and in a static world times the periods too. Bounds "
    "invert the radius numerically."
)
_ON_ASYMPTOTES = (
    "The asymptotic forms hold only as delta tends to 0. They can be 20 times too small, and are "
    "no bounds."
)


def _rate(figure: Figure) -> str:
    if not figure.error:
        return percent(figure.value)
    return f"{percent(figure.value)} ± {number(100 * figure.error, digits=1)}"


def _amount(figure: Figure) -> str:
    if not figure.error:
        return number(figure.value)
    return f"{number(figure.value)} ± {number(figure.error, digits=1)}"


def _cost(cost: Cost | None) -> str:
    if not cost:
        return ABSENT
    return " / ".join(number(each) if math.isfinite(each) else "none" for each in cost)


def _strategy_row(tried: Tried, *, has_effect: bool) -> Row:
    figures, row = tried.figures, {"Strategy": tried.contestant.name}
    if has_effect:
        row["Named a winner"] = _rate(figures["winner_rate"])
        row["Wrong arm"] = _rate(figures["wrong_rate"])
    else:
        row["False winners"] = _rate(figures["winner_rate"])
    return row | {
        "Undecided": _rate(figures["undecided_rate"]),
        "Mean time": _amount(figures["mean_time"]),
        "Mean regret": _amount(figures["mean_regret"]),
        "Bound: time / regret": _cost(tried.contestant.bound()),
        "Asymptotic form": _cost(tried.contestant.asymptote()),
    }


def strategy_rows(simulated: Simulated) -> list[Row]:
    has_effect = simulated.spec.world.has_effect
    rows = [_strategy_row(tried, has_effect=has_effect) for tried in simulated.tried]
    used = [name for name in rows[0] if any(row[name] != ABSENT for row in rows)]
    return [{name: row[name] for name in used} for row in rows]


def _strategy_figures(tried: Tried) -> dict[str, Any]:
    contestant = tried.contestant
    figures: dict[str, Any] = {"name": contestant.name, "policy": contestant.strategy.policy}
    for name, figure in tried.figures.items():
        figures[name], figures[f"{name}_se"] = figure
    for name, cost in (("bound", contestant.bound()), ("asymptotic", contestant.asymptote())):
        figures[f"{name}_time"] = cost and finite(cost.time)
        figures[f"{name}_regret"] = cost and finite(cost.regret)
    return figures | {
        "median_time": float(np.median(tried.endings.time)),
        "delta": contestant.delta,
    }


def simulation_payload(simulated: Simulated) -> dict[str, Any]:
    spec = simulated.spec
    return {
        "schema": SCHEMA,
        "simulated": True,
        "seed": spec.seed,
        "runs": spec.runs,
        "alpha": spec.alpha,
        "strategies": [_strategy_figures(tried) for tried in simulated.tried],
        "z_test_winner_rate": simulated.z_tests and simulated.z_tests.winner_rate,
    }


def described(spec: Spec) -> str:
    world, runs = spec.world, counted(spec.runs, "simulated run")
    means = ", ".join(f"{arm} {mean:g}" for arm, mean in world.means)
    ramp = ", with shares that change" if world.split_from else ""
    return f"{runs}: {world.population} population{ramp}, {world.outcome} outcome, means {means}."


def footnote(simulated: Simulated) -> str:
    if any(tried.contestant.asymptote() for tried in simulated.tried):
        return f"{_FOOTNOTE} {_ON_ASYMPTOTES}"
    return _FOOTNOTE


def simulation_text(simulated: Simulated) -> str:
    z_test = ""
    if simulated.z_tests:
        rate = percent(simulated.z_tests.winner_rate)
        z_test = f"A fresh z-test at every look names a winner in {rate} of the fixed split's runs."
    return text.blocks(
        described(simulated.spec),
        text.table(strategy_rows(simulated)),
        z_test,
        text.paragraph(footnote(simulated)),
    )


def run_words(run: BanditRun, look: int) -> tuple[str, str, str]:
    """The headline, reason and tone of a single run at one of its looks."""
    control, arm = run.bandit.sampler.arms
    in_control, in_arm = run.band.contrast.users[:, look - 1]
    reason = (
        f"After {counted(in_control + in_arm, run.timeline.noun)}: {in_control:,.0f} in {control}, "
        f"{in_arm:,.0f} in {arm}. Regret so far: {number(run.regret(look))}."
    )
    if look < (run.decision.look or math.inf):
        return "Continue: no winner yet", reason, "open"
    if run.decision.outcome == "ship":
        return f"Stop: ship {arm}", reason, "good"
    if run.decision.outcome == "keep_control":
        return f"Stop: keep {control}", reason, "bad"
    return "Stop: still undecided", reason, "neutral"
