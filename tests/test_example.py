"""The shipped library's ten metrics equal pandas, and work wherever a metric is used."""

import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow.parquet
import pytest

import abcore
from abcore.experiments import saved, transfer
from abcore.experiments.store.repository import Store
from abcore.ingest.rows import sampling
from tests.support.example import FOLDER, assert_equals_pandas, library, shop
from tests.support.logs import written
from tests.support.results import codes, facts

PLAN = FOLDER / "simulated_shop.toml"
TABLES = shop(seed=1, visitors=900)


def test_the_shipped_database_gives_what_pandas_does_without_any_query():
    with closing(sqlite3.connect(FOLDER / "simulated_shop.sqlite")) as connection:
        times = ["exposed_at", "timestamp", "created_at", "paid_at"]
        tables = {
            name: pd.read_sql(f"SELECT * FROM {name}", connection, parse_dates=times)
            for name in TABLES
        }
    result = abcore.analyze(plan=PLAN)
    assert_equals_pandas(result, tables)
    assert "query" not in (FOLDER / "library.toml").read_text()
    assert (result.verdict.arm, result.verdict.doubts) == ("new", [])
    assert [note.code for note in result.notes if note.is_warning] == []
    assert {"linked_ids", "converted", "excluded_users"} <= codes(result)


def test_csv_files_give_the_same(home):
    plan = library(lambda name: {"file": str(written(TABLES[name], home / f"{name}.csv"))})
    result = abcore.analyze(plan=plan)
    assert_equals_pandas(result, TABLES)
    assert facts(result, "excluded_users")["users"] > 10


def test_units_change_how_figures_are_written_and_no_figure():
    plan = library(lambda name: {})
    with_units = abcore.analyze(TABLES, plan=plan)
    plan["metrics"] = [{k: v for k, v in each.items() if k != "unit"} for each in plan["metrics"]]
    without = abcore.analyze(TABLES, plan=plan)
    pd.testing.assert_frame_equal(with_units.to_frame(), without.to_frame())
    for sign in ("+$", " ms", " h "):
        assert tuple(sign in " ".join(str(each).split()) for each in (with_units, without)) == (
            True,
            False,
        )


def test_it_is_saved_refreshed_and_exported_without_the_addresses_that_only_leave_users_out(
    cli, shown, home
):
    assert cli("save", "Shop", "--plan", PLAN)[0] == 0
    before = shown()
    assert cli("update", "Shop", "--full")[0] == 0
    assert (shown()["metrics"], shown()["plan"]) == (before["metrics"], before["plan"])
    copy = transfer.trimmed(saved.load(Store(), "Shop"))
    assert {"anonymous_id", "order_id", "currency", "status"} <= set(copy.columns)
    (customers,) = (
        pyarrow.parquet.read_table(each.path) for each in copy.files if each.table == "customers"
    )
    assert set(customers["email"].to_pylist()) == {None}
    assert cli("export", "Shop", home / "shop.abcore")[0] == 0
    assert cli("import", home / "shop.abcore", "--name", "Copy")[0] == 0
    assert cli("update", "Copy", "--stratify", "entry")[0] == 0
    assert shown("Copy")["comparisons"][0]["looks"][-1]["observed_arm"] == pytest.approx(
        before["comparisons"][0]["looks"][-1]["observed_arm"]
    )


@pytest.mark.parametrize(
    "name", ["Net revenue", "Three or more orders", "Active days", "Time to first purchase"]
)
def test_a_metric_can_be_checked_on_random_splits(name):
    plan = library(lambda name: {})
    own = next(each for each in plan["metrics"] if each["name"] == name)
    found = abcore.check(
        TABLES, plan=plan | {"metrics": [own | {"role": "primary"}]}, runs=200, lift="50%"
    ).to_dict()
    assert found["within_alpha"]
    assert found["power"]["rate"] > 0.2


@pytest.mark.parametrize(
    ("table", "code"), [("orders", "repeated_key"), ("payments", "mixed_rows")]
)
def test_rows_that_come_through_a_login_are_examined_too(table, code):
    plan = {"where": "experiment=checkout", "table": table, "value": "amount"}
    if table == "payments":
        plan |= {"currency": "USD", "rates": "EUR=1.08"}
    with pytest.raises(abcore.InputError) as asked:
        abcore.analyze(FOLDER / "simulated_shop.sqlite", **plan)
    assert asked.value.said.code == code


@pytest.mark.parametrize("seed", range(4))
def test_sound_rows_that_come_through_a_login_raise_no_alarm(monkeypatch, seed):
    monkeypatch.setattr(sampling, "_MOST_ROWS", 10**6 if seed % 2 else 8000)
    tables = shop(seed)
    tables["orders"] = tables["orders"].drop_duplicates("order_id")
    plan = {"where": "experiment=checkout", "table": "orders", "value": "amount", "horizon": 14}
    verdict = abcore.analyze(tables, **plan).verdict
    assert (verdict.outcome, verdict.doubts) == ("ship", [])


@pytest.mark.parametrize(
    ("name", "doubts"), [("Time to first purchase", []), ("Order value", ["changed_denominator"])]
)
def test_more_buyers_put_a_mean_order_in_doubt_and_not_a_time_to_buy(name, doubts):
    plan = library(lambda name: {})
    (metric,) = (each for each in plan.pop("metrics") if each["name"] == name)
    result = abcore.analyze(TABLES, plan=plan | {"metrics": [metric | {"role": "primary"}]})
    assert result.verdict.doubts == doubts
