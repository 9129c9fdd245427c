"""Monitor's side panel. A draft follows its edits at once; a saved plan changes on the record."""

import streamlit as st

from abcore.experiments import actions
from abcore.messages import InputError
from abcore.plans.plan import OPTIONS
from abcore.store.repository import Store
from abcore.ui import access, parts
from abcore.ui.forms import plan as plan_form
from abcore.ui.forms.columns import all_columns
from abcore.ui.forms.form import Form
from abcore.ui.subject import Subject


def apply_edits(subject: Subject) -> InputError | None:
    """To a draft. Edits that cannot be applied stay in the form, to be mended."""
    edits = subject.edits
    if subject.experiment.is_saved or not edits:
        return None
    try:
        with parts.progress() as progress:
            subject.experiment = subject.experiment.changed(**edits).prepared(progress)
    except InputError as error:
        return error
    if "denominator" in edits:
        subject.answers.pop("metric", None)
    subject.answers.update(edits)
    edits.clear()
    return None


def plan_panel(subject: Subject) -> None:
    experiment, analysis = subject.experiment, subject.experiment.analysis
    if experiment.is_saved and not access.may_edit():
        return
    columns = []  # A saved experiment's data are not opened just to list them.
    if not experiment.is_saved:
        columns = all_columns(experiment.tables())
    form = Form(OPTIONS, f"plan:{subject.token}", subject.edits, analysis.plan.to_dict())
    with st.sidebar:
        st.subheader("Plan", anchor=False)
        with st.container():
            if experiment.is_saved and subject.edits:
                _offer_to_record(subject)
        plan_form.essentials(form, analysis.arms, analysis.timeline)
        with st.expander("Split, ramp and clusters"):
            plan_form.assignment_fields(form, analysis.arms, analysis.timeline)
            plan_form.unit_fields(form, columns)
        with st.expander("Method and alpha"):
            plan_form.method_fields(form)
        with st.expander("Ratio, covariate, cap, window, segments"):
            plan_form.refinements(form, columns)
        with st.expander("Guardrails and other metrics"):
            plan_form.other_metrics(form, columns, width=1)


def _offer_to_record(subject: Subject) -> None:
    st.caption(
        "Not applied yet. A change after seeing data goes in the history, and is shown beside the "
        "verdict."
    )
    with st.container(horizontal=True):
        is_wanted = st.button("Change the plan", type="primary")
        st.button("Discard", on_click=subject.edits.clear)
    if is_wanted:
        with parts.explained(), parts.progress() as progress:
            access.require_editing()
            actions.change_plan(Store(), subject.experiment, subject.edits, progress)
            subject.edits.clear()
            st.rerun()
