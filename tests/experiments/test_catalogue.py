"""Saving one experiment for each label of a column."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import abcore
from abcore.experiments.store.repository import Store
from tests.support.logs import shop_log, written
from tests.support.results import left_out, refused, same_looks


def side_by_side(experiment, variants, *, days=8, first=100):
    """Cumulative summaries, in which each variant's rows repeat the control's."""
    rows = [
        {
            "experiment_id": experiment,
            "variant_id": variant,
            "metric_id": metric,
            "day": day,
            "count_c": first + 500 * day,
            "count_t": first + 500 * day + variant,
            "mean_c": 10.0 * metric,
            "mean_t": 10.0 * metric + variant / 10,
            "variance_c": 1.0,
            "variance_t": 1.0,
        }
        for variant in variants
        for metric in (1, 2)
        for day in range(1, days + 1)
    ]
    return pd.DataFrame(rows)


@pytest.fixture
def catalogue(home):
    broken = side_by_side("broken", [1]).assign(variance_t=-1)
    late = side_by_side("late", [1], first=50_000)
    return written(pd.concat([side_by_side("two", [1, 2]), late, broken]), home / "all.csv")


def test_each_is_saved_with_all_its_arms_and_a_broken_one_is_reported(cli, shown, catalogue):
    status, _, errors = cli("save", "--each", "experiment_id", catalogue, "--where", "metric_id=1")
    assert status == 0
    assert "Not saved: 'broken'. Line" in errors
    assert Store().names() == ["late", "two"]
    last = {each["arm"]: each["looks"][-1] for each in shown("two")["comparisons"]}
    assert list(last) == ["treatment 1", "treatment 2"]
    assert last["treatment 2"]["estimate"] == pytest.approx(0.2)
    assert last["treatment 2"]["n_control"] == 4100
    assert shown("late")["plan"]["counts"] == "cumulative"


def test_a_question_about_the_whole_file_is_asked_once(cli, catalogue):
    status, _, errors = cli("save", "Old", catalogue, "--each", "experiment_id")
    assert status == 2
    assert errors.count("Which 'metric_id'?") == 1
    assert Store().names() == []


def test_logs_share_one_copy_which_goes_with_the_last_of_them(cli, shown, home):
    logs = {
        name: shop_log(seed, users=200).assign(test_name=name) for seed, name in enumerate("xy")
    }
    path = written(pd.concat(logs.values()), home / "log.csv")
    _, out, _ = cli("save", "Q1", path, "--each", "test_name", "--value", "revenue", "--json")
    assert json.loads(out)["saved"] == ["Q1 x", "Q1 y"]
    assert same_looks(shown("Q1 y"), abcore.analyze(logs["y"], value="revenue"))

    def copies():
        with closing(sqlite3.connect(Store().path)) as connection:
            return connection.execute("SELECT count(*) FROM contents").fetchone()[0]

    assert copies() == 1
    cli("delete", "Q1 x", "--yes")
    assert cli("update", "Q1 y", "--value", "orders")[0] == 0
    cli("delete", "Q1 y", "--yes")
    assert copies() == 0


def test_variants_are_compared_only_at_the_times_that_they_share():
    data = pd.concat([side_by_side("e", [1]), side_by_side("e", [2], days=6)])
    result = abcore.analyze(data, where="metric_id=1")
    assert left_out(result)["unshared_time"] == 2
    assert len(result.to_dict()["comparisons"][0]["looks"]) == 6


def test_variants_with_controls_of_their_own_are_not_joined():
    data = pd.concat([side_by_side("e", [1]), side_by_side("e", [2], first=200)])
    with refused("which_series", column="variant_id"):
        abcore.analyze(data, where="metric_id=1")
