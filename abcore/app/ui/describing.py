"""The forms in which a team describes an experiment and records its decision."""

import streamlit as st

from abcore.app.ui import access, elements
from abcore.experiments import actions, saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.record import MAX_NAME, MAX_TEXT, About, TeamDecision
from abcore.experiments.store.repository import Store


def about_fields(about: About) -> About:
    """Draw the fields inside a form, and return what was typed, unchecked."""
    name = st.text_input("Name", about.name[:MAX_NAME], max_chars=MAX_NAME)
    hint = "What the team expects, and why"
    hypothesis = st.text_area("Hypothesis", about.hypothesis, max_chars=MAX_TEXT, placeholder=hint)
    left, right = st.columns(2)
    owner = left.text_input("Owner", about.owner, max_chars=MAX_NAME)
    tags = right.text_input("Tags", ", ".join(about.tags), placeholder="checkout, mobile")
    return About(name=name, hypothesis=hypothesis, owner=owner, tags=(tags,))


def offer_to_edit(about: About) -> None:
    popover = st.popover("Edit", icon=":material/edit:", key=f"edit:{about.described()}")
    with popover, st.form("edit", border=False, width=340):
        typed = about_fields(about)
        if st.form_submit_button("Keep the changes", type="primary"):
            with elements.explained():
                access.require_editing()
                name = actions.describe(Store(), about.name, typed.described())
                elements.tell_next("The changes are kept.")
                st.switch_page(elements.MONITOR, query_params={"experiment": name})


def _form(experiment: Experiment) -> None:
    """It shows the decision that stands, so that a second click changes nothing."""
    standing = experiment.decision
    said, day, shipped = (
        (standing.words, standing.decided_on, standing.shipped) if standing else ("", None, None)
    )
    analysis = experiment.analysis
    arms = [analysis.arms[arm] for arm in analysis.primary.bands]
    with st.form(f"decision:{len(experiment.record.entries(TeamDecision))}", border=False):
        text = st.text_input("What did the team decide?", said, max_chars=MAX_TEXT)
        left, right = st.columns(2)
        choices = [None, *arms]
        index = choices.index(shipped) if shipped in arms else 0
        shipped = left.selectbox("Arm shipped", choices, index, format_func=_as_choice)
        day = right.date_input("When", day or "today", format="YYYY-MM-DD")
        with st.container(horizontal=True):
            is_recorded = st.form_submit_button("Record the decision", type="primary")
            is_taken_back = bool(standing) and st.form_submit_button("Take it back")
    if not (is_recorded or is_taken_back):
        return
    with elements.explained():
        latest = saved.load(Store(), experiment.name)
        if is_taken_back:
            actions.take_back_decision(Store(), latest)
        else:
            if shipped == actions.arm_said_shipped(latest, said) and text.strip() not in (said, ""):
                shipped = None  # It came from the words that have now been corrected.
            shipped = shipped or actions.arm_said_shipped(latest, text)
            text = text.strip() or (f"Shipped {shipped}" if shipped else "")
            actions.record_decision(Store(), latest, text, day, shipped=shipped)
        elements.tell_next(f"The decision is {'taken back' if is_taken_back else 'recorded'}.")
        st.rerun()


def _as_choice(arm: str | None) -> str:
    return arm or "None"


def offer_to_decide(experiment: Experiment) -> None:
    is_due = experiment.verdict.action == "stop" and not experiment.is_answered
    with (
        st.popover(
            "Decision",
            icon=":material/gavel:",
            type="primary" if is_due else "secondary",
            key=f"decide:{len(experiment.record.entries(TeamDecision))}",
        ),
        st.container(width=380),
    ):
        _form(experiment)
