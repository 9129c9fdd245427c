"""A plan that is fixed before there are data."""

import json
import tomllib
from datetime import UTC, datetime

import numpy as np
import pytest

import abcore
from abcore.core import timeline
from tests.support.logs import SHOP, shop_log, written
from tests.support.results import assert_refusal, codes, facts, message
from tests.support.shops import Shop

pytestmark = pytest.mark.slow

REQUEST = ["plan", "--baseline", "0.1", "--effect", "10%", "--users", "4000", "--alpha", "0.1"]


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


@pytest.fixture
def fix(cli, monkeypatch):
    """Run the planner in February, before any of the logs begin."""

    def fix(*flags):
        with monkeypatch.context() as patched:
            patched.setattr(timeline, "now", lambda: datetime(2026, 2, 20, tzinfo=UTC))
            status, out, errors = cli(*REQUEST, *flags)
        assert status == 0, errors
        return out

    return fix


def test_the_plan_file_holds_the_length_that_is_needed_or_asked_for(fix, home):
    needed = json.loads(fix("--out", "plan.toml", "--json"))["methods"][0]["days"]
    assert tomllib.loads((home / "plan.toml").read_text())["horizon"] == needed
    fix("--out", "plan.toml", "--horizon", "21")
    result = abcore.analyze(SHOP, plan="plan.toml")
    plan = result.to_dict()["plan"]
    assert (plan["horizon"], plan["alpha"], plan["margin"]) == (21, 0.1, "10%")
    assert "The plan was fixed in advance, on 20 February 2026" in result.to_html()
    assert result.verdict.doubts == []


def test_a_departure_from_it_is_a_doubt(fix):
    fix("--out", "plan.toml", "--horizon", "21")
    result = abcore.analyze(SHOP, plan="plan.toml", horizon=14)
    assert result.verdict.doubts == ["plan_changed"]
    assert facts(result, "plan_changed")["was"] == "21"
    assert "fixed_in_advance" not in codes(result)


def test_a_plan_that_is_younger_than_the_data_says_so(cli):
    cli(*REQUEST, "--out", "plan.toml")
    said = message(abcore.analyze(SHOP, plan="plan.toml"), "fixed_in_advance")
    assert "The data begin earlier, on 5 March 2026" in said


def test_its_split_is_held_to_whatever_the_arms_are_called(fix):
    fix("--out", "plan.toml", "--control-share", "90%")
    assert abcore.analyze(SHOP, plan="plan.toml").verdict.outcome == "check_data"


@pytest.mark.parametrize("command", ["update", "save"])
def test_the_first_data_join_a_launched_experiment(fix, cli, shown, command):
    fix("--launch", "Shop", "--horizon", "21", "--owner", "Web")
    assert "Shop: waiting for its first data" in cli("list")[1]
    assert_refusal(cli.refusal("show", "Shop"), "no_data_yet")
    assert_refusal(cli.refusal(*REQUEST, "--launch", "shop"), "name_taken")
    assert cli(command, "Shop", "missing.csv")[0] == 2
    assert cli(command, "Shop", SHOP)[0] == 0
    found = shown()
    assert (found["horizon"], found["experiment"]["owner"]) == (21, "Web")
    assert "fixed_in_advance" in found["codes"]
    assert json.loads(cli("list", "--json")[1])["waiting"] == []
    cli("update", "Shop", "--alpha", "0.2")
    assert [note["code"] for note in shown()["notes"]].count("plan_changed") == 1


def test_a_result_under_another_plan_cannot_borrow_the_launch(fix, shown):
    fix("--launch", "Shop")
    abcore.save("Shop", abcore.analyze(SHOP))
    assert shown()["verdict"]["doubts"] == ["plan_changed"]


def test_a_waiting_experiment_is_edited_and_deleted(fix, cli):
    fix("--launch", "Shop")
    cli("save", "Other", SHOP)
    assert_refusal(cli.refusal("edit", "Other", "--name", "Shop"), "name_taken")
    assert cli("edit", "Shop", "--name", "Store")[0] == 0
    assert cli("delete", "Store", "--yes")[0] == 0
    assert "waiting" not in cli("list")[1]


def test_a_log_without_arms_gives_the_baseline_spread_and_traffic(cli, home):
    log = shop_log(days=15).drop(columns="variant")
    path = written(log, home / "past.csv")
    status, out, errors = cli("plan", path, "--value", "revenue", "--effect", "30%", "--json")
    assert status == 0, errors
    users = json.loads(out)["methods"][0]["users"]
    baseline = float(errors.partition("--baseline ")[2].split()[0])
    assert baseline == pytest.approx(log.groupby("user_id").revenue.sum().mean(), rel=0.001)
    in_python = abcore.plan(data=log, plan={"value": "revenue"}, effect="30%")
    assert in_python.to_dict()["methods"][0]["users"] == users
    timeless = cli("plan", path, "--value", "revenue", "--time", "none", "--effect", "30%")
    assert "--users is missing" in timeless[2]


@pytest.mark.parametrize(("every", "looks"), [("hour", 21 * 24), ("week", 3)])
def test_its_length_stays_in_days_whatever_the_period(fix, cli, shown, every, looks):
    fix("--launch", "Shop", "--horizon", "21")
    cli("update", "Shop", SHOP, "--every", every)
    assert (shown()["horizon"], shown()["verdict"]["doubts"]) == (looks, [])


def test_a_plan_from_a_log_keeps_its_metric(cli, shown, home):
    path = written(shop_log(), home / "log.csv")
    cli(
        "plan",
        path,
        "--value",
        "orders",
        "--effect",
        "0.5",
        "--launch",
        "Shop",
        "--out",
        "plan.toml",
    )
    cli("update", "Shop", path)
    assert shown()["plan"]["value"] == ["orders"]
    assert "plan_changed" not in shown()["codes"]
    other = abcore.analyze(path, plan="plan.toml", value="revenue")
    assert facts(other, "plan_changed")["was"] == "orders"


def test_a_plan_of_ones_own_is_not_written_over(fix, cli, home):
    fix("--out", "plan.toml")
    own = 'by = "country"\n' + (home / "plan.toml").read_text()
    (home / "plan.toml").write_text(own)
    assert cli(*REQUEST, "--out", "plan.toml")[0] == 2
    assert (home / "plan.toml").read_text() == own


@pytest.mark.parametrize(
    "flags",
    [["--window", "7", "--complete-windows"], ["--every", "week"], ["--cluster", "account"]],
    ids=str,
)
def test_the_traffic_is_of_users_a_day_however_they_are_measured(cli, home, flags):
    log = shop_log(days=15, start="2026-03-04").drop(columns="variant")
    path = written(log.assign(account=log.user_id.str[-2:]), home / "past.csv")
    errors = cli("plan", path, "--value", "revenue", "--effect", "30%", *flags)[2]
    assert float(errors.partition("--users ")[2].split()[0]) == pytest.approx(40, rel=0.01)


@pytest.mark.parametrize(
    "flags",
    [["--cap", "99%"], ["--covariate", "country,history"], ["--every", "week", "--window", "2"]],
    ids=str,
)
def test_what_was_planned_is_what_the_first_data_are_measured_by(cli, shown, home, flags):
    path = written(shop_log(days=21), home / "log.csv")
    cli(
        "plan",
        path,
        "--value",
        "revenue",
        "--effect",
        "50%",
        *flags,
        "--horizon",
        "21",
        "--launch",
        "Shop",
    )
    cli("update", "Shop", path)
    direct = json.loads(cli("analyze", path, "--value", "revenue", *flags, "--json")[1])
    estimates = [each["comparisons"][0]["looks"][-1]["estimate"] for each in (shown(), direct)]
    assert estimates[0] == pytest.approx(estimates[1])
    assert "plan_changed" not in shown()["codes"]


def test_a_plan_that_counts_on_history_notices_data_without_it(cli, shown, home):
    log = Shop(users=2000, who="pool").draw(np.random.default_rng(0), 14, history=28).log()
    out = cli(
        "plan",
        written(log, home / "past.csv"),
        "--value",
        "revenue",
        "--effect",
        "30%",
        "--launch",
        "Shop",
    )[1]
    assert "history" in out
    cli("update", "Shop", written(log.dropna(), home / "new.csv"))
    assert "covariate_constant" in shown()["codes"]
