"""Each metric's own history, which is its covariate unless that is declined."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import abcore
from tests.support.logs import written
from tests.support.results import assert_same_looks, codes, facts, is_within, looks_of, same_looks
from tests.support.shops import START, Shop, runs_of

POOL = Shop(users=3000, who="pool")
RUN = replace(POOL, lift=0.2).draw(np.random.default_rng(0), 10, history=28)
LOG = RUN.log()


def test_history_is_used_unasked_and_equals_the_same_numbers_as_a_column():
    result = abcore.analyze(LOG, value="revenue")
    during = LOG[LOG.date >= START]
    by_column = abcore.analyze(
        during.assign(past=RUN.past[during.user_id]), value="revenue", covariate="past"
    )
    assert result.to_dict()["plan"]["covariate"] == "pre-experiment"
    assert_same_looks(result, by_column)
    declined = abcore.analyze(LOG, value="revenue", covariate="none")
    assert_same_looks(declined, abcore.analyze(during, value="revenue"))
    with_it, without = (
        last["high"] - last["low"] for *_, last in map(looks_of, (result, declined))
    )
    assert facts(result, "variance_reduction")["change"] == pytest.approx(1 - with_it / without)
    assert with_it < without


def test_the_quick_runs_are_those_of_the_log():
    band = RUN.analysis().primary.bands[1]
    assert band.low.tolist() == pytest.approx(
        [each["low"] for each in looks_of(abcore.analyze(LOG, value="revenue"))]
    )


def test_rows_before_a_late_exposure_are_no_history():
    """They are from after the experiment began, so the arm may already have changed them."""
    first_days = LOG[LOG.date >= START].groupby("user_id").date.min()
    late = first_days[first_days > START + pd.Timedelta(days=2)]
    leaked = pd.DataFrame({"user_id": late.index, "date": START + pd.Timedelta(days=1)})
    leaked["revenue"] = 100.0 * RUN.arm[late.index]
    with_leak = abcore.analyze(pd.concat([LOG, leaked]), value="revenue")
    assert_same_looks(with_leak, abcore.analyze(LOG, value="revenue"))


def test_days_of_the_experiment_that_a_start_cuts_off_are_no_history():
    result = abcore.analyze(LOG, value="revenue", start="2026-03-05")
    assert "history_unused" in codes(result)
    assert_same_looks(
        result, abcore.analyze(LOG, value="revenue", start="2026-03-05", covariate="none")
    )


def test_arms_that_differed_before_the_test_are_in_doubt():
    is_before = (LOG.date < START).to_numpy()
    unfair = LOG.assign(revenue=LOG.revenue * (1 + is_before * RUN.arm[LOG.user_id]))
    assert "history_imbalance" in abcore.analyze(unfair, value="revenue").verdict.doubts
    assert "history_imbalance" not in codes(abcore.analyze(LOG, value="revenue"))


@pytest.mark.parametrize("first_has_history", [True, False])
def test_saving_fixes_the_choice(cli, shown, home, first_has_history):
    first = LOG if first_has_history else LOG[LOG.date >= START]
    cli(
        "save",
        "Shop",
        written(first[first.date < "2026-03-09"], home / "first.csv"),
        "--value",
        "revenue",
    )
    assert cli("update", "Shop", written(LOG, home / "all.csv"))[0] == 0
    covariate = "pre-experiment" if first_has_history else "none"
    assert same_looks(shown(), abcore.analyze(LOG, value="revenue", covariate=covariate))
    assert "plan_changed" not in shown()["codes"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shop", "plan"),
    [
        (POOL, {}),
        (replace(POOL, skew=0.9, shares=(0.1,)), {"split": "A=9,B=1"}),
        (replace(POOL, users=300), {}),
        (replace(POOL, buying=0.1), {"metric": "conversion"}),
    ],
    ids=["totals", "skewed at 90/10", "few users", "conversions"],
)
def test_false_verdicts_stay_within_alpha(shop, plan):
    decided = [run.analysis(horizon=14, **plan) for run in runs_of(shop, 14, 600, history=28)]
    assert all(each.primary.has_covariate for each in decided)
    outcomes = np.array([each.decision.outcome for each in decided])
    print(np.mean(outcomes == "ship"), np.mean(outcomes == "keep_control"))
    assert is_within(np.mean(outcomes != "inconclusive"), 600)
    assert np.mean(["history_imbalance" in each.doubts for each in decided]) < 0.01


@pytest.mark.slow
def test_history_finds_more_true_effects():
    """It is McNemar's test, on the runs that only one of the two plans ships."""
    only_with = only_without = 0
    for run in runs_of(replace(POOL, lift=0.13), 14, 200, history=28):
        with_it, without = (
            run.analysis(horizon=14, covariate=each).decision.outcome == "ship"
            for each in (None, "none")
        )
        only_with, only_without = (
            only_with + (with_it > without),
            only_without + (without > with_it),
        )
    assert binomtest(only_with, only_with + only_without, alternative="greater").pvalue < 0.01


def test_declining_history_declines_it_for_every_metric_that_does_not_name_it():
    metrics = [
        {"name": "a", "value": "revenue"},
        {"name": "b", "value": "revenue", "covariate": "pre-experiment"},
    ]
    for covariate, expected in [(None, [True, True]), ("none", [False, True])]:
        found = abcore.analyze(LOG, value="revenue", covariate=covariate, metrics=metrics).to_dict()
        assert [bool(each["variance_saved"]) for each in found["metrics"]] == expected
