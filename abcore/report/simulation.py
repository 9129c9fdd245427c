"""Simulated runs in words and rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from abcore.config.spec import Spec
from abcore.core.formatting import ABSENT, counted, finite, level, number, percent
from abcore.report import text
from abcore.report.data import SCHEMA
from abcore.report.naming import Row, Words
from abcore.simulation.bandits import BanditRun
from abcore.simulation.outcomes import Cost
from abcore.simulation.runner import Contestant, Figure, Simulated, Tried
from abcore.stats.stopping import Outcome

_FOOTNOTE = (
    "± is one Monte Carlo standard error. An undecided run counts with its last period. Regret "
    "is the gap times the users in worse variants, and in a static world times the periods too."
)
_ON_BOUNDS = "Bounds invert the radius numerically."
_POLICIES = {
    "etc": ("Explore, then commit", "gives users to the two variants in turn until it is sure"),
    "ucb": (
        "Upper confidence bound",
        "gives each user to the variant that could be best, and explores more with a larger number",
    ),
}
_COMPARABLE = 0.9
"""A mean time or regret is a decision's only if this share of the runs reached a right one."""
_NOT_COMPARED = "Times and regrets are not compared, since an undecided run only seems cheap."
_BEYOND_CHANCE = 2
"""Two figures differ beyond chance if they are this many standard errors apart."""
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
        row["Wrong variant"] = _rate(figures["wrong_rate"])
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
    return f"{counted(spec.runs, 'simulated run')}: {_world(spec)}.{_on_the_split(spec)}"


def _on_the_split(spec: Spec) -> str:
    has_policy = any(each.policy in _POLICIES for each in spec.strategy)
    if has_policy and (spec.world.split or spec.world.split_from):
        return (
            " ETC and UCB choose each user's variant themselves, so they ignore the world's split."
        )
    return ""


def _world(spec: Spec) -> str:
    world = spec.world
    means = ", ".join(f"{arm} {mean:g}" for arm, mean in world.means)
    ramp = ", with shares that change" if world.split_from else ""
    return f"{world.population} population{ramp}, {world.outcome} outcome, means {means}"


def world_words(spec: Spec) -> str:
    means = " and ".join(f"{mean:g} in {arm}" for arm, mean in spec.world.means)
    return f"The true means are {means}.{_on_the_split(spec)}"


def cuts(asked: Spec, run: Spec) -> str:
    """Say how a spec was made smaller for a chart. The text is empty if it was not."""
    said = []
    if run.world.periods < asked.world.periods:
        said.append(
            f"Runs end at period {run.world.periods:,} here, not {asked.world.periods:,}, since "
            "with no effect a policy hardly ever stops."
        )
    if run.runs < asked.runs:
        said.append(f"To save time it has {run.runs:,} runs, not {asked.runs:,}.")
    return " ".join(said)


def full_name(contestant: Contestant) -> str:
    spelt_out = _POLICIES.get(contestant.strategy.policy)
    return f"{spelt_out[0]} ({contestant.name})" if spelt_out else contestant.name


def how_it_works(contestant: Contestant) -> str:
    spelt_out = _POLICIES.get(contestant.strategy.policy)
    return (
        f"{spelt_out[0]} ({contestant.strategy.policy.upper()}) {spelt_out[1]}."
        if spelt_out
        else ""
    )


def which_did_better(simulated: Simulated) -> str:
    tried = simulated.tried
    if not simulated.spec.world.has_effect:
        allowed = level(simulated.spec.alpha)
        over = [
            each for each in tried if _exceeds(each.figures["winner_rate"], simulated.spec.alpha)
        ]
        if not over:
            return f"No strategy named false winners clearly more often than the {allowed} allowed."
        return f"Over the {allowed} of false winners allowed: {_names(over)}."
    decisive = [each for each in tried if each.right_rate >= _COMPARABLE]
    said = [
        _how_it_ended(each) for each in tried if each.right_rate < _COMPARABLE or len(decisive) == 1
    ]
    if len(decisive) > 1:
        soonest = _best(decisive, "mean_time", "decided soonest")
        cheapest = _best(decisive, "mean_regret", "lost least on the way")
        ranking = f"{soonest}. {cheapest}."
        if said:
            share = level(_COMPARABLE)
            ranking = f"Of those that were right in {share} of the runs or more, {ranking}"
        said.insert(0, ranking)
    elif len(tried) > 1:
        said.append(_NOT_COMPARED)
    if any(each.ran_out_rate > 1 - _COMPARABLE for each in tried):
        periods = simulated.spec.world.periods
        has_split = any(each.contestant.strategy.policy == "split" for each in tried)
        users = ", or add users" if has_split else ""
        said.append(f"For more runs to decide, raise the periods above {periods:,}{users}.")
    return " ".join(said)


def _how_it_ended(tried: Tried) -> str:
    said = (
        f"{tried.contestant.name} named a right variant in {percent(tried.right_rate)} of the runs"
    )
    if tried.right_rate >= _COMPARABLE:
        return f"{said}, and took {number(tried.figures['mean_time'].value)} periods on average."
    others = {
        "a wrong one": tried.figures["wrong_rate"].value,
        "gave up": tried.gave_up_rate,
        "ran out of periods": tried.ran_out_rate,
    }
    ends = [f"{how} in {percent(share)}" for how, share in others.items() if share >= 0.005]
    return ", ".join([said, *ends[:-1]]) + "".join(f" and {last}" for last in ends[-1:]) + "."


def _exceeds(figure: Figure, value: float) -> bool:
    return figure.value - _BEYOND_CHANCE * (figure.error or 0) > value


def _best(tried: Sequence[Tried], name: str, words: str) -> str:
    """List the best strategy, with any that chance cannot tell from it."""
    best = min(tried, key=lambda each: each.figures[name].value)
    lowest = best.figures[name]

    def is_level(each: Tried) -> bool:
        error = math.hypot(each.figures[name].error or 0, lowest.error or 0)
        return each is not best and not _exceeds(
            Figure(each.figures[name].value, error), lowest.value
        )

    unit = "periods" if name == "mean_time" else "in regret"
    level_with = [each for each in tried if is_level(each)]
    figure = f"{number(lowest.value)} {unit} on average"
    if level_with:
        names = _names([best, *level_with])
        return f"{names} {words}, too close to tell apart, at about {figure}"
    return f"{full_name(best.contestant)} {words}, at {figure}"


def _names(tried: Sequence[Tried]) -> str:
    return " and ".join(each.contestant.name for each in tried)


def footnote(simulated: Simulated) -> str:
    said = [*dict.fromkeys(how_it_works(tried.contestant) for tried in simulated.tried), _FOOTNOTE]
    if any(tried.contestant.bound() for tried in simulated.tried):
        said.append(_ON_BOUNDS)
    if any(tried.contestant.asymptote() for tried in simulated.tried):
        said.append(_ON_ASYMPTOTES)
    return " ".join(filter(None, said))


def simulation_text(simulated: Simulated) -> str:
    z_test = ""
    if simulated.z_tests:
        rate = percent(simulated.z_tests.winner_rate)
        z_test = (
            f"A fresh z-test in every period names a winner in {rate} of the fixed split's runs."
        )
    return text.blocks(
        text.paragraph(described(simulated.spec)),
        text.paragraph(which_did_better(simulated)),
        text.table(strategy_rows(simulated)),
        z_test,
        text.paragraph(footnote(simulated)),
    )


def run_words(run: BanditRun, look: int) -> Words:
    """The headline, reason and tone of a single run at one of its looks."""
    control, arm = run.bandit.sampler.arms
    in_control, in_arm = run.band.contrast.users[:, look - 1]
    reason = (
        f"After {counted(in_control + in_arm, run.timeline.noun)}: {in_control:,.0f} in {control}, "
        f"{in_arm:,.0f} in {arm}. Regret so far: {number(run.regret(look))}."
    )
    if look < (run.decision.look or math.inf):
        return "Continue: no winner yet", reason, "open"
    if run.decision.outcome == Outcome.SHIP:
        return f"Stop: ship {arm}", reason, "good"
    if run.decision.outcome == Outcome.KEEP_CONTROL:
        return f"Stop: keep {control}", reason, "bad"
    return "Stop: still undecided", reason, "neutral"
