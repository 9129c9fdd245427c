"""How often the plan would name a false winner on the analyst's own users, and how soon it would find a true one."""

import streamlit as st

from abcore.options.analysis import NO_COLUMN
from abcore.ui import parts
from abcore.ui.checking import run_check
from abcore.ui.intake import current_intake
from abcore.ui.subject import require_subject

HEADING = "Check on my data"
PURPOSE = (
    "Your users are split again at random, so that no arm is truly better, and every look is replayed. "
    "Each winner is then a false one. It works on a log without arms too."
)

parts.begin(edits=True)
intake = current_intake()
if intake and intake.answers.get("arm") == NO_COLUMN and not (st.session_state.get("open") or st.query_params):
    parts.title(f"{HEADING}: {intake.title}", PURPOSE)
    with parts.explained():
        run_check(intake.token, intake.options(), intake.reading)
else:
    subject = require_subject(HEADING, PURPOSE, parts.CHECK)
    parts.title(f"{HEADING}: {subject.title}", "Simulated data. " * subject.is_simulated + PURPOSE)
    run_check(subject.version, subject.analysis.options, subject.reading)
