"""Panels, summaries, and periods of each length."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore import InputError
from tests.support.logs import WEEK
from tests.support.results import assert_same_looks, codes, left_out, looks_of, refused


def test_wide_and_long_panels_agree():
    values = np.random.default_rng(0).normal(size=(80, 3)).round(3)
    values[::7, 1:] = np.nan
    wide = pd.DataFrame(values, columns=["w1", "w2", "w3"]).assign(
        subject=range(80), arm=["placebo", "drug"] * 40
    )
    long = wide.melt(["subject", "arm"], var_name="week")
    with pytest.raises(InputError, match="'w1,w2,w3'"):
        abcore.analyze(wide)
    assert_same_looks(
        abcore.analyze(wide, value="w1,w2,w3", metric="mean"), abcore.analyze(long, metric="mean")
    )


def test_hours_weeks_and_time_zones():
    hourly, weekly = abcore.analyze(WEEK, every="hour"), abcore.analyze(WEEK, every="week")
    assert looks_of(hourly)[30]["period"] == "2026-03-10T06:00"
    assert hourly.to_dict()["horizon"] == 672
    assert [row["period"] for row in looks_of(weekly)] == ["2026-03-09", "2026-03-16"]
    local = WEEK.timestamp.dt.tz_localize("UTC").dt.tz_convert("America/Los_Angeles")
    expected = abcore.analyze(WEEK.assign(timestamp=local.dt.tz_localize(None)))
    for times in (
        local,
        local.astype(str),
        local.dt.strftime("%b %d, %Y %I:%M:%S %p %z"),
        WEEK.timestamp.astype("int64"),
    ):
        assert_same_looks(
            abcore.analyze(WEEK.assign(timestamp=times), timezone="America/Los_Angeles"), expected
        )


DAILY = pd.DataFrame(
    {
        "date": ["Mon, Dec 29", "Tue, Dec 30", "Wed, Dec 31", "Fri, Jan 2", "Sat, Jan 3"] * 2,
        "arm": ["control"] * 5 + ["new"] * 5,
        "visitors": [500, 400, 450, 300, 900, 510, 390, 460, 310, 800],
        "conversions": [50, 42, 47, 33, None, 61, 50, 55, 41, None],
    }
)


def test_daily_counts():
    result = abcore.analyze(DAILY)
    rows = looks_of(result)
    assert [row["period"][5:] for row in rows] == ["12-29", "12-30", "12-31", "01-01", "01-02"]
    assert pd.Timestamp(rows[0]["period"]).day_name() == "Monday"
    assert rows[-1]["n_control"] == 1650
    assert rows[-1]["observed_control"] == pytest.approx(172 / 1650)
    assert rows[3]["n_arm"] == 1360
    assert left_out(result) == {"blank_cell": 2}
    assert "returning_users" in codes(result)


def test_summaries_in_every_layout_agree_with_the_users_own_rows():
    users = pd.DataFrame(
        {
            "arm": ["control", "new"] * 700,
            "day": np.arange(1400) // 200,
            "value": np.random.default_rng(0).normal(5, 2, 1400),
        }
    )
    expected = abcore.analyze(users, user="none", method="mixture")
    by_period = (
        users.groupby(["day", "arm"]).value.agg(n="count", mean="mean", sd="std").reset_index()
    )
    so_far = pd.concat(
        users[users.day <= day]
        .groupby("arm")
        .value.agg(count="count", mean="mean", variance="var")
        .assign(day=day)
        for day in range(7)
    )
    side_by_side = so_far.reset_index().pivot(index="day", columns="arm")
    side_by_side.columns = [f"{role}_{arm}" for role, arm in side_by_side.columns]
    with refused("which_counts"):
        abcore.analyze(by_period)
    assert_same_looks(abcore.analyze(by_period, counts="by-period", method="mixture"), expected)
    assert_same_looks(abcore.analyze(so_far, method="mixture"), expected)
    assert_same_looks(abcore.analyze(side_by_side, method="mixture"), expected)


def test_impossible_summaries_are_refused_by_row_in_the_chosen_series_only():
    rows = [
        {
            "metric_id": m,
            "time": t / 2,
            "count_c": 100 * t,
            "count_t": 100 * t,
            "mean_c": 1,
            "mean_t": 1.1,
            "variance_c": 1,
            "variance_t": 1,
        }
        for m in (1, 2, 3)
        for t in range(2, 14)
    ]
    frame = pd.DataFrame(rows)
    frame.loc[20, "count_t"], frame.loc[30, "variance_c"] = 5, -1
    result = abcore.analyze(frame, where="metric_id=1")
    assert [row["n_arm"] for row in looks_of(result)] == [300, 500, 700, 900, 1100, 1300]
    assert left_out(result) == {"filtered": 24, "superseded": 6}
    for where, words in (
        (None, "Which 'metric_id'"),
        ("metric_id=2", "Line 21 .* count that falls"),
        ("metric_id=3", "Line 31 .* negative variance"),
    ):
        with pytest.raises(InputError, match=words):
            abcore.analyze(frame, where=where)
