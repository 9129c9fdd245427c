"""Users, days and the smallest detectable effect, before an experiment starts."""

from contextlib import suppress
from typing import Any

import streamlit as st

from abcore.messages import InputError
from abcore.planning.planner import make_plan
from abcore.plans.planning import PlanRequest
from abcore.ui import access, parts, session
from abcore.ui.forms.form import Form
from abcore.ui.planning import offer_a_log, offer_to_start
from abcore.ui.subject import opened
from abcore.views import markup
from abcore.views import planning as view
from abcore.views.charts.planning import effect_chart, power_chart

FIRST_ANSWERS = {"baseline": 0.1, "effect": "5%", "users": 5000}

parts.begin()
answers: dict[str, Any] = session.lasting(access.visitor_id(), "plan", dict(FIRST_ANSWERS))
with st.container(horizontal=True, vertical_alignment="center"):
    parts.title("Plan", "How many users and days a test needs, when it is looked at every day.")
    subject = None
    with suppress(InputError):  # This page needs no experiment.
        subject = opened()
    is_wanted = subject and st.button("Fill in from the open experiment", icon=":material/input:")
if subject and is_wanted:
    with parts.explained():
        answers.update(subject.made_ready().experiment.planner_inputs())
if access.may_edit():
    offer_a_log(answers)

form = Form(PlanRequest.options(), "plan", answers)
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

with parts.explained(stop=True), parts.progress() as progress:
    request = PlanRequest.parse(answers, called=lambda name: f"“{form.options[name].title}”")
    planned = session.remembered("plan", request, lambda: make_plan(request, progress))

parts.html(markup.banner(*view.planned_words(planned)))
offer_to_start(planned, is_length_stated=bool(answers.get("horizon")))
parts.table(view.planned_rows(planned))
if planned.cohort:
    parts.soft(view.cohort_sentences(planned.cohort, request.horizon, "day"))
left, right = st.columns(2, gap="large")
with left:
    parts.chart(power_chart(planned), "power")
with right:
    parts.chart(effect_chart(planned), "effects")
