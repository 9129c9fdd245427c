"""The buttons that settle a doubt, under the verdict that carries it."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from abcore.experiments.replanning import change_plan
from abcore.store.repository import Store
from abcore.ui import access, parts
from abcore.ui.monitor.new_data import offer_shrunk_source
from abcore.ui.subject import Subject
from abcore.views.options import offered_split


def offer_answers(subject: Subject) -> None:
    if not access.may_edit():
        if subject.saved and any(note.said.option for note in subject.saved.warnings):
            st.caption("This dashboard is view-only: the settings named here are its owner's.")
        return
    offer_shrunk_source(subject.experiment)
    for code, doubt in subject.experiment.analysis.doubts.items():
        for label, changes in doubt.answers.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                key = f"settle:{subject.token}:{code}:{label}"
                if st.button(label, key=key, icon=":material/check:"):
                    _apply(subject, changes)
                if "split" in changes:
                    parts.soft(offered_split(changes))


def _apply(subject: Subject, changes: Mapping[str, Any]) -> None:
    """A saved plan changes on the record. A draft takes it as one more edit."""
    with parts.explained(), parts.progress() as progress:
        access.require_editing()
        if subject.experiment.is_saved:
            change_plan(Store(), subject.experiment, changes, progress)
        else:
            subject.edits.update(changes)
        st.rerun()
