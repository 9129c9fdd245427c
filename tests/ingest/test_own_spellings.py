"""Ids, amounts and times mean the same however a table spells them."""

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.logs import written


def test_a_cluster_that_is_written_as_a_float_is_the_same_cluster():
    rng, account = np.random.default_rng(0), np.arange(800) % 40
    log = pd.DataFrame({"user_id": range(800), "variant": np.where(account % 2, "B", "A")})
    log["revenue"] = rng.exponential(10, 800) + rng.exponential(10, 40)[account]
    mixed = [f"{each}.0" if row >= 400 else str(each) for row, each in enumerate(account)]
    plain, found = (
        abcore.analyze(log.assign(account=ids), cluster="account", value="revenue").to_frame()
        for ids in (account, mixed)
    )
    assert found.n_arm.tolist() == [20]
    pd.testing.assert_frame_equal(found, plain)


@pytest.mark.parametrize("written_as", ["12€50", "3 kr 50"])
def test_a_currency_inside_an_amount_makes_it_unreadable(written_as):
    log = pd.DataFrame({"user_id": range(200), "variant": ["A", "B"] * 100})
    log["revenue"] = [written_as, *(str(each % 7) for each in range(199))]
    (left_out,) = abcore.analyze(log).to_dict()["rows"]["left_out"]
    assert (left_out["code"], left_out["rows"]) == ("bad_value", 1)


@pytest.mark.parametrize(
    ("time", "day"),
    [
        ("2026-03-02 21:00:00", "2026-03-03"),
        ("2026-03-02 9:00 PM", "2026-03-03"),
        ("46083.875", "2026-03-03"),
        ("20260302210000", "2026-03-03"),
        ("2026-03-02", "2026-03-02"),
        ("46083", "2026-03-02"),
    ],
)
def test_a_tables_zone_moves_any_time_of_day_and_no_date(time, day):
    log = pd.DataFrame({"user_id": range(100), "variant": ["A", "B"] * 50, "timestamp": time})
    plan = {"tables": {"orders": {"timezone": "America/New_York"}}}
    result = abcore.analyze({"orders": log.assign(revenue=np.arange(100) % 7)}, plan=plan)
    assert result.to_frame().period.tolist() == [day]


def test_a_table_of_summaries_has_its_own_decimal_mark_and_order_of_dates(home):
    rows = pd.DataFrame({"variant": ["A", "B"], "date": "02/03/2026", "n": 500})
    path = written(rows.assign(mean=["1,250", "1,300"], sd="1,100"), home / "sums.csv")
    own = {"file": str(path), "decimal": ",", "date_order": "dmy"}
    plan = {"tables": {"sums": own}, "decimal": ".", "date_order": "mdy", "counts": "by-period"}
    look = abcore.analyze(plan=plan, summary="users=n,mean=mean,sd=sd").to_frame().iloc[-1]
    assert (look.period, look.mean_control) == ("2026-03-02", 1.25)
