"""The chance of a winner, giving up, and the dates that are promised."""

import numpy as np
import pandas as pd
import pytest
import scipy

import abcore
from abcore.stats.prior import FLAT, Prior
from tests.support.logs import shop_log
from tests.support.results import analysis_of, is_within, refused
from tests.support.simulated import daily_summaries, judged_runs, strategies

BY_DAY = {"counts": "by-period", "horizon": 28, "lower_is_better": False}
WORLDS = {
    "observed once": ({"population": "iid", "users": 200, "sigma_noise": 1}, 0.08),
    "a fixed cohort": (
        {"population": "static", "users": 500, "sigma_user": 0.3, "sigma_noise": 2},
        0.13,
    ),
    "totals of users who stay": (
        {
            "population": "growing",
            "users": 20,
            "sigma_user": 1,
            "sigma_noise": 2,
            "metric": "total",
        },
        0.32,
    ),
}


def steady(gap, days=16):
    """Every day shows exactly this difference. A day's standard error is 0.1."""
    return daily_summaries(np.full(days, gap))


def chances_and_wins(runs, look, prior=None):
    """Sort the runs that are open at a look by their stated chance, and tell which won later."""
    chances, wins = [], []
    for scored in runs:
        is_better = scored.standing.better[0]
        is_open = ~is_better[:, look - 1]
        chances.append(scored.chance_at(look, prior)[is_open])
        wins.append(is_better[is_open, look:].any(1))
    chance, won = np.concatenate(chances), np.concatenate(wins)
    for low, high in [(0, 0.01), (0.01, 0.3), (0.3, 0.7), (0.7, 1)]:
        own = (low <= chance) & (chance < high)
        assert own.sum() > 100
        yield chance[own], won[own]


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_giving_up_halves_a_test_without_effect_and_costs_little_power(name):
    world, effect = WORLDS[name]
    both = [{"policy": "split"}, {"policy": "split", "futility": "1%"}]

    def run(gap):
        return strategies(world | {"periods": 28, "means": {"A": 1, "B": 1 + gap}}, *both)

    patient, hasty = run(0)
    assert patient["mean_time"] > 27
    assert hasty["mean_time"] <= 16
    assert hasty["winner_rate"] <= patient["winner_rate"]
    assert is_within(hasty["winner_rate"], 1000)
    patient, hasty = run(effect)
    assert 0.75 < patient["winner_rate"] < 0.85
    assert hasty["winner_rate"] >= patient["winner_rate"] - 0.02


@pytest.mark.parametrize("look", [7, 14, 21])
def test_the_chance_for_giving_up_comes_true_where_any_effect_is_as_likely(look):
    """True effects spread far more widely than the data resolve, as a flat prior has it."""
    runs = [
        judged_runs(each, runs=100, seed=seed)
        for seed, each in enumerate(np.linspace(-0.15, 0.25, 41))
    ]
    for chance, won in chances_and_wins(runs, look, FLAT):
        spread = np.sqrt((chance * (1 - chance)).sum())
        assert abs(won.sum() - chance.sum()) < 3 * spread + 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "truth", [Prior.for_plan(0.08), Prior((0.08 / 2,), (1,))], ids=["prior", "D/2"]
)
def test_stated_chances_are_within_ten_points_of_the_share_that_wins(truth):
    """The plan finds D = 0.08. True effects are evenly spaced quantiles of their distribution."""
    grid = np.linspace(-3, 3, 200_001)
    below = scipy.special.ndtr(grid[:, None] / truth.spreads) @ truth.weights
    effects = np.interp((np.arange(100) + 0.5) / 100, below, grid)
    runs = [judged_runs(each, runs=300, seed=seed) for seed, each in enumerate(effects)]
    for look in (7, 14, 21):
        gaps = [chance.mean() - won.mean() for chance, won in chances_and_wins(runs, look)]
        print(look, np.round(gaps, 3))
        assert np.abs(gaps).max() < 0.1
    flat = [chance.mean() - won.mean() for chance, won in chances_and_wins(runs, 7, FLAT)]
    assert max(flat) > 0.1


def test_an_unlikely_win_is_said_from_a_quarter_of_the_plan_on():
    early, due = (abcore.analyze(steady(-0.06, days), **BY_DAY) for days in (6, 7))
    assert early.to_dict()["outlook"]["chance"] < 0.01
    assert early.verdict.outcome == due.verdict.outcome == "continue"
    assert not early._analysis.is_unlikely_to_win
    assert due._analysis.is_unlikely_to_win
    assert due.to_dict()["outlook"]["chance"] < 0.01


def test_the_chance_is_of_the_good_direction():
    rising = abcore.analyze(steady(0.03), **BY_DAY).to_dict()["outlook"]["chance"]
    falling = abcore.analyze(steady(-0.03), **BY_DAY | {"lower_is_better": True})
    against = abcore.analyze(steady(-0.03), **BY_DAY).to_dict()["outlook"]["chance"]
    assert rising > 0.05 > 100 * against
    assert falling.to_dict()["outlook"]["chance"] == pytest.approx(rising)


def test_the_day_of_giving_up_is_the_first_under_the_limit_and_stays():
    data = steady(-0.005, 24)
    day = abcore.analyze(data, futility="1%", **BY_DAY).verdict.look
    patient = analysis_of(data, **BY_DAY)
    assert patient.primary.chance_at(day - 1, FLAT) >= 0.01 > patient.primary.chance_at(day, FLAT)
    verdict = abcore.analyze(steady(-0.005, day), futility="1%", **BY_DAY).verdict
    assert (verdict.action, verdict.outcome, verdict.look) == ("stop", "inconclusive", day)
    assert abcore.analyze(data, futility="1%", min_looks=20, **BY_DAY).verdict.look == 20


def test_a_late_winner_shows_through_giving_up():
    data = daily_summaries([-0.06] * 7 + [0.3] * 10)
    verdict = abcore.analyze(data, futility="1%", **BY_DAY).verdict
    assert (verdict.outcome, verdict.look, verdict.still_supported) == ("inconclusive", 7, False)
    assert (verdict.outcome, verdict.period) == ("inconclusive", "2026-03-08")
    assert verdict.still_supported is False


def test_one_promising_arm_keeps_the_test_going():
    hopeful = steady(0.04).query("arm == 'B'").assign(arm="C")
    data = pd.concat([steady(-0.04), hopeful])
    assert abcore.analyze(data, futility="1%", **BY_DAY).verdict.outcome == "continue"


def test_nothing_is_given_up_before_a_planned_ramp():
    ramp = {"split": "A=1,B=1", "split_from": "2026-03-20:A=1,B=3"}
    result = abcore.analyze(steady(-0.03), futility="1%", **ramp, **BY_DAY)
    assert result.verdict.outcome == "continue"
    assert result.to_dict()["outlook"]["chance"] is None


def test_the_check_gives_up_as_the_plan_does():
    log = shop_log(days=12)
    plan = {"value": "revenue", "horizon": 12, "runs": 200, "lift": "25%"}
    patient, hasty = (abcore.check(log, futility=each, **plan) for each in (None, "40%"))
    assert hasty._checked.trials.lifted.winners < patient._checked.trials.lifted.winners
    assert hasty._checked.trials.z_tests.winners == patient._checked.trials.z_tests.winners


def test_giving_up_needs_a_band_with_an_end():
    with refused("futility_without_end"):
        abcore.analyze(steady(0), futility="1%", method="mixture", **BY_DAY)


@pytest.mark.parametrize("gap", [0, 0.02, 0.035])
@pytest.mark.parametrize("days", [3, 14, 25])
def test_no_day_is_promised_that_the_rules_cannot_keep(gap, days):
    """A total cannot end in "no difference" before the planned end, so these all go on."""
    result = abcore.analyze(steady(gap, days), metric="total", margin=0.06, min_looks=10, **BY_DAY)
    outlook = result.to_dict()["outlook"]
    if outlook["status"] == "reached":
        assert 10 <= days + outlook["looks"] <= 28
    if not gap and days > 3:
        assert outlook["status"] != "reached" or result._analysis.is_unlikely_to_win
