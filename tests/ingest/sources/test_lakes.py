"""Partitioned folders, Delta tables, Spark's times, and very wide cells."""

import json
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

import abcore
from abcore.ingest.sources import lakes
from tests.support.faults import shop
from tests.support.logs import written
from tests.support.results import refused
from tests.support.tables import observed

SHOP, OTHER = shop(users=600), shop(1, users=500)
LOG = SHOP.log[["user_id", "variant", "timestamp", "revenue"]]
SECOND = OTHER.log[LOG.columns].assign(user_id=lambda rows: "x" + rows.user_id)


def put(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path) if path.suffix == ".parquet" else written(frame, path)


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_partition_is_a_column_and_unfinished_files_are_passed_over(
    home, cli, shown, suffix, is_zipped
):
    lake = home / "lake"
    for arm, rows in LOG.groupby("variant"):
        put(
            rows.drop(columns="variant"), lake / f"experiment=new%20cart/variant={arm}/part{suffix}"
        )
    put(SECOND, lake / f"experiment=search/variant=ignored/part{suffix}")
    put(LOG[:50].assign(revenue=1e6), lake / f"experiment=new%20cart/_temporary/0/part{suffix}")
    given = shutil.make_archive(home / "lake", "zip", lake) if is_zipped else lake
    with refused("which_experiment") as caught:
        abcore.analyze(given)
    assert set(caught.value.choices) == {"experiment=new cart", "experiment=search"}
    assert observed(abcore.analyze(given, where="experiment=search")) == pytest.approx(
        OTHER.levels()
    )

    assert cli("save", "Lake", given, "--where", "experiment=new cart")[0] == 0
    assert cli("export", "Lake", home / "lake.abcore")[0] == 0
    assert cli("import", home / "lake.abcore", "--name", "Copy")[0] == 0
    assert cli("update", "Copy", "--cap", 1e5)[0] == 0
    last = shown("Copy")["comparisons"][0]["looks"][-1]
    assert (last["observed_control"], last["observed_arm"]) == pytest.approx(SHOP.levels())


def test_the_same_rows_in_two_partitions_are_two_events(home):
    for kind in ("view", "click"):
        put(LOG, home / f"lake/event={kind}/part.csv")
    result = abcore.analyze(home / "lake", value="revenue", event="event=click")
    assert observed(result) == pytest.approx(SHOP.levels())
    assert result.to_dict()["rows"]["used"] == 2 * len(LOG)


@pytest.fixture
def delta(home):
    """Its folder also holds an overwritten version, and rows that were deleted."""
    path = home / "orders"
    write_deltalake(path, LOG.assign(revenue=LOG.revenue * 9), partition_by=["variant"])
    write_deltalake(path, LOG, mode="overwrite", partition_by=["variant"])
    write_deltalake(path, SECOND, mode="append")
    DeltaTable(path).delete("user_id LIKE 'x%'")
    return path


def test_a_delta_table_gives_its_present_rows_and_can_be_followed(delta, cli, shown):
    assert observed(abcore.analyze(delta)) == pytest.approx(SHOP.levels())
    assert cli("save", "Shop", delta, "--follow")[0] == 0
    before = shown()
    lakes.delta_rows.cache_clear()
    assert shown() == before
    write_deltalake(delta, SECOND, mode="append")
    assert shown()["rows"]["used"] == len(LOG) + len(SECOND)


def test_a_delta_tables_files_are_never_read_as_they_lie(delta, home, monkeypatch):
    (home / "above").mkdir()
    shutil.copytree(delta, home / "above/orders")
    for given in (
        delta / "variant=control",
        home / "above",
        shutil.make_archive(home / "packed", "zip", delta),
    ):
        with refused("delta_among_files"):
            abcore.analyze(given)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with refused("needs_delta"):
        abcore.analyze(delta)


def test_a_damaged_delta_log_is_a_message(delta):
    max((delta / "_delta_log").glob("*.json")).write_text("{broken")
    with refused("unreadable_file"):
        abcore.analyze(delta)


@pytest.mark.parametrize("part", ["", "data"])
def test_an_iceberg_table_is_refused(home, part):
    put(LOG, home / "ice/data/00000.parquet")
    (home / "ice/metadata").mkdir()
    (home / "ice/metadata/v1.metadata.json").write_text("{}")
    with refused("lake_table", format="Iceberg"):
        abcore.analyze(home / "ice" / part)


def test_int96_times_are_instants(home):
    zoned = LOG.assign(timestamp=LOG.timestamp.dt.tz_localize("UTC"))
    table = pa.Table.from_pandas(zoned, preserve_index=False)
    pa.parquet.write_table(
        table, home / "spark.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    settings = {"timezone": "America/Los_Angeles", "end": "2026-03-04"}
    found = abcore.analyze(home / "spark.parquet", **settings)
    assert found.to_frame().equals(abcore.analyze(zoned, **settings).to_frame())
    assert not found.to_frame().equals(abcore.analyze(LOG, **settings).to_frame())


def test_a_field_past_the_limit_of_a_wide_cell_can_be_named():
    flags = {f"flag-{number}": True for number in range(260)}
    cells = [
        json.dumps(flags | {"variant": row.variant, "revenue": row.revenue})
        for row in LOG.itertuples()
    ]
    wide = LOG[["user_id", "timestamp"]].assign(properties=cells)
    result = abcore.analyze(
        wide, arm="properties.variant", value='2 * "properties.revenue"', lower_is_better=False
    )
    assert observed(result) == pytest.approx([2 * each for each in SHOP.levels()])
