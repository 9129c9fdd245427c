"""An export holds the rows and columns that its plan uses, and gives the same result from them."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import tomli_w

from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from tests.support.company import as_sqlite, company, scorecard
from tests.support.logs import shop_log, written
from tests.support.simulated import daily_summaries

pytestmark = pytest.mark.slow

OURS, THEIRS = shop_log(1, users=300), shop_log(2, users=200)
LOG = pd.concat(
    [
        OURS.assign(experiment="cart"),
        THEIRS.assign(experiment="search", user_id="x" + THEIRS.user_id),
    ]
).assign(email=lambda rows: rows.user_id + "@example.com")
OF_CART = ("--where", "experiment=cart", "--value", "revenue")


def passed_on(cli, home, *flags):
    """The tables of an imported export, as DataFrames; and what the command said of it."""
    status, _, said = cli("export", "Shop", home / "shop.abcore", *flags)
    assert status == 0, said
    assert cli("import", home / "shop.abcore", "--name", "Copy")[0] == 0
    files = saved.load(Store(), "Copy").pipeline.inputs.files()
    read = pd.read_csv if flags else pd.read_parquet
    return [read(file.path) for file in files], said


def assert_same_when_read_again(cli, shown):
    for name in ("Shop", "Copy"):
        assert cli("update", name, "--every", "week")[0] == 0
    ours, copy = shown("Shop"), shown("Copy")
    for own, theirs in zip([ours, *ours["metrics"]], [copy, *copy["metrics"]], strict=True):
        expected = [pytest.approx(look) for look in own["comparisons"][0]["looks"]]
        assert theirs["comparisons"][0]["looks"] == expected


def test_other_experiments_and_unused_columns_stay_behind(cli, shown, home):
    cli("save", "Shop", written(LOG, home / "log.csv"), *OF_CART)
    (rows,), said = passed_on(cli, home)
    columns = {"user_id", "variant", "timestamp", "revenue", "experiment"}
    assert set(rows.columns) == {*columns, "(exported row)"}
    assert rows.user_id.tolist() == OURS.user_id.tolist()
    assert f"{len(OURS):,} of {len(LOG):,}" in said
    assert shown("Copy")["experiment"]["history"][-1]["kind"] == "export"
    assert_same_when_read_again(cli, shown)
    assert "trimmed_copy" in shown("Copy")["codes"]


def test_all_data_gives_the_rest(cli, home):
    cli("save", "Shop", written(LOG, home / "log.csv"), *OF_CART)
    (rows,), _ = passed_on(cli, home, "--all-data")
    assert rows.email.tolist() == LOG.email.tolist()


def test_an_unreadable_row_is_not_exported_in_a_note(cli, home):
    log = LOG.astype({"revenue": str}).reset_index(drop=True)
    log.loc[5, ["revenue", "email"]] = "pending", "secret@example.com"
    cli("save", "Shop", written(log[["email", *log.columns[:-1]]], home / "log.csv"), *OF_CART)
    passed_on(cli, home)
    assert b"secret@" in (home / "abcore.sqlite").read_bytes()
    assert b"secret@" not in (home / "shop.abcore").read_bytes()


@pytest.mark.parametrize("looks_back", [False, True])
def test_of_several_tables_only_the_exposed_users_go(cli, shown, home, looks_back):
    tables = company(users=400)
    plan = scorecard(lambda name: {"file": str(as_sqlite(tables, home / "shop.db"))})
    more = ["--covariate", "pre-exposure", "--by", "country"] * looks_back
    (home / "plan.toml").write_text(tomli_w.dumps(plan))
    cli("save", "Shop", "--plan", home / "plan.toml", *more)
    (orders, *others), _ = passed_on(cli, home)
    exposed = tables["exposures"].query("experiment == 'checkout'").set_index("user_id").exposed_at
    since = tables["orders"].user_id.map(exposed)
    is_used = since.notna() if looks_back else tables["orders"].created_at >= since
    assert sorted(orders.amount) == sorted(tables["orders"].amount[is_used])
    assert not any("past_spend" in each for each in others)
    assert_same_when_read_again(cli, shown)


def test_rows_that_differed_only_in_a_column_left_behind_stay_apart(cli, shown, home):
    log = OURS.assign(timestamp=OURS.timestamp.dt.date)
    log = pd.concat([log, log]).assign(order=lambda rows: np.arange(len(rows)))
    cli("save", "Shop", written(log, home / "log.csv"), "--value", "revenue", "--drop-duplicates")
    passed_on(cli, home)
    assert_same_when_read_again(cli, shown)
    assert shown("Copy")["rows"]["used"] == len(log)


def test_spellings_that_other_rows_settled_are_kept(cli, shown, home):
    """Only the other experiment shows that the day comes first, and that a point is no decimal."""
    ours = LOG[(LOG.experiment == "search") | (LOG.timestamp < "2026-03-13")]
    spelt = ours.assign(
        timestamp=ours.timestamp.dt.strftime("%d/%m/%Y %H:%M"),
        revenue=np.where(
            ours.experiment == "cart", "1." + ours.user_id.str[1:].str.zfill(3), "2,5"
        ),
    )
    spelt.to_csv(home / "log.csv", sep=";", index=False)
    as_they_are = ("--metric", "total", "--accept", "repeated_key")  # A user's amounts repeat.
    cli("save", "Shop", home / "log.csv", *OF_CART, *as_they_are)
    passed_on(cli, home)
    assert_same_when_read_again(cli, shown)


def test_one_series_of_summaries_goes_alone(cli, home):
    both = [
        daily_summaries([gap] * 5).assign(experiment=name) for name, gap in (("a", 0), ("b", 1))
    ]
    flags = ["--where", "experiment=a", "--counts", "by-period"]
    cli("save", "Shop", written(pd.concat(both), home / "summaries.csv"), *flags)
    (rows,), _ = passed_on(cli, home)
    assert rows.experiment.tolist() == ["a"] * 10


def test_an_export_is_of_the_current_format(cli, home):
    cli("save", "Shop", written(OURS, home / "log.csv"))
    passed_on(cli, home)
    with closing(sqlite3.connect(home / "shop.abcore")) as connection:
        ((aggregates,),) = connection.execute("SELECT measured FROM experiments")
    assert json.loads(aggregates)["format"] == 3


def test_an_import_refuses_a_plan_that_wants_rows_which_it_lacks(cli, home):
    cli("save", "Shop", written(LOG, home / "log.csv"), *OF_CART, "--start", "2026-03-05")
    passed_on(cli, home)
    status, _, errors = cli("update", "Copy", "--start", "2026-03-02")
    assert status == 2
    assert "--start cannot change" in " ".join(errors.split())
    assert cli("update", "Copy", "--end", "2026-03-12")[0] == 0
    assert cli("update", "Copy", home / "log.csv")[0] == 0
    assert cli("update", "Copy", "--start", "2026-03-02")[0] == 0
