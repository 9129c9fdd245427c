"""The home page: a card for each saved experiment, those needing action first."""

import streamlit as st

from abcore.base.figures import quoted
from abcore.experiments import saved, transfer
from abcore.messages import refusal
from abcore.store.repository import Store
from abcore.ui import access, intake, live, parts, uploads
from abcore.ui.cards import cards
from abcore.ui.monitor.record import offer_to_delete
from abcore.ui.subject import offer_examples


def offer_import() -> None:
    with st.popover("Import", icon=":material/input:"), st.form("import", border=False):
        upload = st.file_uploader("An exported experiment")
        name = st.text_input("Under another name", placeholder="Keep its own")
        if st.form_submit_button("Import it"):
            with parts.explained():
                if not upload:
                    raise refusal("no_file_chosen")
                record = transfer.import_experiment(Store(), uploads.kept(upload), name or None)
                parts.tell_next(f"Imported {quoted(record.name)}.")
                st.rerun()


def offer_upload() -> None:
    with parts.explained():
        if files := intake.uploaded("Upload an event log", "first"):
            intake.start_with(files)
    st.caption(
        "A row for each event, with a user, an arm, a time and a value: CSV, Excel, Parquet or "
        "JSON Lines. Columns are guessed."
    )


parts.begin()
with parts.explained(stop=True):
    everything, faults = saved.load_all(Store(), archived=None)
running = [each for each in everything if not each.record.archived]
archived = [each for each in everything if each.record.archived]

with st.container(horizontal=True, vertical_alignment="center"):
    if waiting := sum(each.needs_attention for each in running):
        parts.title("Experiments", f"{waiting} of {len(running)} need attention.")
    elif everything:
        parts.title("Experiments", "Nothing needs attention.")
    else:
        promise = "Live bands and a verdict for an A/B test, valid however often you look."
        parts.title("Stop or continue?", promise)
    if access.may_edit():
        offer_import()
        if everything and st.button("New analysis", type="primary", icon=":material/upload:"):
            intake.start_afresh()

for name, fault in faults.items():
    parts.problem(fault)
    if access.may_edit():
        offer_to_delete(name)

cards(running)
if not running:
    if access.may_edit():
        offer_upload()
    else:
        st.caption("No experiment is running.")
    offer_examples()
if archived:
    with st.expander(f"Archived ({len(archived)})"):
        cards(archived)
if running:
    live.keep_live(running)
