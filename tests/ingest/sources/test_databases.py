"""SQLite and DuckDB files, and connections by name."""

import sqlite3
import sys
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import sqlalchemy

import abcore
from abcore.ingest.sources import queries, servers
from tests.support.company import METRICS, as_sqlite, company, scorecard
from tests.support.logs import WEEK
from tests.support.results import assert_refusal, assert_same_looks, fetched_of, left_out
from tests.support.shops import Shop

TABLES = company()


def as_duckdb(tables, path):
    with duckdb.connect(path) as connection:
        for name, frame in tables.items():
            times = frame.select_dtypes("datetime")
            casts = [f"timezone('UTC', {each}) AS {each}" for each in times]
            casts += [f"{each}::DECIMAL(12, 2) AS {each}" for each in frame.select_dtypes(float)]
            connection.register("frame", frame)
            connection.execute(
                f"CREATE TABLE {name} AS SELECT * REPLACE ({', '.join(casts)}) FROM frame"
            )
    return path


@pytest.fixture(params=[as_sqlite, as_duckdb])
def file(request, home):
    return request.param(TABLES, home / "shop.db")


def plan_for(file, **orders):
    plan = scorecard(lambda name: {"file": file, "timezone": "UTC"})
    plan["tables"]["orders"] |= orders
    return plan


def refusal_of(*data, **plan):
    with pytest.raises(abcore.InputError) as caught:
        abcore.analyze(*data, **plan)
    return caught.value


def test_the_scorecard_is_that_of_frames_with_zones(file):
    aware = {
        name: frame.assign(
            **{t: frame[t].dt.tz_localize("UTC") for t in frame.select_dtypes("datetime")}
        )
        for name, frame in TABLES.items()
    }
    expected = abcore.analyze(aware, plan=scorecard(), timezone="America/New_York")
    assert_same_looks(abcore.analyze(plan=plan_for(file), timezone="America/New_York"), expected)
    assert expected.to_frame().period[0] == "2026-03-01"


@pytest.mark.parametrize("convert", [polars.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_are_read_as_pandas_is(convert):
    plan = {"metrics": METRICS, "where": "experiment=checkout"}
    converted = {name: convert(frame) for name, frame in TABLES.items()}
    assert_same_looks(abcore.analyze(converted, **plan), abcore.analyze(TABLES, **plan))
    assert_same_looks(abcore.analyze(convert(WEEK)), abcore.analyze(WEEK))


def test_a_database_file_needs_no_plan(file, home):
    assert_refusal(refusal_of(file), "which_table")
    assert_refusal(refusal_of(file, table="orders"), "which_experiment", column="experiment")
    result = abcore.analyze(file, table="orders", where="experiment=checkout")
    assert result.to_dict()["plan"]["value"] == ["amount"]
    assert_same_looks(
        abcore.analyze(as_sqlite({"log": WEEK}, home / "one.db")), abcore.analyze(WEEK)
    )


@pytest.mark.parametrize(
    "query",
    [
        "delete from orders",
        "select 1) t; delete from orders; select * from (select 1",
        "select 1) t; attach 'HOME/other.db' as other; select * from (select 1",
        "select * from read_text('HOME/secret.txt')",
        "select writefile('HOME/other.db', 'x')",
    ],
)
def test_a_query_can_neither_write_nor_reach_another_file(file, home, monkeypatch, query):
    (home / "secret.txt").write_text("user_id")
    before, plan = file.read_bytes(), plan_for(file, query=query.replace("HOME", str(home)))
    str(refusal_of(plan=plan))
    monkeypatch.setattr(queries, "one_statement", lambda text, dialect: text)
    assert any(words in str(refusal_of(plan=plan)) for words in ("could not run", "one SELECT"))
    assert file.read_bytes() == before
    assert not (home / "other.db").exists()


def test_each_fault_names_its_cause(file):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    assert_refusal(refusal_of(plan=plan_for(file, query=endless, timeout=0.2)), "query_timeout")
    assert_refusal(refusal_of(plan=plan_for(file, table="order")), "no_such_table", close="orders")
    assert "price" in str(refusal_of(plan=plan_for(file, columns=["user_id", "price"])))
    assert_refusal(
        refusal_of(plan=plan_for(file, table="a", query="b")),
        "table_has_both",
        one="table",
        other="query",
    )


def test_the_span_of_the_plan_is_pushed_down_without_changing_a_figure(file):
    span = {"start": "2026-03-08", "end": "2026-03-10", "covariate": "none"}
    narrow = abcore.analyze(plan=plan_for(file, time="created_at"), **span)
    whole = abcore.analyze(TABLES, plan=scorecard(), **span)
    assert_same_looks(narrow, whole)
    assert fetched_of(narrow, "orders") < 0.6 * len(TABLES["orders"])


def test_a_time_that_has_lost_its_zone_in_a_query_is_not_read_as_the_plans(home):
    file = as_duckdb(TABLES, home / "shop.db")
    query = "select * replace (created_at::timestamp as created_at) from orders"
    assert_refusal(
        refusal_of(plan=plan_for(file, query=query, timezone=None), timezone="Asia/Tokyo"),
        "unsure_zone",
    )
    found = abcore.analyze(plan=plan_for(file, query=query), timezone="Asia/Tokyo")
    assert_same_looks(found, abcore.analyze(plan=plan_for(file), timezone="Asia/Tokyo"))


def test_sqlites_loose_types_are_read_as_a_files_cells(home):
    rows = [(2**60 + n, "AB"[n % 2], 1_772_409_600 + 600 * n, n / 3) for n in range(300)]
    with closing(sqlite3.connect(home / "loose.db")) as connection, connection:
        connection.execute("CREATE TABLE log (user_id, variant, timestamp, revenue)")
        odd = [(str(rows[0][0]), "A", 1_772_409_700, "2.5"), (7, "B", 1_772_409_700, "lots")]
        connection.executemany("INSERT INTO log VALUES (?, ?, ?, ?)", [*rows, *odd])
    clean = pd.DataFrame(
        [*rows, (*rows[0][:3], 2.5)], columns=["user_id", "variant", "timestamp", "revenue"]
    )
    result = abcore.analyze(home / "loose.db")
    assert_same_looks(result, abcore.analyze(clean))
    assert left_out(result) == {"bad_value": 1}


def test_a_connection_is_named_in_the_environment_or_in_streamlits_secrets(home, monkeypatch):
    monkeypatch.chdir(home)
    path, plan = as_sqlite(TABLES, home / "shop.db"), scorecard(lambda name: {"connection": "shop"})
    assert_refusal(refusal_of(plan=plan), "no_such_connection", variable="ABCORE_DB_SHOP")
    (home / ".streamlit").mkdir()
    (home / ".streamlit" / "secrets.toml").write_text(
        f"[connections.shop]\nurl = 'sqlite:///{path}'"
    )
    assert_same_looks(abcore.analyze(plan=plan), abcore.analyze(TABLES, plan=scorecard()))
    monkeypatch.setenv("ABCORE_DB_SHOP", "sqlite:///missing.db")
    assert_refusal(refusal_of(plan=plan), "no_database_file")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("snowflake://u:hunter2@127.0.0.1/db", 'pip install "snowflake-sqlalchemy"'),
        ("postgresql+psycopg2://u:hunter2@127.0.0.1:1/db", 'pip install "psycopg2-binary"'),
        ("hunter2://x", "a kind that SQLAlchemy does not know"),
        ("u:hunter2@nowhere", "cannot be read"),
    ],
)
def test_a_connection_that_cannot_work_says_why_without_its_url(monkeypatch, url, words):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    monkeypatch.setenv("ABCORE_DB_SHOP", url)
    said = str(refusal_of(plan=scorecard(lambda name: {"connection": "shop"})))
    assert words in said
    assert "hunter2" not in said


def test_a_url_in_a_plan_is_refused_without_being_repeated():
    for key in ("connection", "file"):
        said = str(refusal_of(tables={"log": {key: "postgresql://u:hunter2@127.0.0.1/db"}}))
        assert "never holds a database's URL" in said
        assert "hunter2" not in said


def test_a_drivers_words_are_passed_on_without_the_secrets_in_them():
    url = sqlalchemy.make_url("trino://ann:p%40ss@db.example/shop?token=abc123")
    error = RuntimeError(
        "no column x for ann on db.example with p@ss, abc123, k3y at https://db.example/q"
    )
    said = str(servers.of_querying(servers.Server("shop", url, {"key": "k3y"}), error))
    assert "no column x for … on … with …, …, … at …." in said


def test_a_database_is_asked_for_four_weeks_of_history_and_no_more(home):
    log = Shop(users=2000, who="pool").draw(np.random.default_rng(0), 8, history=28).log()
    orders = log[["user_id", "date", "revenue"]]
    too_old = orders.assign(date=orders.date - pd.Timedelta(days=40))
    exposures = log.dropna(subset="variant").drop_duplicates("user_id")[
        ["user_id", "variant", "date"]
    ]
    file = as_sqlite(
        {"orders": pd.concat([too_old, orders]), "exposures": exposures}, home / "shop.db"
    )
    tables = {name: {"file": file, "time": "date"} for name in ("orders", "exposures")}
    tables["exposures"]["role"] = "assignments"
    result = abcore.analyze(tables=tables, table="orders", value="revenue", start="2026-03-02")
    assert result.to_dict()["plan"]["covariate"] == "pre-experiment"
    assert fetched_of(result, "orders") == len(orders)
    assert_same_looks(result, abcore.analyze(log, value="revenue"))
