"""Monitor and the other pages about one experiment, in Streamlit's AppTest."""

import pytest

from abcore.experiments import saved
from abcore.experiments.store.repository import Store
from abcore.simulation.examples import EXAMPLES
from tests.support.logs import SHOP, shop_log
from tests.support.pages import (
    PAGES,
    changed,
    monitored,
    press,
    problems,
    run,
    subject_of,
    tabs_of,
    visit,
    widget,
    with_settings,
    words,
)


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_with_nothing_loaded(page):
    app = visit(page)
    assert 'class="ab-title"' in "".join(each.proto.body for each in app.get("html"))
    assert not app.error


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES)
def test_examples_are_labelled_and_every_tab_shows_something(example):
    app = visit("monitor", example=example)
    assert "Simulated data" in words(app)
    assert "Stop: " in words(app)
    for label, shown in tabs_of(app, f"details:{subject_of(app).token}"):
        assert next(tab for tab in shown.tabs if tab.label == label).children
        assert problems(shown) == []


def test_a_tab_that_cannot_be_worked_out_shows_a_problem():
    app = monitored(shop_log(users=12))
    found = {
        label: problems(shown) for label, shown in tabs_of(app, f"details:{subject_of(app).token}")
    }
    assert found.pop("Methods") == [
        "There are too few data for a radius yet. Keep splitting users evenly."
    ]
    assert not any(found.values())


def test_changing_the_plan_never_reads_the_file_again(monkeypatch):
    app = monitored(SHOP.read_bytes())
    monkeypatch.setattr("abcore.analysis.pipeline.read", None)
    app = with_settings(app)
    app.session_state[f"panel:{subject_of(app).token}:section:What is measured"] = True
    run(widget(run(app), "selectbox", "Kind of metric").set_value("A rate"))
    assert "conversion (revenue)" in words(press(app, "Change the plan"))
    monkeypatch.setattr("abcore.analysis.pipeline.aggregate", None)
    assert "at most a 1% chance" in words(changed(app, "text_input", "Alpha", "0.01"))
    assert "Normal mixture" in words(changed(app, "selectbox", "Method", "mixture"))
    run(widget(with_settings(app), "selectbox", "Method").set_value("static"))
    assert "Fix a cohort with “Fixed cohort”" in words(app)
    assert "“Alpha” must be a number" in words(
        run(widget(app, "text_input", "Alpha").set_value("2"))
    )
    assert widget(app, "button", "Change the plan").disabled


def test_the_slider_shows_what_was_known_then():
    app = monitored(SHOP.read_bytes())
    assert "Stop: ship variant" in words(app)
    assert "Continue: no winner yet" in words(run(app.slider[0].set_value(5)))
    assert "as of 9 March 2026" in words(app)


def test_a_saved_plan_changes_only_on_the_record(cli):
    cli("save", "Shop", SHOP)
    app = run(
        widget(with_settings(visit("monitor", experiment="Shop")), "text_input", "Alpha").set_value(
            "0.2"
        )
    )
    assert saved.load(Store(), "Shop").plan.inference.alpha == 0.05
    assert "at most a 5%" in words(app)
    assert "alpha from 0.05 to 0.2" in words(press(app, "Change the plan"))


def test_static_population_offers_to_freeze_a_growing_log():
    app = visit("static_population", monitored(SHOP.read_bytes()))
    assert "Fix a cohort" in app.info[0].value
    assert "Theorem 20" not in words(app)
    press(app, "Fix this cohort")
    assert "The cohort is fixed" in words(app)
    assert "Theorem 20 needs at least" in words(app)
