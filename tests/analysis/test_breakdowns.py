"""Segments, and time since entry."""

import numpy as np
import pytest

import abcore
from abcore.analysis.breakdowns import by_age, segments
from tests.support.logs import shop_log
from tests.support.results import is_within, looks_of
from tests.support.simulated import fresh_experiments


def test_the_effect_by_time_since_entry_shows_novelty():
    log = shop_log(users=6000)
    age = (
        log.timestamp.dt.normalize()
        - log.groupby("user_id").timestamp.transform("min").dt.normalize()
    ).dt.days
    log["revenue"] += 10 * ((age == 0) & (log.variant == "B"))
    rows = abcore.analyze(log, value="revenue").to_dict()["by_age"]
    assert rows[0]["low"] > 0
    assert all(row["low"] < 0 < row["high"] for row in rows[1:])
    rows = abcore.analyze(log, value="revenue", stratify="none").to_dict()["by_age"]
    reached = log[(age == 0) & (log.variant == "B") & (log.timestamp < "2026-03-14")].user_id
    assert rows[2]["mean_arm"] == pytest.approx(
        log[(age == 2) & log.user_id.isin(reached)].revenue.sum() / len(reached)
    )


def test_segments_are_fixed_at_entry_corrected_and_checked():
    log = shop_log(users=3000)
    log = log[~((log.country == "US") & (log.variant == "B"))]
    moved = log.assign(country=log.country.mask(log.duplicated("user_id"), "FR"))
    result = abcore.analyze(moved, value="revenue", by="country", stratify="none")
    rows = {row["segment"]: row for row in result.to_dict()["segments"]}
    plan = {"value": "revenue", "alpha": 0.05 / 3, "method": "spending"}
    alone = looks_of(abcore.analyze(log[log.country == "DE"], **plan))[-1]
    assert (rows["DE"]["low"], rows["DE"]["n_arm"]) == pytest.approx((alone["low"], alone["n_arm"]))
    assert rows["US"]["n_arm"] == 0
    assert rows["US"]["closed_reason"] == "a variant has no users"
    assert [row["sample_ratio_failed"] for row in rows.values()] == [False, False, True]


@pytest.mark.slow
def test_false_winners_in_any_segment_or_age_stay_within_alpha():
    def crosses(band):
        return np.any((band.low > 0) | (band.high < 0))

    runs = [
        (any(crosses(s.bands[1]) for s in segments(a, a.primary)), crosses(by_age(a)[1]))
        for a in fresh_experiments(800, by="country")
    ]
    in_segments, in_ages = np.mean(runs, axis=0)
    assert is_within(in_segments, 800)
    assert is_within(in_ages, 800)
    assert in_segments > 0.01


@pytest.mark.parametrize("plan", [{}, {"split": "A=1,B=1"}])
def test_a_fault_in_one_segment_does_not_blame_another(plan):
    log = shop_log(users=12_000, days=8)
    number = log.user_id.str[1:].astype(int)
    log["platform"] = np.where(number % 5 < 3, "web", "android")
    entered = log.groupby("user_id").timestamp.transform("min")
    is_lost = (log.platform == "android") & (log.variant == "B") & (entered >= "2026-03-05")
    result = abcore.analyze(log[~is_lost], value="revenue", by="platform", **plan)
    failed = {row["segment"]: row["sample_ratio_failed"] for row in result.to_dict()["segments"]}
    assert failed == {"android": True, "web": False}
