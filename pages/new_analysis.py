"""From a file to a plan: upload, confirm the columns, see every row accounted for, then go to Monitor."""

import streamlit as st

from abcore.errors import InputError
from abcore.options import Options
from abcore.ui import access, columns_form, parts, plan_form
from abcore.ui.form import Form
from abcore.ui.intake import choose_files
from abcore.ui.subject import Draft, offer_examples, open_draft

parts.begin(edits=True)
parts.title("New analysis", "Upload an export as it is. Whatever is guessed is shown, and can be corrected.")
with parts.explained(stop=True):
    intake = choose_files(allows_paths=not access.is_shared())
if not intake:
    offer_examples()
    st.stop()

opened, reading, study, trouble = None, None, None, None
with st.container():
    try:
        opened = intake.opened()
        reading = intake.reading()
        study = intake.study() if len(reading.data.arms) > 1 else None
    except InputError as error:
        trouble = error
    if trouble and (trouble.question or not reading):
        columns_form.ask(intake, trouble)
if not opened:
    if intake.answers.get("sheet"):
        st.button("Choose the sheet again", on_click=intake.answers.pop, args=("sheet",))
    st.stop()

st.subheader("Columns", anchor=False)
with st.container():
    columns_form.preview(opened)
columns_form.columns_form(intake, opened, reading)
if not reading:
    st.stop()

st.subheader("Every row", anchor=False)
with st.container():
    columns_form.account(reading, intake.token)
    parts.notes([*intake.data.notes, *reading.notes])

st.subheader("Plan", anchor=False)
current = study.analysis.options if study else reading.options
form = Form(Options, intake.token, intake.answers, current.to_dict(), list(study.analysis.guessed) if study else [])
columns = list(dict.fromkeys(column for table in opened.tables for column in table.columns))
with st.grid(3, min_column_width=250):
    plan_form.essentials(form, reading.data.arms, reading.data.timeline)
with st.expander("Method, alpha and planned split"), st.grid(4, min_column_width=170):
    plan_form.method_fields(form, reading.data.arms)
    plan_form.paper_fields(form)
with st.expander("Ratio, covariate, cap, window and segments"), st.grid(4, min_column_width=170):
    plan_form.refinements(form, columns)
with st.expander("Guardrails, other metrics and plan files"):
    plan_form.other_metrics(form, columns, width=4)
    plan_form.plan_upload(form)

with st.container():
    if trouble and not trouble.question:
        parts.problem(trouble)
if len(reading.data.arms) < 2:
    st.session_state["open"] = None  # This log, not an earlier experiment, is now the one to check.
    if st.button("Check this plan on the log", type="primary", icon=":material/shuffle:"):
        st.switch_page(parts.CHECK)
elif st.button("See the verdict", type="primary", icon=":material/monitoring:", disabled=not study) and study:
    intake.first_options = intake.first_options or study.analysis.options
    open_draft(
        Draft(
            intake.title,
            study,
            intake.data,
            intake.follow,
            answers=intake.answers,
            first_options=intake.first_options,
            taken_at=intake.taken_at,
        )
    )
    st.switch_page(parts.MONITOR)
