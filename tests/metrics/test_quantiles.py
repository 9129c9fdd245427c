import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, norm

import abcore
from abcore.core.shards import LocalShards
from abcore.ingest.rows import dealing
from abcore.metrics import ordering
from abcore.stats.method import Closed
from abcore.stats.quantiles import Items, sum_below
from tests.support.logs import one_row_each, shop_log
from tests.support.results import assert_same_looks, facts, looks_of, refused

LOG = shop_log(users=900, days=8)


def lowest_with(share, values, weights=None):
    """From the definition."""
    order = np.argsort(values)
    upto = np.cumsum(np.ones(len(values)) if weights is None else weights[order])
    return np.asarray(values)[order][np.searchsorted(upto, share * upto[-1] - 1e-9)]


def some_items(rng, count, distinct, *, is_weighted):
    since = rng.integers(4, size=count)
    items = Items.of(
        value=rng.integers(-distinct, distinct, count) / 4,
        user=rng.integers(30, size=count),
        since=since,
        until=rng.integers(since + 1, 5),
        looks=4,
        group=rng.integers(2, size=30),
    )
    weight = rng.integers(1, 5, 30) / 2 if is_weighted else None
    return Items(**vars(items) | {"weight": weight})


def standing(items, group, look):
    return (items.groups == group) & (items.since <= look) & (look < items.until)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6), st.sampled_from([0, 3, 200]), st.sampled_from([2, 10**6]), st.booleans()
)
def test_order_statistics_over_shards_are_exact(seed, count, distinct, is_weighted):
    rng = np.random.default_rng(seed)
    parts = [some_items(rng, count, distinct, is_weighted=is_weighted) for _ in range(3)]
    shares = rng.choice([0.01, 0.07, 0.5, 0.9, 1], (2, 4, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "_MOST_EDGES", 7)
        shards = LocalShards([lambda each=each: each for each in parts])
        found = ordering.Ordering.of(shards, groups=2, looks=4).at(shares)
    for group, look, place in np.ndindex(shares.shape):
        own = [each.only(np.flatnonzero(standing(each, group, look))) for each in parts]
        values = np.concatenate([each.value for each in own])
        weights = np.concatenate([each.weights for each in own]) if is_weighted else None
        wanted = lowest_with(shares[group, look, place], values, weights) if len(values) else np.nan
        np.testing.assert_equal(found[group, look, place], wanted)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans())
def test_each_users_count_below_a_moving_quantile_matches_brute_force(seed, is_weighted):
    rng = np.random.default_rng(seed)
    items = some_items(rng, 200, 6, is_weighted=is_weighted)
    quantiles = rng.integers(-6, 6, (2, 4)) / 4
    moments = sum_below(items, quantiles, is_one_each=False, with_products=False).moments
    for group, look in np.ndindex(2, 4):
        is_below = standing(items, group, look) & (items.value <= quantiles[group, look])
        by_user = np.bincount(items.user, is_below, 30) * (items.weight if is_weighted else 1)
        present = np.unique(items.user[(items.groups == group) & (items.since <= look)])
        assert moments.mean[group, look, 0] == pytest.approx(by_user[present].mean())
        squares = by_user[present].var() * len(present)
        assert moments.squares[group, look, 0, 0] == pytest.approx(squares, abs=1e-9)


@pytest.mark.parametrize("of", ["users", "rows"])
def test_every_look_has_each_arms_own_quantile_whatever_the_shards_and_later_rows(of, monkeypatch):
    plan = {"value": "revenue", "quantile": 0.8, "quantile_of": of, "horizon": 8}
    result = abcore.analyze(LOG, **plan)
    for row in looks_of(result):
        so_far = LOG[LOG.timestamp.dt.normalize() <= row["period"]]
        if of == "users":
            so_far = so_far.groupby(["variant", "user_id"], as_index=False).revenue.sum()
        wanted = [lowest_with(0.8, own.revenue.to_numpy()) for _, own in so_far.groupby("variant")]
        assert [row["observed_control"], row["observed_arm"]] == pytest.approx(wanted)
    assert looks_of(result)[-1]["low"] < 0 < looks_of(result)[-1]["high"]
    assert_same_looks(abcore.analyze(LOG[LOG.timestamp < "2026-03-07"], **plan), result, 5)
    monkeypatch.setattr(dealing, "ROWS_IN_A_SHARD", 500)
    monkeypatch.setattr(dealing, "ROWS_IN_MEMORY", 500)
    assert_same_looks(abcore.analyze(LOG, **plan), result)


def test_the_band_joins_the_two_binomial_intervals():
    rng = np.random.default_rng(0)
    control, arm = np.sort(rng.lognormal(size=400)), np.sort(rng.lognormal(size=300) + 0.2)
    (row,) = looks_of(abcore.analyze(one_row_each(control, arm), quantile=0.75))

    def distances(values):
        low, high = (int(binom.ppf(tail, len(values), 0.75)) for tail in (0.025, 0.975))
        quantile = lowest_with(0.75, values)
        return quantile - values[low - 1], values[high] - quantile

    (control_down, control_up), (arm_down, arm_up) = distances(control), distances(arm)
    low = row["estimate"] - np.hypot(arm_down, control_up)
    high = row["estimate"] + np.hypot(arm_up, control_down)
    slack = 0.1 * (high - low)  # The ladder may go one rank further.
    assert low - slack < row["low"] <= low + 1e-12
    assert high - 1e-12 <= row["high"] < high + slack
    assert np.sign(row["lift_low"]) == np.sign(row["low"])
    assert row["lift_low"] < row["lift"] < row["lift_high"]


def test_equal_tied_medians_have_a_band_of_no_width_and_sums_that_differ_by_rounding_tie():
    rows = [
        (f"{arm}{n}", arm, x) for n in range(200) for arm, x in [("A", 0.3), ("B", 0.1), ("B", 0.2)]
    ]
    log = pd.DataFrame(rows, columns=["user_id", "variant", "revenue"])
    result = abcore.analyze(log, quantile=0.5, margin=0.01)
    assert (looks_of(result)[0]["low"], looks_of(result)[0]["high"]) == (0, 0)
    assert result.verdict.outcome == "no_difference"


def test_a_percentile_with_few_users_beyond_it_has_no_band():
    values = norm.ppf(np.linspace(0.01, 0.99, 500))
    result = abcore.analyze(one_row_each(values, values + 5), quantile=0.99)
    assert result._analysis.primary.bands[1].closed[0] == Closed.FEW_BEYOND
    assert facts(result, "few_beyond")["beyond"] == 5
    assert result.verdict.outcome == "inconclusive"


def test_a_median_of_users_who_mostly_have_no_value_says_why_it_is_zero():
    log = LOG.assign(seconds=LOG.revenue.where(LOG.revenue > 120))
    of_users = abcore.analyze(log, value="seconds", quantile=0.5, quantile_of="users")
    assert "zero_quantile" in of_users.verdict.doubts
    of_rows = abcore.analyze(log, value="seconds", quantile=0.5)
    assert looks_of(of_rows)[-1]["mean_arm"] > 120


@pytest.mark.parametrize("of", ["users", "rows"])
def test_a_ramp_does_not_pass_a_trend_off_as_an_effect(of):
    rng = np.random.default_rng(0)
    day = rng.integers(10, size=20_000)
    log = pd.DataFrame({"user_id": np.arange(len(day)), "day": day + 1})
    log["variant"] = np.where(rng.random(len(day)) < np.where(day < 5, 0.1, 0.5), "B", "A")
    log["score"] = day + rng.normal(size=len(day))
    plan = {"value": "score", "time": "day", "quantile": 0.5, "quantile_of": of, "horizon": 10}
    plan |= {"split": "A=9,B=1", "split_from": "6:A=1,B=1"}
    last = looks_of(abcore.analyze(log, **plan))[-1]
    assert last["within_entry_periods"]
    assert last["observed_arm"] - last["observed_control"] > 2
    sizes = log.groupby(["day", "variant"]).score.transform("size")
    weight = (1 - sizes / log.groupby("day").score.transform("size"))[log.variant == "B"]
    assert last["mean_arm"] == pytest.approx(
        lowest_with(0.5, log.score[weight.index].to_numpy(), weight.to_numpy()), abs=0.01
    )
    assert -0.6 < last["low"] < 0 < last["high"] < 0.6
    log["score"] += log.variant == "B"
    assert abcore.analyze(log, **plan).verdict.outcome == "ship"


def test_clusters_and_segments_widen_a_quantiles_band():
    rng = np.random.default_rng(0)
    shop = np.arange(6000) // 50
    log = pd.DataFrame(
        {"user_id": np.arange(6000), "shop": shop, "variant": np.where(shop % 2, "B", "A")}
    )
    log = log.assign(score=rng.normal(size=120)[shop] + rng.normal(size=6000), size=shop // 2 % 2)
    plan = {"value": "score", "quantile": 0.5, "by": "size"}
    (alone,), result = (
        looks_of(abcore.analyze(log, cluster="none", **plan)),
        abcore.analyze(log, cluster="shop", **plan),
    )
    (together,) = looks_of(result)
    assert (together["n_arm"], together["users_arm"]) == (60, 3000)
    assert together["estimate"] == alone["estimate"]
    assert 3 < (together["high"] - together["low"]) / (alone["high"] - alone["low"]) < 7
    own = log[(log.variant == "B") & (log["size"] == 1)].score.to_numpy()
    assert result.to_dict()["segments"][1]["mean_arm"] == pytest.approx(lowest_with(0.5, own))


@pytest.mark.parametrize(
    ("plan", "code"),
    [
        ({"quantile": 95}, "bad_setting"),
        ({"quantile": 0}, "bad_setting"),
        ({"metric": "quantile"}, "quantile_needs_share"),
        ({"quantile_of": "rows"}, "quantile_needs_share"),
        ({"quantile": 0.5, "metric": "mean"}, "of_another_kind"),
        ({"quantile": 0.5, "cap": 10}, "not_for_a_quantile"),
        ({"quantile": 0.5, "covariate": "history"}, "not_for_a_quantile"),
        ({"quantile": 0.5, "method": "iid"}, "unfit_method"),
        ({"quantile": 0.5, "futility": "1%"}, "futility_of_quantile"),
        ({"quantile": 0.5, "quantile_of": "rows", "value": "none"}, "quantile_of_rows"),
    ],
)
def test_what_does_not_fit_a_quantile_is_refused_by_name(plan, code):
    with refused(code):
        abcore.analyze(LOG, **{"value": "revenue"} | plan)
