"""From a file to a plan: upload, confirm the columns, see every row accounted for, and go on."""

import streamlit as st

from abcore.messages import say
from abcore.ui import intake, parts
from abcore.ui.forms import columns
from abcore.ui.forms import plan as plan_form
from abcore.ui.forms.attempt import Attempt
from abcore.ui.monitor.record import awaited_by, save
from abcore.ui.subject import Subject, offer_examples
from abcore.views.reading import reading_sentence

PURPOSE = "Upload an export as it is. Whatever is guessed is shown, and can be corrected."
KEPT = "This draft is kept as you work, and this page's address opens it again."


def columns_section(attempt: Attempt) -> None:
    form, offered = attempt.form, attempt.offered
    st.subheader("Columns", anchor=False)
    with st.container():
        if attempt.experiment:
            parts.reading(reading_sentence(attempt.experiment.analysis))
        columns.preview(attempt.tables)
    columns.main_fields(form, offered, 5)
    with form.section("Periods, filters and formats", columns.FURTHER):
        columns.further_fields(form, offered, 4)
    with form.section("Rows that are summaries of many users", ["summary"]):
        columns.summary_fields(form, offered, 5)


def plan_section(attempt: Attempt) -> None:
    form, offered = attempt.form, attempt.offered
    st.subheader("Plan", anchor=False)
    with st.grid(3, min_column_width=250):
        plan_form.essentials(form, offered)
    plan_form.sections(form, offered, width=4)
    plan_form.plan_upload(form)


def last_step(attempt: Attempt) -> None:
    label, page, icon = "See the verdict", parts.MONITOR, ":material/monitoring:"
    if attempt.draft.has_no_arms:
        label, page, icon = "Check this plan on the log", parts.CHECK, ":material/shuffle:"
    trouble, waiting = attempt.trouble, awaited_by(attempt.draft)
    if waiting:
        label = f"Add them to {parts.as_code(waiting.name)}, and see the verdict"
    is_pressed = st.button(label, type="primary", icon=icon, disabled=bool(trouble))
    if is_pressed and waiting:
        save(attempt.draft, waiting)
    elif is_pressed:
        st.switch_page(page, query_params=Subject.of_draft(attempt.draft).link)
    if trouble:
        parts.problem(
            say("not_yet.question") if trouble.question else say("not_yet", why=trouble.said)
        )


parts.begin(edits=True)
draft = None
with st.container(gap=None), parts.explained():
    draft = intake.open_draft()
with st.container(horizontal=True, vertical_alignment="center"):
    parts.title("New analysis", KEPT if draft else PURPOSE)
    if draft and st.button("Start another", icon=":material/add:"):
        intake.start_afresh()
if not draft:
    with parts.explained():
        intake.first_files()
        intake.offer_drafts()
    offer_examples()
    st.stop()

with st.container(), parts.explained():
    intake.files_section(draft)
if not draft.record.events:
    st.stop()

with st.container():
    attempt = Attempt.of(draft)
    trouble = attempt.trouble
    is_at_a_field = attempt.tables and attempt.form.has_faults()
    if trouble and (trouble.option == "skip_bad_rows" or not is_at_a_field):
        columns.ask(draft.answers, trouble, draft.record.id)
if trouble and not attempt.tables:
    columns.opening_form(attempt.form, trouble)
    st.stop()

columns_section(attempt)
with st.container():
    if attempt.reading:
        st.subheader("Every row", anchor=False)
        columns.account(attempt.reading)
        parts.notes(attempt.reading.notes)
plan_section(attempt)
last_step(attempt)
