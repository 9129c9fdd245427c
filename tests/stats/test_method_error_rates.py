"""False winners and power, by seeded simulation through the code that evaluates real logs."""

import pytest

import abcore
from tests.support.results import is_within

pytestmark = pytest.mark.slow

RUNS = 2000
GAUSSIAN = {"sigma_user": 1, "sigma_noise": 1, "means": {"A": 0, "B": 0}}
SKEWED = {"outcome": "revenue", "means": {"A": 2, "B": 2}, "sigma_user": 2, "sigma_noise": 12}


def simulated(world, *strategies, runs=RUNS):
    found = abcore.simulate(
        {
            "runs": runs,
            "world": world,
            "strategy": [{"policy": "split", **each} for each in strategies],
        }
    ).to_dict()
    return [each["winner_rate"] for each in found["strategies"]], found["z_test_winner_rate"]


@pytest.mark.parametrize(
    ("world", "methods"),
    [
        (
            {"population": "static", "users": 400},
            ["spending", "mixture", "iid", "growing", "static", "static-fixed"],
        ),
        (
            {"population": "static", "users": 400, "sigma_user": 0},
            ["spending", "growing", "static", "static-fixed"],
        ),
        ({"population": "growing", "users": 40}, ["spending", "mixture", "iid", "growing"]),
        ({"population": "growing", "users": 200, "sigma_user": 0}, ["spending", "growing"]),
        ({"population": "iid", "users": 200}, ["spending", "mixture", "iid"]),
    ],
    ids=str,
)
def test_every_method_holds_where_it_applies_and_daily_z_tests_do_not(world, methods):
    strategies = [{"method": method} for method in methods]
    strategies += [
        {"method": method, "estimate_sigmas": True}
        for method in methods
        if method not in ("spending", "mixture")
    ]
    rates, z_tests = simulated(GAUSSIAN | world, *strategies)
    assert all(is_within(rate, RUNS) for rate in rates), rates
    assert not is_within(z_tests, RUNS)
    # An infinite band would pass so far, so each method must also find a large effect.
    powers, _ = simulated(GAUSSIAN | world | {"means": {"A": 0, "B": 2}}, *strategies, runs=100)
    assert min(powers) > 0.8, powers


@pytest.mark.parametrize(
    "world",
    [
        GAUSSIAN | {"population": "static", "users": 40},
        GAUSSIAN | {"population": "growing", "users": 30, "weekday": 2},
        {
            "population": "iid",
            "outcome": "bernoulli",
            "means": {"A": 0.003, "B": 0.003},
            "users": 400,
        },
        {
            "population": "static",
            "outcome": "bernoulli",
            "means": {"A": 0.002, "B": 0.002},
            "sigma_user": 0.004,
            "users": 1000,
        },
        SKEWED | {"population": "growing", "users": 80, "split": {"A": 9, "B": 1}},
        SKEWED | {"population": "static", "users": 1000, "split": {"A": 9, "B": 1}},
        SKEWED | {"population": "iid", "users": 300, "split": {"A": 1, "B": 9}},
        GAUSSIAN | {"population": "growing", "users": 60, "means": dict.fromkeys("ABCD", 0)},
    ],
    ids=str,
)
def test_the_default_holds_on_hard_data(world):
    (rate,), z_tests = simulated(world, {})
    assert is_within(rate, RUNS), rate
    assert not is_within(z_tests, RUNS)
    # An infinite band would pass so far, so it must also find a large effect in the same world.
    (power,), _ = simulated(
        world | {"means": world["means"] | {"B": 3 * world["means"]["A"] or 1.5}}, {}, runs=200
    )
    assert power > 0.8


def test_the_default_holds_long_past_its_horizon():
    world = GAUSSIAN | {"population": "iid", "users": 50, "periods": 112}
    (rate,), z_tests = simulated(world, {"horizon": 28})
    assert is_within(rate, RUNS)
    assert not is_within(z_tests, RUNS)
    # A band that closed at the horizon would miss most of an effect this small.
    small = world | {"means": {"A": 0, "B": 0.15}}
    (by_the_horizon,), _ = simulated(small | {"periods": 28}, {}, runs=500)
    (long_after,), _ = simulated(small, {"horizon": 28}, runs=500)
    assert long_after > by_the_horizon + 0.2


@pytest.mark.parametrize(
    ("population", "users", "gap"), [("static", 1000, 0.19), ("growing", 40, 0.21)]
)
def test_the_default_has_more_power_than_the_mixture(population, users, gap):
    world = GAUSSIAN | {"population": population, "users": users, "means": {"A": 0, "B": gap}}
    (default, mixture), _ = simulated(world, {}, {"method": "mixture"}, runs=1000)
    assert default > 0.7
    assert default > mixture + 0.1
