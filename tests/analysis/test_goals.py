"""The goals other than a better arm: no worse than a margin, and only measuring."""

from dataclasses import replace

import numpy as np
import pytest

import abcore
from tests.support.logs import shop_log
from tests.support.results import is_within, refused
from tests.support.shops import Shop, runs_of
from tests.support.simulated import daily_summaries

BY_DAY = {"counts": "by-period", "horizon": 28, "lower_is_better": False}
NO_WORSE = BY_DAY | {"goal": "no-worse", "margin": "1%"}


def verdict(gap, days, **plan):
    """The control's level is 10, and a day's standard error is 0.1."""
    return abcore.analyze(daily_summaries([gap] * days), **plan).verdict


def test_an_equal_arm_ships_once_the_band_clears_the_margin_of_harm():
    looks = abcore.analyze(daily_summaries([0.0] * 14), **NO_WORSE).to_frame()
    found = verdict(0.0, 14, **NO_WORSE)
    assert (found.outcome, found.arm) == ("ship", "B")
    assert found.look == looks.look[looks.lift_low > -0.01].min() > 1
    assert verdict(0.0, 14, **BY_DAY, margin="1%").outcome == "no_difference"


@pytest.mark.parametrize(
    ("gap", "falls", "outcome"),
    [
        (-0.3, False, "keep_control"),
        (-0.1, False, "continue"),
        (0.3, True, "keep_control"),
        (-0.3, True, "ship"),
    ],
)
def test_harm_is_in_the_metrics_own_direction(gap, falls, outcome):
    assert verdict(gap, 14, **NO_WORSE | {"lower_is_better": falls}).outcome == outcome


def test_a_total_waits_for_the_planned_end_to_ship_but_not_to_stop():
    assert verdict(0.0, 27, metric="total", **NO_WORSE).outcome == "continue"
    assert verdict(0.0, 28, metric="total", **NO_WORSE).outcome == "ship"
    assert verdict(-0.5, 8, metric="total", **NO_WORSE).outcome == "keep_control"


def test_a_holdout_is_measured_to_its_end_with_no_advice_to_ship():
    running, ended = (verdict(0.5, days, goal="measure", **BY_DAY) for days in (27, 28))
    assert (running.outcome, ended.outcome, ended.arm) == ("continue", "measured", None)
    assert "ship" not in f"{running.headline} {ended.headline}".lower()


def test_goals_that_cannot_be_judged_are_refused():
    with refused("goal_without_margin"):
        verdict(0, 3, goal="no-worse", **BY_DAY)
    with refused("futility_of_measure"):
        verdict(0, 3, goal="measure", futility="1%", **BY_DAY)
    with refused("goal_of_further_metric"):
        abcore.analyze(shop_log(), metrics=[{"name": "n", "value": "orders", "goal": "measure"}])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shop", "metric"),
    [
        (Shop(users=200), "total"),
        (Shop(users=200), "per-period"),
        (Shop(users=500, who="once"), "mean"),
    ],
    ids=["total", "per-period", "mean"],
)
def test_an_arm_that_is_worse_by_the_margin_ships_within_alpha(shop, metric):
    """A false ship is one side of alpha, and is held to that half."""

    def shipped(lift, runs):
        plan = {"goal": "no-worse", "margin": "20%", "horizon": 14, "metric": metric}
        drawn = runs_of(replace(shop, lift=lift), 14, runs)
        return np.mean([run.analysis(**plan).decision.outcome == "ship" for run in drawn])

    false, true = shipped(-0.2, 600), shipped(0, 60)
    print(metric, false, true)
    assert is_within(false, 600, alpha=0.025)
    assert true > 0.8
