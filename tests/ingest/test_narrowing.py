"""A database is asked only for an experiment's days and users, and gives the whole's figures."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import tomli_w

import abcore
from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.experiments.inputs import resolve_inputs
from abcore.experiments.store.drafts import Drafts
from abcore.ingest.sources.remote import RemoteTable
from tests.ingest.sources.test_databases import as_duckdb
from tests.support.company import START, as_sqlite, busy_company, busy_plan, with_a_months_history
from tests.support.results import (
    assert_refusal,
    assert_same_looks,
    fetched_of,
    left_out,
    same_looks,
)

TABLES = busy_company()
ORDERS, EXPOSURES = TABLES["orders"], TABLES["exposures"]


def from_frames(tables=TABLES, number=0, **more):
    return abcore.analyze(with_a_months_history(tables, number), plan=busy_plan(number), **more)


def from_sqlite(home, tables=TABLES, number=0, **more):
    path = as_sqlite(tables, home / "shop.db")
    return abcore.analyze(plan=busy_plan(number, file=path), **more)


def is_exposed(number):
    return ORDERS.user_id.isin(EXPOSURES.user_id[EXPOSURES.experiment == f"test {number}"])


@pytest.fixture
def fetches(monkeypatch):
    """The table and the number of rows of each fetch."""
    found, written = [], RemoteTable._written

    def counted(table, batches):
        file = written(table, batches)
        found.append((table.query.table, len(pd.read_parquet(file.path))))
        return file

    monkeypatch.setattr(RemoteTable, "_written", counted)
    return found


@pytest.mark.parametrize("stored", [as_sqlite, as_duckdb])
def test_only_the_users_and_days_are_fetched_and_every_row_is_counted(home, stored, fetches):
    result = abcore.analyze(plan=busy_plan(1, file=stored(TABLES, home / "shop.db")))
    assert_same_looks(result, from_frames(number=1))
    assert result.to_dict()["plan"]["covariate"] == "pre-experiment"
    is_recent = ORDERS.created_at >= START - pd.Timedelta(days=29)
    assert dict(fetches)["orders"] == (is_recent & is_exposed(1)).sum()
    assert left_out(result)["other_days"] == (~is_recent).sum()
    assert left_out(result)["other_users"] == (is_recent & ~is_exposed(1)).sum()
    assert result.to_dict()["rows"]["total"] == len(ORDERS) + len(EXPOSURES)


def test_exposures_from_elsewhere_still_give_the_days(home):
    plan = busy_plan(orders={"file": as_sqlite(TABLES, home / "shop.db")})
    result = abcore.analyze({"exposures": EXPOSURES}, plan=plan)
    assert_same_looks(result, from_frames())
    assert fetched_of(result, "orders") == len(with_a_months_history(TABLES)["orders"])


@pytest.mark.parametrize("spelling", ["{}", " {}", "{} ", "{}.0", "{},00", "{}\N{NO-BREAK SPACE}"])
@pytest.mark.parametrize("table", ["orders", "exposures"])
def test_ids_match_as_they_do_in_files(home, table, spelling):
    ids = TABLES[table].user_id.astype(str)
    ids = ids.mask(np.arange(len(ids)) % 7 == 0, ids.map(spelling.format))
    result = from_sqlite(home, TABLES | {table: TABLES[table].assign(user_id=ids)})
    assert_same_looks(result, from_frames())
    assert ("other_users" in left_out(result)) == (table == "orders" or spelling == "{}")


def test_ids_that_cannot_match_are_refused_as_they_are_in_files(home):
    padded = EXPOSURES.assign(user_id=(EXPOSURES.user_id - 1000).map("{:04d}".format))
    for tables, code in [
        (
            {"orders": ORDERS.assign(user_id=ORDERS.user_id - 1000), "exposures": padded},
            "unlike_ids",
        ),
        (TABLES | {"orders": ORDERS.assign(user_id=ORDERS.user_id + 10**6)}, "ids_never_match"),
    ]:
        with pytest.raises(abcore.InputError) as caught:
            from_sqlite(home, tables)
        assert_refusal(caught.value, code)


def test_rows_without_an_id_are_a_share_of_everybodys(home):
    def guests(one_in):
        ids = ORDERS.user_id.astype("Int64").mask(ORDERS.index % one_in == 5)
        return TABLES | {"orders": ORDERS.assign(user_id=ids)}

    result, whole = from_sqlite(home, guests(200)), from_frames(guests(200))
    assert_same_looks(result, whole)
    assert left_out(result)["no_user"] == left_out(whole)["no_user"]
    with pytest.raises(abcore.InputError) as caught:
        from_sqlite(home, guests(20))
    assert_refusal(caught.value, "bad_rows")


def test_assignments_that_differ_each_time_do_not_choose_the_users(home, fetches):
    sample = {"query": "select * from exposures where abs(random()) % 10 > 0"}
    abcore.analyze(plan=busy_plan(exposures=sample, file=as_sqlite(TABLES, home / "shop.db")))
    assert fetches[-1] == ("orders", len(with_a_months_history(TABLES)["orders"]))


def test_the_bridge_can_be_built_on_what_was_fetched(home):
    steps = [
        each.to_dict()["bridge"]
        for each in (from_sqlite(home, bridge=True), from_frames(bridge=True))
    ]
    assert len(steps[0]) == len(steps[1]) > 1


def test_where_ids_are_linked_every_row_is_fetched(home):
    logins = pd.DataFrame({"user_id": EXPOSURES.user_id.unique()})
    logins["anonymous_id"] = "v" + logins.user_id.astype(str)
    exposures = EXPOSURES.assign(anonymous_id="v" + EXPOSURES.user_id.astype(str))
    tables = TABLES | {"exposures": exposures.drop(columns="user_id"), "identities": logins}
    plan = busy_plan(file=(path := as_sqlite(tables, home / "shop.db")))
    plan["tables"]["identities"] = {"role": "identities", "file": path}
    assert fetched_of(abcore.analyze(plan=plan), "orders") == len(ORDERS)


@pytest.mark.parametrize("steps", [None, 1, 1000])
def test_times_kept_as_text_are_compared_as_text(home, steps):
    times = ORDERS.created_at.astype(str)
    if steps:
        times = (ORDERS.created_at.dt.as_unit("s").astype(int) * steps).astype(str)
    path = as_duckdb(TABLES | {"orders": ORDERS.assign(created_at=times)}, home / "shop.db")
    result = abcore.analyze(plan=busy_plan(file=path), end="2026-03-10")
    assert_same_looks(result, from_frames(end="2026-03-10"))
    assert left_out(result)["other_days"] > len(ORDERS) / 2


def test_a_time_in_another_spelling_is_fetched_for_the_reader_to_judge(home):
    is_odd = (ORDERS.created_at >= START + pd.Timedelta(days=12)) & is_exposed(0)
    times = ORDERS.created_at.astype(str).mask(is_odd, ORDERS.created_at.dt.strftime("%d/%m/%Y %T"))
    assert is_odd.any()
    assert_same_looks(
        from_sqlite(home, TABLES | {"orders": ORDERS.assign(created_at=times)}), from_frames()
    )


def save(cli, home, number, **more):
    plan = busy_plan(number, file=str(home / "shop.db")) | more
    (home / "plan.toml").write_text(tomli_w.dumps(plan))
    status, _, errors = cli("save", f"Test {number}", "--plan", home / "plan.toml")
    assert status == 0, errors


def test_a_plan_that_needs_other_users_fetches_them_and_no_other_change_does(
    cli, shown, home, fetches
):
    as_sqlite(TABLES, home / "shop.db")
    save(cli, home, 2)
    fetches.clear()
    assert cli("update", "Test 2", "--cap", "90")[0] == 0
    assert not fetches
    assert cli("update", "Test 2", "--where", "experiment=test 0")[0] == 0
    assert same_looks(shown("Test 2"), from_frames(cap=90))


def test_other_assignments_are_not_read_beside_the_old_users_rows(cli, shown, home):
    as_sqlite(TABLES, home / "shop.db")
    save(cli, home, 0)
    before = shown("Test 0")
    EXPOSURES.assign(experiment="test 0").drop_duplicates("user_id").to_csv(
        home / "more.csv", index=False
    )
    refusal = cli.refusal("update", "Test 0", f"exposures={home / 'more.csv'}")
    assert_refusal(refusal, "not_fetched", table="orders")
    assert shown("Test 0") == before


def test_a_round_fetches_each_table_once_and_gives_each_its_own_rows(cli, shown, home, fetches):
    cut = START + pd.Timedelta(days=4)
    early = {
        "orders": ORDERS[ORDERS.created_at < cut],
        "exposures": EXPOSURES[EXPOSURES.exposed_at < cut],
    }
    as_sqlite(early, home / "shop.db")
    for number in range(3):
        save(cli, home, number)
    as_sqlite(TABLES, home / "shop.db")
    fetches.clear()
    status, _, errors = cli("update", "--all")
    assert status == 0, errors
    assert [table for table, _ in fetches] == ["exposures", "orders"]
    assert fetches[1][1] < 0.1 * len(ORDERS)
    for number in range(3):
        alone = from_sqlite(home, number=number)
        assert same_looks(shown(f"Test {number}"), alone)
        counts = {e["code"]: e["rows"] for e in shown(f"Test {number}")["rows"]["left_out"]}
        assert counts == left_out(alone)


def test_a_refresh_keeps_the_history_that_it_had_and_counts_strangers_new_rows(cli, shown, home):
    as_sqlite(TABLES | {"orders": ORDERS[ORDERS.index % 40 == 0]}, home / "shop.db")
    save(cli, home, 0)
    assert (
        fetched_of(shown("Test 0"), "orders")
        == shown("Test 0")["rows"]["tables"]["orders"]["total"]
    )
    as_sqlite(TABLES, home / "shop.db")
    cli("update", "Test 0")
    assert same_looks(shown("Test 0"), abcore.analyze(TABLES, plan=busy_plan()))
    with closing(sqlite3.connect(home / "shop.db")) as connection, connection:
        connection.execute("INSERT INTO orders VALUES (7, '2026-03-05 10:00:00', 5)")
    cli("update", "Test 0")
    assert shown("Test 0")["rows"]["tables"]["orders"]["total"] == len(ORDERS) + 1


def test_a_draft_fetches_what_its_answers_need_as_they_change(home, monkeypatch, fetches):
    monkeypatch.setenv("ABCORE_DB_SHOP", f"sqlite:///{as_sqlite(TABLES, home / 'shop.db')}")
    draft = Draft.new(Drafts(), "owner")
    DraftTables(draft, may_query=True).take_settings(busy_plan(1, connection="shop"))
    assert dict(fetches)["orders"] < 0.05 * len(ORDERS)
    for number, asked in ((1, 2), (0, 4), (0, 4)):
        draft.answers.update(where=f"experiment=test {number}", alpha=0.05 + len(fetches) / 1000)
        found = abcore.Result(draft.experiment().analysis)
        assert_same_looks(found, from_frames(number=number, alpha=draft.answers["alpha"]))
        assert len(fetches) == asked


@pytest.mark.parametrize("saved", [{"covariate": "none"}, {}, {"start": "2026-03-04"}])
@pytest.mark.parametrize(
    "change",
    [{"end": "2026-03-14"}, {"exclude_users": "amount>50"}, {"where": "experiment=test 2"}],
)
def test_a_change_of_plan_gives_the_figures_of_a_first_read(cli, shown, home, saved, change):
    as_sqlite(TABLES, home / "shop.db")
    saved = saved | {"end": "2026-03-06"}
    save(cli, home, 0, **saved)
    ((option, value),) = change.items()
    status, _, errors = cli("update", "Test 0", f"--{option.replace('_', '-')}", value)
    assert status == 0, errors
    found = shown("Test 0")
    covariate = {"covariate": found["plan"].get("covariate") or "none"}
    assert same_looks(found, from_sqlite(home, **saved | change | covariate))


@pytest.mark.parametrize("change", [{"end": "2026-03-14"}, {"exclude_users": "amount>50"}])
def test_a_copy_is_never_read_under_a_plan_that_needs_other_days(home, change):
    settings = busy_plan(file=str(as_sqlite(TABLES, home / "shop.db"))) | {"end": "2026-03-06"}
    plan, inputs = resolve_inputs(Plan.parse(settings), None)
    with pytest.raises(abcore.InputError) as caught:
        Pipeline(inputs).reading(plan.changed(**change))
    assert_refusal(caught.value, "not_fetched", table="orders")


@pytest.mark.parametrize("units", [(1000, 1), (1, 1000)])
def test_a_change_of_unit_in_the_times_is_not_taken_for_other_days(home, units):
    steps = np.where(ORDERS.created_at < START + pd.Timedelta(days=5), *units)
    times = ORDERS.created_at.dt.as_unit("s").astype(int) * steps
    with pytest.raises(abcore.InputError):
        from_sqlite(home, TABLES | {"orders": ORDERS.assign(created_at=times)}, end="2026-03-14")


def test_a_table_that_ended_long_ago_is_not_taken_for_an_empty_one(home):
    stale = ORDERS[ORDERS.created_at < START - pd.Timedelta(days=40)]
    path = as_sqlite(TABLES | {"refunds": stale}, home / "shop.db")
    plan = busy_plan(file=path) | {
        "metrics": [{"name": "Refunded", "table": "refunds", "value": "amount"}]
    }
    plan["tables"]["refunds"] = {"file": path}
    assert "short_table" in [each["code"] for each in abcore.analyze(plan=plan).to_dict()["notes"]]


def test_a_trackers_links_of_any_day_are_fetched_although_the_plan_has_a_start(home):
    events = ORDERS.assign(anonymous_id="v" + ORDERS.user_id.astype(str))
    path = as_sqlite(TABLES | {"orders": events}, home / "shop.db")
    plan = busy_plan(orders={"time": "created_at"}, file=path)
    result = abcore.analyze(plan=plan, start="2026-03-02")
    assert result.to_dict()["plan"]["tables"]["orders"]["alias"] == "anonymous_id"
    assert fetched_of(result, "orders") == len(ORDERS)


def test_a_segment_that_the_events_give_has_all_their_earlier_days(cli, shown, home):
    tables = TABLES | {"orders": ORDERS.assign(country=np.where(ORDERS.user_id % 2, "DE", "FR"))}
    as_sqlite(tables, home / "shop.db")
    save(cli, home, 0)
    assert cli("update", "Test 0", "--by", "country")[0] == 0
    expected = abcore.analyze(tables, plan=busy_plan(), by="country").to_dict()
    assert shown("Test 0")["segments"] == [pytest.approx(each) for each in expected["segments"]]
    assert fetched_of(shown("Test 0"), "orders") == is_exposed(0).sum()
