"""The board: groups and reasons, descriptions, decisions, and what the finished ones came to."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.app import board
from abcore.experiments import saved
from abcore.experiments.saved import load_board
from abcore.experiments.store.repository import Store
from abcore.stats.prior import fitted_lift
from tests.support.logs import SHOP, written
from tests.support.results import assert_refusal
from tests.support.simulated import daily_summaries


def keep(name, data):
    abcore.save(name, abcore.analyze(data, counts="by-period", horizon=28, lower_is_better=False))


def listed(cli, *flags):
    return {
        each["name"]: each for each in json.loads(cli("list", "--json", *flags)[1])["experiments"]
    }


@pytest.fixture
def team(cli):
    keep("Done", daily_summaries([0.2] * 8))
    keep("Going", daily_summaries([0.03] * 10))
    keep("Hopeless", daily_summaries([-0.03] * 14))
    keep("Lopsided", daily_summaries([0] * 10).assign(count=[172] * 10 + [228] * 10))
    keep("Winner", daily_summaries([0.3] * 8))
    cli("decide", "Done", "Shipped B")


def test_experiments_stand_in_groups_with_their_reasons(team, cli):
    found = listed(cli)
    assert [(name, each["group"]) for name, each in found.items()] == [
        ("Winner", "needs_decision"),
        ("Lopsided", "check_data"),
        ("Hopeless", "unlikely_to_win"),
        ("Going", "running"),
        ("Done", "decided"),
    ]
    assert found["Lopsided"]["reason"] == "Sample ratio mismatch (SRM): 43% / 57%"
    assert found["Going"]["reason"].startswith("Chance of a significant win: about ")
    assert found["Going"]["last_data"] == "2026-03-11"
    row = next(line for line in cli("list")[1].splitlines() if line.startswith("Winner"))
    assert all(cell in row for cell in ("the mean", "3,200", "+3.0%", "% to +"))


def test_the_summary_counts_wins_days_and_what_was_shipped(team, shown):
    won, days, shipped = board.tally(load_board(Store()).cards)
    looks = [shown(name)["verdict"]["look"] for name in ("Done", "Winner")]
    assert (won.value, won.unit) == ("2", "of 2 finished")
    assert float(days.value) == np.mean(looks)
    worth = shown("Done")["worth"]["expected"]
    assert float(shipped.value.replace(",", "")) == pytest.approx(worth, rel=0.005)


@pytest.mark.parametrize(
    ("words", "arm"),
    [
        (["Shipped"], "B"),
        (["Rolled out B to everyone"], "B"),
        (["Shipped B to 10%, then rolled back"], None),
        (["Not shipped"], None),
        (["Ship nothing for now"], None),
        (["Fine", "--shipped", "b"], "B"),
    ],
)
def test_an_arm_counts_as_shipped_only_where_that_is_said(cli, words, arm):
    keep("Test", daily_summaries([0.3] * 3))
    cli("decide", "Test", *words)
    assert saved.load(Store(), "Test").decision.shipped == arm


def test_a_mistaken_decision_is_taken_back_on_the_record(team, cli, shown):
    assert cli("decide", "Done", "--undo")[0] == 0
    assert listed(cli)["Done"]["group"] == "needs_decision"
    assert saved.load(Store(), "Done").record.history[-1].is_taken_back
    assert_refusal(cli.refusal("decide", "Done", "--undo"), "no_decision")


def test_a_description_is_edited_and_searched(team, cli, shown):
    flags = ["--name", "Checkout", "--owner", "Web", "--tag", "pay, Mobile", "--tag", "mobile"]
    assert cli("edit", "Going", *flags)[0] == 0
    assert cli("edit", "checkout", "--hypothesis", "Fewer steps")[0] == 0
    about = shown("Checkout")["experiment"]
    assert (about["owner"], about["tags"], about["hypothesis"]) == (
        "Web",
        ["pay", "mobile"],
        "Fewer steps",
    )
    assert list(listed(cli, "--search", "MOBILE steps")) == ["Checkout"]
    assert Store().name_today("going") == "Checkout"
    assert_refusal(cli.refusal("edit", "Checkout", "--name", "winner"), "name_taken")
    assert_refusal(cli.refusal("edit", "Checkout"), "nothing_to_edit")


def test_undoing_data_keeps_the_description(cli, shown, home):
    cli("save", "Shop", SHOP)
    cli("update", "Shop", written(pd.read_csv(SHOP)[:-5], home / "less.csv"))
    cli("edit", "Shop", "--owner", "Web")
    cli("undo", "Shop")
    assert shown()["experiment"]["owner"] == "Web"


def test_a_card_is_made_on_saving_and_is_what_a_fresh_load_gives(team, cli, monkeypatch):
    cli("save", "Hourly", SHOP, "--every", "hour", "--cap", "99%")
    cli("archive", "Going")
    cli("decide", "Done", "Shipped B")
    loaded, load = [], saved.load
    monkeypatch.setattr(saved, "load", lambda store, name: loaded.append(name) or load(store, name))
    kept = load_board(Store())
    assert loaded == []
    shutil.rmtree(Store().cards.folder)
    assert load_board(Store()) == kept
    assert sorted(loaded) == sorted(Store().names())
    cli("delete", "Going", "--yes")
    assert len(list(Store().cards.folder.iterdir())) == len(kept.cards) - 1


def test_viewers_share_a_result_until_it_changes_and_never_their_rows(cli):
    cli("save", "Shop", SHOP, "--horizon", 14)
    first, second = (saved.load_for_viewer(Store(), "Shop") for _ in range(2))
    assert first.analysis is second.analysis
    assert first.reading() is not second.reading()
    cli("update", "Shop", "--alpha", 0.01)
    assert saved.load_for_viewer(Store(), "Shop").analysis.plan.inference.alpha == 0.01
    cli("delete", "Shop", "--yes")
    with pytest.raises(abcore.InputError):
        saved.load_for_viewer(Store(), "Shop")


def test_a_typical_lift_is_offered_from_the_twentieth_finished_experiment(cli):
    for number in range(20):
        assert json.loads(cli("list", "--json")[1])["typical_lift"] is None
        keep(f"Test {number}", daily_summaries([0.8 * (-1) ** number] * 7))
    fitted = fitted_lift([0.08] * 20, [0.01 / 7**0.5] * 20)
    assert json.loads(cli("list", "--json")[1])["typical_lift"] == pytest.approx(fitted, rel=0.01)
    assert "--typical-lift" in cli("list")[1]


def test_a_decided_card_shows_the_arm_that_was_shipped(cli):
    other = daily_summaries([-0.2] * 8).query("arm == 'B'").assign(arm="C")
    keep("Three", pd.concat([daily_summaries([0.3] * 8), other]))
    cli("decide", "Three", "--shipped", "C")
    card = listed(cli)["Three"]
    assert (card["arm"], card["lift"]) == ("C", pytest.approx(-0.02))
