"""Simulate and Plan, in Streamlit's AppTest."""

import pytest

from abcore.simulation.examples import PRESETS
from tests.support.pages import press, run, tabs_of, visit, widget, words

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("preset", list(PRESETS)[::2])
def test_every_view_of_a_simulation(preset):
    app = run(widget(visit("simulate"), "selectbox", "Start from").set_value(preset))
    run(widget(app, "text_input", "Runs").set_value("30"))
    for label, shown in tabs_of(press(app, "Run this spec"), "simulate-tabs"):
        assert shown.get("plotly_chart")
        assert label == "One run" or "30 simulated runs" in words(shown)


def test_the_plan_replays_the_open_experiment_and_keeps_the_typed_figures_apart():
    app = run(
        widget(visit("plan", example="null"), "radio", "Plan from").set_value("The open experiment")
    )
    assert widget(app, "text_input", "New users a day").value == "3000"
    assert "This replays 'converted' over the log's 28 days" in words(app)
    run(widget(app, "radio", "Plan from").set_value("Typed figures"))
    assert widget(app, "text_input", "New users a day").value == "5000"
    assert "replays" not in words(app)
