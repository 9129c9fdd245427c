"""Users, days and the smallest detectable effect, before an experiment starts."""

from typing import Any

import streamlit as st

from abcore.analysis.prefill import request_like
from abcore.options.planning import PlanRequest
from abcore.planning.planner import make_plan
from abcore.ui import parts
from abcore.ui.form import Form
from abcore.ui.subject import opened
from abcore.views import markup
from abcore.views import planning as view

parts.begin()
answers: dict[str, Any] = st.session_state.setdefault("plan-request", {"baseline": 0.1, "effect": "5%", "users": 5000})
with st.container(horizontal=True, vertical_alignment="center"):
    parts.title("Plan", "How many users and days a test needs, when it is looked at every day.")
    subject = None
    with parts.explained():
        subject = opened()
    is_wanted = subject is not None and st.button("Fill in from the open experiment", icon=":material/input:")
if subject and is_wanted:
    with parts.explained():
        answers.update(request_like(subject.analysis))

form = Form(PlanRequest, "plan", answers, {})
with st.grid(4, min_column_width=190):
    form.field("population")
    form.field("users", label="Users in the cohort" if answers.get("population") == "static" else "New users a day")
    form.field("baseline")
    form.field("effect")
    form.field("sigma_noise", hint="Blank for a conversion rate")
    form.field("sigma_user", hint="0")
    form.field("horizon")
    form.field("power")
with st.expander("Alpha, arms and split"):
    form.grid("alpha", "arms", "control_share")

with parts.explained(stop=True), parts.progress() as progress:
    request = PlanRequest.parse(answers)
    if st.session_state.get("planned", [None])[0] != request:
        st.session_state["planned"] = (request, make_plan(request, progress))
planned = st.session_state["planned"][1]

parts.html(markup.banner(*view.plan_headline(planned), "open" if planned.methods[0].days else "alert"))
parts.table(view.plan_rows(planned))
if planned.cohort:
    parts.soft(" ".join(view.cohort_sentences(planned.cohort, request.horizon, "day")))
left, right = st.columns(2, gap="large")
with left:
    parts.chart(view.power_chart(planned), "power")
with right:
    parts.chart(view.effect_chart(planned), "effects")
