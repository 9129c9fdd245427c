"""Worlds, their logs and their specs."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w

import abcore
from abcore.config.spec import Spec
from abcore.simulation.examples import PRESETS
from abcore.simulation.runner import contestants
from tests.support.logs import simulated_log
from tests.support.results import refused


@pytest.mark.parametrize(
    ("world", "noise"),
    [
        ({"outcome": "gaussian", "sigma_user": 0.2, "sigma_noise": 0.5}, 0.5),
        ({"outcome": "bernoulli", "sigma_user": 0.2}, (0.4 * 0.6 - 0.04) ** 0.5),
        ({"outcome": "revenue", "sigma_user": 0.2, "sigma_noise": 0.8}, 0.8),
    ],
)
def test_worlds_have_the_means_and_sigmas_asked_for(world, noise):
    log = simulated_log(
        population="static",
        users=200_000,
        periods=10,
        means={"A": 0.4, "B": 0.3},
        split={"A": 3, "B": 1},
        **world,
    )
    users = log[log.variant == "A"].groupby("user_id").value
    assert users.ngroups == 150_000
    assert log.groupby("variant").value.mean().tolist() == pytest.approx([0.4, 0.3], rel=0.03)
    assert users.var().mean() ** 0.5 == pytest.approx(noise, rel=0.03)
    assert (users.mean().var() - noise**2 / 10) ** 0.5 == pytest.approx(0.2, rel=0.05)


def test_weekdays_and_novelty():
    log = simulated_log(
        population="static",
        users=2000,
        periods=8,
        means={"A": 5, "B": 7},
        sigma_noise=0.1,
        weekday=1,
        novelty=2,
    )
    means = log.pivot_table("value", "date", "variant").to_numpy()
    assert means[:, 0] == pytest.approx(5 + np.cos(2 * np.pi * np.arange(8) / 7), abs=0.02)
    assert means[:, 1] - means[:, 0] == pytest.approx(2 * 0.5 ** (np.arange(8) / 2), abs=0.02)


@pytest.mark.parametrize(
    ("population", "method"), [("static", "static"), ("growing", "spending"), ("iid", "iid")]
)
def test_a_downloaded_log_gives_the_same_verdict(cli, home, population, method):
    world = {
        "population": population,
        "users": 300,
        "periods": 10,
        "means": {"old": 0, "new": 0.5},
        "sigma_user": 0.5,
    }
    (home / "spec.json").write_text(
        json.dumps({"runs": 5, "world": world, "strategy": [{"policy": "split", "method": method}]})
    )
    logged = json.loads(
        cli("simulate", home / "spec.json", "--json", "--log", home / "log.csv")[1]
    )["log"]
    assert (
        json.loads(cli("analyze", home / "log.csv", "--json", *logged["flags"])[1])["verdict"]
        == logged["verdict"]
    )
    assert logged["verdict"]["outcome"] == "ship"


@pytest.mark.parametrize("preset", PRESETS.values())
def test_a_spec_survives_download_and_its_seed_decides_the_runs(preset):
    spec = Spec.read(preset | {"runs": 20})
    assert Spec.read(tomllib.loads(tomli_w.dumps(spec.document()))) == spec
    first, again = (abcore.simulate(spec.document()).to_frame() for _ in range(2))
    pd.testing.assert_frame_equal(first, again)


@pytest.mark.parametrize(
    ("world", "key"),
    [
        ({"sigma_user": 1e-300}, "world.sigma_user"),
        ({"means": {"A": 1, "B": 1e-300}}, "world.means"),
        ({"means": {"A": 1e12, "B": 1e12}, "sigma_noise": 1e-6}, "world.means"),
        ({"outcome": "revenue", "means": {"A": 1, "B": 1e-9}, "sigma_user": 1e6}, "world.means"),
    ],
)
def test_an_extreme_spec_is_refused(world, key):
    plain = {"population": "growing", "users": 50, "means": {"A": 1, "B": 2}}
    with pytest.raises(abcore.InputError, match=key):
        abcore.simulate({"runs": 2, "world": plain | world})


def test_comparing_within_entry_periods_by_default_gets_no_spec_refused():
    world = {"population": "growing", "users": 200, "sigma_user": 1, "means": {"A": 0, "B": 0}}
    spec = {"runs": 20_000, "world": world}
    (split,) = contestants(Spec.read(spec))
    assert split.is_stratified
    with refused("too_much_work"):
        contestants(Spec.read(spec | {"strategy": [{"policy": "split", "stratify": "entry"}]}))
