"""From a file to a plan: upload, confirm the columns, see every row accounted for, and go on."""

import streamlit as st

from abcore.analysis.pipeline import notes_of
from abcore.app.ui import elements, intake
from abcore.app.ui.forms import columns, metric_cards
from abcore.app.ui.forms import plan as plan_form
from abcore.app.ui.forms.offered import Attempt
from abcore.app.ui.forms.tables import table_fields
from abcore.app.ui.intake import add_tables
from abcore.app.ui.libraries import library_buttons, offer_libraries
from abcore.app.ui.open_experiment import OpenExperiment, offer_examples
from abcore.app.ui.saving import awaited_by, save
from abcore.core.messages import say
from abcore.report.options import reading_sentence

PURPOSE = "Upload an export as it is. Whatever is guessed is shown, and can be corrected."
JOINING = "Check how they are read. The button at the foot of the page adds them to the experiment."
KEPT = "This draft is kept as you work, and this page's address opens it again."


def columns_section(attempt: Attempt) -> None:
    form, offered = attempt.form, attempt.offered
    st.subheader("Users" if offered.event_tables else "Columns", anchor=False)
    with st.container():
        if attempt.experiment:
            elements.reading(reading_sentence(attempt.experiment.analysis))
        columns.preview([each for each in attempt.tables if not each.given_name])
    columns.main_fields(form, offered, 4)
    with form.section("Periods and formats", columns.FURTHER):
        columns.further_fields(form, offered, 4)
    if len(attempt.tables) == 1 or not offered.event_tables:
        with form.section("Rows that are summaries of many users", ["summary"]):
            columns.summary_fields(form, offered, 5)


def metric_section(attempt: Attempt) -> None:
    if not attempt.form.value("summary"):
        form, offered = attempt.form, attempt.offered
        st.subheader("Metrics", anchor=False)
        metric_cards.primary_card(form, offered, width=4)
        metric_cards.further_cards(form, offered, width=4)
        library_buttons(attempt)


def plan_section(attempt: Attempt) -> None:
    form, offered = attempt.form, attempt.offered
    st.subheader("Plan", anchor=False)
    with st.grid(3, min_column_width=250):
        plan_form.essentials(form, offered)
    plan_form.sections(form, offered, width=4)
    plan_form.plan_upload(attempt.draft)


def last_step(attempt: Attempt) -> None:
    label, page, icon = "See the verdict", elements.MONITOR, ":material/monitoring:"
    if attempt.draft.has_no_arms:
        label, page, icon = "Check this plan on the log", elements.CHECK, ":material/shuffle:"
    trouble, waiting = attempt.trouble, awaited_by(attempt.draft)
    if waiting:
        label = f"Add them to {elements.as_code(waiting.name)}, and see the verdict"
    is_pressed = st.button(label, type="primary", icon=icon, disabled=bool(trouble))
    if is_pressed and waiting:
        save(attempt.draft, waiting)
    elif is_pressed:
        st.switch_page(page, query_params=OpenExperiment.of_draft(attempt.draft).link)
    if trouble:
        elements.problem(
            say("not_yet.question") if trouble.question else say("not_yet", why=trouble.said)
        )


elements.begin(edits=True)
draft = None
with st.container(gap=None), elements.explained():
    draft = intake.open_draft()
with st.container(horizontal=True, vertical_alignment="center"):
    if draft and (awaiting := awaited_by(draft)):
        elements.title(f"First data of {awaiting.name}", JOINING)
    else:
        elements.title("New analysis", KEPT if draft else PURPOSE)
    if draft and st.button("Start another", icon=":material/add:"):
        intake.start_afresh()
if not draft:
    with elements.explained():
        intake.first_files()
        intake.offer_drafts()
    offer_libraries()
    offer_examples()
    st.stop()

with st.container(), elements.explained():
    if draft.record.has_tables:
        add_tables(intake.tables_of(draft))
    else:
        intake.files_section(draft)
if not (draft.record.has_data or draft.answers.get("tables")):
    if draft.record.has_tables:
        plan_form.plan_upload(draft)
    st.stop()

with st.container():
    attempt = Attempt.of(draft)
with st.container():
    trouble = attempt.trouble
    is_at_a_field = attempt.tables and attempt.form.has_faults()
    if trouble and (
        trouble.said.code == "bad_rows" or trouble.option == "skip_bad_rows" or not is_at_a_field
    ):
        columns.ask(draft.answers, trouble, draft.record.id)
with st.container():
    table_fields(attempt.form, attempt.offered, 5, intake.tables_of(draft).remove)
if not attempt.tables or (draft.record.has_tables and not attempt.offered.event_tables):
    if trouble and not draft.record.has_tables:
        columns.opening_form(attempt.form, trouble)
    st.stop()

columns_section(attempt)
with st.container():
    metric_section(attempt)
with st.container():
    if attempt.reading:
        st.subheader("Every row", anchor=False)
        columns.account(attempt.reading)
        elements.notes(notes_of(attempt.reading))
plan_section(attempt)
last_step(attempt)
