"""Today's format, the way to it from format 1, and what a replacement may change."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import abcore
from tests.support.designs import RAMP, RAMP_PLAN, STEADY, draw
from tests.support.logs import SHOP, written
from tests.support.results import looks_of, refused, same_looks
from tests.support.stored import figures_of


@pytest.fixture
def old_store(home):
    return shutil.copy(SHOP.with_name("store-v1.sqlite"), home / "abcore.sqlite")


def version_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_a_version_3_export_shows_its_figures_and_its_rows_give_them_again(cli, shown):
    """Simulated: ten metrics from six tables with linked ids, a change of plan and a decision."""
    export = SHOP.with_name("export-v3.abcore")
    expected = json.loads(export.with_suffix(".json").read_text())
    assert cli("import", export)[0] == 0
    found = figures_of(shown("Simulated checkout"))
    assert {path: found[path] for path in expected} == pytest.approx(expected)

    assert cli("update", "Simulated checkout", "--every", "week")[0] == 0
    _, second_week = shown("Simulated checkout")["comparisons"][0]["looks"]
    for level in ("observed_control", "observed_arm"):
        assert second_week[level] == pytest.approx(expected[f"comparisons.0.looks.13.{level}"])


def test_reading_leaves_a_store_of_format_1_as_it_is(cli, old_store):
    assert cli("list")[0] == 0
    assert version_of(old_store) == 1


@pytest.mark.parametrize("name", ["Cohort", "Dated", "Uploads"])
def test_a_rewritten_experiment_of_format_1_keeps_every_figure(cli, shown, old_store, name):
    rest = {"codes": None, "experiment": None}
    before = figures_of(shown(name) | rest)
    assert cli("decide", name, "Wait")[0] == 0
    assert version_of(old_store) == 3
    assert figures_of(shown(name) | rest) == before


def test_an_old_experiment_keeps_its_method_through_new_data_and_plans(cli, shown, home):
    cli("import", SHOP.with_name("export-v1.abcore"))
    assert cli("update", "Shop", "--alpha", "0.1")[0] == 0
    assert shown()["method"] == "spending"


def test_an_old_experiment_is_measured_again_for_the_joint_band(cli, shown, old_store):
    before = shown("Dated")["comparisons"][0]["looks"][-1]
    assert cli("update", "Dated", "--method", "joint")[0] == 0
    after = shown("Dated")["comparisons"][0]["looks"][-1]
    assert after["observed_arm"] == pytest.approx(before["observed_arm"])
    assert after["within_entry_periods"]
    assert before["low"] < after["low"]


@pytest.mark.parametrize(
    ("design", "plan"),
    [
        ({"schedule": STEADY}, {}),
        ({"schedule": RAMP}, {"by": "country", "covariate": "history"}),
        ({"schedule": RAMP, "cluster_spread": 0.5}, {"cluster": "account_id"} | RAMP_PLAN),
    ],
)
def test_sums_alone_give_the_same_result_from_the_store(shown, design, plan):
    result = abcore.analyze(draw(1, **design).frame(), value="revenue", **plan)
    abcore.save("Shop", result)
    expected = figures_of(result.to_dict() | {"guessed": {}})
    assert expected.items() <= figures_of(shown()).items()


def test_a_schedule_can_be_confirmed_without_the_rows(cli, shown):
    result = abcore.analyze(draw(1, RAMP).frame(), value="revenue")
    abcore.save("Shop", result)
    assert shown()["verdict"]["doubts"] == ["split_changed"]
    flags = ["--split", RAMP_PLAN["split"]]
    for change in RAMP_PLAN["split_from"]:
        flags += ["--split-from", change]
    assert cli("update", "Shop", *flags)[0] == 0
    assert shown()["verdict"]["doubts"] == []
    assert same_looks(shown(), result)


def test_a_replacement_under_another_method_is_refused(shown):
    log = draw(1, STEADY).frame()
    early = log[log.timestamp < "2026-03-08"]
    abcore.save("Shop", abcore.analyze(early, value="revenue", method="spending"))
    with refused("other_plan", difference="method from spending to joint"):
        abcore.save("Shop", abcore.analyze(log, value="revenue", method="joint"), replace=True)
    abcore.save("Shop", abcore.analyze(log, value="revenue", method="spending"), replace=True)
    assert shown()["method"] == "spending"
    assert same_looks(shown(), abcore.analyze(log, value="revenue", method="spending"))


def test_a_ramp_that_begins_after_saving_is_noticed(cli, shown, home):
    log = draw(1, RAMP).frame()
    early = written(log[log.timestamp < "2026-03-06"], home / "early.csv")
    cli("save", "Shop", early, "--value", "revenue", "--split", "A=19,B=1")
    assert cli("update", "Shop", written(log, home / "all.csv"))[0] == 0
    assert "split_changed" in shown()["verdict"]["doubts"]
    estimate = looks_of(abcore.analyze(log, value="revenue"))[-1]["estimate"]
    assert shown()["comparisons"][0]["looks"][-1]["estimate"] == pytest.approx(estimate)


def test_a_replacement_cannot_move_a_cap_to_that_of_another_metric(shown):
    log = draw(1, STEADY).frame()

    def result(cap, rows=log):
        metrics = [{"name": "Small orders", "value": "revenue", "cap": "80%"}]
        return abcore.analyze(rows, value="revenue", cap=cap, metrics=metrics)

    abcore.save("Shop", result("99%", log[log.timestamp < "2026-03-08"]))
    with refused("other_plan"):
        abcore.save("Shop", result("80%"), replace=True)
    abcore.save("Shop", result("99%"), replace=True)
    assert shown()["rows"]["used"] == len(log)
