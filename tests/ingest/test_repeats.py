"""Events that were sent twice, rows that repeat, and files that overlap."""

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.logs import shop_log, written
from tests.support.results import assert_same_looks, codes, left_out, same_looks

LOG = shop_log(users=1500).loc[:, "user_id":"revenue"]
DOUBLED = pd.concat([LOG, LOG[LOG.variant == "B"]])
EARLY, LATE = LOG[LOG.timestamp < "2026-03-10"], LOG[LOG.timestamp >= "2026-03-08"]


def exported(rows, day):
    """With columns that differ from one export of a row to the next."""
    return rows.assign(row=np.arange(len(rows)), exported_at=f"2026-03-{day} 04:00")


@pytest.mark.parametrize("column", ["event_id", "Event UUID", "$insert_id"])
def test_an_event_that_was_sent_again_counts_once(column):
    log = LOG.assign(**{column: [f"e{number}" for number in range(len(LOG))]})
    again = log[log.variant == "B"].assign(
        timestamp=lambda rows: rows.timestamp + pd.Timedelta("3s")
    )
    result = abcore.analyze(pd.concat([log, again]).sort_values("timestamp"))
    assert_same_looks(result, abcore.analyze(LOG))
    assert left_out(result) == {"duplicate": len(again)}
    assert result.verdict.doubts == []


@pytest.mark.parametrize("different_ids", [3, 1500], ids=["kinds of event", "concerts"])
def test_an_event_id_that_several_users_share_drops_nothing(different_ids):
    ids = np.random.default_rng(0).integers(different_ids, size=len(LOG))
    assert left_out(abcore.analyze(LOG.assign(event_id=ids, revenue=20.0), value="revenue")) == {}


def test_repeats_that_change_the_verdict_are_a_question():
    with pytest.raises(abcore.InputError) as asked:
        abcore.analyze(DOUBLED)
    assert (asked.value.option, asked.value.choices) == ("drop_duplicates", ("yes", "no"))
    assert_same_looks(abcore.analyze(DOUBLED, drop_duplicates=True), abcore.analyze(LOG))
    kept = abcore.analyze(DOUBLED, drop_duplicates=False).verdict
    assert (kept.outcome, kept.doubts) == ("ship", [])


def test_repeats_that_change_nothing_are_only_pointed_out():
    result = abcore.analyze(pd.concat([LOG, LOG.head(30)]))
    assert "duplicate_rows" in codes(result)
    assert result.verdict.doubts == []


@pytest.mark.parametrize(("flag", "outcome"), [("drop", "continue"), ("keep", "ship")])
def test_a_saved_experiment_goes_on_under_a_doubt_until_it_is_told(cli, shown, home, flag, outcome):
    cli("save", "Shop", written(LOG, home / "log.csv"))
    assert cli("update", "Shop", written(DOUBLED, home / "log.csv"))[0] == 0
    assert shown()["verdict"]["doubts"] == ["repeats_decide"]
    assert cli("update", "Shop", f"--{flag}-duplicates")[0] == 0
    assert (shown()["verdict"]["outcome"], shown()["verdict"]["doubts"]) == (outcome, [])


def test_an_overlapping_append_is_judged_by_the_columns_in_use(cli, shown, home):
    cli("save", "Shop", written(exported(EARLY, 10), home / "early.csv"), "--value", "revenue")
    late = written(exported(LATE, 16), home / "late.csv")
    assert cli("update", "Shop", late, "--append")[0] == 2
    assert shown()["rows"]["total"] == len(EARLY)
    assert cli("update", "Shop", "--drop-duplicates")[0] == 0
    assert cli("update", "Shop", late, "--append")[0] == 0
    assert same_looks(shown(), abcore.analyze(LOG))


def test_an_append_that_only_restarts_its_row_numbers_is_taken(cli, shown, home):
    cli("save", "Shop", written(exported(EARLY, 10), home / "early.csv"), "--value", "revenue")
    rest = written(exported(LOG[LOG.timestamp >= "2026-03-10"], 16), home / "rest.csv")
    assert cli("update", "Shop", rest, "--append")[0] == 0
    assert same_looks(shown(), abcore.analyze(LOG))


def test_stacked_exports_that_overlap_have_repeats(home):
    paths = [written(exported(rows, 16), home / f"{len(rows)}.csv") for rows in (EARLY, LATE)]
    assert "duplicate_rows" in codes(abcore.analyze(paths, value="revenue"))
    once = abcore.analyze(paths, value="revenue", drop_duplicates=True)
    assert_same_looks(once, abcore.analyze(LOG))


@pytest.mark.parametrize("second", ["log.csv", "log (1).csv"])
def test_the_same_file_given_twice_is_one_file(home, second):
    result = abcore.analyze([written(LOG, home / "log.csv"), written(LOG, home / second)])
    assert_same_looks(result, abcore.analyze(LOG))
    assert "repeated_file" in codes(result)


WITH_IDS = LOG.assign(event_id=[f"e{number}" for number in range(len(LOG))])
EARLY_IDS, LATE_IDS = WITH_IDS.loc[EARLY.index], WITH_IDS.loc[LATE.index]


@pytest.mark.parametrize("logs", [(EARLY, LATE_IDS), (EARLY_IDS, LATE)], ids=["later", "earlier"])
def test_an_overlap_is_seen_when_only_one_file_has_ids(cli, home, logs):
    first, second = (written(log, home / f"{at}.csv") for at, log in enumerate(logs))
    assert_same_looks(abcore.analyze([first, second], drop_duplicates=True), abcore.analyze(LOG))
    cli("save", "Shop", first)
    assert cli("update", "Shop", second, "--append")[0] == 2


def test_an_import_still_knows_its_events_by_their_ids(cli, shown, home):
    cli("save", "Ours", written(EARLY_IDS, home / "early.csv"))
    cli("export", "Ours", home / "ours.abcore")
    cli("import", home / "ours.abcore", "--name", "Shop")
    assert cli("update", "Shop", written(LATE_IDS, home / "late.csv"), "--append")[0] == 0
    assert same_looks(shown(), abcore.analyze(LOG))


def test_the_items_of_one_event_all_count_when_the_plan_says_so():
    items = pd.concat([WITH_IDS.assign(sku="left"), WITH_IDS.assign(sku="right")])
    twice = abcore.analyze(LOG.assign(revenue=2 * LOG.revenue))
    assert_same_looks(abcore.analyze(items, value="revenue", drop_duplicates=False), twice)
