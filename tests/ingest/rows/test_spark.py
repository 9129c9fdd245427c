"""A real local Spark, bound to loopback, gives what the local engine gives."""

import importlib.util
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tomli_w

import abcore
from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.part import SAMPLE_ROWS
from abcore.ingest.sources.spark import SparkSource, parquet_frame
from tests.support import example
from tests.support.company import company, scorecard
from tests.support.designs import RAMP, draw
from tests.support.logs import shop_log
from tests.support.results import assert_refusal, assert_same_looks, left_out, refused
from tests.support.shops import Shop
from tests.support.spark_cluster import spark_cluster

pytestmark = pytest.mark.slow

CLEAN = shop_log(users=2500, lift=0.3, arms="ABC")
ODD_ROWS = [
    CLEAN.head(3),
    CLEAN.head(2).assign(variant="c"),
    CLEAN.tail(1).assign(user_id="x", variant="Bb"),
    CLEAN.tail(4).assign(revenue=float("inf")),
]
LOG = pd.concat([CLEAN, *ODD_ROWS], ignore_index=True)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not (importlib.util.find_spec("pyspark") and shutil.which("java")):
        pytest.skip("needs Java and the spark extra: make test EXTRAS=dev,spark")
    LOG.to_parquet(path := tmp_path_factory.mktemp("spark") / "log.parquet")
    session = SparkSource.load([str(path)], "local[2]").frame.sparkSession
    assert session.conf.get("spark.driver.bindAddress") == "127.0.0.1"
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.conf.set("spark.sql.shuffle.partitions", 3)
    yield session
    session.stop()


def distributed(spark, home, log, name="log"):
    log.to_parquet(home / f"{name}.parquet")
    return spark.read.parquet(str(home / f"{name}.parquet")).repartition(3)


def assert_same(there, here):
    assert_same_looks(there, here)
    left, right = there.to_dict(), here.to_dict()
    assert there.verdict == here.verdict
    assert left["plan"] == right["plan"]
    assert [n.code for n in there.notes] == [n.code for n in here.notes]
    assert left["segments"] + left["by_age"] == [
        pytest.approx(row) for row in right["segments"] + right["by_age"]
    ]
    counts = [
        (each["rows"]["used"], {e["code"]: e["rows"] for e in each["rows"]["left_out"]})
        for each in (left, right)
    ]
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    "plan",
    [
        {
            "by": "country",
            "covariate": "history",
            "cap": 150,
            "drop_duplicates": True,
            "metrics": [{"name": "Basket", "value": "revenue", "denominator": "orders"}],
        },
        {
            "quantile": 0.9,
            "quantile_of": "rows",
            "trigger": "orders=1",
            "window": "3d",
            "metrics": [{"name": "Steps", "funnel": "orders=0,1", "covariate": "country"}],
        },
        {"metric": "per-period", "method": "growing", "every": "week", "where": "country=DE"},
        {"user": "none", "time": "none", "metric": "conversion", "cluster": "none"},
    ],
    ids=["refinements", "kinds", "per-period", "no ids"],
)
def test_results_equal_the_local_engines(spark, home, plan):
    assert_same(abcore.analyze(distributed(spark, home, LOG), **plan), abcore.analyze(LOG, **plan))


def test_a_ramp_that_moves_users_and_is_randomised_by_account(spark, home):
    log = draw(0, RAMP, users_a_day=300, cluster_spread=0.5, moves=True).frame()
    plan = {"value": "revenue", "cluster": "account_id", "by": "country"}
    here = abcore.analyze(log, **plan)
    assert {"split_changed", "multiple_arms"} <= {note.code for note in here.notes}
    assert_same(abcore.analyze(distributed(spark, home, log), **plan), here)


def test_assignments_and_text_columns(spark, home):
    events = CLEAN[CLEAN.revenue > 0][["user_id", "timestamp", "revenue"]].astype(str)
    assigned = CLEAN.groupby(["user_id", "variant"], as_index=False).timestamp.min()
    there = abcore.analyze(
        distributed(spark, home, events), assignments=distributed(spark, home, assigned, "assigned")
    )
    assert_same(there, abcore.analyze(events, assignments=assigned))


def test_history_is_taken_unasked_and_a_next_test_is_planned(spark, home):
    log = Shop(users=1500, who="pool").draw(np.random.default_rng(0), 9, history=28).log()
    there = distributed(spark, home, log)
    found = abcore.analyze(there, value="revenue")
    assert found.to_dict()["plan"]["covariate"] == "pre-experiment"
    assert_same(found, abcore.analyze(log, value="revenue"))
    plan = {
        "value": "revenue",
        "metrics": [{"name": "c", "value": "clicks", "role": "guardrail", "margin": "30%"}],
    }
    days = [
        abcore.plan(data=each, plan=plan, effect="40%").to_dict()["length"] for each in (there, log)
    ]
    assert days[0] == days[1] > 1


def test_a_path_or_a_table_is_saved_updated_and_shown(spark, home, cli):
    distributed(spark, home, CLEAN[CLEAN.timestamp < "2026-03-09"])
    distributed(spark, home, CLEAN, "later").createOrReplaceTempView("events")
    assert cli("save", "Big", home / "log.parquet", "--engine", "spark")[0] == 0
    assert cli("update", "Big", "events", "--engine", "spark")[0] == 0
    assert cli("update", "Big", "--alpha", "0.1")[0] == 0
    assert_refusal(cli.refusal("update", "Big", "--metric", "mean"), "only_sums")
    shown = json.loads(cli("show", "Big", "--json")[1])["comparisons"][1]["looks"]
    assert shown == [
        pytest.approx(row)
        for row in abcore.analyze(CLEAN, alpha=0.1).to_dict()["comparisons"][1]["looks"]
    ]
    assert saved.load(Store(), "Big").record.files == ()


def test_what_cannot_work_is_refused_by_name(spark, home, cli):
    frame = distributed(spark, home, LOG.assign(remark="about " + LOG.history.astype(str)))
    with refused("spark_percentile"):
        abcore.analyze(frame, cap="99%")
    with refused("too_many_labels"):
        abcore.analyze(frame, by="remark")
    late = pd.concat([CLEAN.assign(experiment="first"), CLEAN.tail(1).assign(experiment="second")])
    with refused("which_experiment"):
        abcore.analyze(distributed(spark, home, late, "two"))
    assert_refusal(
        cli.refusal("save", "Big", home / "log.parquet", "--engine", "spark", "--follow"),
        "needs_local_rows",
    )
    assert "Spark failed" in cli("analyze", "no_such_table", "--engine", "spark")[2]


def test_strays_rounded_ids_holdbacks_and_a_dominant_user(spark, home):
    odd_rows = [
        CLEAN.tail(1).assign(user_id="late", timestamp=pd.Timestamp("2026-06-01")),
        CLEAN.head(2).assign(user_id="1.2E+15", variant=["A", "B"]),
        CLEAN.head(1).assign(user_id="whale", revenue=1e6),
    ]
    log = pd.concat([CLEAN, *odd_rows], ignore_index=True)
    log["is_holdback"] = log.user_id.str.endswith("77")
    there = abcore.analyze(distributed(spark, home, log), value="revenue")
    assert_same(there, abcore.analyze(log, value="revenue"))
    assert {"stray_time", "rounded_id", "held_back"} <= left_out(there).keys()
    (dominant,) = (note for note in there.notes if note.code == "dominant_user")
    assert dominant.said.facts["who"].facts == {"id": "whale"}


def test_a_currency_that_comes_late_is_asked_about(spark, home):
    log = CLEAN.assign(currency="USD")
    log.loc[log.index[-20:], "currency"] = "JPY"
    with refused("which_currency"):
        abcore.analyze(distributed(spark, home, log), value="revenue")


def test_several_tables_through_the_same_plan(spark, cli, home):
    """Parquet is Spark's own to read, a query is of its tables, and a small CSV is sent over."""
    tables = company()
    tables["orders"].to_parquet(home / "orders.parquet")
    tables["customers"].to_csv(home / "customers.csv", index=False)
    for name in ("exposures", "sessions"):
        distributed(spark, home, tables[name], name).createOrReplaceTempView(name)
    places = {
        "exposures": {"query": "select * from exposures;"},
        "orders": {"file": "orders.parquet"},
        "sessions": {"table": "sessions"},
        "customers": {"file": "customers.csv"},
    }
    (home / "plan.toml").write_text(tomli_w.dumps(scorecard(places.get, by="country")))
    status, out, errors = cli(
        "analyze", "--plan", home / "plan.toml", "--engine", "spark", "--json"
    )
    assert status == 0, errors
    there, here = json.loads(out), abcore.analyze(tables, plan=scorecard(by="country")).to_dict()
    for left, right in zip([there, *there["metrics"]], [here, *here["metrics"]], strict=True):
        looks = right["comparisons"][0]["looks"]
        assert left["comparisons"][0]["looks"] == [pytest.approx(each) for each in looks]
    assert there["segments"] == [pytest.approx(each) for each in here["segments"]]
    used = [{k: own["used"] for k, own in each["rows"]["tables"].items()} for each in (there, here)]
    assert used[0] == used[1]


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_nanoseconds_and_a_column_that_only_later_files_have(spark, home, cli, zone):
    log = pd.concat([CLEAN.assign(user_id=CLEAN.user_id + each) for each in "abc"])
    days = log.timestamp.dt.floor("D").dt.as_unit("ns")
    late = days + pd.Timedelta("15h") - pd.Timedelta("1ns")  # The end of a day in Tokyo.
    log = log.assign(timestamp=late.dt.tz_localize(zone))
    (folder := home / "days").mkdir()
    log[:-4000].drop(columns=["country", "orders"]).to_parquet(folder / "1.parquet")
    log[-4000:].to_parquet(folder / "2.parquet")
    assert len(log) - 4000 > SAMPLE_ROWS
    flags = ["--json", "--timezone", "Asia/Tokyo", "--by", "country", "--value", "orders"]
    flags += ["--cluster", "none"]  # The three copies of a user share their history and their arm.
    here = json.loads(cli("analyze", folder, *flags)[1])
    for names in [[folder], sorted(folder.iterdir())][: 2 if zone else 1]:
        status, out, errors = cli("analyze", *names, *flags, "--engine", "spark")
        assert status == 0, errors
        assert_same_printed(json.loads(out), here)


def test_nanoseconds_in_a_column_that_only_a_middle_file_has(spark, home):
    seen = pd.to_datetime(["2026-03-02 10:00"]).as_unit("ns")
    (folder := home / "days").mkdir()
    for number, more in enumerate([{}, {"seen": seen}, {}]):
        pd.DataFrame({"user_id": [number], **more}).to_parquet(folder / f"{number}.parquet")
    found = parquet_frame(spark, str(folder)).dropna().collect()
    assert [tuple(row) for row in found] == [(1, seen[0])]


def assert_same_printed(there, here):
    assert there["verdict"] == here["verdict"]
    assert there["segments"] == list(map(pytest.approx, here["segments"]))
    for left, right in zip(there["comparisons"], here["comparisons"], strict=True):
        assert left["looks"] == list(map(pytest.approx, right["looks"]))


def test_a_real_master_and_worker(spark, home, cli):
    LOG.to_parquet(path := home / "log.parquet")
    command = [sys.executable, "-m", "abcore", "analyze", path, "--json", "--engine", "spark"]
    with spark_cluster(home) as (master, environment):
        command += ["--spark-master", master]
        done = subprocess.run(command, env=environment, capture_output=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert list(home.glob("work/app-*/0/stderr")), "no executor ran on the worker"
    assert_same_printed(json.loads(done.stdout), json.loads(cli("analyze", path, "--json")[1]))


def test_the_ten_metrics_of_the_example_equal_pandas(spark, home):
    tables = example.shop(seed=3, visitors=900)
    frames = {name: distributed(spark, home, frame, name) for name, frame in tables.items()}
    example.assert_equals_pandas(
        abcore.analyze(frames, plan=example.library(lambda name: {})), tables
    )


def test_a_flat_join_and_the_kinds_of_one_rows_value(spark, home):
    entered = CLEAN.groupby("user_id").timestamp.transform("min") + pd.Timedelta(hours=30)
    log = CLEAN.assign(exposed_at=entered)
    further = [{"name": kind, "value": "revenue", "metric": kind} for kind in ("max", "distinct")]
    plan = {"value": "revenue", "metric": "last", "filter": "orders > 0", "metrics": further}
    there, here = abcore.analyze(distributed(spark, home, log), **plan), abcore.analyze(log, **plan)
    assert_same(there, here)
    assert here.to_dict()["plan"]["exposure_time"] == "exposed_at"
