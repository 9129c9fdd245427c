"""How often the plan would name a false winner on the analyst's own users, and its power."""

import streamlit as st

from abcore.ui import parts, session
from abcore.ui.checking import run_check
from abcore.ui.subject import require_subject, title_for

HEADING = "Check on my data"
PURPOSE = (
    "Your users are split again at random, so that no arm is truly better, and every look is "
    "replayed. Each winner is then a false one. It works on a log without arms too."
)

parts.begin(edits=True)
visitor = session.current()
if visitor.intake and visitor.intake.has_no_arms and not (visitor.subject or st.query_params):
    parts.title(f"{HEADING}: {visitor.intake.draft.name}", PURPOSE)
    with parts.explained():
        run_check(visitor.intake.experiment())
else:
    experiment = require_subject(HEADING, PURPOSE, parts.CHECK).experiment
    title_for(experiment, HEADING, PURPOSE)
    run_check(experiment)
