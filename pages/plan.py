"""Users, days and the smallest detectable effect, before an experiment starts."""

from contextlib import suppress

import streamlit as st

from abcore.analysis.planning import implied_by, plan_experiment
from abcore.app.ui import access, elements, planning, session
from abcore.app.ui.forms.form import Form
from abcore.app.ui.open_experiment import currently_open
from abcore.config.metric import MEASURE, NO_WORSE
from abcore.config.plan import Plan
from abcore.config.requests import PowerRequest
from abcore.core.formatting import quoted
from abcore.core.messages import InputError
from abcore.report import markup
from abcore.report import power as view
from abcore.report.charts.studies import effect_chart, power_chart

EFFECT_LABELS = {NO_WORSE: "Harm to rule out", MEASURE: "Measure to within"}


def request_fields(form: Form, *, is_typed: bool) -> None:
    """A log gives the values itself, and the traffic unless another is stated."""
    is_cohort = form.value("population") == "static"
    with st.grid(4, min_column_width=190):
        if is_typed:
            form.show("population")
            form.show("baseline")
            form.show("sigma_noise", hint="Blank for a conversion rate")
            form.show("sigma_user", hint="0")
        form.show("users", label="Users in the cohort" if is_cohort else "New users a day")
        form.show("goal")
        form.show("effect", label=EFFECT_LABELS.get(form.value("goal"), ""))
        form.show("horizon", hint="As many as it needs")
    further = ["power", "alpha", "arms", "control_share", *["wait"] * is_typed]
    with form.section("Power, alpha, arms and split", further):
        form.grid(*further, columns=5)


elements.begin()
elements.title("Plan", "How many users and days a test needs, when it is looked at every day.")
desk = session.lasting(access.visitor_id(), "plan", planning.Desk())
opened = None
with suppress(InputError):  # This page needs no experiment.
    opened = currently_open()
planning.choose_source(desk, opened)

plan, log = Plan(), None
with st.container(), elements.explained(stop=True):
    if desk.source == planning.OPEN and opened:
        last = opened.made_ready().experiment
        elements.soft(f"The next experiment has the users and metrics of {quoted(last.name)}.")
        plan, log = planning.replayed(desk, last)
    elif desk.source == planning.LOG:
        if not (past := planning.uploaded_log(desk)):
            st.stop()
        plan, log = planning.replayed(desk, past)

answers = desk.answers[desk.source]
implied = implied_by(plan, log)
form = Form(
    PowerRequest.options(),
    f"plan:{desk.source}",
    answers,
    implied,
    guessed=implied.keys() & {"users"},
)
request_fields(form, is_typed=not log)
if form.has_faults():
    st.stop()

with elements.explained(stop=True), elements.progress() as progress:
    planned = session.remembered(
        "plan",
        (dict(answers), plan, log),
        lambda: plan_experiment(
            answers, plan, log, progress, lambda name: f"“{form.options[name].title}”"
        ),
    )

elements.html(markup.banner(*view.power_analysis_words(planned)))
elements.soft(view.basis_sentences(planned))
planning.offer_to_start(planned)
with st.container():
    planning.offer_advice(desk, planned)
elements.table(view.power_analysis_rows(planned))
elements.soft(view.cohort_sentences(planned))
charts = [effect_chart] if planned.request.goal == MEASURE else [power_chart, effect_chart]
for chart, column in zip(charts, st.columns(2, gap="large"), strict=False):
    with column:
        elements.chart(chart(planned), chart.__name__)
