"""Whatever happens in a source, a refresh equals a first read, or says that it does not."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abcore
from abcore.experiments import following
from tests.experiments.test_refreshing import TABLES, assert_first_read, plan_for, save
from tests.support.company import as_sqlite
from tests.support.logs import shop_log, written
from tests.support.results import same_looks

pytestmark = pytest.mark.slow

LOG = shop_log(users=300).loc[:, "user_id":"revenue"]
CHANGES = st.lists(
    st.tuples(st.sampled_from(["append", "edit", "delete", "swap"]), st.integers(0, 999)),
    min_size=2,
    max_size=4,
)


def changed(rows, column, change, seed):
    """Rows of any age are added, edited or deleted. A swap keeps the count and the sum."""
    rng = np.random.default_rng(seed)
    is_chosen = rng.random(len(rows)) < rng.choice([0.002, 0.1])
    is_chosen[rng.integers(len(rows))] = True
    if change == "append":
        added = rows[is_chosen].assign(**{column: rng.integers(100, 999, is_chosen.sum()) + 0.5})
        return pd.concat([rows, added], ignore_index=True)
    if change == "delete":
        return rows[~is_chosen]
    new = rng.permutation(rows[column]) if change == "swap" else rows[column].mask(is_chosen, 0)
    return rows.assign(**{column: new})


@settings(max_examples=8)
@given(changes=CHANGES)
def test_any_series_of_changes_in_a_database_equals_one_read(cli, shown, changes):
    with tempfile.TemporaryDirectory() as folder:
        name, orders = Path(folder).name, TABLES["orders"]
        path = save(cli, Path(folder), TABLES, name=name, lookback=None)
        for change, seed in changes:
            orders = changed(orders, "amount", change, seed)
            as_sqlite({"orders": orders}, path)
            assert cli("update", name)[0] == 0
        assert_first_read(shown(name), abcore.analyze(plan=plan_for(path)))


@settings(max_examples=12)
@given(changes=CHANGES)
def test_any_series_of_changes_in_a_followed_file_equals_one_read(cli, shown, monkeypatch, changes):
    monkeypatch.setattr(
        "abcore.ingest.rows.projection.FEWEST_ROWS", 0
    )  # Its parsed rows are then kept.
    with tempfile.TemporaryDirectory() as folder:
        name, log = Path(folder).name, LOG
        path = written(log, Path(folder) / "log.csv")
        cli("save", name, path, "--follow")
        for change, seed in changes:
            times = path.stat().st_atime_ns, path.stat().st_mtime_ns
            log = changed(log, "revenue", change, seed)
            os.utime(written(log, path), ns=times)
            if (
                change == "delete"
            ):  # A file that shrinks may be half written, so it takes a request.
                assert "stale" in shown(name)["verdict"]["doubts"]
                assert cli("update", name)[0] == 0
            assert same_looks(shown(name), abcore.analyze(path))


def test_a_scheduled_refresh_takes_a_few_deleted_rows(cli, shown, home, monkeypatch):
    path = save(cli, home, TABLES, "--refresh-every", "1h")
    as_sqlite({"orders": TABLES["orders"].iloc[3:]}, path)
    monkeypatch.setattr(following.watching, "is_due", lambda *given: True)
    assert_first_read(shown(), abcore.analyze(plan=plan_for(path)))


BUSIER = shop_log(1, users=4000, days=3, start="2026-03-16").loc[:, "user_id":"revenue"]


@pytest.mark.parametrize(
    "rotated",
    [BUSIER, pd.concat([LOG[~LOG.timestamp.dt.day.isin([7, 8])], BUSIER])],
    ids=["all its days", "two days in the middle"],
)
def test_a_rotated_log_that_has_outgrown_the_old_one_discards_nothing_unasked(
    cli, shown, home, rotated
):
    path = written(LOG, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    written(rotated, path)
    cli("list")
    assert cli("update", "Shop")[0] == 2
    assert "stale" in shown()["verdict"]["doubts"]
    assert same_looks(shown(), abcore.analyze(LOG))
    assert cli("update", "Shop", "--yes")[0] == 0
    assert shown()["rows"]["total"] == len(rotated)
    assert cli("undo", "Shop")[0] == 0
    assert same_looks(shown(), abcore.analyze(LOG))


def test_a_log_that_was_rotated_within_its_first_day_discards_nothing_unasked(cli, shown, home):
    day = shop_log(users=6000).query("timestamp < '2026-03-03'")
    is_early = day.timestamp.dt.hour < 8
    path = written(day[is_early], home / "log.csv")
    cli("save", "Shop", path, "--value", "revenue", "--every", "day", "--follow")
    written(day[~is_early], path)
    assert "who entered first" in shown()["codes"]["stale"]
    written(day, path)
    assert shown()["rows"]["total"] == len(day)


def test_the_days_that_only_a_covariate_uses_are_not_discarded_unasked(cli, shown, home):
    log = shop_log(users=1500)
    path = written(log[log.timestamp < "2026-03-09"], home / "log.csv")
    plan = ["--value", "revenue", "--start", "2026-03-05", "--covariate", "pre-exposure"]
    assert cli("save", "Shop", path, *plan, "--follow")[0] == 0
    written(log[log.timestamp >= "2026-03-05"], path)
    assert "that the covariate uses" in shown()["codes"]["stale"]


def test_one_rotated_table_among_several_is_seen(cli, shown, home):
    path = save(cli, home, TABLES, "--follow")
    late = TABLES["orders"].query("created_at >= '2026-03-12'")
    as_sqlite({"orders": pd.concat([late] * 5).assign(id=range(5 * len(late)))}, path)
    assert "stale" in shown()["verdict"]["doubts"]


def test_a_refresh_that_nobody_asked_for_can_be_undone_and_redone(cli, shown, home):
    path = written(LOG, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    written(LOG.assign(revenue=LOG.revenue * 100), path)
    assert same_looks(shown(), abcore.analyze(path))
    assert cli("undo", "Shop")[0] == 0
    assert same_looks(shown(), abcore.analyze(LOG))
    assert cli("undo", "Shop")[0] == 0
    assert shown()["experiment"]["followed"]
    assert same_looks(shown(), abcore.analyze(path))


def test_early_rows_that_turn_out_to_be_strays_are_no_loss(cli, shown, home):
    tests = LOG.head(12).assign(timestamp=pd.Timestamp("2026-02-20"), user_id=list("abcdefghijkl"))
    path = written(pd.concat([tests, LOG.head(300)]), home / "log.csv")
    cli("save", "Shop", path, "--follow")
    written(pd.concat([tests, LOG, BUSIER.assign(user_id="n" + BUSIER.user_id)]), path)
    assert "stray_rows" in shown()["codes"]
    assert "stale" not in shown()["codes"]
