"""Comparisons within entry periods and by cluster, against the formulas applied user by user."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.ingest.rows import dealing
from tests.support.designs import RAMP, START, STEADY, draw
from tests.support.results import analysis_of, assert_same_looks, looks_of

PLANS = {
    "total": {"metric": "total"},
    "per-period": {"metric": "per-period"},
    "conversion": {"metric": "conversion"},
    "mean": {"metric": "mean"},
    "complete windows": {"metric": "total", "window": 3, "complete_windows": True},
}


def users_at(log, look, metric, window=None, complete_windows=False):
    """A row for each user who counts at a look, which is numbered from 0."""
    log = log.assign(day=(log.timestamp - START).dt.days)
    log = log.assign(entry=log.groupby("user_id").day.transform("min"))
    rows = log[(log.day <= look) & (log.day - log.entry < (window or 999))]
    by_user = rows.groupby("user_id")
    users = by_user.first().assign(total=by_user.revenue.sum(), orders=by_user.orders.sum())
    values = {
        "total": users.total,
        "per-period": users.total / (look + 1 - users.entry),
        "conversion": (users.total > 0) * 1.0,
        "mean": by_user.revenue.mean(),
    }
    users = users.assign(x=values[metric], b=(users.variant == "B") * 1.0)
    return users[users.entry + window - 1 <= look] if complete_windows else users


def by_hand(users):
    """The estimate, its variance, and each user's term."""
    period = users.groupby("entry")
    share, size = period.b.transform("mean"), period.b.transform("size")
    d = users.b - share
    weight = (d**2).sum()
    estimate = (d * users.x).sum() / weight
    residual = users.x - period.x.transform("mean") - estimate * d
    k = size / np.maximum(size - 1, 1)
    terms = np.sqrt(k) * d * residual / weight
    pooled = (k * share * (1 - share) * residual**2).sum() / weight**2
    return estimate, max((terms**2).sum(), pooled), terms


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_estimates_variances_and_covariances(plan):
    log = draw(1, {0: (1, 0), 1: (4, 1), 5: (1, 1)}, users_a_day=60, days=8).frame()
    log = log.assign(timestamp=log.timestamp.dt.floor("D"))
    contrast = analysis_of(log, value="revenue", stratify="entry", **plan).primary.bands[1].contrast
    looks = range(3, 8)
    expected = [by_hand(users_at(log, look, **plan)) for look in looks]
    terms = pd.concat([each[2] for each in expected], axis=1).fillna(0).to_numpy()
    covariance = terms.T @ terms
    spread = np.sqrt(np.diag(covariance))
    assert contrast.estimate[3:] == pytest.approx([each[0] for each in expected])
    assert contrast.variance[3:] == pytest.approx([each[1] for each in expected])
    assert contrast.covariance[3:, 3:] == pytest.approx(covariance)
    assert contrast.correlation[4:] == pytest.approx(
        np.diag(covariance, 1) / spread[1:] / spread[:-1]
    )


def test_a_ratio_is_of_the_weighted_totals_and_a_covariate_adjusts_each_user():
    log = draw(2, RAMP).frame()
    log = log.assign(timestamp=log.timestamp.dt.floor("D"))
    users = users_at(log, 11, "total")
    cells = users.groupby(["entry", "b"])
    counts = cells.size().unstack()
    weights = counts.prod(axis=1) / counts.sum(axis=1)
    top, bottom = (weights @ cells[name].mean().unstack() for name in ("total", "orders"))
    ratio = looks_of(abcore.analyze(log, value="revenue", denominator="orders"))[-1]
    assert (ratio["mean_control"], ratio["mean_arm"]) == pytest.approx(tuple(top / bottom))

    plain = looks_of(abcore.analyze(log, value="revenue"))[-1]
    adjusted = analysis_of(log, value="revenue", covariate="history").primary.bands[1].contrast
    history, x = (users[name] - cells[name].transform("mean") for name in ("history", "x"))
    slope, freedom = history @ x / (history @ history), len(users) - cells.ngroups
    estimate, variance, _ = by_hand(users.assign(x=users.x - slope * users.history))
    gap, sizes = by_hand(users.assign(x=users.history))[0], users.b.value_counts()
    widening = freedom / (freedom - 1) * (1 + gap**2 / (1 / sizes).sum() / (history @ history))
    assert (adjusted.estimate[-1], adjusted.variance[-1]) == pytest.approx(
        (estimate, variance * widening)
    )
    assert plain["observed_arm"] == pytest.approx(users[users.b == 1].x.mean())
    assert plain["mean_arm"] - plain["mean_control"] == pytest.approx(plain["estimate"])


@pytest.mark.parametrize("metric", ["total", "per-period", "conversion", "mean"])
def test_clusters_have_the_variance_of_a_ratio_of_their_totals(metric):
    log = draw(3, STEADY, users_a_day=60, cluster_spread=0.8).frame()
    analysis = analysis_of(log, value="revenue", metric=metric, cluster="account_id")
    contrast, users = analysis.primary.bands[1].contrast.observed, users_at(log, 11, metric)
    for side, own in users.groupby("b"):
        total, size = (own.groupby("account_id").x.agg(how) for how in ("sum", "size"))
        share = size / size.sum()
        kept = 1 - 2 * (share**3).sum() / (share**2).sum() + (share**2).sum()
        variance = (((total - own.x.mean() * size) / size.sum()) ** 2).sum() / kept
        assert contrast.mean[int(side), -1] == pytest.approx(own.x.mean())
        assert contrast.mean_variance[int(side), -1] == pytest.approx(variance)
        assert contrast.users[int(side), -1] == len(size)
        assert contrast.people[int(side), -1] == len(own)


@pytest.mark.parametrize(
    "plan", [{}, {"covariate": "history"}, {"denominator": "orders"}, {"metric": "per-period"}]
)
def test_clusters_of_one_user_are_users(plan):
    log = draw(4, RAMP, users_a_day=600).frame()
    log = log.assign(account_id=log.user_id)
    alone = abcore.analyze(log, value="revenue", cluster="none", **plan)
    assert_same_looks(abcore.analyze(log, value="revenue", cluster="account_id", **plan), alone)


@pytest.mark.parametrize("in_memory", [10**7, 1000])
def test_shards_change_nothing(monkeypatch, in_memory):
    log = draw(5, RAMP, users_a_day=300, cluster_spread=0.5, moves=True).frame()
    plan = {"value": "revenue", "cluster": "account_id", "covariate": "history"}
    whole = abcore.analyze(log, **plan)
    monkeypatch.setattr(dealing, "ROWS_IN_A_SHARD", 1000)
    monkeypatch.setattr(dealing, "ROWS_IN_MEMORY", in_memory)
    sharded = abcore.analyze(log, **plan)
    assert_same_looks(sharded, whole)
    assert sharded.notes == whole.notes


def test_summaries_by_period_equal_the_rows_that_they_summarise():
    log = draw(6, RAMP).frame().drop_duplicates("user_id")
    log = log.assign(date=log.timestamp.dt.floor("D"))[["user_id", "variant", "date", "revenue"]]
    figures = {"count": "size", "mean": "mean", "variance": "var"}
    summaries = log.groupby(["date", "variant"]).revenue.agg(**figures).reset_index()
    by_period = abcore.analyze(summaries, counts="by-period")
    assert looks_of(by_period)[-1]["within_entry_periods"]
    assert_same_looks(by_period, abcore.analyze(log, metric="mean"))


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["total", "per-period"])
def test_hourly_looks_compare_within_days_and_go_on_past_the_joint_looks(metric):
    log = draw(7, RAMP, users_a_day=600).frame()
    hourly = looks_of(abcore.analyze(log, value="revenue", metric=metric, every="hour"))
    assert len(hourly) == 288
    assert hourly[-1]["low"] < 0 < hourly[-1]["high"]
    if metric == "total":
        daily = looks_of(abcore.analyze(log, value="revenue"))
        assert hourly[-1]["estimate"] == pytest.approx(daily[-1]["estimate"])
