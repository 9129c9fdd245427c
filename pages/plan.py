"""Users, days and the smallest detectable effect, before an experiment starts."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from abcore.analysis.past_logs import PastLog
from abcore.analysis.planning import PowerAnalysis, implied_by, plan_experiment
from abcore.app.ui import elements, keeping, page, planning, session
from abcore.app.ui.forms.form import Form
from abcore.app.ui.keeping import Choices, chosen
from abcore.app.ui.open_experiment import currently_open
from abcore.config.metric import MEASURE, NO_WORSE
from abcore.config.plan import Plan
from abcore.config.requests import PowerRequest
from abcore.core.formatting import quoted
from abcore.core.messages import InputError, say
from abcore.report import markup
from abcore.report import power as view
from abcore.report.charts.studies import effect_chart, power_chart

EFFECT_LABELS = {NO_WORSE: "Harm to rule out", MEASURE: "Measure to within"}
KINDS = (planning.RATE, planning.AMOUNT)
SPREAD = "Standard deviation"


def request_fields(form: Form, choices: Choices, basis: str) -> None:
    """A log gives the values itself, and the traffic unless another is stated."""
    is_typed, is_cohort = basis in KINDS, form.value("population") == "static"
    with st.grid(5 if basis == planning.AMOUNT else 4, min_column_width=190):
        if is_typed:
            st.selectbox("Kind of metric", KINDS, **chosen(choices, "kind", "plan", planning.RATE))
            form.show("baseline", hint="Such as 4%" if basis == planning.RATE else "Such as 12.5")
        if basis == planning.AMOUNT:
            form.show("sigma_noise", label="" if is_cohort else SPREAD, hint="Such as 40")
        form.show("users", label="Users in the cohort" if is_cohort else "New users a day")
        form.show("effect", label=EFFECT_LABELS.get(form.value("goal"), ""))
    further = ["goal", "horizon", "power", "alpha", "arms", "control_share"]
    further += ["population", "wait"] * is_typed + ["sigma_user"] * (basis == planning.AMOUNT)
    with form.section("Goal, length, power, alpha and split", further), st.grid(4):
        for name in further:
            form.show(name, hint="As many as it needs" if name == "horizon" else "")


def planned_by(form: Form, plan: Plan, log: PastLog | None) -> PowerAnalysis | InputError:
    try:
        with elements.progress() as progress:
            work = partial(plan_experiment, form.answers, plan, log, progress, called)
            return session.remembered("plan", (dict(form.answers), plan, log), work)
    except InputError as error:
        return error


def called(option: str) -> str:
    return f"“{PowerRequest.options()[option].title}”"


page.begin()
elements.title("Plan", "How many users and days a test needs, when it is looked at every day.")
choices = keeping.desk().part("plan")
opened = None
with suppress(InputError):  # This page needs no experiment.
    opened = currently_open()
source = planning.choose_source(choices, opened)

plan, log = Plan(), None
with st.container(), elements.explained(stop=True):
    if source == planning.OPEN and opened:
        last = opened.made_ready().experiment
        elements.soft(f"The next experiment has the users and metrics of {quoted(last.name)}.")
        plan, log = planning.replayed(choices, last, is_open=True)
    elif source == planning.LOG:
        if not (past := planning.uploaded_log(choices)):
            st.stop()
        plan, log = planning.replayed(choices, past, is_open=False)

basis = source if log else choices.get("kind", planning.RATE)
implied = implied_by(plan, log)
answers = planning.answers_for(basis, choices)
form = Form(PowerRequest.options(), f"plan:{basis}", answers, implied, implied.keys() & {"users"})
if basis == planning.AMOUNT:
    needed = {"baseline": "Baseline"} | (
        {} if answers.get("sigma_user") else {"sigma_noise": SPREAD}
    )
    lacking = {
        name: say("needed", label=own) for name, own in needed.items() if not answers.get(name)
    }
    form = replace(form, faults=lacking)
fields = st.container()
with st.container():
    planned = None if form.has_faults() else planned_by(form, plan, log)
if isinstance(planned, InputError) and planned.option in form.options:
    form = replace(form, faults={str(planned.option): planned.said})
with fields:
    request_fields(form, choices, basis)
if isinstance(planned, InputError) and (log or not form.faults):
    elements.problem(planned.said)
if not isinstance(planned, PowerAnalysis):
    st.stop()

elements.html(markup.banner(*view.power_analysis_words(planned)))
elements.soft(view.basis_sentences(planned))
planning.offer_to_start(planned)
with st.container():
    planning.offer_advice(choices, planned)
elements.table(view.power_analysis_rows(planned))
elements.soft(view.cohort_sentences(planned))
charts = [effect_chart] if planned.request.goal == MEASURE else [power_chart, effect_chart]
for chart, column in zip(charts, st.columns(2, gap="large"), strict=False):
    with column:
        elements.chart(chart(planned), chart.__name__)
