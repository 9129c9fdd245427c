"""Users, days and the smallest detectable effect, before an experiment starts."""

from contextlib import suppress
from typing import Any

import streamlit as st

from abcore.app.ui import access, elements, session
from abcore.app.ui.forms.form import Form
from abcore.app.ui.open_experiment import currently_open
from abcore.app.ui.studies import offer_a_log, offer_to_start
from abcore.config.requests import PowerRequest
from abcore.core.messages import InputError
from abcore.report import markup
from abcore.report import power as view
from abcore.report.charts.studies import effect_chart, power_chart
from abcore.stats.power import analyse_power

FIRST_ANSWERS = {"baseline": 0.1, "effect": "5%", "users": 5000}

elements.begin()
answers: dict[str, Any] = session.lasting(access.visitor_id(), "plan", dict(FIRST_ANSWERS))
with st.container(horizontal=True, vertical_alignment="center"):
    elements.title("Plan", "How many users and days a test needs, when it is looked at every day.")
    opened = None
    with suppress(InputError):  # This page needs no experiment.
        opened = currently_open()
    is_wanted = opened and st.button("Fill in from the open experiment", icon=":material/input:")
if opened and is_wanted:
    with elements.explained():
        answers.update(opened.made_ready().experiment.planner_inputs())
if access.may_edit():
    offer_a_log(answers)

form = Form(PowerRequest.options(), "plan", answers)
is_cohort = answers.get("population") == "static"
with st.grid(4, min_column_width=190):
    form.show("population")
    form.show("users", label="Users in the cohort" if is_cohort else "New users a day")
    form.show("baseline")
    form.show("effect")
    form.show("sigma_noise", hint="Blank for a conversion rate")
    form.show("sigma_user", hint="0")
    form.show("horizon")
    form.show("power")
with form.section("Alpha, arms, split and waiting", ["alpha", "arms", "control_share", "wait"]):
    form.grid("alpha", "arms", "control_share", "wait")
if form.has_faults():
    st.stop()

with elements.explained(stop=True), elements.progress() as progress:
    request = PowerRequest.parse(answers, called=lambda name: f"“{form.options[name].title}”")
    planned = session.remembered("plan", request, lambda: analyse_power(request, progress))

elements.html(markup.banner(*view.power_analysis_words(planned)))
offer_to_start(planned, is_length_stated=bool(answers.get("horizon")))
elements.table(view.power_analysis_rows(planned))
if planned.cohort:
    elements.soft(view.cohort_sentences(planned.cohort, request.horizon, "day"))
left, right = st.columns(2, gap="large")
with left:
    elements.chart(power_chart(planned), "power")
with right:
    elements.chart(effect_chart(planned), "effects")
