"""Each health check speaks when it should, and only then."""

import numpy as np
import pandas as pd

import abcore
from tests.support.logs import SHOP, shop_log
from tests.support.results import codes, looks_of


def test_a_trickle_of_testers_before_launch_names_the_start_to_use():
    log = shop_log()
    testers = log.head(29).assign(timestamp=pd.date_range("2026-02-01", "2026-03-01"))
    early = pd.concat([testers.assign(user_id="tester", variant="A"), log])
    notes = {note.code: note.message for note in abcore.analyze(early, value="revenue").notes}
    assert "--start 2026-03-02" in notes["slow_start"]
    assert "past_horizon" in notes
    assert not codes(abcore.analyze(early, value="revenue", start="2026-03-02")) & {
        "slow_start",
        "past_horizon",
    }


def test_an_uneven_split_warns_unless_it_was_planned():
    log = shop_log(users=2000, arms="AAAB")
    assumed, stated = (
        abcore.analyze(log, value="revenue"),
        abcore.analyze(log, value="revenue", split="A=3,B=1"),
    )
    assert "sample_ratio" in codes(assumed)
    assert assumed.verdict.outcome != "check_data"
    assert "sample_ratio" not in codes(stated)


def test_a_healthy_log_raises_no_warning():
    assert [note for note in abcore.analyze(SHOP, horizon=14).notes if note.level != "info"] == []


def test_one_user_holding_the_variance_and_an_early_verdict_are_noted():
    log = shop_log()
    log.loc[500, "revenue"] = 50_000
    assert "dominant_user" in codes(abcore.analyze(log, value="revenue"))
    assert "dominant_user" not in codes(abcore.analyze(log, value="revenue", cap="99%"))
    assert "early_verdict" in codes(abcore.analyze(shop_log(days=4, lift=3), value="revenue"))


def test_a_zero_denominator_is_explained():
    log = shop_log()
    result = abcore.analyze(
        log.assign(orders=log.orders * (log.variant == "A")), value="revenue", denominator="orders"
    )
    last = looks_of(result)[-1]
    assert last["mean_arm"] is None
    assert last["low"] is None
    assert last["n_arm"] == log[log.variant == "B"].user_id.nunique()
    assert "zero_denominator" in codes(result)
    assert "denominator" in result.verdict.reason


def test_a_verdict_that_rests_on_a_few_users_says_so():
    values = np.random.default_rng(0).normal(10, 1, 2000) + np.arange(2000) % 2 * 0.25
    values[1:13:2] += 45
    frame = pd.DataFrame({"variant": ["A", "B"] * 1000, "value": values})
    assert "few_users" in codes(abcore.analyze(frame))
    assert "few_users" not in codes(abcore.analyze(frame, cap=14))
