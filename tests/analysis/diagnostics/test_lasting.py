"""The doubts on whether a win will last."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.stats.fading import fading_effects
from tests.support.results import codes, facts
from tests.support.shops import Shop, runs_of
from tests.support.simulated import daily_summaries

BY_DAY = {"counts": "by-period", "horizon": 28, "lower_is_better": False}
NOVELTY = Shop(users=300, lift=0.4, half_life=3)
STEADY = {
    "users who stay": Shop(users=300, lift=0.2),
    "a pool": Shop(users=5000, who="pool", lift=0.2),
    "a ramp": Shop(users=300, lift=0.3, shares=(0.1,) * 10 + (0.5,)),
    "skewed baskets": Shop(users=300, lift=0.5, skew=1.0),
}


@pytest.mark.slow
def test_four_in_five_fading_effects_are_in_doubt():
    flagged = [
        "effect_fades" in run.analysis(horizon=28).doubts for run in runs_of(NOVELTY, 28, 200)
    ]
    print(np.mean(flagged))
    assert np.mean(flagged) >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", STEADY)
def test_under_two_in_a_hundred_steady_effects_are_ever_said_to_fade(name):
    """A run counts if any of its daily looks would have said so."""
    flagged = []
    for run in runs_of(STEADY[name], 28, 250):
        statistics = run.analysis(horizon=28).primary.statistics
        flagged.append(any(fading_effects(statistics, 0, look) for look in range(8, 29)))
    print(name, np.mean(flagged))
    assert np.mean(flagged) < 0.02


def test_a_novelty_effect_has_no_worth_and_its_later_lift_is_the_one_to_expect():
    log = replace(NOVELTY, lift=0.8, half_life=1.5).draw(np.random.default_rng(0), 28).log()
    result = abcore.analyze(log, value="revenue", horizon=28)
    comparison = result.to_dict()["comparisons"][0]
    assert (result.verdict.outcome, result.verdict.doubts) == ("ship", ["effect_fades"])
    assert result.to_dict()["worth"] is None
    assert comparison["looks"][-1]["lift"] > 0.15
    assert abs(comparison["expected_lift"]) < 0.05
    delay = facts(result, "effect_fades")["week"]
    assert abcore.analyze(log, value="revenue", horizon=28, delay=delay).verdict.outcome != "ship"


def test_a_gain_that_only_comes_sooner_for_users_who_act_once_is_no_fading():
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=8000)
    days = rng.exponential(np.where(arm, 6, 9)).astype(int)
    entered = pd.DataFrame({"user_id": range(8000), "variant": arm, "day": 0, "converted": 0})
    log = pd.concat([entered, entered.assign(day=days, converted=1)[days < 21]])
    assert "effect_fades" not in codes(abcore.analyze(log))


def test_a_win_is_in_doubt_until_the_data_cover_a_week_of_a_longer_plan():
    def doubts(days, **plan):
        return abcore.analyze(daily_summaries([0.5] * days), **BY_DAY | plan).verdict.doubts

    assert doubts(6) == ["early_verdict"]
    assert doubts(7) == doubts(3, horizon=3) == []
    assert doubts(6, lower_is_better=True) == []  # Harm is a reason to stop at once.


def test_a_win_whose_estimate_has_crossed_zero_is_in_doubt():
    shrunk, crossed = (
        abcore.analyze(daily_summaries([0.6] + [later] * 13), **BY_DAY) for later in (-0.04, -0.06)
    )
    assert (shrunk.verdict.outcome, shrunk.verdict.doubts) == ("ship", [])
    assert (crossed.verdict.outcome, crossed.verdict.doubts) == ("ship", ["estimate_crossed"])


def test_a_winner_stays_clear_when_only_the_multiplier_has_grown():
    gaps = [0.047] * 28
    result = abcore.analyze(daily_summaries([*gaps, 0.047]), **BY_DAY)
    assert result.to_dict()["comparisons"][0]["looks"][-1]["low"] < 0
    assert (result.verdict.outcome, result.verdict.still_supported) == ("ship", True)
    assert not abcore.analyze(daily_summaries([*gaps, -0.4]), **BY_DAY).verdict.still_supported


@pytest.mark.parametrize(("later", "doubts"), [(0.75, ["effect_fades"]), (1, [])])
def test_no_worse_is_in_doubt_if_only_the_first_week_makes_it_so(later, doubts):
    log = Shop(users=600).draw(np.random.default_rng(0), 28).log()
    is_first_week = log.date < log.groupby("user_id").date.transform("min") + pd.Timedelta(days=7)
    log["revenue"] *= np.where(log.variant == "B", np.where(is_first_week, 1.6, later), 1)
    result = abcore.analyze(log, value="revenue", horizon=28, goal="no-worse", margin="15%")
    assert (result.verdict.outcome, result.verdict.doubts) == ("ship", doubts)
    assert "effect_fades" in codes(result)
