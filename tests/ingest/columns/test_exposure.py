"""Which of the assignments' columns says when a user entered."""

import pandas as pd
import pytest

import abcore
from tests.support.logs import shop_log
from tests.support.results import refused

LOG = shop_log(users=300, days=10)
EVENTS = LOG[["user_id", "timestamp", "revenue"]]
FIRST = LOG.drop_duplicates("user_id")
ASSIGNED = FIRST[["user_id", "variant"]]
LONG_AGO = FIRST.timestamp - pd.Timedelta(days=400)


def guess(**columns):
    result = abcore.analyze(EVENTS, assignments=ASSIGNED.assign(**columns))
    return result.to_dict()["guessed"]["exposure_time"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"bucketed": FIRST.timestamp}, "bucketed"),
        ({"join_dt": FIRST.timestamp.dt.strftime("%d.%m.%Y"), "member": LONG_AGO}, "join_dt"),
        ({"timestamp": LONG_AGO, "exposure_time": FIRST.timestamp}, "exposure_time"),
        ({"exported_at": "2026-03-14"}, "none"),
        ({"last_exposed": FIRST.timestamp, "first_seen": FIRST.timestamp}, "first_seen"),
        ({"signup_date": LONG_AGO}, "none"),
        ({"center": FIRST.index % 5, "assignment_id": FIRST.index}, "none"),
        ({"paid_on": FIRST.timestamp.where(FIRST.revenue > 30)}, "none"),
    ],
)
def test_a_date_within_the_experiment_is_the_exposure(columns, expected):
    assert guess(**columns) == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"signup_date": FIRST.timestamp},
        {"first_purchase_date": FIRST.timestamp},
        {"joined": FIRST.timestamp, "seen": FIRST.timestamp},
        {"join_dt": FIRST.timestamp.where(FIRST.index % 5 > 0)},
        {"date": "2026-03-10", "join_dt": FIRST.timestamp},
    ],
    ids=" ".join,
)
def test_a_date_that_may_be_something_else_is_asked_about(columns):
    with refused("which_exposure") as asked:
        guess(**columns)
    assert asked.value.choices == (*columns, "none")
