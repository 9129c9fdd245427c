"""The planner."""

import json

import numpy as np
import pytest

import abcore
from abcore import bounds
from tests.support.results import assert_refusal
from tests.support.simulated import strategies


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "world"),
    [
        (
            {"population": "static", "sigma_user": 1, "sigma_noise": 2, "effect": 0.25},
            {"means": {"A": 0, "B": 0.25}, "sigma_user": 1, "sigma_noise": 2},
        ),
        (
            {"population": "growing", "sigma_user": 1, "sigma_noise": 2, "effect": 0.25},
            {"means": {"A": 0, "B": 0.25}, "sigma_user": 1, "sigma_noise": 2},
        ),
        (
            {"population": "iid", "baseline": 0.1, "effect": "40%"},
            {"means": {"A": 0.1, "B": 0.14}, "outcome": "bernoulli"},
        ),
        (
            {"population": "iid", "sigma_noise": 1, "effect": 0.2, "control_share": 0.8},
            {"means": {"A": 0, "B": 0.2}, "split": {"A": 4, "B": 1}},
        ),
    ],
)
def test_planned_power_is_within_three_points_of_simulated_power(request_, world):
    is_static = request_["population"] == "static"
    needed = abcore.plan(**request_, users=100, horizon=14).to_dict()["methods"][0]["users"]
    users = needed if is_static else round(needed / 14)
    planned = abcore.plan(**request_, users=users, horizon=14).to_dict()["methods"][0]
    (found,) = strategies(
        world | {"population": request_["population"], "users": users, "periods": 14},
        {"policy": "split"},
        runs=4000,
    )
    assert planned["power"] == pytest.approx(0.8, abs=0.01)
    assert found["winner_rate"] == pytest.approx(planned["power"], abs=0.03)
    assert planned["detectable_effect"] == pytest.approx(
        world["means"]["B"] - world["means"]["A"], rel=0.02
    )


def test_days_needed_are_the_fewest_that_reach_the_power():
    def default(horizon):
        return abcore.plan(baseline=0.1, effect="10%", users=3000, horizon=horizon).to_dict()[
            "methods"
        ][0]

    days = default(28)["days"]
    assert default(days - 1)["power"] < 0.8 <= default(days)["power"]


def test_a_fixed_cohort_gets_the_papers_sizes_or_is_told_that_no_days_will_do(cli):
    flags = [
        "plan",
        "--population",
        "static",
        "--sigma-user",
        "1",
        "--sigma-noise",
        "1",
        "--effect",
        "0.15",
        "--users",
    ]
    cohort = json.loads(cli(*flags, "10000", "--json")[1])["cohort"]
    delta = bounds.calibrate("theorem20", 0.05)
    assert cohort["proposition19_users"] == np.ceil(32 * (1 + 1 / 28) * np.log(2 / 0.05) / 0.15**2)
    assert cohort["theorem20_minimum_users"] == np.ceil(32 * np.log(2 / delta) / 0.15**2)
    assert cohort["theorem20_period"] == bounds.theorem20_period(
        0.15, n_control=5000, n_arm=5000, sigma_user=1, sigma_noise=1, delta=delta
    )
    assert cli(*flags, "500")[1].startswith("No number of days will do")
    assert_refusal(cli.refusal("plan", "--users", "10", "--effect", "5%"), "lift_without_baseline")


@pytest.mark.parametrize(
    "world",
    [
        {"baseline": "10%"},
        {"population": "growing", "baseline": 1, "sigma_user": 1, "sigma_noise": 1},
    ],
)
def test_a_trickle_of_users_is_told_that_a_year_is_not_enough(world):
    assert str(abcore.plan(**world, users=1, effect="5%")).startswith("A year is not enough")
