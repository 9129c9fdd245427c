"""The check on one's own data."""

import abcore
from tests.support.designs import RAMP, RAMP_PLAN, STEADY, draw
from tests.support.logs import shop_log
from tests.support.results import refused


def test_the_check_exposes_rows_as_users_and_measures_power():
    log = shop_log(users=800, fixed=True)
    small, large = (
        abcore.check(log, value="revenue", runs=300, horizon=14, lift=lift).to_dict()
        for lift in ("5%", "60%")
    )
    rates = {name: each["rate"] for name, each in small["false_winners"].items()}
    assert rates["plan"] < rates["z_test"] < rates["rows_as_users"]
    assert small["within_alpha"]
    assert small["power"]["rate"] < 0.2
    assert large["power"]["rate"] > 0.95
    assert large["power"]["median_look"] < 10


def test_the_check_fails_a_plan_with_sigmas_that_are_too_small():
    plan = {"method": "static", "sigma_user": 1, "sigma_noise": 5}
    found = abcore.check(shop_log(fixed=True), value="revenue", runs=100, **plan)
    assert not found.to_dict()["within_alpha"]
    assert not found.to_dict()["within_alpha"]


def test_the_check_samples_a_large_log_and_says_so(monkeypatch):
    monkeypatch.setattr("abcore.simulation.aa_test.MAX_ROWS", 1000)
    found = abcore.check(shop_log(), value="revenue", runs=100, lower_is_better=True, lift="80%")
    assert 200 < found.to_dict()["users"] < 400
    assert found.to_dict()["users"] < found.to_dict()["all_users"] == 600
    assert found.to_dict()["power"]["rate"] > 0.8


def test_the_check_splits_a_ramp_as_it_was_split():
    log, plan = draw(0, RAMP).frame(), {"value": "revenue", "horizon": 12, "runs": 200}
    within = abcore.check(log, **plan).to_dict()
    plain = abcore.check(log, stratify="none", **plan).to_dict()
    assert within["by_entry_period"]
    assert within["within_alpha"]
    assert plain["false_winners"]["plan"]["rate"] > 0.8
    assert not plain["within_alpha"]


def test_a_ramp_can_be_checked_on_a_log_without_arms():
    log = draw(0, STEADY).frame().drop(columns="variant")
    plan = {"value": "revenue", "horizon": 12, "runs": 100} | RAMP_PLAN
    assert abcore.check(log, **plan).to_dict()["within_alpha"]
    assert not abcore.check(log, stratify="none", **plan).to_dict()["within_alpha"]


def test_the_check_splits_accounts_whole():
    log = draw(0, STEADY, cluster_spread=0.7).frame()
    plan = {"value": "revenue", "horizon": 12, "runs": 200}
    found = abcore.check(log, cluster="account_id", **plan).to_dict()
    by_user = abcore.check(log, cluster="none", **plan).to_dict()
    assert found["cluster"] == "account_id"
    assert found["within_alpha"]
    assert found["power"]["rate"] < by_user["power"]["rate"] / 2
    with refused("which_cluster", column="account_id"):
        abcore.check(log, **plan)


def test_rates_are_given_at_the_planned_end():
    found = abcore.check(shop_log(days=28), value="revenue", horizon=7, runs=100, lift="80%")
    power = found.to_dict()["power"]
    assert power["rate_at_horizon"] == power["by_look"][6] < power["rate"] - 0.2
    assert f"{power['rate_at_horizon']:.1%} of the time by day 7" in str(found)
