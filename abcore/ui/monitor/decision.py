"""Recording what the team decided, correcting it, and taking it back."""

import streamlit as st

from abcore.experiments import actions, saved
from abcore.experiments.experiment import Experiment
from abcore.store.history import TeamDecision
from abcore.store.record import MAX_TEXT
from abcore.store.repository import Store
from abcore.ui import parts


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
    with parts.explained():
        latest = saved.load(Store(), experiment.name)
        if is_taken_back:
            actions.take_back_decision(Store(), latest)
        else:
            if shipped == actions.arm_said_shipped(latest, said) and text.strip() not in (said, ""):
                shipped = None  # It came from the words that have now been corrected.
            shipped = shipped or actions.arm_said_shipped(latest, text)
            text = text.strip() or (f"Shipped {shipped}" if shipped else "")
            actions.record_decision(Store(), latest, text, day, shipped=shipped)
        parts.tell_next(f"The decision is {'taken back' if is_taken_back else 'recorded'}.")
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
