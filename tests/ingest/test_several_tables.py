"""Several tables, joined by their users."""

import numpy as np
import pandas as pd
import pytest
import tomli_w

import abcore
from tests.support.company import METRICS, company, scorecard
from tests.support.logs import shop_log
from tests.support.results import (
    assert_refusal,
    assert_same_looks,
    codes,
    facts,
    left_out,
    looks_of,
    refused,
)

TABLES = company()
IN_TEST = TABLES["exposures"].query("experiment == 'checkout'").set_index("user_id")


def analyzed(plan=None, **tables):
    return abcore.analyze(TABLES | tables, plan=plan or scorecard())


def refusal_of(plan=None, **tables):
    with pytest.raises(abcore.InputError) as caught:
        analyzed(plan, **tables)
    return caught.value


def since_entry(name, user, time):
    rows = TABLES[name].join(IN_TEST, on=user, how="inner")
    return rows[rows[time] >= rows.exposed_at].query("variant == 'new'")


def test_each_metric_is_what_a_join_by_hand_gives():
    orders = since_entry("orders", "user_id", "created_at")
    sessions = since_entry("sessions", "visitor_id", "started_at")
    users = (IN_TEST.variant == "new").sum()
    last = analyzed().to_frame().groupby("metric", sort=False).observed_arm.last()
    assert last.tolist() == pytest.approx(
        [
            orders.amount.sum() / users,
            orders.query("status == 'refunded'").user_id.nunique() / users,
            orders.is_gift.sum() / users,
            len(orders) / len(sessions),
        ]
    )


def test_each_table_accounts_for_its_own_rows():
    rows = analyzed().to_dict()["rows"]
    assert {name: own["total"] for name, own in rows["tables"].items()} == {
        name: len(frame) for name, frame in TABLES.items()
    }
    assert rows["tables"]["customers"]["used"] == len(IN_TEST)
    assert sum(own["used"] for own in rows["tables"].values()) == rows["used"]


def test_attributes_give_what_a_column_of_the_assignments_would():
    plan = {"by": "country", "covariate": "past_spend"}
    joined = TABLES["exposures"].merge(TABLES["customers"], left_on="user_id", right_on="id")
    expected = abcore.analyze(
        TABLES["orders"],
        assignments=joined.drop(columns="id"),
        value="amount",
        horizon=14,
        where="experiment=checkout",
        **plan,
    )
    shipped_to = TABLES["orders"].assign(country="Elsewhere")
    result = analyzed(scorecard(metrics=METRICS[:1], **plan), orders=shipped_to)
    assert_same_looks(result, expected)
    assert result.to_dict()["segments"] == [
        pytest.approx(e) for e in expected.to_dict()["segments"]
    ]


def test_a_filter_on_attributes_chooses_users():
    german = TABLES["customers"].query("country == 'DE'").id
    result = analyzed(scorecard(where=["experiment=checkout", "country=DE"]))
    exposures = TABLES["exposures"][TABLES["exposures"].user_id.isin(german)]
    assert_same_looks(result, analyzed(exposures=exposures))


def test_clusters_come_from_attributes():
    arms = IN_TEST.variant.reindex(TABLES["customers"].id).fillna("out").to_numpy()
    customers = TABLES["customers"].assign(account_id=arms + (np.arange(800) % 40).astype(str))
    assert_refusal(refusal_of(customers=customers), "which_cluster", column="account_id")
    last = looks_of(analyzed(scorecard(cluster="account_id"), customers=customers))[-1]
    assert (last["n_arm"], last["users_arm"]) == (40, (IN_TEST.variant == "new").sum())


def test_a_table_of_dates_keeps_the_rows_of_the_day_of_entry():
    by_day = TABLES["orders"].assign(created_at=TABLES["orders"].created_at.dt.floor("D"))
    rows = by_day.join(IN_TEST, on="user_id", how="inner").query("variant == 'new'")
    total = rows[rows.created_at >= rows.exposed_at.dt.floor("D")].amount.sum()
    last = looks_of(analyzed(orders=by_day))[-1]
    assert last["observed_arm"] * last["n_arm"] == pytest.approx(total)


def test_each_table_is_read_in_its_own_way():
    orders = TABLES["orders"]
    local = orders.created_at.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    doubled = pd.concat([orders.assign(created_at=local)] * 2)
    plan = scorecard()
    plan["tables"]["orders"] = {"timezone": "Asia/Tokyo", "drop_duplicates": True}
    assert_same_looks(analyzed(plan, orders=doubled), analyzed())


def test_a_small_tables_bad_rows_are_not_hidden_by_a_large_ones_good_rows():
    started = TABLES["sessions"].started_at.astype(str).mask(lambda cells: cells.index < 90, "soon")
    plan = scorecard(lambda name: {"time": "started_at"} if name == "sessions" else {})
    said = str(refusal_of(plan, sessions=TABLES["sessions"].assign(started_at=started)))
    assert said.startswith("In the table 'sessions': 90 rows")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda ids: "u" + ids.astype(str), "are of different types"),
        (lambda ids: ids.astype(str).str.zfill(6), "are of different types"),
        (lambda ids: ids + 10**6, "No id in the column 'visitor_id' of 'sessions'"),
    ],
)
def test_ids_that_do_not_match_are_refused(change, words):
    sessions = TABLES["sessions"].assign(visitor_id=change(TABLES["sessions"].visitor_id))
    assert words in str(refusal_of(sessions=sessions))


def test_a_user_twice_among_the_attributes_is_refused():
    customers = pd.concat([TABLES["customers"], TABLES["customers"][7:8].assign(country="ES")])
    assert_refusal(refusal_of(customers=customers), "user_twice", count=1, example="1007")


def test_a_table_that_ends_early_is_a_doubt():
    result = analyzed(sessions=TABLES["sessions"].query("started_at < '2026-03-10'"))
    assert (
        facts(result, "short_table").items()
        >= {"table": "sessions", "last": "9 March 2026"}.items()
    )
    assert result.verdict.doubts == ["short_table"]
    assert "short_table" not in codes(analyzed())


def test_a_further_table_may_still_be_empty():
    refunds = {"name": "Refunds", "role": "info", "table": "refunds", "value": "amount"}
    result = analyzed(scorecard(metrics=[METRICS[0], refunds]), refunds=TABLES["orders"][:0])
    assert "nothing_yet" in codes(result)


def test_a_fault_in_one_table_names_its_key_in_the_plan():
    sessions = TABLES["sessions"].assign(ended_at=TABLES["sessions"].started_at)
    said = str(refusal_of(sessions=sessions.rename(columns={"started_at": "a", "ended_at": "b"})))
    assert "In the table 'sessions'" in said
    assert "Say with tables.sessions.time" in said
    assert_refusal(
        refusal_of(scorecard(metrics=[METRICS[0] | {"table": "order"}])),
        "no_such_events",
        close="orders",
    )


def test_a_second_experiment_is_a_name_and_a_filter(home):
    (home / "shared").mkdir()
    for name, frame in TABLES.items():
        frame.to_csv(home / "shared" / f"{name}.csv", index=False)
    library = scorecard(lambda name: {"file": f"{name}.csv"})
    (home / "shared" / "library.toml").write_text(tomli_w.dumps(library))
    (home / "search.toml").write_text(
        'include = "shared/library.toml"\nwhere = "experiment=search"'
    )
    expected = analyzed(scorecard(where="experiment=search"))
    assert_same_looks(abcore.analyze(plan=home / "search.toml"), expected)

    own = {"use": ["Gifts", "Revenue"], "metrics": [{"name": "Gifts", "role": "primary"}]}
    found = abcore.analyze(plan={"include": [str(home / "search.toml")], **own}).to_dict()
    assert (found["name"], [each["name"] for each in found["metrics"]]) == ("Gifts", ["Revenue"])
    assert "sessions" not in found["rows"]["tables"]
    (home / "loop.toml").write_text('include = "loop.toml"')
    assert_refusal(refusal_of(home / "loop.toml"), "deep_includes")


def test_the_plan_of_a_result_reads_the_same_again_and_can_be_checked():
    result = analyzed()
    again = abcore.analyze(TABLES, plan=result.to_dict()["plan"])
    assert again.to_dict()["guessed"] == {}
    assert_same_looks(again, result)
    assert abcore.check(TABLES, plan=scorecard(), runs=200).to_dict()["within_alpha"]


def test_a_log_and_its_assignments_give_what_the_same_named_tables_do():
    log = shop_log(users=600)
    events = log[["user_id", "timestamp", "revenue", "country"]].assign(country="shipped to")
    first = log.sort_values("timestamp").drop_duplicates("user_id")
    assigned = first[["user_id", "variant", "timestamp", "country"]]
    plan = {"value": "revenue", "by": "country"}
    of_log = abcore.analyze(events, assignments=assigned, **plan).to_dict()
    named = abcore.analyze({"events": events, "assignments": assigned}, **plan).to_dict()
    assert {each["segment"] for each in of_log["segments"]} == set(log.country)
    assert (of_log["comparisons"], of_log["segments"]) == (named["comparisons"], named["segments"])


def test_a_logs_ids_that_lost_their_zeros_are_refused():
    ids = np.arange(1, 2001)
    assigned = pd.DataFrame(
        {"user_id": [f"{each:04}" for each in ids], "variant": ["A", "B"] * 1000}
    )
    events = pd.DataFrame({"user_id": ids.astype(str), "revenue": ids % 7})
    with refused("unlike_ids"):
        abcore.analyze(events, assignments=assigned)


def test_a_tables_own_filter_applies_to_summaries():
    rows = {"variant": ["A", "B"] * 2, "users": 1000, "conversions": [100, 120, 300, 310]}
    daily = pd.DataFrame(rows | {"market": ["DE", "DE", "FR", "FR"]})
    result = abcore.analyze({"daily": daily}, tables={"daily": {"where": "market=FR"}})
    assert looks_of(result)[-1]["estimate"] == pytest.approx(0.01)


@pytest.mark.parametrize("guest", ["0000", "0099999"])
def test_one_padded_id_among_plain_ones_is_only_a_stranger(guest):
    ids = np.arange(1, 2001)
    assigned = pd.DataFrame({"user_id": ids.astype(str), "variant": ["A", "B"] * 1000})
    events = pd.DataFrame({"user_id": [*map(str, ids), guest], "revenue": [*ids % 7, 1]})
    assert left_out(abcore.analyze(events, assignments=assigned)) == {"no_arm": 1}
