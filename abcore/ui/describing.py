"""The fields in which a team names and describes an experiment."""

import streamlit as st

from abcore.experiments import actions
from abcore.store.record import MAX_NAME, MAX_TEXT, About
from abcore.store.repository import Store
from abcore.ui import access, parts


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
            with parts.explained():
                access.require_editing()
                name = actions.describe(Store(), about.name, typed.described())
                parts.tell_next("The changes are kept.")
                st.switch_page(parts.MONITOR, query_params={"experiment": name})
