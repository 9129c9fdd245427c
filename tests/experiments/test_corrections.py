"""A correction does not become a new mistake, and a late change can be explained."""

import pytest

import abcore
from abcore.experiments.draft import Draft
from abcore.experiments.record import About
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.files import File
from tests.support import faults
from tests.support.logs import HOSTILE, SHOP, shop_log, written
from tests.support.results import refused

LOG = shop_log(users=900, days=30, arms="ABC")


def draft_of(log, home, **answers):
    draft = Draft.new(Drafts(), "visitor")
    draft.take("events", [File("log.csv", written(log, home / "log.csv")).copy()], replacing=True)
    draft.answers.update(answers)
    return draft


def codes(draft):
    return {note.code for note in draft.as_seen(draft.experiment().analysed()).notes}


def test_longer_periods_keep_the_planned_length(cli, shown, home):
    cli("save", "Shop", written(LOG, home / "log.csv"), "--horizon", 117, "--min-looks", 14)
    cli("update", "Shop", "--every", "week")
    assert (shown()["horizon"], shown()["plan"]["min_looks"]) == (17, 2)
    cli("update", "Shop", "--every", "day", "--horizon", 40)
    assert (shown()["horizon"], shown()["plan"]["min_looks"]) == (40, 14)


def test_an_arm_that_is_left_out_leaves_the_planned_split_too():
    stated = {"split": "A=1,B=1,C=1", "split_from": "2026-03-10:A=2,B=2,C=2", "exclude_arm": "c"}
    result = abcore.analyze(LOG, **stated)
    assert result.to_frame().equals(
        abcore.analyze(
            LOG, split="A=1,B=1", split_from="2026-03-10:A=1,B=1", exclude_arm="C"
        ).to_frame()
    )
    assert abcore.check(LOG, runs=100, **stated).to_dict()["runs"] == 100


def test_the_arms_column_is_no_segment_whatever_it_is_called():
    with refused("by_the_arm", column="grp"):
        abcore.analyze(LOG.rename(columns={"variant": "grp"}), by="grp")


def test_a_drafts_columns_are_corrected_freely_and_its_rules_are_not(home):
    draft = draft_of(LOG.assign(bought=LOG.orders > 0), home, value="bought")
    assert "plan_changed" not in codes(draft)
    draft.answers["value"] = "revenue"
    assert codes(draft) & {"plan_changed", "plan_explained"} == {"plan_explained"}
    draft.answers["where"] = ["country=DE"]
    assert "plan_changed" in codes(draft)
    draft.answers["value"] = "orders"
    assert "plan_changed" in codes(draft)
    draft.answers["where"] = None
    kept = draft.save(Store(), About(name="A"))
    assert (kept.analysis.has_note("plan_explained"), "plan_changed" in kept.verdict.doubts) == (
        True,
        False,
    )


def test_correcting_a_guess_or_mending_a_stop_leaves_no_trace(home):
    draft = draft_of(faults.rolled_out(faults.shop()).events.eval("tips = revenue / 9"), home)
    assert "uneven_segment" in codes(draft)
    draft.mend({"exclude_users": ["country=CA"]})
    assert not codes(draft) & {"uneven_segment", "plan_changed", "plan_explained"}
    draft.answers.update(value="tips", lower_is_better=False)
    assert not codes(draft) & {"plan_changed", "plan_explained"}


@pytest.mark.parametrize(
    "answers",
    [
        {"metric": "retention", "delay": "7d", "window": "7d", "complete_windows": True},
        {"metric": "quantile", "quantile": "50%"},
        {"metric": "total", "value": "none", "lower_is_better": False},
        {"covariate": "none"},
    ],
    ids=str,
)
def test_no_plan_has_changed_when_it_is_first_seen(home, answers):
    assert "plan_changed" not in codes(draft_of(LOG, home, **answers))


def test_a_change_with_a_reason_is_a_warning_and_no_longer_a_doubt(cli, shown):
    def state():
        (check,) = (each for each in shown()["checks"] if each["code"] == "plan_changed")
        return check["status"], shown()["verdict"]["doubts"]

    cli("save", "Shop", SHOP)
    assert cli.refusal("update", "Shop", "--reason", "None").said.code == "no_change_to_explain"
    cli("update", "Shop", "--cap", 900)
    cli("update", "Shop", "--alpha", 0.04, "--reason", "It was mistyped")
    assert state() == ("failed", ["plan_changed"])
    cli("update", "Shop", "--reason", HOSTILE)
    assert state() == ("overruled", [])
    (told,) = (each for each in shown()["notes"] if each["code"] == "plan_explained")
    assert (told["level"], "It was mistyped" in told["message"]) == ("warning", True)
    cli("update", "Shop", "--alpha", 0.2)
    assert state() == ("failed", ["plan_changed"])


def test_an_experiment_that_is_renamed_before_its_data_keeps_its_old_link(cli):
    cli("plan", "--baseline", "10%", "--effect", "20%", "--users", 1000, "--launch", "Typo")
    cli("edit", "Typo", "--name", "Shop")
    assert Store().name_today("typo") == "Shop"
    assert cli("update", "Shop", SHOP)[0] == 0
    assert Store().name_today("typo") == "Shop"
