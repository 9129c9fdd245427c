"""The latest and largest value, different values, active periods, thresholds and waits."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.config.plan import ResolvedPlan
from tests.support.logs import journeys, shop_log
from tests.support.results import assert_same_looks, codes, looks_of, refused
from tests.support.tables import observed, per_user

EVENTS = journeys(users=400)
LOG = EVENTS.assign(
    timestamp=EVENTS.timestamp + pd.to_timedelta(EVENTS.index, "s"),
    score=(EVENTS.load_ms - 450).where(EVENTS.index % 4 > 0),
)
DAYS = pd.date_range("2026-03-03", periods=8)


def by_user(log):
    return log.groupby("user_id")


def days_of(log):
    return log.timestamp.dt.date.groupby(log.user_id).nunique()


BY_PANDAS = {
    "last": ({"value": "score", "metric": "last"}, lambda log: by_user(log).score.last()),
    "max": ({"value": "score", "metric": "max"}, lambda log: by_user(log).score.max()),
    "capped max": (
        {"value": "score", "metric": "max", "cap": 100},
        lambda log: by_user(log).score.max().clip(upper=100),
    ),
    "last of some rows": (
        {"value": "score", "metric": "last", "filter": "event != 'pay'"},
        lambda log: by_user(log[log.event != "pay"]).score.last(),
    ),
    "distinct": (
        {"value": "event", "metric": "distinct"},
        lambda log: by_user(log).event.nunique(),
    ),
    "distinct numbers": (
        {"value": "floor(score / 100)", "metric": "distinct"},
        lambda log: (log.score // 100).groupby(log.user_id).nunique(),
    ),
    "active periods": ({"metric": "active-periods"}, days_of),
    "periods with an event": (
        {"metric": "active-periods", "event": "event=pay"},
        lambda log: days_of(log[log.event == "pay"]),
    ),
    "three rows": ({"value": "none", "at_least": 3}, lambda log: by_user(log).size() >= 3),
    "two events": (
        {"event": "event=pay", "at_least": 2},
        lambda log: by_user(log[log.event == "pay"]).size() >= 2,
    ),
    "a total": ({"value": "score", "at_least": 150}, lambda log: by_user(log).score.sum() >= 150),
    "three active days": (
        {"metric": "active-periods", "at_least": 3},
        lambda log: days_of(log) >= 3,
    ),
    "three different values": (
        {"value": "event", "metric": "distinct", "at_least": 3},
        lambda log: by_user(log).event.nunique() >= 3,
    ),
}


@pytest.mark.parametrize("case", BY_PANDAS)
def test_every_look_equals_pandas_on_the_rows_so_far_in_any_order(case):
    settings, values = BY_PANDAS[case]
    result = abcore.analyze(LOG.sample(frac=1, random_state=0), **settings)
    for look, end in enumerate(DAYS):
        so_far = LOG[LOG.timestamp < end]
        assert observed(result, look) == pytest.approx(per_user(so_far, values(so_far)))
    assert_same_looks(abcore.analyze(LOG, plan=result.to_dict()["plan"]), result)


@pytest.mark.parametrize(("window", "unit", "whole"), [("30h", "1h", 30), ("2d", "24h", 2)])
def test_a_time_to_an_event_is_in_the_windows_unit_and_counts_ended_windows(window, unit, whole):
    result = abcore.analyze(LOG, event="event=pay", metric="time-to-event", window=window)
    entry = by_user(LOG).timestamp.min()
    waited = (by_user(LOG[LOG.event == "pay"]).timestamp.min() - entry) / pd.Timedelta(unit)
    for look, end in enumerate(DAYS[2:-1], 2):
        ended = LOG[LOG.user_id.map(entry + whole * pd.Timedelta(unit) <= end)]
        expected = per_user(ended, waited.fillna(whole).clip(upper=whole))
        assert observed(result, look) == pytest.approx(expected)
    assert result.to_dict()["plan"]["lower_is_better"]


def test_a_window_of_periods_counts_whole_periods():
    result = abcore.analyze(LOG, event="event=pay", metric="time-to-event", window=3)
    day = LOG.timestamp.dt.day
    entry = day.groupby(LOG.user_id).min()
    waited = day[LOG.event == "pay"].groupby(LOG.user_id).min() - entry
    ended = LOG[LOG.user_id.map(entry + 2 <= day.max())]
    assert observed(result) == pytest.approx(per_user(ended, waited.fillna(3).clip(upper=3)))


def test_a_longer_time_to_a_harm_is_better():
    log = LOG.replace({"pay": "churn"})
    result = abcore.analyze(log, event="event=churn", metric="time-to-event", window="2d")
    assert "lower_is_better" not in result.to_dict()["plan"]
    assert "unknown_direction" not in codes(result)


@pytest.mark.parametrize(
    "settings",
    [
        {"value": "score >= 400"},
        {"value": "none", "filter": "event IN ('cart', 'failed')"},
        {"event": "event=pay", "metric_name": "Time to first error"},
    ],
)
def test_the_time_to_what_may_be_a_harm_has_no_direction(settings):
    result = abcore.analyze(LOG, metric="time-to-event", window="2d", **settings)
    assert "unknown_direction" in result.verdict.doubts


def test_of_two_rows_at_one_time_the_later_in_the_file_is_the_last():
    log = LOG.drop(columns="timestamp")
    assert observed(abcore.analyze(log, value="score", metric="last")) == pytest.approx(
        per_user(log, by_user(log).score.last())
    )


def test_small_amounts_reach_their_sum():
    log = pd.DataFrame(
        {
            "user_id": np.arange(600) // 10,
            "variant": np.array(["A", "B"]).repeat(300),
            "revenue": 0.1,
        }
    )
    assert observed(abcore.analyze(log, at_least=1, drop_duplicates=False)) == [1, 1]


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("wait_needs_window", {"event": "event=pay", "metric": "time-to-event"}),
        ("state_needs_value", {"value": "none", "metric": "last"}),
        ("distinct_needs_value", {"value": "none", "metric": "distinct"}),
        ("kind_needs_time", {"metric": "active-periods", "time": "none"}),
        ("of_another_kind", {"value": "score", "metric": "mean", "at_least": 2}),
        ("of_another_kind", {"value": "score", "quantile": 0.5, "at_least": 2}),
        ("of_another_kind", {"value": "event", "metric": "distinct", "cap": 2}),
        ("bad_setting", {"value": "score", "unit": "<b>"}),
    ],
)
def test_what_a_kind_cannot_do_is_refused(code, settings):
    with refused(code):
        abcore.analyze(LOG, **settings)


def test_a_percentile_of_a_measure_is_of_rows_and_that_of_an_amount_is_of_users():
    assert (
        abcore.analyze(LOG, value="load_ms", quantile=0.9).to_dict()["plan"]["quantile_of"]
        == "rows"
    )
    assert abcore.analyze(shop_log(), quantile=0.9).to_dict()["plan"]["quantile_of"] == "users"


def test_a_stored_percentile_that_does_not_say_is_still_of_users():
    assert ResolvedPlan.parse({"value": "load_ms", "quantile": 0.9}).primary.quantile_of == "users"


@pytest.mark.parametrize("case", ["last", "max", "distinct", "active periods", "three rows"])
def test_a_kind_takes_history_segments_and_clusters(case):
    log = journeys(users=1500, days=14).assign(score=lambda own: own.load_ms)
    log = log.assign(account=log.variant + (log.user_id.str[1:].astype(int) % 200).astype(str))
    before = log.assign(timestamp=log.timestamp - pd.Timedelta(days=20), variant=None)
    settings = BY_PANDAS[case][0] | {"by": "device", "cluster": "account"}
    result = abcore.analyze(pd.concat([before, log]), **settings)
    assert result.to_dict()["variance_saved"] > 0.1
    assert observed(result) == pytest.approx(per_user(log, BY_PANDAS[case][1](log)))
    assert looks_of(result)[-1]["low"] < 0 < looks_of(result)[-1]["high"]
    assert len(result.to_dict()["segments"]) >= 2
    assert "<table" in result.to_html()
