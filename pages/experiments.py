"""The home page: a card for each saved experiment, those needing action first."""

from html import escape

import streamlit as st

from abcore.errors import InputError
from abcore.figures import ABSENT, counted
from abcore.store import transfer
from abcore.store.experiment import Experiment
from abcore.store.repository import Store
from abcore.ui import access, live, parts, record, uploads
from abcore.ui.intake import Intake
from abcore.ui.subject import Subject, offer_examples
from abcore.views import markup
from abcore.views.sparkline import sparkline
from abcore.views.tables import comparisons


def card(experiment: Experiment) -> None:
    analysis, warnings = experiment.analysis, experiment.warnings
    lead = next(each for each in comparisons(analysis) if each.arm == analysis.arms[analysis.leading_arm])
    estimate, band = lead.difference if lead.lift[1] == ABSENT else lead.lift
    pills = [markup.outcome_pill(experiment.verdict)]
    if warnings:
        pills.append(
            markup.pill(
                "Stale" if experiment.stale else counted(len(warnings), "warning"),
                "bad" if not experiment.urgency else "alert",
            )
        )
    if Subject(experiment).is_simulated:
        pills.append(markup.pill("Simulated", "neutral"))
    decided = markup.soft(f"Team: {experiment.decision.detail['text'][:120]}") if experiment.decision else ""
    with st.container(border=True, height="stretch", gap="xsmall"):
        parts.html(
            f'<div class="ab-name">{escape(experiment.name)}</div><div class="ab-pills">{"".join(pills)}</div>'
            f"<div>{escape(experiment.verdict.headline)}</div>{decided}"
            f'<div><span class="ab-figure">{estimate}</span> <span '
            f'class="ab-soft">{"no band yet" if band == ABSENT else band}</span></div>'
            f"{markup.soft(f'{lead.arm}: {lead.metric}')}{sparkline(analysis)}{markup.progress(analysis)}"
        )
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute", wrap=False):
            parts.soft(live.freshness(experiment))
            st.page_link(
                parts.MONITOR,
                label="Open",
                icon=":material/arrow_forward:",
                icon_position="right",
                query_params={"experiment": experiment.name},
            )


def offer_import() -> None:
    with st.popover("Import", icon=":material/input:"), st.form("import", border=False):
        upload = st.file_uploader("An exported experiment")
        name = st.text_input("Under another name", placeholder="Keep its own")
        if st.form_submit_button("Import it"):
            with parts.explained():
                if not upload:
                    raise InputError("Choose a file first.")
                data = uploads.uploaded([upload])
                transfer.import_experiment(Store(), data.events[0], name or None)
                st.rerun()


parts.begin()
with parts.explained(stop=True):
    everything, faults = Store().load_all(archived=None)
running = [each for each in everything if not each.archived]

with st.container(horizontal=True, vertical_alignment="center"):
    if everything:
        waiting = sum(each.urgency < 2 for each in running)
        parts.title(
            "Experiments", f"{waiting} of {len(running)} need attention." if waiting else "Nothing needs attention."
        )
    else:
        parts.title("Stop or continue?", "Live bands and a verdict for an A/B test, valid however often you look.")
    if access.may_edit():
        offer_import()
        if everything and st.button("New analysis", type="primary", icon=":material/upload:"):
            st.switch_page(parts.NEW_ANALYSIS)

for name, fault in faults.items():
    parts.problem(fault)
    if access.may_edit():
        record.offer_to_delete(name)

with st.grid(3, min_column_width=290):
    for experiment in running:
        card(experiment)

if not running:
    if access.may_edit() and (files := st.file_uploader("Upload an event log", accept_multiple_files=True)):
        with parts.explained():
            st.session_state["intake"] = Intake(None, uploads.uploaded(files))
            st.switch_page(parts.NEW_ANALYSIS)
    st.caption(
        "A row for each event, with a user, an arm, a time and a value: CSV, Excel, Parquet or "
        "JSON Lines. Columns are guessed."
        if access.may_edit()
        else "No experiment is running."
    )
    offer_examples()

if len(running) < len(everything):
    with st.expander(f"Archived ({len(everything) - len(running)})"), st.grid(3, min_column_width=290):
        for experiment in everything[len(running) :]:
            card(experiment)

if running:
    live.keep_live(running)
