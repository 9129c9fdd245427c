"""Monitor's side panel. An unsaved analysis follows its edits at once; a saved plan changes only on the record."""

from typing import Any

import streamlit as st

from abcore.errors import InputError
from abcore.options import Options
from abcore.store import actions
from abcore.store.experiment import Experiment
from abcore.store.repository import Store
from abcore.ui import access, parts, plan_form
from abcore.ui.form import Form
from abcore.ui.subject import Draft, Subject


def apply_edits(draft: Draft) -> InputError | None:
    """Edits that cannot be applied stay in the form, to be mended."""
    if not draft.changes:
        return None
    try:
        with parts.progress() as progress:
            draft.study = draft.study.changed(progress, **draft.changes)
    except InputError as error:
        return error
    if "denominator" in draft.changes:
        draft.answers.pop("metric", None)
    draft.answers.update(draft.changes)
    draft.changes.clear()
    return None


def plan_panel(subject: Subject) -> None:
    source, analysis = subject.source, subject.analysis
    if isinstance(source, Experiment) and not access.may_edit():
        return
    answers: dict[str, Any] = (
        source.changes if isinstance(source, Draft) else st.session_state.setdefault(f"edits:{subject.token}", {})
    )
    columns = (
        list(dict.fromkeys(c for t in source.study.opened.tables for c in t.columns))
        if isinstance(source, Draft)
        else []
    )
    form = Form(Options, f"plan:{subject.token}", answers, analysis.options.to_dict())
    with st.sidebar:
        st.subheader("Plan", anchor=False)
        with st.container():
            if isinstance(source, Experiment) and answers:
                _offer_to_record(source, answers)
        plan_form.essentials(form, analysis.arms, analysis.timeline)
        with st.expander("Method and alpha"):
            plan_form.method_fields(form, analysis.arms)
            plan_form.paper_fields(form)
        with st.expander("Ratio, covariate, cap, window, segments"):
            plan_form.refinements(form, columns)
        with st.expander("Guardrails and other metrics"):
            plan_form.other_metrics(form, columns, width=1)


def _offer_to_record(experiment: Experiment, answers: dict[str, Any]) -> None:
    st.caption("Not applied yet. A change after seeing data goes in the history, and is shown beside the verdict.")
    with st.container(horizontal=True):
        is_wanted = st.button("Change the plan", type="primary")
        st.button("Discard", on_click=answers.clear)
    if is_wanted:
        with parts.explained(), parts.progress() as progress:
            access.require_editing()
            actions.change_plan(Store(), experiment, answers, progress)
            answers.clear()
            st.rerun()
