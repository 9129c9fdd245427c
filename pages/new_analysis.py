"""From files to a verdict: drop them, see what was guessed, and answer one question at a time."""

from functools import partial

import streamlit as st

from abcore.analysis.pipeline import notes_of
from abcore.app.ui import acting, elements, intake, page
from abcore.app.ui.acting import Done
from abcore.app.ui.databases import add_tables, offer_databases
from abcore.app.ui.forms import columns, metric_cards
from abcore.app.ui.forms import plan as plan_form
from abcore.app.ui.forms.offered import Attempt
from abcore.app.ui.forms.tables import table_fields
from abcore.app.ui.libraries import library_buttons, offer_libraries
from abcore.app.ui.open_experiment import OpenExperiment, offer_examples
from abcore.app.ui.saving import awaited_by, saving
from abcore.core.formatting import counted
from abcore.core.messages import Message, say
from abcore.core.work import Progress
from abcore.experiments.draft import Draft
from abcore.report.options import reading_sentence

PURPOSE = "Upload an export as it is. Whatever is guessed is shown, and can be corrected."
JOINING = "Check how they are read. The button at the foot of the page adds them to the experiment."
KEPT = "This draft is kept as you work, and this page's address opens it again."


def heading(draft: Draft | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if draft and (awaiting := awaited_by(draft)):
            elements.title(f"First data of {awaiting.name}", JOINING)
        else:
            elements.title("New analysis", KEPT if draft else PURPOSE)
        if draft and st.button("Start another", icon=":material/add:"):
            intake.start_afresh()


def standing(attempt: Attempt) -> None:
    """Ask the one open question, or else say how the data are read."""
    trouble, draft = attempt.trouble, attempt.draft
    if draft.record.pending:
        return
    is_of_rows = trouble and (trouble.said.code == "bad_rows" or trouble.option == "skip_bad_rows")
    if trouble and (is_of_rows or not (attempt.tables and attempt.form.has_faults())):
        columns.ask(draft.answers, trouble, draft.record.id)
    if attempt.experiment:
        elements.reading(reading_sentence(attempt.experiment.analysis))
    if attempt.reading:
        elements.notes([note for note in notes_of(attempt.reading) if note.is_warning])


def what_to_compare(attempt: Attempt) -> None:
    form, offered = attempt.form, attempt.offered
    st.subheader("What to compare", anchor=False)
    with st.container():
        if not form.value("summary"):
            metric_cards.primary_card(form, offered, width=4)
    plan_form.essentials(form, offered)
    with st.container():
        if not form.value("summary"):
            metric_cards.further_cards(form, offered, width=4)


def every_row(attempt: Attempt) -> None:
    reading = attempt.reading
    label = "The first rows, and what became of every row"
    with st.expander(label, key=f"rows:{attempt.draft.record.id}"):
        columns.preview([each for each in attempt.tables if not each.given_name])
        if reading:
            columns.account(reading)
            elements.notes([note for note in notes_of(reading) if not note.is_warning])


def obstacle(attempt: Attempt) -> Message | None:
    if attempt.draft.record.pending:
        return say("not_yet.pending")
    if trouble := attempt.trouble:
        return say("not_yet.question") if trouble.question else say("not_yet", why=trouble.said)
    return None


def last_step(attempt: Attempt) -> None:
    """It stays in sight at the foot of the window."""
    label, target, icon = "See the verdict", elements.MONITOR, ":material/monitoring:"
    if attempt.draft.has_no_arms:
        label, target, icon = "Check this plan on the log", elements.CHECK, ":material/shuffle:"
    opened, not_yet = OpenExperiment.of_draft(attempt.draft), obstacle(attempt)
    waiting, save = awaited_by(attempt.draft), saving(opened)
    if waiting:
        label = f"Add them to {elements.as_code(waiting.name)}, and see the verdict"

    def work(progress: Progress) -> Done:
        return save(waiting, None, 0) if waiting else Done(page=target, link=opened.link)

    with st.bottom, st.container(horizontal=True, vertical_alignment="center"):
        acting.button(label, "verdict", work, type="primary", icon=icon, disabled=bool(not_yet))
        if not_yet:
            elements.problem(not_yet)
        elif attempt.reading:
            account = attempt.reading.account
            elements.soft(f"{account.used:,} of {counted(account.rows, 'row')} are used.")


page.begin(edits=True)
draft = None
with st.container(gap=None), elements.explained():
    draft = intake.open_draft()
heading(draft)
if not draft:
    intake.first_files("Files")
    with elements.explained():
        intake.offer_drafts()
    offer_libraries()
    offer_examples()
    st.stop()

with st.container(gap="xsmall"), elements.explained():
    intake.more_files(draft)
    if draft.record.has_tables:
        add_tables(intake.tables_of(draft))
    else:
        intake.files_of_a_log(draft)
if not (draft.record.has_data or draft.answers.get("tables")):
    plan_form.plan_upload(draft)
    st.stop()

with st.container(gap="xsmall"):
    attempt = Attempt.of(draft)
    standing(attempt)
with st.container(gap="xsmall"):
    table_fields(attempt.form, attempt.offered, partial(intake.listed, draft))
if not attempt.tables or (draft.record.has_tables and not attempt.offered.event_tables):
    if attempt.trouble and not draft.record.has_tables:
        columns.opening_form(attempt.form, attempt.trouble)
    st.stop()

what_to_compare(attempt)
st.subheader("More settings, if you need them", anchor=False)
with st.container(gap="xsmall"):
    plan_form.sections(attempt.form, attempt.offered)
    every_row(attempt)
    plan_form.plan_upload(draft)
with st.container(horizontal=True):
    if not draft.record.has_tables:
        label, icon = "Add a table from a database", ":material/database:"
        st.button(label, on_click=partial(offer_databases, intake.tables_of(draft)), icon=icon)
    if not attempt.form.value("summary"):
        library_buttons(attempt)
last_step(attempt)
