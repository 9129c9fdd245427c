"""From a file to a plan: upload, confirm the columns, see every row accounted for, and go on."""

from collections.abc import Sequence

import streamlit as st

from abcore.experiments.experiment import Experiment
from abcore.messages import InputError
from abcore.plans.declare import Stage
from abcore.plans.plan import OPTIONS
from abcore.reading.result import Reading
from abcore.sources.table import Table
from abcore.ui import access, parts, session
from abcore.ui.forms import columns
from abcore.ui.forms import plan as plan_form
from abcore.ui.forms.form import Form
from abcore.ui.intake import Intake, choose_files
from abcore.ui.subject import offer_examples
from abcore.views import markup

PURPOSE = "Upload an export as it is. Whatever is guessed is shown, and can be corrected."


def plan_section(
    intake: Intake, tables: Sequence[Table], reading: Reading, draft: Experiment | None
) -> None:
    form = Form(OPTIONS, intake.token, intake.answers, reading.plan.to_dict())
    if draft:
        found = draft.analysis.measured
        form = Form(OPTIONS, intake.token, intake.answers, found.plan.to_dict(), found.guessed)
    names, arms = columns.all_columns(tables), reading.data.arms
    with st.grid(3, min_column_width=250):
        plan_form.essentials(form, arms, reading.data.timeline)
    with st.expander("Planned split and ramp"), st.grid(4, min_column_width=170):
        plan_form.assignment_fields(form, arms, reading.data.timeline)
    with st.expander("Method and alpha"), st.grid(4, min_column_width=170):
        plan_form.method_fields(form)
    with (
        st.expander("Ratio, covariate, cap, window and segments"),
        st.grid(4, min_column_width=170),
    ):
        plan_form.refinements(form, names)
    with st.expander("Guardrails, other metrics and plan files"):
        plan_form.other_metrics(form, names, width=4)
        plan_form.plan_upload(form)


parts.begin(edits=True)
parts.title("New analysis", PURPOSE)
with parts.explained(stop=True):
    intake = choose_files(allows_paths=not access.is_shared())
if not intake:
    offer_examples()
    st.stop()

# Each stage that succeeds has its part of the page, whatever became of the next.
tables: Sequence[Table] = ()
reading, draft, trouble = None, None, None
with st.container():
    try:
        with parts.progress() as progress:
            tables = intake.experiment(Stage.OPEN).tables(progress)
            reading = intake.experiment(Stage.READ).reading(progress)
            if len(reading.data.arms) > 1:
                draft = intake.experiment().prepared(progress)
    except InputError as error:
        trouble = error
    if trouble and (trouble.question or not reading):
        columns.ask(intake, trouble, tables)
if trouble and not tables:
    columns.opening_form(intake, trouble)
    st.stop()

st.subheader("Columns", anchor=False)
with st.container():
    if draft:
        parts.html(markup.reading(draft.analysis))
    columns.preview(tables)
columns.columns_form(intake, tables, reading)
if not reading:
    st.stop()

st.subheader("Every row", anchor=False)
with st.container():
    columns.account(reading)
    parts.notes(reading.notes)

st.subheader("Plan", anchor=False)
plan_section(intake, tables, reading, draft)
with st.container():
    if trouble and not trouble.question:
        parts.problem(trouble.said)

if len(reading.data.arms) < 2:
    session.current().subject = None  # This log, not an earlier experiment, is the one to check.
    if st.button("Check this plan on the log", type="primary", icon=":material/shuffle:"):
        st.switch_page(parts.CHECK)
else:
    is_wanted = st.button(
        "See the verdict", type="primary", icon=":material/monitoring:", disabled=not draft
    )
    if is_wanted and draft:
        intake.open(draft)
        st.switch_page(parts.MONITOR)
