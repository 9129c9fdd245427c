"""All saved experiments at once: a refresh of each, the digest, and the list as CSV."""

import io
import json

import pandas as pd
import pytest

import abcore
from tests.support.logs import SHOP, shop_log, written
from tests.support.results import assert_refusal, assert_same_looks

LOG = shop_log().drop(columns=["orders", "history"])
EARLY = LOG[: len(LOG) // 2]


def saved_from_a_plan(cli, home, name, log):
    written(log, home / f"{name}.csv")
    (home / f"{name}.toml").write_text(f'[tables.events]\nfile = "{name}.csv"\n')
    assert cli("save", name, "--plan", home / f"{name}.toml")[0] == 0


def rows_of(name):
    return abcore.load(name).to_dict()["rows"]["total"]


def test_each_is_refreshed_though_one_fails(cli, home):
    for name in ("Broken", "Grown", "Put away"):
        saved_from_a_plan(cli, home, name, EARLY)
        written(LOG, home / f"{name}.csv")
    (home / "Broken.csv").unlink()
    cli("archive", "Put away")
    cli("save", "Uploaded", SHOP)
    assert rows_of("Grown") == len(EARLY)
    status, out, errors = cli("update", "--all", "--json")
    assert status == 2
    assert "'Broken' was not refreshed" in errors
    assert "Refreshed 1 experiment. Failed: 1. With no source to read again: 1." in errors
    stale = {each["name"]: bool(each["stale"]) for each in json.loads(out)["experiments"]}
    assert stale == {"Broken": True, "Grown": False, "Uploaded": False}
    assert rows_of("Broken") == rows_of("Put away") == len(EARLY)
    assert_same_looks(abcore.load("Grown"), abcore.analyze(LOG))
    assert "stale" in [note.code for note in abcore.load("Broken").notes]
    assert "(stale)" in cli("digest")[1]


def test_a_source_that_lost_days_is_taken_only_if_the_job_agrees(cli, home):
    saved_from_a_plan(cli, home, "Shop", LOG)
    written(EARLY, home / "Shop.csv")
    assert (cli("update", "--all")[0], rows_of("Shop")) == (2, len(LOG))
    assert (cli("update", "--all", "--yes")[0], rows_of("Shop")) == (0, len(EARLY))


@pytest.mark.parametrize(
    "more", [["Shop"], ["--alpha", "0.1"], ["--append"], ["--engine", "spark"]]
)
def test_all_takes_no_name_and_changes_no_plan(cli, more):
    assert_refusal(cli.refusal("update", "--all", *more), "all_alone")


def test_an_update_needs_a_name_and_its_files_may_follow_a_flag(cli, home):
    assert_refusal(cli.refusal("update"), "name_or_all")
    cli("save", "Shop", written(EARLY, home / "early.csv"))
    cli("update", "--yes", "Shop", "--append", written(LOG[len(EARLY) :], home / "late.csv"))
    assert rows_of("Shop") == len(LOG)


def test_the_csv_has_the_figures_of_the_json_and_no_formula(cli, home):
    cli("save", "=1+1", SHOP)
    cli("plan", "--users", 1000, "--baseline", 0.1, "--effect", "20%", "--launch", "Next")
    (listed,) = json.loads(cli("list", "--json")[1])["experiments"]
    table = pd.read_csv(io.StringIO(cli("list", "--csv")[1]))
    assert table["Name"].tolist() == ["'=1+1", "Next"]
    assert table["Verdict"][0] == listed["verdict"]["headline"]
    figures = table.loc[0, ["Lift (%)", "Interval from (%)", "Interval to (%)"]].tolist()
    assert figures == pytest.approx(
        [100 * listed[key] for key in ("lift", "lift_low", "lift_high")]
    )
    cli("list", "--csv", home / "board.csv")
    assert pd.read_csv(home / "board.csv").equals(table)
    assert_refusal(cli.refusal("list", "--json", "--csv"), "json_or_csv")


def test_the_digest_is_short_and_has_no_figure_from_data_in_question(cli):
    won = abcore.analyze(SHOP)
    for number in range(8):
        abcore.save(f"Won {number}", won)
    cli("decide", "Won 0", "Shipped it")
    log = shop_log(users=3000)
    is_lost = (log.variant == "B") & (log.user_id.str[-1] < "5")
    abcore.save("Uneven", abcore.analyze(log[~is_lost], value="revenue"))
    lines = cli("digest")[1].splitlines()
    assert lines[0] == "7 need a decision · 1 needs a look at the data"
    assert sum("variant won" in line and "% to +" in line for line in lines) == 5
    assert "• And 2 more." in lines
    assert lines[-1].startswith("• Uneven: Sample ratio mismatch")
    assert "% to " not in lines[-1]
