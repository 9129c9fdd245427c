"""A few stray rows decide nothing."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.config.parts import DataPlan
from abcore.core.timeline import Timeline
from abcore.ingest.reading import outlying_dates_in
from tests.support.logs import WEEK, scripted
from tests.support.results import assert_same_looks, codes, left_out, looks_of


def with_rows(*dates):
    users = [f"stray{number}" for number in range(len(dates))]
    rows = {"user_id": users, "variant": "B", "timestamp": pd.to_datetime(dates), "revenue": 5.0}
    return pd.concat([WEEK, pd.DataFrame(rows)])


@pytest.mark.parametrize(
    "dates",
    [
        ["2026-04-20"],
        ["2026-03-18"],
        ["2026-02-01"],
        ["2026-03-21", "2026-05-01", "2027-03-10", "2026-01-05"],
    ],
)
def test_they_are_named_and_left_out_at_either_end(clean, dates):
    result = abcore.analyze(with_rows(*dates))
    assert len(looks_of(result)) == 8
    assert_same_looks(result, clean)
    assert left_out(result) == {"stray_time": len(dates)}
    warnings = " ".join(note.message for note in result.notes if note.is_warning)
    assert all(date in warnings for date in (min(dates), max(dates)))


@pytest.mark.parametrize("every", ["hour", "week"])
def test_under_any_period(every):
    result = abcore.analyze(with_rows("2026-04-20"), every=every)
    assert len(looks_of(result)) == len(looks_of(abcore.analyze(WEEK, every=every)))


def test_a_stated_end_keeps_them():
    result = abcore.analyze(with_rows("2026-04-20"), end="2026-04-20")
    assert looks_of(result)[-1]["period"] == "2026-04-20"
    assert left_out(result) == {}


def test_rows_before_entry_still_feed_the_covariate():
    history = WEEK.drop_duplicates("user_id").assign(
        variant="", timestamp=pd.Timestamp("2026-01-01")
    )
    plan = {"covariate": "pre-exposure", "value": "revenue"}
    result = abcore.analyze(pd.concat([history, with_rows("2026-02-01")]), **plan)
    assert_same_looks(result, abcore.analyze(pd.concat([history, WEEK]), **plan))


def test_one_arms_summary_with_a_wrong_date():
    summaries = scripted([0] * 10, growth=100)
    stray = summaries.tail(1).assign(period=60)
    result = abcore.analyze(pd.concat([summaries, stray]), counts="cumulative")
    assert len(looks_of(result)) == 10
    assert "stray_rows" in codes(result)


@pytest.mark.parametrize(
    "rate",
    [
        np.full(60, 0.5),
        [*[300, 300, 300, 300, 300, 0, 0] * 4, 2],
        np.r_[np.full(14, 200), 200 * 0.7 ** np.arange(40)],
    ],
    ids=["sparse", "closed at weekends", "conversions that trail off"],
)
def test_ordinary_gaps_are_seldom_taken_for_one(rate):
    rng, found = np.random.default_rng(0), 0
    for _ in range(300):
        rows = np.trim_zeros(rng.poisson(rate))
        by_day = {day: count for day, count in enumerate(rows) if count}
        found += bool(outlying_dates_in(by_day, Timeline("day", 0, len(rows)), DataPlan()))
    assert found <= 3
