"""The paper's policies."""

import numpy as np
import pytest

import abcore
from abcore import InputError
from abcore.config.spec import Spec
from abcore.simulation import runner
from abcore.simulation.bandits import bandit_run, run_bandit
from abcore.simulation.runner import contestants
from tests.support.results import is_within
from tests.support.simulated import strategies

IID = {"population": "iid", "means": {"A": 0.5, "B": 0}, "sigma_noise": 1, "periods": 100_000}
STAYING = {
    "population": "growing",
    "means": {"A": 2, "B": 0},
    "sigma_user": 1,
    "sigma_noise": 1,
    "periods": 3000,
}


# From a separate implementation: mean time and regret, each with its error, at delta = 0.05.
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
    (tried,) = runner.run(
        Spec.read({"world": world, "strategy": [strategy | {"delta": 0.05}]})
    ).tried
    for name, (expected, error) in (("mean_time", time), ("mean_regret", regret)):
        value, own_error = tried.figures[name]
        assert abs(value - expected) < 3.5 * np.hypot(error, own_error)
    assert np.all(
        np.array([tried.endings.time.max(), tried.endings.regret.max()]) <= tried.contestant.bound()
    )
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
    found = strategies(
        world | {"means": {"A": 0.3, "B": 0.3}}, {"policy": "etc"}, {"policy": "ucb"}
    )
    assert all(
        is_within(each["winner_rate"], 1000) and each["undecided_rate"] > 0.9 for each in found
    )


def test_greedy_ucb_has_low_regret_and_rarely_decides():
    (greedy,) = strategies(
        IID | {"periods": 5000}, {"policy": "ucb", "exploration": 1, "delta": 0.05}, runs=300
    )
    assert greedy["undecided_rate"] > 0.7
    assert greedy["mean_regret"] < 30
    assert greedy["bound_time"] is None


@pytest.mark.parametrize(
    "world",
    [
        IID,
        STAYING,
        {
            "population": "iid",
            "outcome": "bernoulli",
            "means": {"A": 0.3, "B": 0.6},
            "periods": 9000,
        },
    ],
)
@pytest.mark.parametrize("strategy", [{"policy": "etc"}, {"policy": "ucb", "exploration": 2}])
def test_a_run_follows_the_rule_step_by_step_and_the_verdict_code_agrees(world, strategy):
    (bandit,), steps = contestants(Spec.read({"world": world, "strategy": [strategy]})), []
    endings = run_bandit(
        bandit, np.random.default_rng([3, 2**32]), 1, lambda *state: steps.append(state)
    )
    pulls, means = np.array(steps)[5:, :2].astype(int), np.array(steps)[5:, 2:]
    radii = bandit.radii[pulls]
    if not bandit.is_etc:
        index = means + 2 * radii
        assert np.array_equal(np.diff(pulls[:, 1]), (index[:, 1] > index[:, 0])[:-1])
    crossed = (np.abs(means[:, 1] - means[:, 0]) > radii.sum(1)) & (
        not bandit.is_etc or pulls[:, 0] == pulls[:, 1]
    )
    assert list(np.flatnonzero(crossed) + 6) == [endings.time[0]]
    run = bandit_run(bandit, 3)
    assert int(run.timeline.label(run.decision.look)) == endings.time[0]
    assert run.decision.outcome == ["keep_control", "ship"][endings.winner[0]]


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
        (
            {"means": {"A": 0, "B": 0}, "population": "growing", "periods": 20_000},
            {},
            "the limit is .* Lower runs",
        ),
        ({}, {"exploration": 0.5}, "exploration of strategy 1 must be"),
        ({}, {"policy": "split"}, "at most 2,000 periods. Lower world.periods"),
        ({"periods": 20, "users": 10}, {"policy": "split", "method": "static"}, "world.population"),
        ({"population": "static"}, {}, 'policy = "split"'),
        ({"users": 5}, {}, "world.users to 1"),
        ({}, {"delta": 0.9}, "delta below 0.48"),
    ],
)
def test_a_bad_spec_is_refused_by_field(world, strategy, words):
    with pytest.raises(InputError, match=words):
        strategies(IID | world, {"policy": "etc"} | strategy)


def said_of(world, *strategies):
    spec = {"runs": 100, "world": {"population": "iid", **world}, "strategy": list(strategies)}
    return " ".join(str(abcore.simulate(spec)).split())


def test_only_strategies_that_decide_are_compared():
    policies = [{"policy": "etc"}, {"policy": "ucb"}]
    short, long = (
        said_of({"means": {"A": 0, "B": 1}, "periods": n}, *policies) for n in (40, 4000)
    )
    assert "soonest" not in short
    assert "raise the periods above 40." in short
    assert "(ETC) decided soonest" in long
    assert "raise the periods" not in long


def test_a_strategy_that_mostly_gives_up_is_not_praised():
    world = {"means": {"A": 0, "B": 0.03}, "users": 200}
    said = said_of(world, {"policy": "split"}, {"policy": "split", "futility": "30%"})
    assert "soonest" not in said
    assert "gave up in" in said


def test_policies_say_that_they_ignore_a_split():
    world = {"means": {"A": 0, "B": 1}, "periods": 40}
    assert "ignore the world's split" in said_of(
        world | {"split": {"A": 9, "B": 1}}, {"policy": "etc"}
    )
    assert "ignore" not in said_of(world, {"policy": "etc"})


def test_one_long_run_reports_its_progress_and_can_be_left(monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_BETWEEN_REPORTS", 0.01)
    world = {"population": "static", "means": {"A": 0, "B": 1}, "users": 10**6, "periods": 2000}
    shares = []

    def progress(share, doing):
        shares.append(share)
        if len(set(shares)) > 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run(Spec.read({"runs": 1, "world": world}), progress)
    assert 0 < shares[-1] < 1
