"""With a lookback, a refresh reads only what is new, and equals a first read."""

import json
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import abcore
from abcore.core import timeline
from abcore.experiments.store.repository import Store
from abcore.ingest.sources import parsed
from abcore.ingest.sources.fetching import DatabaseSource
from abcore.ingest.sources.part import Part
from tests.support.company import METRICS, START, as_sqlite, company, scorecard, until
from tests.support.logs import shop_log, written
from tests.support.results import assert_refusal, same_looks

pytestmark = pytest.mark.slow

TABLES = company(users=400)
LOG = shop_log(users=400)


def plan_for(path, lookback=3, **more):
    """With `lookback=None` a refresh is as by default."""
    stated = {} if lookback is None else {"lookback": lookback}
    return scorecard(lambda name: {"file": str(path), **stated}, **more)


def save(cli, folder, tables, *flags, name="Shop", **more):
    path = as_sqlite(tables, folder / "shop.db")
    (folder / "plan.toml").write_text(tomli_w.dumps(plan_for(path, **more)))
    status, _, errors = cli("save", name, "--plan", folder / "plan.toml", *flags)
    assert status == 0, errors
    return path


def assert_first_read(found, result):
    expected = result.to_dict()
    for own, theirs in zip(
        [found, *found["metrics"]], [expected, *expected["metrics"]], strict=True
    ):
        looks = theirs["comparisons"][0]["looks"]
        assert own["comparisons"][0]["looks"] == [pytest.approx(each) for each in looks]
    assert (found["rows"]["total"], found["rows"]["used"]) == (
        expected["rows"]["total"],
        expected["rows"]["used"],
    )


@pytest.fixture
def rows_parsed(monkeypatch):
    """How many rows each scan of a text file has parsed."""
    counts, batches = [], Part.batches
    monkeypatch.setattr("abcore.ingest.rows.projection.FEWEST_ROWS", 0)

    def counted(part, select, relation=""):
        counts.extend([part.rows] if " AS row_hash" in select else [])
        return batches(part, select, relation)

    monkeypatch.setattr(Part, "batches", counted)
    return counts


@settings(max_examples=6)
@given(
    seed=st.integers(0, 99),
    hours=st.lists(st.integers(7 * 24, 14 * 24), min_size=2, max_size=3, unique=True).map(sorted),
    as_epoch=st.booleans(),
)
def test_any_series_of_refreshes_with_late_rows_equals_one_read(cli, shown, seed, hours, as_epoch):
    """A row reaches the database up to two days after its time, and may be corrected meanwhile."""
    rng, orders = np.random.default_rng(seed), TABLES["orders"]
    arrives = orders.created_at + pd.to_timedelta(rng.uniform(0, 48, len(orders)), "h")

    def tables_at(hour):
        now = START + timedelta(hours=hour)
        is_settled = orders.created_at < now - timedelta(days=2)
        known = orders.assign(amount=orders.amount.where(is_settled, 1))[arrives < now]
        if as_epoch:
            known = known.assign(created_at=known.created_at.dt.as_unit("ms").astype(int))
        return until(TABLES, now) | {"orders": known}

    with tempfile.TemporaryDirectory() as folder:
        name = Path(folder).name
        path = save(cli, Path(folder), tables_at(hours[0]), name=name)
        for hour in [*hours[1:], 17 * 24]:
            tables = tables_at(hour)
            as_sqlite(tables, path)
            cli("update", name)
        found = shown(name)
        assert_first_read(found, abcore.analyze(plan=plan_for(path)))
    texts = [each["text"] for each in found["experiment"]["history"] if "fetching" in each["text"]]
    fetched = [int(text.split("fetching ")[1].split()[0].replace(",", "")) for text in texts]
    assert 0 < fetched[0] < sum(map(len, tables_at(hours[1]).values()))


def test_a_row_later_than_the_lookback_is_noticed_and_a_correction_needs_a_full_read(
    cli, shown, home
):
    orders = TABLES["orders"]
    path = save(cli, home, TABLES | {"orders": orders[orders.created_at.dt.day != 6]})
    as_sqlite(TABLES, path)
    cli("update", "Shop")
    assert_first_read(shown(), abcore.analyze(plan=plan_for(path)))
    as_sqlite({"orders": orders.assign(amount=2 * orders.amount)}, path)
    cli("update", "Shop")
    assert not same_looks(shown(), abcore.analyze(plan=plan_for(path)))
    cli("update", "Shop", "--full")
    assert_first_read(shown(), abcore.analyze(plan=plan_for(path)))


def test_a_stray_date_does_not_hide_the_days_before_it(cli, shown, home):
    stray = TABLES["orders"][:1].assign(created_at=pd.Timestamp("2026-06-01"), user_id=1)
    early = until(TABLES, "2026-03-13")
    path = save(cli, home, early | {"orders": pd.concat([early["orders"], stray])})
    as_sqlite(TABLES | {"orders": pd.concat([TABLES["orders"], stray])}, path)
    cli("update", "Shop")
    assert_first_read(shown(), abcore.analyze(plan=plan_for(path)))


def test_the_plan_changes_without_the_database_unless_it_needs_other_rows(cli, shown, home):
    path = save(cli, home, TABLES, metrics=METRICS[:1])
    moved = shutil.move(path, home / "away.db")
    assert cli("update", "Shop", "--by", "country", "--event", "status=paid")[0] == 0
    assert_refusal(cli.refusal("update", "Shop", "--denominator-table", "sessions"), "no_such_file")
    shutil.move(moved, path)
    assert cli("update", "Shop", "--denominator-table", "sessions")[0] == 0
    plan = plan_for(
        path, metrics=[METRICS[0] | {"event": "status=paid", "denominator_table": "sessions"}]
    )
    assert_first_read(shown(), abcore.analyze(plan=plan))


def test_a_database_is_asked_only_when_its_schedule_says(cli, shown, home, monkeypatch):
    path = save(cli, home, until(TABLES, "2026-03-12"), "--refresh-every", "6h")
    as_sqlite(TABLES, path)
    asked, snapshot, now = [], DatabaseSource.snapshot, timeline.now()
    monkeypatch.setattr(
        DatabaseSource, "snapshot", lambda own: asked.append(own.name) or snapshot(own)
    )
    for hours in (1, 5, 7, 8):
        monkeypatch.setattr(timeline, "now", lambda hours=hours: now + timedelta(hours=hours))
        for command in (["list"], ["watch", "--once"], ["show", "Shop"]):
            cli(*command)
        assert asked.count("orders") == (hours > 6)
    assert_first_read(shown(), abcore.analyze(plan=plan_for(path)))
    cli("update", "Shop", "--refresh-every", "never")
    assert not shown()["experiment"]["followed"]


def test_a_followed_database_file_is_read_when_it_changes(cli, shown, home):
    path = save(cli, home, until(TABLES, "2026-03-12"), "--follow")
    as_sqlite(TABLES, path)
    assert_first_read(shown(), abcore.analyze(plan=plan_for(path)))
    path.unlink()
    assert "stale" in shown()["codes"]


def test_an_import_runs_nothing_until_it_is_attached(cli, shown, home, monkeypatch):
    path = save(cli, home, until(TABLES, "2026-03-12"), "--refresh-every", "1h")
    cli("export", "Shop", home / "shop.abcore", "--all-data")
    assert str(home).encode() not in (home / "shop.abcore").read_bytes()
    cli("import", home / "shop.abcore", "--name", "Theirs")
    as_sqlite(TABLES, path)
    monkeypatch.chdir(home)
    before = shown("Theirs")["rows"]["total"]
    for flags in ([], ["--full"], ["--refresh-every", "1h"], ["--follow"]):
        assert_refusal(cli.refusal("update", "Theirs", *flags), "not_attached")
    assert cli("update", "Theirs", "--cap", "50")[0] == 0
    assert shown("Theirs")["rows"]["total"] == before
    assert cli("update", "Theirs", "--attach")[0] == 0
    assert shown("Theirs")["rows"]["total"] == sum(map(len, TABLES.values()))


def test_one_table_is_appended_to_or_replaced(cli, shown, home):
    early, orders = until(TABLES, "2026-03-15"), TABLES["orders"]
    files = [f"{name}={written(TABLES[name], home / f'{name}.csv')}" for name in TABLES]
    written(early["orders"], home / "orders.csv")
    flags = ["--table", "orders", "--where", "experiment=checkout"]
    assert cli("save", "Shop", *files, *flags)[0] == 0
    later = written(orders.drop(early["orders"].index), home / "later.csv")
    assert_refusal(cli.refusal("update", "Shop", later, "--append"), "unplaced_file")
    assert cli("update", "Shop", f"orders={later}", "--append")[0] == 0
    assert same_looks(shown(), abcore.analyze(TABLES, table="orders", where="experiment=checkout"))
    again = written(orders[-40:], home / "again.csv")
    assert_refusal(cli.refusal("update", "Shop", f"orders={again}", "--append"), "overlap")
    assert cli("update", "Shop", home / "orders.csv", "--yes")[0] == 0
    assert shown()["rows"]["tables"]["orders"]["total"] == len(early["orders"])


@settings(max_examples=6)
@given(
    cuts=st.lists(st.integers(700, len(LOG) - 1), min_size=2, max_size=4, unique=True).map(sorted),
    title=st.sampled_from(["", "An export\n"]),
)
def test_a_file_that_grows_is_parsed_from_where_it_ended(
    cli, shown, rows_parsed, monkeypatch, cuts, title
):
    monkeypatch.setattr(parsed, "_MOST_PIECES", 3)
    lines = LOG.assign(revenue=LOG.revenue.astype(str).mask(LOG.index % 500 == 499, "x"))
    with tempfile.TemporaryDirectory() as folder:
        name, path = Path(folder).name, Path(folder) / "log.csv"
        path.write_text(title + lines[: cuts[0]].to_csv(index=False))
        cli("save", name, path, "--value", "revenue", "--follow")
        rows_parsed.clear()
        for cut in [*cuts[1:], len(LOG)]:
            path.write_text(title + lines[:cut].to_csv(index=False))
            found = shown(name)
        assert sum(rows_parsed) == len(LOG) - cuts[0]
        first_read = abcore.analyze(path, value="revenue")
    assert_first_read(found, first_read)
    assert found["rows"] == json.loads(json.dumps(first_read.to_dict()["rows"]))


def test_an_append_parses_only_the_new_file(cli, shown, home, rows_parsed):
    cli("save", "Shop", written(LOG[:900], home / "first.csv"), "--value", "revenue")
    cli("update", "Shop", written(LOG[900:], home / "second.csv"), "--append")
    assert rows_parsed == [900, len(LOG) - 900]
    assert same_looks(shown(), abcore.analyze(LOG, value="revenue"))
    cli("delete", "Shop", "--yes")
    assert not list(Store().parsed_folder(1).parent.iterdir())


@pytest.mark.parametrize("fault", ["an early row changed", "a piece damaged", "a piece gone"])
def test_what_was_parsed_is_used_only_while_it_is_true(cli, shown, home, rows_parsed, fault):
    path = written(LOG[:900], home / "log.csv")
    cli("save", "Shop", path, "--value", "revenue", "--follow")
    (piece,) = Store().parsed_folder(1).glob("*.parquet")
    log = LOG.assign(revenue=LOG.revenue.mask(LOG.index == 3, 999)) if "row" in fault else LOG
    if fault == "a piece damaged":
        piece.write_bytes(piece.read_bytes()[:500] + b"\x7f" * 64 + piece.read_bytes()[564:])
    elif fault == "a piece gone":
        piece.unlink()
    written(log, path)
    assert_first_read(shown(), abcore.analyze(path, value="revenue"))
