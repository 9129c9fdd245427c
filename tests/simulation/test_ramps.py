"""Specs with a ramp."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import abcore
from abcore.config.spec import Spec
from abcore.simulation.examples import PRESETS
from abcore.simulation.outcomes import UNDECIDED
from abcore.simulation.runner import contestants
from abcore.simulation.splits import typical_looks
from tests.support.logs import simulated_log
from tests.support.results import is_within

PRESET = PRESETS["A ramp with no effect: the plain difference fails"]
WORLD = {"population": "growing", "users": 100, "periods": 6, "means": {"A": 0, "B": 1}}


def test_the_preset_shows_the_plain_difference_failing():
    within, plain = abcore.simulate(PRESET).to_dict()["strategies"]
    assert is_within(within["winner_rate"], PRESET["runs"])
    assert plain["winner_rate"] > 0.9


def test_new_users_follow_the_schedule():
    log = simulated_log(**WORLD, split={"A": 9, "B": 1}, split_from=["3:A=1,B=1", "5:A=0,B=1"])
    entered = log.drop_duplicates("user_id")
    shares = entered.variant.eq("B").groupby(entered.date).mean()
    assert shares.tolist() == [0.1, 0.1, 0.5, 0.5, 1, 1]


def test_a_ramps_log_gives_the_same_verdict(cli, home):
    world = WORLD | {"metric": "total", "split": {"A": 9, "B": 1}, "split_from": ["3:A=1,B=1"]}
    (home / "spec.json").write_text(json.dumps({"runs": 5, "world": world}))
    printed = cli("simulate", home / "spec.json", "--json", "--log", home / "log.csv")[1]
    logged = json.loads(printed)["log"]
    found = json.loads(cli("analyze", home / "log.csv", "--json", *logged["flags"])[1])
    assert found["verdict"] == logged["verdict"]
    assert (found["verdict"]["arm"], found["verdict"]["doubts"]) == ("B", [])


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"split_from": ["80:A=1,B=3"]}, "changes nothing"),
        ({"split_from": ["soon"]}, "world.split_from"),
        ({"split_from": ["4:A=1,B=1", "3:A=1,B=3"]}, "in order"),
        ({"split_from": ["3:A=1,X=1"]}, "which world.means does not"),
        ({"split_from": ["3:A=1,B=3"], "population": "static"}, "Choose another world.population"),
        ({"split_from": ["3:A=1,B=3"], "periods": 1000}, "fewer periods"),
    ],
)
def test_a_bad_ramp_gets_a_clear_error(world, words):
    with pytest.raises(abcore.InputError, match=words):
        abcore.simulate({"runs": 1, "world": WORLD | world})


@pytest.mark.slow
@pytest.mark.parametrize("ramp", [{}, {"metric": "total", "split_from": ["4:A=1,B=3"]}])
def test_sharing_critical_values_between_runs_changes_no_rate(ramp, monkeypatch):
    """The effect gives a power near a half, where a change of the band shows most."""
    world = WORLD | {"users": 60, "periods": 8, "sigma_user": 1, "means": {"A": 0, "B": 0.25}}
    (split,) = contestants(Spec.read({"runs": 1, "world": world | ramp}))
    draw = partial(typical_looks, split.sampler, np.random.default_rng(0), by_entry=bool(ramp))
    shared = draw()
    monkeypatch.setattr("abcore.simulation.splits._TYPICAL_CELLS", 1)  # One run at a time.

    def wins(run, typical):
        return split.evaluate(replace(run, typical=typical)).winner[0] != UNDECIDED

    runs = [draw() for _ in range(200)]
    alone = np.array([wins(run, run) for run in runs])
    sharing = np.array([wins(run, shared) for run in runs])
    assert 0.2 < alone.mean() < 0.8
    assert (alone != sharing).mean() < 0.02
