"""Who is in which arm, and from when."""

import pandas as pd
import pytest

import abcore
from tests.support.logs import WEEK, written
from tests.support.results import assert_same_looks, codes, facts, left_out, looks_of


def test_assignments_with_exposure_times(home, clean):
    assigned = (
        WEEK.groupby(["user_id", "variant"], as_index=False)
        .timestamp.min()
        .rename(columns={"timestamp": "exposed_at"})
    )
    early = WEEK.head(40).assign(
        timestamp=lambda rows: rows.timestamp - pd.Timedelta(days=9), revenue=500
    )
    events = pd.concat(
        [early, WEEK[WEEK.revenue > 0], WEEK.head(7).assign(user_id="stranger")]
    ).drop(columns="variant")
    result = abcore.analyze(
        events, assignments=written(assigned, home / "assigned.csv"), covariate="none"
    )
    assert_same_looks(result, clean)
    assert left_out(result) == {"before_exposure": 40, "no_arm": 7}

    dates_only = events.assign(timestamp=events.timestamp.dt.date)
    assert_same_looks(abcore.analyze(dates_only, assignments=assigned, covariate="none"), clean)


def test_assignments_without_times_put_everyone_in_at_look_1():
    assigned = WEEK[["user_id", "variant"]].drop_duplicates()
    rows = looks_of(
        abcore.analyze(WEEK[WEEK.revenue > 0].drop(columns="variant"), assignments=assigned)
    )
    assert rows[0]["n_control"] + rows[0]["n_arm"] == 300
    assert rows[-1]["mean_arm"] == pytest.approx(
        WEEK[WEEK.variant == "B"].groupby("user_id").revenue.sum().mean()
    )


@pytest.mark.parametrize("blank", ["", "NULL", "NA"])
def test_the_arm_is_carried_from_exposure(clean, blank):
    assert_same_looks(
        abcore.analyze(WEEK.assign(variant=WEEK.variant.mask(WEEK.duplicated("user_id"), blank))),
        clean,
    )


def test_ids_stay_text_and_may_span_two_columns(home):
    ids = ["007", "7", "7.5", "1234567890123456789", "1234567890123456788"]
    frame = pd.DataFrame(
        {"user_id": [*ids, "x"], "variant": ["None"] * 5 + ["NA"], "value": [1, 2, 3, 4, "NA", 6]}
    )
    frame.to_excel(home / "ids.xlsx", index=False)
    for source in (written(frame, home / "ids.csv"), home / "ids.xlsx"):
        (row,) = looks_of(abcore.analyze(source, control="None"))
        assert row["n_control"] == 5
        assert row["mean_control"] == 2
        assert row["n_arm"] == 1
    sites = pd.DataFrame(
        {
            "center": [1, 1, 2, 2] * 2,
            "id": [1, 2] * 4,
            "arm": list("ABBA") * 2,
            "visit": [1] * 4 + [2] * 4,
            "y": range(8),
        }
    )
    assert abcore.analyze(sites).to_dict()["plan"]["user"] == ["center", "id"]


def test_ids_that_differ_in_regular_ways_never_merge():
    ids = [
        f"0000000{a}0000000{b}0000000{c}"
        for a in range(10)
        for b in range(10)
        for c in "0123456789abcdefghijklmnopqrstuvwxyz"
    ]
    (row,) = looks_of(
        abcore.analyze(pd.DataFrame({"user_id": ids, "variant": ["A", "B"] * 1800, "value": 1.5}))
    )
    assert row["n_control"] == 1800
    assert row["n_arm"] == 1800


def test_duplicates_are_counted_and_kept():
    doubled = pd.concat([WEEK, WEEK.head(9)])
    result = abcore.analyze(doubled)
    assert left_out(result) == {}
    assert facts(result, "duplicate_rows")["rows"] == 9
    assert "duplicate_rows" not in codes(
        abcore.analyze(doubled.assign(order_id=range(len(doubled))))
    )


def test_labels_that_differ_by_case_or_spaces_are_one(clean):
    result = abcore.analyze(
        WEEK.assign(variant=WEEK.variant.mask(WEEK.index % 5 == 0, " " + WEEK.variant.str.lower()))
    )
    assert_same_looks(result, clean)
    assert "merged_labels" in codes(result)
