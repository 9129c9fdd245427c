"""Variance reduction."""

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.logs import shop_log
from tests.support.results import assert_same_looks, codes, facts, is_within, looks_of


def correlated(users=40_000):
    rng = np.random.default_rng(0)
    before, noise = rng.normal(size=(2, users))
    columns = {
        "variant": rng.choice(["A", "B"], users),
        "day": rng.integers(10, size=users),
        "before": before,
    }
    return pd.DataFrame(
        {"user_id": range(users), **columns, "value": 5 + 0.8 * before + 0.6 * noise}
    )


def test_a_covariate_with_correlation_08_narrows_the_band_to_06():
    plain, adjusted = (
        abcore.analyze(correlated(), **plan) for plan in ({}, {"covariate": "before"})
    )
    ratio = (
        adjusted.to_frame().eval("high - low") / plain.to_frame().eval("high - low")
    ).to_numpy()
    assert ratio == pytest.approx(0.6, abs=0.02)
    assert adjusted.to_dict()["variance_saved"] == pytest.approx(0.64, abs=0.01)
    assert "covariate_imbalance" not in codes(adjusted)


def test_rows_before_exposure_serve_as_the_covariate():
    log = shop_log(fixed=True)
    is_before = log.timestamp < "2026-03-08"
    history = log[is_before].groupby("user_id").revenue.sum()
    by_column = log[~is_before].assign(history=lambda rows: rows.user_id.map(history))
    expected = abcore.analyze(by_column, value="revenue", covariate="history")
    assert_same_looks(
        abcore.analyze(log, value="revenue", covariate="pre-exposure", start="2026-03-08"), expected
    )
    exposed = log.assign(variant=log.variant.mask(is_before))
    assert_same_looks(abcore.analyze(exposed, value="revenue", covariate="pre-exposure"), expected)


@pytest.mark.parametrize(
    ("covariate", "code"),
    [
        (lambda log: 0.1, "covariate_constant"),
        (lambda log: np.nan, "covariate_missing"),
        (lambda log: log.history.where(log.duplicated("user_id")), "covariate_missing"),
    ],
)
def test_a_useless_covariate_is_explained_and_changes_nothing(covariate, code):
    log = shop_log()
    result = abcore.analyze(log.assign(history=covariate), value="revenue", covariate="history")
    assert code in codes(result)
    assert_same_looks(result, abcore.analyze(log, value="revenue"))


def test_a_partly_missing_or_unbalanced_covariate_drops_no_user():
    log = correlated(4000)
    partly = abcore.analyze(
        log.assign(before=log.before.mask(log.user_id % 3 == 0)), covariate="before"
    )
    assert looks_of(partly)[-1]["n_arm"] + looks_of(partly)[-1]["n_control"] == 4000
    assert "covariate_missing" in codes(partly)
    assert 0.35 < partly.to_dict()["variance_saved"] < 0.5
    assert "covariate_imbalance" in codes(
        abcore.analyze(log.assign(before=log.before + (log.variant == "B") / 3), covariate="before")
    )


def test_several_covariates_with_labels_are_one_least_squares_fit():
    log = shop_log(users=1500, days=6)
    log["revenue"] *= log.country.map({"DE": 1, "FR": 2, "US": 4})
    log["age"] = (log.user_id.str[1:].astype(int) % 50).mask(log.user_id.str.endswith("7"))
    covariates = ["history", "country", "age"]
    result = abcore.analyze(log, value="revenue", covariate=covariates, stratify="none")
    users = log.groupby("user_id").first().assign(total=log.groupby("user_id").revenue.sum())
    known = [users.history, users.age.fillna(0), users.age.isna(), pd.get_dummies(users.country)]
    known = np.column_stack(known).astype(float)
    fit = np.linalg.lstsq(np.column_stack([users.variant == "B", known]), users.total)[0]
    assert looks_of(result)[-1]["estimate"] == pytest.approx(fit[0])
    observed = [looks_of(result)[-1][f"observed_{side}"] for side in ("control", "arm")]
    assert observed == pytest.approx(users.groupby("variant").total.mean().tolist())
    assert looks_of(result)[-1]["adjusted"]
    by_arm = (users.total - known @ fit[1:]).groupby(users.variant)
    saved = 1 - by_arm.var().sum() / users.groupby("variant").total.var().sum()
    assert result.to_dict()["variance_saved"] == pytest.approx(saved, abs=0.01)
    assert facts(result, "covariate_missing").items() >= {"users": 150, "column": "age"}.items()


@pytest.mark.parametrize("labels", [{"A": "old", "B": "new"}, {"A": 3, "B": 4}])
def test_a_covariate_that_mirrors_the_arm_is_a_doubt(labels):
    log = shop_log(lift=0.5)
    log["version"] = log.variant.map(labels)
    result = abcore.analyze(log, arm="variant", value="revenue", covariate="version")
    assert "covariate_imbalance" in result.verdict.doubts


@pytest.mark.slow
def test_a_covariate_of_many_labels_neither_shrinks_the_effect_nor_narrows_the_band_falsely():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        arm, city = np.arange(100) % 2, rng.integers(30, size=100).astype(str)
        log = pd.DataFrame(
            {"variant": arm, "score": arm + rng.normal(size=100), "city": np.char.add("c", city)}
        )
        found += looks_of(abcore.analyze(log, value="score", covariate="city"))
    found = pd.DataFrame(found)
    assert found.estimate.mean() == pytest.approx(1, abs=0.05)
    assert is_within(((found.low > 1) | (found.high < 1)).mean(), 300)
