"""No verdict stands in plain green above a reason to distrust it."""

import json

import pytest

import abcore
from abcore.experiments import saved
from abcore.experiments.record import StateChange
from abcore.experiments.store.repository import Store
from abcore.report.markup import verdict_banner
from abcore.report.verdict import label_of
from tests.support.designs import RAMP, STEADY, draw
from tests.support.logs import SHOP, shop_log, written
from tests.support.results import changes_of_plan

UNEVEN = draw(0, {0: (2, 3)}, lift=0.5).frame()
BUYERS = shop_log(lift=1.5).query("revenue > 0")
DOUBTED = {
    "sample_ratio": (UNEVEN, "--split", "A=2,B=3"),
    "split_changed": (draw(0, RAMP, lift=1).frame(), "--stratify", "auto"),
    "buyers_only": (BUYERS, "--all-users-listed"),
}


def save(cli, home, log):
    assert cli("save", "Shop", written(log, home / "log.csv"), "--value", "revenue")[0] == 0
    return saved.load(Store(), "Shop")


@pytest.mark.parametrize("code", DOUBTED)
def test_every_surface_carries_the_doubt(cli, home, code):
    experiment = save(cli, home, DOUBTED[code][0])
    verdict = experiment.verdict
    assert (verdict.outcome, verdict.doubts) == ("ship", [code])
    assert verdict.headline.startswith("Ship B, if ")
    assert label_of(verdict) == "Ship: in doubt"
    assert "ab-alert" in verdict_banner(experiment.analysis)
    assert verdict.headline in experiment.report()
    assert verdict.headline in cli("show", "Shop", "--summary")[1]
    assert verdict.headline in experiment.record.last(StateChange).text
    assert json.loads(cli("list", "--json")[1])["experiments"][0]["verdict"]["doubts"] == [code]


def test_a_sound_verdict_is_green(cli, home):
    experiment = save(cli, home, draw(0, STEADY, lift=0.5).frame())
    assert (experiment.verdict.headline, experiment.verdict.doubts) == ("Stop: ship B", [])
    assert "ab-good" in verdict_banner(experiment.analysis)


def test_the_headline_names_the_split():
    headline = abcore.analyze(UNEVEN, value="revenue").verdict.headline
    users = UNEVEN.drop_duplicates("user_id").variant.value_counts(normalize=True)
    assert headline == f"Ship B, if the {100 * users.A:.0f}/{100 * users.B:.0f} split was planned"


@pytest.mark.parametrize("code", ["sample_ratio", "buyers_only"])
def test_saying_how_it_was_run_settles_the_doubt_and_raises_no_other(cli, home, shown, code):
    log, *answer = DOUBTED[code]
    save(cli, home, log)
    assert cli("update", "Shop", *answer)[0] == 0
    assert (shown()["verdict"]["outcome"], shown()["verdict"]["doubts"]) == ("ship", [])
    assert "plan_changed" in shown()["codes"]


def test_a_plan_changed_after_results_is_a_doubt_until_it_is_put_back(cli, shown):
    cli("save", "Shop", SHOP, "--horizon", "14")
    cli("update", "Shop", "--alpha", "0.1")
    assert shown()["verdict"]["doubts"] == ["plan_changed"]
    cli("update", "Shop", "--alpha", "0.05")
    assert shown()["verdict"]["doubts"] == []
    assert {"alpha": 0.1} in changes_of_plan()


def test_only_a_new_doubt_reopens_what_the_team_decided(cli, home):
    save(cli, home, UNEVEN)
    cli("decide", "Shop", "Shipped B")
    assert saved.load(Store(), "Shop").card.group == "decided"
    cli("update", "Shop", "--split", "A=2,B=3")
    assert saved.load(Store(), "Shop").card.group == "decided"
    cli("update", "Shop", "--alpha", "0.1")
    assert saved.load(Store(), "Shop").card.group == "check_data"
