"""Worlds, policies, specs and the planner."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w

import abcore
from abcore import InputError, bounds
from abcore.analysis.allocation import next_allocation
from abcore.analysis.prefill import request_like
from abcore.analysis.study import Study
from abcore.api import spec_of
from abcore.ingest.read import open_files
from abcore.options import Options
from abcore.simulation import runner, single
from abcore.simulation.checks import contestants
from abcore.simulation.examples import PRESETS
from tests.logs import is_within

IID = {"population": "iid", "means": {"A": 0.5, "B": 0}, "sigma_noise": 1, "periods": 100_000}
STAYING = {"population": "growing", "means": {"A": 2, "B": 0}, "sigma_user": 1, "sigma_noise": 1, "periods": 3000}


def strategies(world, *listed, runs=1000):
    return abcore.simulate({"runs": runs, "world": world, "strategy": list(listed)}).to_dict()["strategies"]


# From a separate implementation: mean time and regret, each with its standard error, at delta = 0.05.
@pytest.mark.parametrize(
    ("world", "strategy", "time", "regret"),
    [
        (IID, {"policy": "etc"}, (172, 1), (42.9, 0.3)),
        (IID, {"policy": "ucb", "exploration": 2}, (938, 5), (45.6, 0.2)),
        (IID, {"policy": "ucb", "exploration": 32}, (438, 2), (102.4, 0.4)),
        (IID, {"policy": "ucb", "exploration": "inf"}, (433, 2), (108.1, 0.4)),
        (STAYING, {"policy": "etc"}, (54, 0.4), (53.8, 0.4)),
        (STAYING, {"policy": "ucb", "exploration": 2}, (280, 2), (47.3, 0.3)),
        (STAYING, {"policy": "ucb", "exploration": "inf"}, (115, 1), (114.8, 0.6)),
    ],
)
def test_policies_match_reference_runs_and_stay_under_their_bounds(world, strategy, time, regret):
    (tried,) = runner.run(spec_of({"world": world, "strategy": [strategy | {"delta": 0.05}]})).tried
    for name, (expected, error) in (("mean_time", time), ("mean_regret", regret)):
        value, own_error = tried.figures[name]
        assert abs(value - expected) < 3.5 * np.hypot(error, own_error)
    assert np.all(np.array([tried.endings.time.max(), tried.endings.regret.max()]) <= tried.contestant.bound())
    assert tried.figures["wrong_rate"][0] < 0.005


@pytest.mark.parametrize(
    "world",
    [
        IID | {"periods": 2000},
        STAYING | {"periods": 200},
        {"population": "iid", "outcome": "bernoulli", "periods": 2000},
    ],
)
def test_calibrated_policies_name_false_winners_within_alpha(world):
    found = strategies(world | {"means": {"A": 0.3, "B": 0.3}}, {"policy": "etc"}, {"policy": "ucb"})
    assert all(is_within(each["winner_rate"], 1000) and each["undecided_rate"] > 0.9 for each in found)


def test_greedy_ucb_has_low_regret_and_rarely_decides():
    (greedy,) = strategies(IID | {"periods": 5000}, {"policy": "ucb", "exploration": 1, "delta": 0.05}, runs=300)
    assert greedy["undecided_rate"] > 0.7 and greedy["mean_regret"] < 30 and greedy["bound_time"] is None


@pytest.mark.parametrize(
    "world",
    [IID, STAYING, {"population": "iid", "outcome": "bernoulli", "means": {"A": 0.3, "B": 0.6}, "periods": 9000}],
)
@pytest.mark.parametrize("strategy", [{"policy": "etc"}, {"policy": "ucb", "exploration": 2}])
def test_a_run_follows_the_rule_step_by_step_and_the_verdict_code_agrees(world, strategy):
    (bandit,), steps = contestants(spec_of({"world": world, "strategy": [strategy]})), []
    endings = bandit.run(np.random.default_rng([3, 2**32]), 1, lambda *state: steps.append(state))
    pulls, means = np.array(steps)[5:, :2].astype(int), np.array(steps)[5:, 2:]
    radii = bandit.radii[pulls]
    if not bandit.is_etc:
        index = means + 2 * radii
        assert np.array_equal(np.diff(pulls[:, 1]), (index[:, 1] > index[:, 0])[:-1])
    crossed = (np.abs(means[:, 1] - means[:, 0]) > radii.sum(1)) & (not bandit.is_etc or pulls[:, 0] == pulls[:, 1])
    assert list(np.flatnonzero(crossed) + 6) == [endings.time[0]]
    run = single.bandit_run(bandit, 3)
    assert (int(run.timeline.label(run.decision.look)), run.decision.outcome) == (
        endings.time[0],
        ["keep_control", "ship"][endings.winner[0]],
    )


def log_of(**world):
    (split,) = contestants(spec_of({"runs": 1, "world": world}))
    return single.event_log(split, 0).to_pandas()


@pytest.mark.parametrize(
    ("world", "noise"),
    [
        ({"outcome": "gaussian", "sigma_user": 0.2, "sigma_noise": 0.5}, 0.5),
        ({"outcome": "bernoulli", "sigma_user": 0.2}, (0.4 * 0.6 - 0.04) ** 0.5),
        ({"outcome": "revenue", "sigma_user": 0.2, "sigma_noise": 0.8}, 0.8),
    ],
)
def test_worlds_have_the_means_and_sigmas_asked_for(world, noise):
    log = log_of(
        population="static", users=200_000, periods=10, means={"A": 0.4, "B": 0.3}, split={"A": 3, "B": 1}, **world
    )
    users = log[log.variant == "A"].groupby("user_id").value
    assert users.ngroups == 150_000 and log.groupby("variant").value.mean().tolist() == pytest.approx(
        [0.4, 0.3], rel=0.03
    )
    assert users.var().mean() ** 0.5 == pytest.approx(noise, rel=0.03)
    assert (users.mean().var() - noise**2 / 10) ** 0.5 == pytest.approx(0.2, rel=0.05)


def test_weekdays_and_novelty():
    log = log_of(
        population="static", users=2000, periods=8, means={"A": 5, "B": 7}, sigma_noise=0.1, weekday=1, novelty=2
    )
    means = log.pivot_table("value", "date", "variant").to_numpy()
    assert means[:, 0] == pytest.approx(5 + np.cos(2 * np.pi * np.arange(8) / 7), abs=0.02)
    assert means[:, 1] - means[:, 0] == pytest.approx(2 * 0.5 ** (np.arange(8) / 2), abs=0.02)


@pytest.mark.parametrize(("population", "method"), [("static", "static"), ("growing", "spending"), ("iid", "iid")])
def test_a_downloaded_log_gives_the_same_verdict(cli, home, population, method):
    world = {"population": population, "users": 300, "periods": 10, "means": {"old": 0, "new": 0.5}, "sigma_user": 0.5}
    (home / "spec.json").write_text(
        json.dumps({"runs": 5, "world": world, "strategy": [{"policy": "split", "method": method}]})
    )
    logged = json.loads(cli("simulate", home / "spec.json", "--json", "--log", home / "log.csv")[1])["log"]
    assert json.loads(cli("analyze", home / "log.csv", "--json", *logged["flags"])[1])["verdict"] == logged["verdict"]
    assert logged["verdict"]["outcome"] == "ship"


@pytest.mark.parametrize("preset", PRESETS.values())
def test_a_spec_survives_download_and_its_seed_decides_the_runs(preset):
    spec = spec_of(preset | {"runs": 20})
    assert spec_of(tomllib.loads(tomli_w.dumps(spec.document()))) == spec
    first, again = (abcore.simulate(spec.document()).to_frame() for _ in range(2))
    pd.testing.assert_frame_equal(first, again)


def test_another_seed_gives_other_runs():
    times = {
        abcore.simulate({"seed": seed, "runs": 20, "world": IID, "strategy": [{"policy": "etc"}]})
        .to_frame()
        .mean_time[0]
        for seed in range(3)
    }
    assert len(times) == 3


@pytest.mark.parametrize(
    ("world", "strategy", "words"),
    [
        ({"sigma_nosie": 1}, {}, "'sigma_nosie'. Did you mean 'sigma_noise'"),
        ({"sigma_noise": -1}, {}, "world.sigma_noise must be a number"),
        ({"means": {"A": 1}}, {}, "world.means must be"),
        ({"population": None}, {}, "world.population is missing"),
        ({"outcome": "bernoulli", "means": {"A": 2, "B": 3}}, {}, "world.means"),
        ({"means": {"A": 0, "B": 0}, "population": "growing", "periods": 20_000}, {}, "the limit is .* Lower runs"),
        ({}, {"exploration": 0.5}, "exploration of strategy 1 must be"),
        ({}, {"policy": "split"}, "at most 2,000 looks. Lower world.periods"),
        ({"periods": 20, "users": 10}, {"policy": "split", "method": "static"}, "world.population"),
        ({"population": "static"}, {}, 'policy = "split"'),
        ({"users": 5}, {}, "world.users = 1"),
        ({}, {"delta": 0.9}, "delta below 0.48"),
    ],
)
def test_a_bad_spec_is_refused_by_field(world, strategy, words):
    with pytest.raises(InputError, match=words):
        strategies(IID | world, {"policy": "etc"} | strategy)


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
        world | {"population": request_["population"], "users": users, "periods": 14}, {"policy": "split"}, runs=4000
    )
    assert planned["power"] == pytest.approx(0.8, abs=0.01)
    assert found["winner_rate"] == pytest.approx(planned["power"], abs=0.03)
    assert planned["detectable_effect"] == pytest.approx(world["means"]["B"] - world["means"]["A"], rel=0.02)


def test_days_needed_are_the_fewest_that_reach_the_power():
    def default(horizon):
        return abcore.plan(baseline=0.1, effect="10%", users=3000, horizon=horizon).to_dict()["methods"][0]

    days = default(28)["days"]
    assert default(days - 1)["power"] < 0.8 <= default(days)["power"]


def test_a_fixed_cohort_gets_the_papers_sizes_or_is_told_that_no_days_will_do(cli):
    flags = ["plan", "--population", "static", "--sigma-user", "1", "--sigma-noise", "1", "--effect", "0.15", "--users"]
    cohort = json.loads(cli(*flags, "10000", "--json")[1])["cohort"]
    delta = bounds.calibrate("theorem20", 0.05)
    assert cohort["proposition19_users"] == np.ceil(32 * (1 + 1 / 28) * np.log(2 / 0.05) / 0.15**2)
    assert cohort["theorem20_minimum_users"] == np.ceil(32 * np.log(2 / delta) / 0.15**2)
    assert cohort["theorem20_period"] == bounds.theorem20_period(
        0.15, n_control=5000, n_arm=5000, sigma_user=1, sigma_noise=1, delta=delta
    )
    assert cli(*flags, "500")[1].startswith("No number of days will do")
    assert "--baseline" in cli("plan", "--users", "10", "--effect", "5%")[2]


@pytest.mark.parametrize(
    "world", [{"baseline": "10%"}, {"population": "growing", "baseline": 1, "sigma_user": 1, "sigma_noise": 1}]
)
def test_a_trickle_of_users_is_told_that_a_year_is_not_enough(world):
    assert str(abcore.plan(**world, users=1, effect="5%")).startswith("A year is not enough")


def analysed(log, **plan):
    return Study.of(open_files(log), Options.parse(plan)).analysis


def test_a_log_prefills_the_plan_with_its_own_world():
    log = log_of(population="growing", users=1000, periods=10, means={"A": 5, "B": 5}, sigma_user=2, sigma_noise=3)
    found = request_like(analysed(log, metric="per-period"))
    assert found["population"] == "growing"
    assert [found[name] for name in ("users", "baseline", "sigma_user", "sigma_noise")] == pytest.approx(
        [1000, 5, 2, 3], rel=0.05
    )


def test_the_next_user_goes_to_the_arm_with_the_best_index():
    log = log_of(population="iid", users=500, periods=4, means={"A": 0, "B": 0.3}, split={"A": 1, "B": 9})
    analysis = analysed(log, sigma_user=0, sigma_noise=1)
    greedy, curious = next_allocation(analysis, 1), next_allocation(analysis, 8)
    assert (greedy.policy, greedy.arm, curious.arm) == ("UCB", 1, 0)
    assert greedy.radii == pytest.approx(
        bounds.theorem12_radius([200, 1800], sigma=1, delta=bounds.calibrate("theorem12", 0.05))
    )
    assert next_allocation(analysed(log, lower_is_better=True), 1).arm == 0
    staying = log_of(population="growing", users=100, periods=5, means={"A": 0, "B": 1}, sigma_user=1)
    assert next_allocation(analysed(staying, metric="per-period"), 2).policy == "UCB-MM"
