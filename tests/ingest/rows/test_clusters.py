"""Naming the cluster that was randomised, and being asked about one."""

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.designs import RAMP, STEADY, draw
from tests.support.logs import shop_log, written
from tests.support.results import assert_same_looks, codes, left_out, looks_of, refused

LOG = draw(0, STEADY, cluster_spread=0.8).frame()


def analyze(log=LOG, **plan):
    return abcore.analyze(log, **{"value": "revenue", "cluster": "account_id"} | plan)


def test_a_column_that_looks_like_a_cluster_is_asked_about():
    with refused("which_cluster", column="account_id") as raised:
        analyze(cluster=None)
    assert raised.value.option == "cluster"
    assert raised.value.choices == ("account_id", "none")


def test_either_answer_gives_the_same_estimate_and_only_one_the_right_band():
    by_account = looks_of(analyze(stratify="none"))[-1]
    by_user = looks_of(analyze(cluster="none", stratify="none"))[-1]
    assert by_account["estimate"] == pytest.approx(by_user["estimate"])
    assert by_account["high"] - by_account["low"] > 1.5 * (by_user["high"] - by_user["low"])
    assert by_account["n_arm"] == LOG[LOG.variant == "B"].account_id.nunique()
    assert by_account["users_arm"] == by_user["n_arm"]


def test_a_long_file_sorted_by_arm_is_asked_about_too():
    log = draw(0, STEADY, users_a_day=600, cluster_spread=0.3).frame().sort_values("variant")
    assert log.head(5000).variant.nunique() == 1
    with refused("which_cluster", column="account_id"):
        analyze(log, cluster=None)


@pytest.mark.parametrize("seed", range(3))
def test_groups_that_were_not_randomised_are_not_asked_about(seed):
    log = shop_log(seed, users=3000)
    number = log.user_id.str[1:].astype(int)
    log = log.assign(
        account_id=number // 2,
        store=number % 40,
        session_id=np.arange(len(log)),
        page=log.variant + (log.index % 30).astype(str),
    )
    assert analyze(log, cluster=None).verdict.doubts == []


def test_the_cluster_may_be_in_the_assignments_alone():
    assigned = LOG.drop_duplicates("user_id")[["user_id", "variant", "timestamp", "account_id"]]
    events = LOG[["user_id", "timestamp", "revenue"]]
    assert_same_looks(analyze(events, assignments=assigned), analyze())
    with refused("which_cluster", column="account_id"):
        analyze(events, assignments=assigned, cluster=None)


def test_assignments_of_accounts_alone_are_refused_with_a_remedy():
    accounts = LOG.drop_duplicates("account_id")[["account_id", "variant"]]
    with refused("assignments_of_clusters"):
        analyze(LOG.drop(columns="variant"), assignments=accounts, user="user_id")


def test_the_split_is_tested_on_clusters_and_not_on_their_users():
    giant = draw(1, {0: (1, 0)}, users_a_day=60).frame()
    log = pd.concat([LOG, giant.assign(user_id="g" + giant.user_id, account_id="giant")])
    assert "sample_ratio" in codes(analyze(log, cluster="none", split="A=1,B=1"))
    assert "sample_ratio" not in codes(analyze(log, split="A=1,B=1"))


def test_few_clusters_give_no_band_however_many_users_they_have():
    log = LOG.assign(account_id=LOG.variant + (LOG.user_id.str[1:].astype(int) % 10).astype(str))
    assert looks_of(analyze(log))[-1]["closed_reason"] == "a variant has fewer than 20 clusters"


def test_a_user_without_a_cluster_counts_alone():
    is_blank = LOG.account_id.str.endswith("7")
    blank = analyze(LOG.assign(account_id=LOG.account_id.mask(is_blank)))
    assert_same_looks(
        blank, analyze(LOG.assign(account_id=LOG.account_id.mask(is_blank, LOG.user_id)))
    )
    assert "no_cluster" in codes(blank)


def test_a_cluster_in_two_arms_keeps_its_first_or_is_left_out_whole():
    first = LOG.iloc[0]
    stray = LOG.tail(1).assign(
        user_id="stray", account_id=first.account_id, variant={"A": "B", "B": "A"}[first.variant]
    )
    kept = analyze(pd.concat([LOG, stray]))
    assert_same_looks(kept, analyze(pd.concat([LOG, stray.assign(variant=first.variant)])))
    result = analyze(pd.concat([LOG, stray]), two_arm_users="drop")
    assert left_out(result) == {"mixed_cluster": 1 + (LOG.account_id == first.account_id).sum()}


@pytest.mark.parametrize(
    ("plan", "code"),
    [
        ({"cluster": "country"}, "mixed_clusters"),
        ({"cluster": "acount_id"}, "no_such_column"),
        ({"user": "account_id"}, "two_parts"),
        ({"method": "iid"}, "paper_with_clusters"),
    ],
)
def test_what_cannot_be_a_cluster_analysis_is_refused(plan, code):
    with refused(code):
        analyze(**plan)


def test_a_saved_experiment_goes_on_under_a_doubt_until_it_is_answered(cli, shown, home):
    early = written(LOG.head(60), home / "early.csv")
    assert cli("save", "Shop", early, "--value", "revenue")[0] == 0
    assert cli("update", "Shop", written(LOG, home / "all.csv"))[0] == 0
    assert "suspected_cluster" in shown()["verdict"]["doubts"]
    assert cli("update", "Shop", "--cluster", "account_id")[0] == 0
    assert shown()["verdict"]["doubts"] == []
    assert shown()["comparisons"][0]["looks"] == [pytest.approx(row) for row in looks_of(analyze())]


def test_dropping_the_cluster_after_results_is_a_doubt(cli, shown, home):
    path = written(draw(0, STEADY, cluster_spread=0.5).frame(), home / "log.csv")
    cli("save", "Shop", path, "--value", "revenue", "--cluster", "account_id")
    cli("update", "Shop", "--cluster", "none")
    assert "plan_changed" in shown()["verdict"]["doubts"]


@pytest.mark.parametrize("seed", range(3))
def test_accounts_that_a_ramp_moves_are_asked_about_too(seed):
    log = draw(seed, RAMP, cluster_spread=0.5, moves=True).frame()
    joins = pd.to_timedelta(log.user_id.str[1:].astype(int) % 3, "D")
    late_joiners = log[log.timestamp >= log.groupby("user_id").timestamp.transform("min") + joins]
    with refused("which_cluster", column="account_id"):
        abcore.analyze(late_joiners, value="revenue")


def test_a_cluster_that_only_buyers_have_is_a_doubt():
    log = draw(0, STEADY, cluster_spread=0.5).frame()
    assigned = log.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
    purchases = log[log.revenue > 0].drop(columns="variant")
    result = abcore.analyze(purchases, assignments=assigned, value="revenue", cluster="account_id")
    assert "no_cluster" in result.verdict.doubts
