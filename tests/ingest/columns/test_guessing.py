"""A guess is made only where a file can mean one thing. All else is a question or a warning."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore import InputError
from tests.support.logs import shop_log
from tests.support.results import codes, looks_of, refused

LOG = shop_log(users=200, days=6)[["user_id", "variant", "timestamp", "revenue"]]
RISING = pd.DataFrame(
    [
        {"day": day, "arm": arm, "visitors": 1000 + 100 * day, "conversions": 50 + 9 * day}
        for day in range(8)
        for arm in "AB"
    ]
)


@pytest.mark.parametrize(
    ("log", "option", "choice"),
    [
        (LOG.rename(columns={"user_id": "shopper_id"}).assign(id=LOG.index), "user", "shopper_id"),
        (LOG.rename(columns={"user_id": "session_id"}), "user", "session_id"),
        (
            LOG.rename(columns={"timestamp": "seen_at"}).assign(created_at="2020-01-01"),
            "time",
            "seen_at",
        ),
        (LOG.drop(columns="timestamp").assign(week="2026-W01"), "time", "week"),
        (LOG.rename(columns={"revenue": "price"}).assign(bought=LOG.index % 2), "value", "bought"),
        (LOG.assign(event=np.where(LOG.index % 2, "load", "purchase")), "event", "event=purchase"),
        (LOG.replace({"B": "P"}), "control", "P"),
        (LOG.replace({"A": "not_control", "B": "other"}), "control", "other"),
        (RISING, "counts", "by-period"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguity_is_a_question(log, option, choice):
    with pytest.raises(InputError, match=f"--{option}") as asked:
        abcore.analyze(log)
    assert asked.value.option == option
    assert choice in asked.value.choices
    assert asked.value.question


@pytest.mark.parametrize(
    ("log", "option", "guess"),
    [
        (LOG.rename(columns={"user_id": "user_uuid"}).assign(id=LOG.index), "user", "user_uuid"),
        (LOG.rename(columns={"timestamp": "date"}).assign(time=LOG.index % 300), "time", "date"),
        (shop_log(arms="ABC").replace({"C": "Original"}), "control", "Original"),
        (LOG.replace({"A": "test", "B": "Control group"}), "control", "Control group"),
        (
            LOG.assign(
                timestamp=pd.Timestamp("2026-01-05")
                + pd.to_timedelta(LOG.timestamp.dt.day * 7, "D")
            ),
            "every",
            "week",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_guesses(log, option, guess):
    assert abcore.analyze(log).to_dict()["guessed"][option] == guess


def test_blanks_that_may_be_lost_measurements_are_counted_by_arm():
    users = pd.DataFrame({"variant": ["A", "B"] * 100, "value": [7.5, np.nan, 6.5, 7] * 50})
    assert "count as 0 (0 in 'A', 50 in 'B')" in " ".join(
        note.message for note in abcore.analyze(users, metric="total").notes
    )
    assert "blank_values" not in codes(abcore.analyze(users, metric="mean"))
    assert "blank_values" not in codes(abcore.analyze(LOG.replace({0: np.nan})))


def test_a_row_of_totals_is_no_arm():
    totals = (
        RISING.groupby("day", as_index=False)[["visitors", "conversions"]].sum().assign(arm="Total")
    )
    assert (
        len(
            abcore.analyze(pd.concat([totals, RISING]), counts="by-period").to_dict()["comparisons"]
        )
        == 1
    )


def test_money_in_a_summary_is_not_taken_for_successes():
    summary = pd.DataFrame({"arm": ["A", "B"], "users": 1000, "revenue": [100, 150]})
    assert looks_of(abcore.analyze(summary, value="revenue"))[0]["low"] is None


def test_an_exposure_column_in_the_log_is_never_ignored_quietly():
    log = LOG.assign(exposure_time="2026-03-05")
    assert "exposure_column" in codes(
        abcore.analyze(LOG.assign(exposed="2026-03-05"), time="timestamp")
    )
    expected = (
        LOG[(LOG.variant == "B") & (LOG.timestamp >= "2026-03-05")].revenue.sum()
        / LOG[LOG.variant == "B"].user_id.nunique()
    )
    for told in ({}, {"assignments": log, "exposure_time": "exposure_time"}):
        assert looks_of(abcore.analyze(log, **told))[-1]["observed_arm"] == pytest.approx(expected)


def test_labels_and_ids_that_match_nothing_are_pointed_out():
    with refused("no_such_label", label="C"):
        abcore.analyze(LOG, arm="variant", denominator="variant=C")
    events = LOG.drop(columns="variant").assign(
        user_id=LOG.user_id.where(LOG.index < 20, LOG.user_id + ".0")
    )
    assert "unmatched_events" in codes(
        abcore.analyze(events, assignments=LOG[["user_id", "variant"]])
    )


def test_a_third_arm_called_na_is_kept_with_a_warning():
    log = shop_log(arms="ABC").replace({"C": "NA"})
    assert "missing_arm" in codes(abcore.analyze(log)) - codes(
        abcore.analyze(log, exclude_arm="NA")
    )
