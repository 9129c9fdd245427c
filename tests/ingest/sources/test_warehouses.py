"""ClickHouse is run, on its embedded engine. Of other warehouses, only the SQL is tested."""

import threading
from datetime import UTC, date, datetime
from importlib.util import find_spec
from pkgutil import resolve_name

import pytest
import sqlalchemy
import sqlglot

import abcore
from abcore.ingest.sources import dialects
from abcore.ingest.sources.connections import connected
from abcore.ingest.sources.database import Query
from abcore.ingest.sources.files import Exposed, Extent
from abcore.ingest.sources.queries import Relation
from abcore.ingest.sources.servers import Server
from tests.support.company import busy_company, busy_plan, with_a_months_history
from tests.support.results import assert_refusal, assert_same_looks, fetched_of

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("chdb"), reason="install the extra dev-warehouses"),
]

DIALECTS = {
    "snowflake": "snowflake.sqlalchemy:dialect",
    "bigquery": "sqlalchemy_bigquery:BigQueryDialect",
    "databricks": "databricks.sqlalchemy:DatabricksDialect",
    "redshift": "sqlalchemy_redshift.dialect:RedshiftDialect_psycopg2",
    "trino": "trino.sqlalchemy.dialect:TrinoDialect",
    "tsql": "sqlalchemy.dialects.mssql:dialect",
}
"""Each goes by the name that sqlglot has for it."""
DAYS = Extent(time="Created At", since=date(2026, 3, 1), until=date(2026, 4, 1))
EXPOSED = Exposed(
    user="user_id", assigned="id", labels=(("experiment", ("it's 100%",)),), digest=""
)
AN_INSTANT = datetime(2026, 3, 5, tzinfo=UTC)


def relations(name, time=AN_INSTANT):
    dialect = resolve_name(DIALECTS[name])(paramstyle="named")
    orders = Relation(
        query=Query(),
        dialect=dialect,
        path=("lake", "shop", "order"),
        examples={"user_id": "u1", "Created At": time},
    )
    exposures = Relation(
        query=Query(text="select * from exposures where note <> 'a;:b'; -- all"),
        dialect=dialect,
        examples={"id": 1, "experiment": "checkout"},
        alias="assignments",
    )
    return orders, exposures


def written(relation, select):
    compiled = select.compile(dialect=relation.dialect, compile_kwargs={"literal_binds": True})
    return " ".join(str(compiled).split())


@pytest.mark.parametrize("name", DIALECTS)
def test_each_query_parses_as_one_select_of_its_dialect(name):
    orders, exposures = relations(name)
    assigning, days = exposures.assigning([EXPOSED], Extent()), orders.of_days(DAYS)
    users = orders.of_users(EXPOSED, exposures, assigning)
    for select, tables in [
        (orders.select().limit(5), {"order"}),
        (orders.select(users, ~orders.of_unclear_users("user_id"), *days), {"order", "exposures"}),
        (orders.counts(days, *days), {"order"}),
        (orders.count(orders.between(DAYS)), {"order"}),
        (exposures.ids("id", assigning), {"exposures"}),
    ]:
        (parsed,) = sqlglot.parse(written(orders, select), name)
        found = {each.name: each for each in parsed.find_all(sqlglot.exp.Table)}
        assert found.keys() == tables
        if "order" in found:
            assert (found["order"].catalog, found["order"].db) == ("lake", "shop")
        if "exposures" in found:
            assert "a;:b" in [each.this for each in parsed.find_all(sqlglot.exp.Literal)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("snowflake", 'SELECT * FROM lake.shop."order" AS t LIMIT 5'),
        ("bigquery", "SELECT * FROM `lake`.`shop`.`order` AS `t` LIMIT 5"),
        ("databricks", "SELECT * FROM `lake`.`shop`.`order` AS t LIMIT 5"),
        ("redshift", 'SELECT * FROM "lake"."shop"."order" AS t LIMIT 5'),
        ("trino", 'SELECT * FROM "lake"."shop"."order" AS t LIMIT 5'),
        ("tsql", "SELECT TOP 5 * FROM lake.shop.[order] AS t"),
    ],
)
def test_limits_and_quotes_suit_the_dialect(name, expected):
    orders, _ = relations(name)
    assert written(orders, orders.select().limit(5)) == expected


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize(
    ("example", "steps", "expected"),
    [
        (AN_INSTANT, 0, datetime(2026, 3, 1, tzinfo=UTC)),
        (datetime(2026, 3, 5), 0, datetime(2026, 3, 1)),
        (date(2026, 3, 5), 0, date(2026, 3, 1)),
        ("2026-03-05 10:00", 0, "2026-03-01"),
        (1_772_700_000_000, 1000, 1_772_323_200_000),
        ("1772700000", 1, "1772323200"),
    ],
)
def test_a_day_is_a_parameter_of_its_columns_own_type(name, example, steps, expected):
    orders, _ = relations(name, example)
    days = Extent(time=DAYS.time, steps=steps, since=DAYS.since)
    (sent,) = orders.count(orders.between(days)).compile(dialect=orders.dialect).params.values()
    assert (type(sent), sent) == (type(expected), expected)


class Hanging:
    """This stands in for a driver that has no time limit, and whose cursor can cancel."""

    def __init__(self):
        self.cancelled = threading.Event()
        self.cancel = self.cancelled.set

    def execute(self, *_):
        self.cancelled.wait(60)

    def close(self):
        pass


def test_an_overdue_query_is_cancelled_on_a_dialect_without_a_limit(monkeypatch):
    monkeypatch.setattr(dialects, "_GRACE_SECONDS", 0.2)
    cursor = Hanging()
    server = Server.of("shop", {"url": "sqlite://", "connect_args": {"check_same_thread": False}})
    with pytest.raises(abcore.InputError) as caught, server.session(0.1) as session:
        monkeypatch.setattr(session.dialect.execution_ctx_cls, "create_cursor", lambda _: cursor)
        session.values(sqlalchemy.select(1))
    assert_refusal(caught.value, "query_timeout", seconds=0.1)
    assert cursor.cancelled.is_set()


TABLES = busy_company()
COLUMNS = {
    "orders": "user_id Nullable(UInt32), created_at DateTime64(3, 'UTC'), amount Decimal(12, 2)",
    "exposures": "user_id String, experiment LowCardinality(String), "
    "variant Enum('control', 'new'), exposed_at DateTime64(0, 'Asia/Tokyo')",
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clickhouse")
    engine = sqlalchemy.create_engine(f"clickhousedb:///default?interface=chdb&path={folder}")
    with engine.connect() as connection:
        for name, frame in TABLES.items():
            times = {t: frame[t].dt.tz_localize("UTC") for t in frame.select_dtypes("datetime")}
            exact = dict.fromkeys(frame.select_dtypes(float), str)  # Or cents would be cut off.
            frame.assign(**times).astype(exact).to_parquet(path := folder / f"{name}.parquet")
            table = f"{name} ({COLUMNS[name]}) ENGINE MergeTree ORDER BY tuple()"
            connection.exec_driver_sql(f"CREATE TABLE {table}")
            connection.exec_driver_sql(f"INSERT INTO {name} SELECT * FROM file('{path}')")
    yield engine
    engine.dispose()


@pytest.fixture
def clickhouse(engine, monkeypatch):
    monkeypatch.setenv("ABCORE_DB_SHOP", str(engine.url))


def test_clickhouse_gives_the_figures_of_frames_in_any_zone(clickhouse):
    aware = {
        name: frame.assign(
            **{t: frame[t].dt.tz_localize("UTC") for t in frame.select_dtypes("datetime")}
        )
        for name, frame in with_a_months_history(TABLES).items()
    }
    expected = abcore.analyze(aware, plan=busy_plan(), timezone="Europe/Paris")
    for orders in ({}, {"query": "select * from orders where toString(amount) not like '%;:x'"}):
        result = abcore.analyze(
            plan=busy_plan(orders=orders, connection="shop"), timezone="Europe/Paris"
        )
        assert_same_looks(result, expected)
        assert fetched_of(result, "orders") < 0.04 * len(TABLES["orders"])
        assert result.to_dict()["rows"]["total"] == sum(map(len, TABLES.values()))


def test_clickhouse_lists_its_tables_and_names_each_fault(clickhouse):
    with connected("shop").session(60) as session:
        assert session.tables(with_views=True) == ["exposures", "orders"]
        with pytest.raises(sqlalchemy.exc.DatabaseError, match="READONLY"):
            session.connection.exec_driver_sql("DROP TABLE orders")
    for orders, code in [
        ({"table": "order"}, "no_such_table"),
        ({"query": "select price from orders"}, "query_failed"),
        (
            {"query": "select sum(cityHash64(number)) from system.numbers", "timeout": 0.5},
            "query_timeout",
        ),
    ]:
        with pytest.raises(abcore.InputError) as caught:
            abcore.analyze(plan=busy_plan(orders=orders, connection="shop"))
        assert_refusal(caught.value, code)
