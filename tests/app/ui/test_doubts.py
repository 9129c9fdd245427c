"""Settling doubts, and stating a design, in the pages."""

from abcore.experiments import saved
from abcore.experiments.record import PlanChange
from abcore.experiments.store.repository import Store
from tests.support.designs import RAMP, STEADY, draw
from tests.support.logs import written
from tests.support.pages import (
    monitored,
    press,
    problems,
    run,
    subject_of,
    uploaded,
    visit,
    widget,
    with_settings,
    words,
)

COLUMNS = ["user_id", "variant", "timestamp", "revenue"]
RAMPED = draw(0, RAMP, lift=1).frame()[COLUMNS]


def test_the_schedule_that_was_found_is_offered_and_settles_the_doubt():
    app = monitored(RAMPED)
    assert "Ship B, if the change of split was planned" in words(app)
    assert "Stop: ship B" in words(press(app, "Yes, this was the plan"))
    assert widget(with_settings(app), "text_input", "From").value == "2026-03-06"


def test_a_saved_experiment_is_settled_on_the_record(cli, home):
    cli("save", "Shop", written(RAMPED, home / "log.csv"))
    assert "Ship: in doubt" in words(visit("experiments"))
    app = press(visit("monitor", experiment="Shop"), "Yes, this was the plan")
    assert "Stop: ship B" in words(app)
    assert saved.load(Store(), "Shop").record.last(PlanChange)


def test_a_schedule_with_a_bad_date_can_be_mended():
    app = press(uploaded(RAMPED), "Add a change")
    assert "Give the day from which this split holds" in problems(app)[0]
    assert not [said for said in problems(app) if "{" in said or "[" in said]
    run(widget(app, "text_input", "From").set_value("2026-03-06"))
    assert problems(app) == []


def test_a_column_that_looks_like_a_cluster_is_a_question():
    app = uploaded(draw(0, STEADY, cluster_spread=0.5).frame()[[*COLUMNS, "account_id"]])
    assert "One question" in words(app)
    run(widget(app, "selectbox", "Answer").set_value("account_id"))
    app = visit("monitor", press(app, "See the verdict"))
    assert subject_of(app).experiment.analysis.plan.design.cluster == "account_id"
    assert "randomised by account_id" in words(app)
