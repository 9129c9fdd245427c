"""PostgreSQL, MySQL and MariaDB: the numbers of files, no writing, no secrets, and clear faults."""

import json
import socket
import threading
from contextlib import closing, suppress

import certifi
import pandas as pd
import pytest
import sqlalchemy
import tomli_w

import abcore
from abcore.experiments.store.repository import Store
from abcore.ingest.sources import queries
from abcore.ingest.sources.connections import connected
from tests.support import example, servers
from tests.support.company import (
    busy_company,
    busy_plan,
    company,
    scorecard,
    until,
    with_a_months_history,
)
from tests.support.results import assert_refusal, assert_same_looks, fetched_of

pytestmark = pytest.mark.slow

TABLES = company()
IN_PARIS = {"timezone": "Europe/Paris", "by": "country", "covariate": "past_spend"}
LONG = {
    "postgresql": "select generate_series(1, 2000000) as user_id, now() as created_at",
    "mysql": "select a.user_id, a.created_at from orders a, orders b",
}
UNTRUSTED = {"postgresql": {"sslmode": "require"}, "mysql": {"ssl_ca": certifi.where()}}
SLOW = {
    "postgresql": "select pg_sleep(20)",
    "mysql": "select sum(a.id * b.id * c.id) from orders a, orders b, orders c",
}


def family(engine):
    return "mysql" if engine.name == "mariadb" else engine.name


def fill(engine, tables, if_exists="replace"):
    """With real types: times with zones, decimals, and where there are any, booleans."""
    with engine.begin() as connection:
        is_mysql = family(engine) == "mysql"
        if is_mysql:
            connection.exec_driver_sql("SET time_zone = '+00:00'")
        for name, frame in tables.items():
            times = list(frame.select_dtypes("datetime"))
            types = dict.fromkeys(times, sqlalchemy.TIMESTAMP(timezone=True))
            types |= dict.fromkeys(frame.select_dtypes(float), sqlalchemy.Numeric(12, 2))
            if is_mysql:
                flags = frame.select_dtypes(bool)
                frame = frame.assign(**{flag: flags[flag].astype(str) for flag in flags})
            else:
                frame = frame.assign(**{time: frame[time].dt.tz_localize("UTC") for time in times})
            frame.to_sql(name, connection, index=False, dtype=types, if_exists=if_exists)


@pytest.fixture(scope="module", params=["postgresql", "mysql", "mariadb"])
def server(request):
    with getattr(servers, request.param)() as engine:
        yield engine


@pytest.fixture
def shop(server, monkeypatch):
    fill(server, TABLES)
    monkeypatch.setenv("ABCORE_DB_SHOP", servers.url_of(server))
    return server


def plan_with(**orders):
    plan = scorecard(lambda name: {"connection": "shop"})
    plan["tables"]["orders"] |= orders
    return plan


def refusal_of(**orders):
    with pytest.raises(abcore.InputError) as caught:
        abcore.analyze(plan=plan_with(**orders))
    assert servers.PASSWORD not in str(caught.value)
    assert "127.0.0.1" not in str(caught.value)
    return caught.value


def saved(cli, home, *flags):
    plan = scorecard(lambda name: {"connection": "shop", "lookback": 3})
    (home / "plan.toml").write_text(tomli_w.dumps(plan))
    status, _, errors = cli("save", "Shop", "--plan", home / "plan.toml", *flags)
    assert status == 0, errors


def test_the_scorecard_is_that_of_the_files(shop, home):
    for name, frame in TABLES.items():
        frame.to_csv(home / f"{name}.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    from_files = abcore.analyze(plan=scorecard(lambda n: {"file": home / f"{n}.csv"}), **IN_PARIS)
    from_server = abcore.analyze(plan=plan_with(), **IN_PARIS)
    assert_same_looks(from_server, from_files)
    assert from_server.to_dict()["segments"] == [
        pytest.approx(each) for each in from_files.to_dict()["segments"]
    ]
    assert from_server.to_frame().query("metric == 'Gifts'").mean_arm.iloc[-1] > 0


def test_a_query_keeps_its_signs_and_may_end_in_a_comment(shop):
    query = "select * from orders where status like '%d' and status <> 'a;:b'; -- all of them"
    assert_same_looks(abcore.analyze(plan=plan_with(query=query)), abcore.analyze(plan=plan_with()))


def test_a_semicolon_in_any_kind_of_string_is_no_second_statement(shop):
    texts = {
        "postgresql": ["$$a;b$$", r"E'it\'s; 100%'"],
        "mysql": [r"'it\'s; 100%'", "'a' # b;c\n"],
    }
    tests = " and ".join(f"status <> {each}" for each in texts[family(shop)])
    found = abcore.analyze(plan=plan_with(query=f"select * from orders where {tests};"))
    assert_same_looks(found, abcore.analyze(plan=plan_with()))
    assert_refusal(refusal_of(query="select 'a from orders"), "unclosed_query")


def test_a_dot_is_part_of_a_name_or_comes_after_a_schema(shop):
    fill(shop, {"orders.v2%": TABLES["orders"]})
    schema, expected = (
        sqlalchemy.inspect(shop).default_schema_name,
        abcore.analyze(plan=plan_with()),
    )
    for name in ("orders.v2%", f"{schema}.orders.v2%", f"{schema}.orders"):
        assert_same_looks(abcore.analyze(plan=plan_with(table=name)), expected)
    assert_refusal(refusal_of(table="orders.v3%"), "no_such_table", close="orders.v2%")


@pytest.mark.parametrize("kept_as", ["instants", "text", "seconds as text", "seconds", "dates"])
def test_only_an_experiments_users_and_days_are_fetched(shop, kept_as):
    tables = busy_company()
    times, ids = tables["orders"].created_at, tables["orders"].user_id
    seconds = times.dt.as_unit("s").astype(int)
    changes = {
        "instants": {},
        "text": {"created_at": times.astype(str), "user_id": ids.astype(str)},
        "seconds as text": {"created_at": seconds.astype(str)},
        "seconds": {"created_at": seconds},
        "dates": {"created_at": times.dt.date},
    }[kept_as]
    recent = with_a_months_history(tables)["orders"].index
    tables["orders"] = tables["orders"].assign(**changes)
    fill(shop, tables)
    result = abcore.analyze(plan=busy_plan(connection="shop"), end="2026-03-12")
    frames = tables | {"orders": tables["orders"].loc[recent]}
    assert_same_looks(result, abcore.analyze(frames, plan=busy_plan(), end="2026-03-12"))
    assert fetched_of(result, "orders") < 0.04 * len(times)
    assert result.to_dict()["rows"]["tables"]["orders"]["total"] == len(times)


def with_time(sql, **more):
    query = f"select id, user_id, amount, status, is_gift, {sql} as created_at from orders"
    return abcore.analyze(plan=plan_with(query=query, **more), **IN_PARIS)


def test_a_time_that_is_worked_out_does_not_shift_by_the_plans_offset(shop):
    expected = abcore.analyze(plan=plan_with(), **IN_PARIS)
    assert_same_looks(with_time("coalesce(created_at, now())"), expected)
    moved = {
        "postgresql": "created_at::timestamp + interval '1 hour'",
        "mysql": "convert_tz(created_at, '+00:00', '+01:00')",
    }[family(shop)]
    with shop.begin() as connection:
        columns = f"id, user_id, amount, status, is_gift, {moved} AS created_at"
        connection.exec_driver_sql(f"CREATE VIEW moved AS SELECT {columns} FROM orders")
    try:
        for source in ({"table": "moved"}, {"query": "select * from moved"}):
            with pytest.raises(abcore.InputError) as caught:
                abcore.analyze(plan=plan_with(**source), **IN_PARIS)
            assert_refusal(caught.value, "unsure_zone", column="created_at")
    finally:
        with shop.begin() as connection:
            connection.exec_driver_sql("DROP VIEW moved")
    assert_same_looks(with_time(moved, timezone="Europe/Paris"), expected)


def test_a_time_that_no_sessions_zone_moves_is_the_plans_own(shop):
    local = {
        "postgresql": "created_at at time zone 'Europe/Paris'",
        "mysql": "convert_tz(created_at, @@time_zone, '+01:00')",
    }[family(shop)]
    assert_same_looks(with_time(local), abcore.analyze(plan=plan_with(), **IN_PARIS))


@pytest.mark.parametrize(
    "query",
    [
        "delete from orders",
        "select 1; commit; delete from orders",
        "select 1) t; commit; set transaction read write; delete from orders; commit; "
        "select * from (select 1",
        "with gone as (delete from orders returning *) select * from gone",
        "select wipe()",
    ],
)
def test_a_query_cannot_write_even_past_the_check_of_its_text(shop, monkeypatch, query):
    body = {
        "postgresql": "RETURNS int AS 'DELETE FROM orders; SELECT 1' LANGUAGE sql",
        "mysql": "RETURNS int BEGIN DELETE FROM orders; RETURN 1; END",
    }
    with shop.begin() as connection:
        connection.exec_driver_sql("DROP FUNCTION IF EXISTS wipe")
        connection.exec_driver_sql(f"CREATE FUNCTION wipe() {body[family(shop)]}")
    str(refusal_of(query=query))
    monkeypatch.setattr(queries, "one_statement", lambda text, dialect: text)
    assert_refusal(refusal_of(query=query), "query_failed")
    assert len(pd.read_sql("select * from orders", shop)) == len(TABLES["orders"])


def test_each_fault_names_its_cause(shop, monkeypatch):
    assert_refusal(refusal_of(table="order"), "no_such_table", close="orders")
    assert_refusal(refusal_of(query="selec 1"), "query_failed")
    assert "price" in str(refusal_of(columns=["user_id", "price"]))
    assert_refusal(refusal_of(query=SLOW[family(shop)], timeout=0.5), "query_timeout")
    for change, words in [
        ({"password": "wrong"}, "refused its user or password"),
        ({"database": "missing"}, "has no such database"),
        ({"port": servers.free_port()}, "cannot be reached"),
        ({"query": {"sslmood": "require"}}, "does not accept one of its options"),
        ({"query": UNTRUSTED[family(shop)]}, "could not be secured with TLS"),
    ]:
        url = shop.url.set(**change).render_as_string(hide_password=False)
        monkeypatch.setenv("ABCORE_DB_SHOP", url)
        assert words in str(refusal_of())


@pytest.mark.parametrize("is_streamlits", [False, True])
def test_connect_args_reach_the_driver(shop, home, monkeypatch, is_streamlits):
    expected = abcore.analyze(plan=plan_with())
    monkeypatch.delenv("ABCORE_DB_SHOP")
    monkeypatch.chdir(home)
    more = {"connect_args": {"password": servers.PASSWORD}}
    url = shop.url.set(password="wrong").render_as_string(hide_password=False)
    settings = {"url": url} | ({"create_engine_kwargs": more} if is_streamlits else more)
    (home / ".streamlit").mkdir()
    (home / ".streamlit/secrets.toml").write_text(
        tomli_w.dumps({"connections": {"shop": settings}})
    )
    assert_same_looks(abcore.analyze(plan=plan_with()), expected)


def test_a_view_is_listed_even_if_it_is_materialized(shop):
    kind = "MATERIALIZED VIEW" if shop.name == "postgresql" else "VIEW"
    with shop.begin() as connection:
        connection.exec_driver_sql(f"CREATE {kind} takings AS SELECT 1 AS amount")
    with connected("shop").session(60) as session:
        assert "takings" in session.tables(with_views=True)
        assert "takings" not in session.tables(with_views=False)
    with shop.begin() as connection:
        connection.exec_driver_sql(f"DROP {kind} takings")


def test_a_connection_that_is_cut_half_way_gives_no_result(shop, monkeypatch):
    def pump(source, target, most):
        with suppress(OSError):
            while most > 0 and (data := source.recv(65_536)):
                target.sendall(data)
                most -= len(data)
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def relay(listener):
        with suppress(OSError):
            while client := listener.accept()[0]:
                with client, socket.create_connection(("127.0.0.1", shop.url.port)) as upstream:
                    sending = [client, upstream, 10**9]
                    threading.Thread(target=pump, args=sending, daemon=True).start()
                    pump(upstream, client, 10**6)

    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        url = shop.url.set(port=listener.getsockname()[1])
        monkeypatch.setenv("ABCORE_DB_FLAKY", url.render_as_string(hide_password=False))
        said = str(refusal_of(connection="flaky", query=LONG[family(shop)]))
    assert "was lost before all the rows had come" in said


def test_a_refresh_fetches_only_the_lookback_and_equals_a_first_read(shop, cli, shown, home):
    fill(shop, until(TABLES, "2026-03-13"))
    saved(cli, home)
    fill(shop, TABLES)
    recent = sum(map(len, TABLES.values())) - sum(map(len, until(TABLES, "2026-03-09").values()))
    assert f"fetching {recent + len(TABLES['customers']):,} rows" in cli("update", "Shop")[2]
    first_read = abcore.analyze(plan=plan_with()).to_dict()
    assert shown()["comparisons"][0]["looks"] == [
        pytest.approx(each) for each in first_read["comparisons"][0]["looks"]
    ]


def test_a_column_that_has_gone_leaves_the_last_result_stale(shop, cli, shown, home):
    saved(cli, home)
    before = shown()["comparisons"]
    fill(shop, {"orders": TABLES["orders"].rename(columns={"amount": "total"})})
    status, _, errors = cli("update", "Shop")
    assert status == 2
    assert "no column 'amount'" in errors
    assert shown()["comparisons"] == before
    assert "stale" in shown()["codes"]
    fill(shop, TABLES)
    assert cli("update", "Shop")[0] == 0
    assert "stale" not in shown()["codes"]


def test_no_secret_reaches_a_store_an_export_a_report_or_a_message(shop, cli, home, monkeypatch):
    saved(cli, home, "--refresh-every", "1h")
    token = "t0ken-of-ours"
    monkeypatch.setenv("ABCORE_DB_SHOP", f"{servers.url_of(shop)}?token={token}")
    said = [cli("update", "Shop"), cli("show", "Shop", "--json", "--report", home / "report.html")]
    said += [cli("export", "Shop", home / "shop.abcore"), cli("list"), cli("watch", "--once")]
    assert json.loads(said[1][1])["experiment"]["stale"]
    files = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert Store().path.read_bytes() in files
    for secret in (servers.PASSWORD, token, f"1:{shop.url.port}"):
        assert secret not in str(said)
        assert not any(secret.encode() in content for content in files)


def test_behind_pgbouncer_the_next_client_finds_the_connection_as_it_was(monkeypatch):
    state = """SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
        (SELECT string_agg(name || setting, ' ' ORDER BY name) FROM pg_settings)"""
    with servers.postgresql() as server, servers.pgbouncer(server) as pooler:
        fill(server, TABLES)
        monkeypatch.setenv("ABCORE_DB_SHOP", servers.url_of(pooler))
        with pooler.connect() as application:
            before = application.exec_driver_sql(state).one()
            application.rollback()
            result = abcore.analyze(plan=plan_with())
            assert application.exec_driver_sql(state).one() == before
            application.rollback()
            str(refusal_of(query="select 1 / 0"))
            assert application.exec_driver_sql(state).one()[1:] == before[1:]
            application.exec_driver_sql("INSERT INTO sessions VALUES (1, now())")
    assert_same_looks(result, abcore.analyze(TABLES, plan=scorecard()))


def test_the_ten_metrics_of_the_example_equal_pandas(server, monkeypatch):
    tables = example.shop(seed=2, visitors=900)
    fill(server, tables)
    monkeypatch.setenv("ABCORE_DB_SHOP", servers.url_of(server))
    plan = example.library(lambda name: {"connection": "shop"})
    example.assert_equals_pandas(abcore.analyze(plan=plan), tables)
