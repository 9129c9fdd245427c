"""Guardrails, ratios, covariates, caps, windows, segments, and the check on one's own data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore import InputError
from abcore.analysis.breakdowns import by_age, segments
from abcore.analysis.judged import judge
from abcore.analysis.measured import measure
from abcore.events import Events, value_key
from abcore.ingest.read import open_files, read
from abcore.ingest.shards import LocalShards
from abcore.options import Options
from tests.logs import SHOP, assert_same_looks, codes, is_within, looks_of, shop_log

EQUAL_ARMS = SHOP.with_name("equal_arms.csv")


# From tea-tasting 1.14.0 on the same simulated file: the two values, and the ends of the 95% interval.
@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({"denominator": "orders"}, (27.905102040816328, 29.478109452736323, -6.744446445831347, 9.890461269671338)),
        ({"covariate": "history"}, (65.41334154094076, 62.20515845905924, -25.82405076999174, 19.407684606228695)),
        (
            {"denominator": "orders", "covariate": "history"},
            (26.491849855953568, 30.891361637599083, -2.8567531360490586, 11.655776699340088),
        ),
    ],
)
def test_ratios_and_covariates_agree_with_tea_tasting(plan, expected):
    (row,) = looks_of(abcore.analyze(EQUAL_ARMS, value="revenue", **plan))
    assert (row["mean_control"], row["mean_arm"], row["low"], row["high"]) == pytest.approx(expected, rel=1e-9)


def correlated(users=40_000):
    rng = np.random.default_rng(0)
    before, noise = rng.normal(size=(2, users))
    columns = {"variant": rng.choice(["A", "B"], users), "day": rng.integers(10, size=users), "before": before}
    return pd.DataFrame({"user_id": range(users), **columns, "value": 5 + 0.8 * before + 0.6 * noise})


def test_a_covariate_with_correlation_08_narrows_the_band_to_06():
    plain, adjusted = (abcore.analyze(correlated(), **plan) for plan in ({}, {"covariate": "before"}))
    ratio = (adjusted.to_frame().eval("high - low") / plain.to_frame().eval("high - low")).to_numpy()
    assert ratio == pytest.approx(0.6, abs=0.02)
    assert adjusted.to_dict()["variance_saved"] == pytest.approx(0.64, abs=0.01)
    assert "covariate_imbalance" not in codes(adjusted)


def test_a_ratio_over_a_constant_keeps_the_measured_correlation():
    log = shop_log()
    first = (~log.duplicated("user_id")).astype(int)
    assert_same_looks(
        abcore.analyze(log.assign(one=first), value="revenue", denominator="one"), abcore.analyze(log, value="revenue")
    )


def test_rows_before_exposure_serve_as_the_covariate():
    log = shop_log(fixed=True)
    is_before = log.timestamp < "2026-03-08"
    history = log[is_before].groupby("user_id").revenue.sum()
    by_column = log[~is_before].assign(history=lambda rows: rows.user_id.map(history))
    expected = abcore.analyze(by_column, value="revenue", covariate="history")
    assert_same_looks(abcore.analyze(log, value="revenue", covariate="pre-exposure", start="2026-03-08"), expected)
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
    partly = abcore.analyze(log.assign(before=log.before.mask(log.user_id % 3 == 0)), covariate="before")
    assert looks_of(partly)[-1]["n_arm"] + looks_of(partly)[-1]["n_control"] == 4000
    assert "covariate_missing" in codes(partly) and 0.35 < partly.to_dict()["variance_saved"] < 0.5
    assert "covariate_imbalance" in codes(
        abcore.analyze(log.assign(before=log.before + (log.variant == "B") / 3), covariate="before")
    )


def test_a_zero_denominator_is_explained():
    log = shop_log()
    result = abcore.analyze(log.assign(orders=log.orders * (log.variant == "A")), value="revenue", denominator="orders")
    last = looks_of(result)[-1]
    assert (last["mean_arm"], last["low"], last["n_arm"]) == (None, None, log[log.variant == "B"].user_id.nunique())
    assert "zero_denominator" in codes(result) and "denominator" in result.verdict.reason


def test_a_denominator_may_count_events():
    log = shop_log().assign(kind=lambda rows: np.where(rows.orders > 0, "order", "visit"))
    counted = abcore.analyze(log.assign(bought=log.orders > 0), value="revenue", denominator="bought")
    assert_same_looks(abcore.analyze(log, value="revenue", denominator="kind=order"), counted)


def test_a_percentile_cap_is_of_the_non_zero_values_of_both_arms():
    log = shop_log()
    cap = np.quantile(log.revenue[log.revenue > 0], 0.4, method="inverted_cdf")
    result = abcore.analyze(log, value="revenue", cap="40%")
    assert result.to_dict()["cap"] == cap > 0
    assert_same_looks(result, abcore.analyze(log.assign(revenue=log.revenue.clip(upper=cap)), value="revenue"))


def test_a_verdict_that_rests_on_a_few_users_says_so():
    values = np.random.default_rng(0).normal(10, 1, 2000) + np.arange(2000) % 2 * 0.25
    values[1:13:2] += 45
    frame = pd.DataFrame({"variant": ["A", "B"] * 1000, "value": values})
    assert "few_users" in codes(abcore.analyze(frame))
    assert "few_users" not in codes(abcore.analyze(frame, cap=14))


def test_the_effect_by_time_since_entry_shows_novelty():
    log = shop_log(users=6000)
    age = (log.timestamp.dt.normalize() - log.groupby("user_id").timestamp.transform("min").dt.normalize()).dt.days
    log["revenue"] += 10 * ((age == 0) & (log.variant == "B"))
    rows = abcore.analyze(log, value="revenue").to_dict()["by_age"]
    assert rows[0]["low"] > 0 and all(row["low"] < 0 < row["high"] for row in rows[1:])
    reached = log[(age == 0) & (log.variant == "B") & (log.timestamp < "2026-03-14")].user_id
    assert rows[2]["mean_arm"] == pytest.approx(
        log[(age == 2) & log.user_id.isin(reached)].revenue.sum() / len(reached)
    )


def test_segments_are_fixed_at_entry_corrected_and_checked():
    log = shop_log(users=3000)
    log = log[~((log.country == "US") & (log.variant == "B"))]
    moved = log.assign(country=log.country.mask(log.duplicated("user_id"), "FR"))
    rows = {row["segment"]: row for row in abcore.analyze(moved, value="revenue", by="country").to_dict()["segments"]}
    alone = looks_of(abcore.analyze(log[log.country == "DE"], value="revenue", alpha=0.05 / 3))[-1]
    assert (rows["DE"]["low"], rows["DE"]["n_arm"]) == pytest.approx((alone["low"], alone["n_arm"]))
    assert (rows["US"]["n_arm"], rows["US"]["closed_reason"]) == (0, "an arm has no users")
    assert [row["sample_ratio_failed"] for row in rows.values()] == [False, False, True]


def guarded(harm, margin):
    log = shop_log(users=4000, lift=0.5)
    log["errors"] = np.random.default_rng(0).normal(10, 1, len(log)) + harm * (log.variant == "B")
    guardrail = {
        "name": "Errors",
        "role": "guardrail",
        "value": "errors",
        "metric": "mean",
        "margin": margin,
        "lower_is_better": True,
    }
    return abcore.analyze(log, value="revenue", metrics=[guardrail, {"name": "Orders", "value": "orders"}])


@pytest.mark.parametrize(
    ("harm", "margin", "outcome", "status"),
    [
        (0, "3%", "ship", "safe"),
        (0, "0.1%", "continue", "not_shown_safe"),
        (1, 0.3, "keep_control", "broken"),
        (-1, 0.3, "ship", "safe"),
    ],
)
def test_a_guardrail_must_be_shown_safe(harm, margin, outcome, status):
    result = guarded(harm, margin)
    assert (result.verdict.outcome, result.to_dict()["metrics"][0]["comparisons"][0]["status"]) == (outcome, status)
    assert outcome == "ship" or "Errors" in result.verdict.reason


def test_a_guardrail_broken_after_shipping_raises_an_alert():
    log = shop_log(users=4000, lift=2, fixed=True)
    log["errors"] = 5 + np.arange(len(log)) % 3 + 20 * ((log.variant == "B") & (log.timestamp > "2026-03-11"))
    guardrail = {
        "name": "Errors",
        "role": "guardrail",
        "value": "errors",
        "metric": "mean",
        "margin": "10%",
        "lower_is_better": True,
    }
    result = abcore.analyze(log, value="revenue", metrics=[guardrail])
    assert (result.verdict.outcome, result.verdict.still_supported) == ("ship", False) and "guardrail_broken" in codes(
        result
    )
    assert result.verdict.headline.endswith("a guardrail is now broken")


def test_a_plan_file_holds_the_metrics_and_flags_override_it(home):
    plan = home / "plan.toml"
    plan.write_text(
        'alpha = 0.1\n[[metrics]]\nname = "Revenue"\nrole = "primary"\nvalue = "revenue"\ncap = 100\n'
        '[[metrics]]\nname = "Basket"\nvalue = "revenue"\ndenominator = "orders"\n'
    )
    found = abcore.analyze(shop_log(), plan=plan, alpha=0.2).to_dict()
    assert (found["alpha"], found["cap"], found["metrics"][0]["metric"]) == (0.2, 100, "ratio")
    with pytest.raises(InputError, match="has no margin"):
        abcore.analyze(shop_log(), metrics=[{"name": "Orders", "role": "guardrail", "value": "orders"}])


def fresh_experiments(runs, harm=0.0, **plan):
    """New users and values for each run, through the kernel and the verdict. Only the parsing is skipped."""
    template = shop_log(days=10).assign(speed=1.5)
    reading = read(open_files(template), Options.parse({"value": "revenue", "horizon": 10, **plan}))
    rng, first = np.random.default_rng(0), reading.data.timeline.first
    for _ in range(runs):
        arm, entry = rng.integers(2, size=800), rng.integers(10, size=800)
        user, day = np.nonzero(np.arange(10) >= entry[:, None])
        values = {
            value_key(each): 10 + rng.normal(size=800)[user] + rng.normal(size=len(user)) + effect * arm[user]
            for each, effect in zip(reading.options.measurements, [3, -harm] if "metrics" in plan else [0], strict=True)
        }
        events = Events(arm, first + entry, user, first + day, values, segment=rng.integers(3, size=800))
        yield judge(
            measure(replace(reading, data=replace(reading.data, shards=LocalShards([lambda e=events: e], None))))
        )


@pytest.mark.parametrize("margin", [0.5, "5%"])
def test_a_guardrail_harmed_by_exactly_its_margin_ships_within_alpha(margin):
    plan = {"metrics": [{"name": "Speed", "role": "guardrail", "value": "speed", "metric": "mean", "margin": margin}]}
    harmed, unharmed = (
        np.mean([a.decision.outcome == "ship" for a in fresh_experiments(n, harm, **plan)])
        for n, harm in ((600, 0.5), (40, 0))
    )
    assert is_within(harmed, 600) and unharmed > 0.9


def test_false_winners_in_any_segment_or_age_stay_within_alpha():
    def crosses(band):
        return np.any((band.low > 0) | (band.high < 0))

    runs = [
        (any(crosses(s.bands[1]) for s in segments(a)), crosses(by_age(a)[1]))
        for a in fresh_experiments(800, by="country")
    ]
    in_segments, in_ages = np.mean(runs, axis=0)
    assert is_within(in_segments, 800) and is_within(in_ages, 800)
    assert in_segments > 0.01


def test_the_check_exposes_rows_as_users_and_measures_power():
    log = shop_log(users=800, fixed=True)
    small, large = (
        abcore.check(log, value="revenue", runs=300, horizon=14, lift=lift).to_dict() for lift in ("5%", "60%")
    )
    rates = {name: each["rate"] for name, each in small["false_winners"].items()}
    assert rates["plan"] < rates["z_test"] < rates["rows_as_users"] and small["within_alpha"]
    assert small["power"]["rate"] < 0.2 and large["power"]["rate"] > 0.95 and large["power"]["median_look"] < 10


def test_the_check_fails_a_plan_with_sigmas_that_are_too_small():
    plan = {"method": "static", "sigma_user": 1, "sigma_noise": 5}
    found = abcore.check(shop_log(fixed=True), value="revenue", runs=100, **plan)
    assert not found.to_dict()["within_alpha"] and "above the 5% allowed" in str(found)


def test_the_check_samples_a_large_log_and_says_so(monkeypatch):
    monkeypatch.setattr("abcore.simulation.resplit.MAX_ROWS", 1000)
    found = abcore.check(shop_log(), value="revenue", runs=100, lower_is_better=True, lift="80%")
    assert 200 < found.to_dict()["users"] < 400 and "sampled from 600" in str(found)
    assert found.to_dict()["power"]["rate"] > 0.8
