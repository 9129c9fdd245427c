"""Monitor's side panel. A draft follows its edits at once; a saved plan changes on the record."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from abcore.experiments.draft import begun_metrics
from abcore.experiments.replanning import change_plan
from abcore.messages import InputError, Message
from abcore.plans.plan import OPTIONS
from abcore.store.repository import Store
from abcore.ui import access, parts, session
from abcore.ui.forms import columns, kinds
from abcore.ui.forms import plan as plan_form
from abcore.ui.forms.attempt import Attempt
from abcore.ui.forms.faults import faults_of
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered
from abcore.ui.forms.tables import table_fields
from abcore.ui.subject import Subject
from abcore.views import markup
from abcore.views.options import as_title


def plan_panel(subject: Subject) -> None:
    if subject.saved and not access.may_edit():
        return
    with st.container():
        faults = _offer_to_record(subject) if subject.saved and subject.edits else {}
    with st.sidebar:
        st.subheader("Plan", anchor=False)
        if subject.draft:
            with st.container():
                attempt = Attempt.of(subject.draft)
            _fields(replace(attempt.form, key=f"panel:{subject.token}"), attempt.offered)
        else:
            _saved_fields(subject, faults)


def _fields(
    form: Form, offered: Offered, with_columns: Callable[[], Offered] | None = None
) -> None:
    plan_form.essentials(form, offered)
    names, lazy = (*columns.MAIN, *columns.FURTHER, "summary"), with_columns is not None
    # A draft's metric and columns are answered in New analysis, which is no reason to open them.
    if not form.value("summary"):
        with form.section("What is measured", kinds.DEFINING, lazy=lazy, unasked=False) as drawn:
            if drawn:
                kinds.defining_fields(form, with_columns() if with_columns else offered)
    plan_form.sections(form, offered, width=1, with_columns=with_columns)
    with form.section("Columns, periods and filters", names, lazy=lazy, unasked=False) as drawn:
        if drawn and (offered := with_columns() if with_columns else offered).tables:
            columns.main_fields(form, offered, 1)
            if form.value("summary"):
                columns.summary_fields(form, offered, 1)
            columns.further_fields(form, offered, 1)
            table_fields(form, offered, 1)
        elif drawn:
            st.caption("Its rows are not here, so how they were read cannot change.")


def _saved_fields(subject: Subject, faults: dict[str, Message]) -> None:
    analysis = subject.experiment.analysis
    form = Form(
        OPTIONS, f"panel:{subject.token}", subject.edits, analysis.plan.to_dict(), (), faults
    )
    offered = Offered(arms=analysis.arms, timeline=analysis.timeline)
    _fields(form, offered, partial(_with_columns, subject, offered))


def _with_columns(subject: Subject, offered: Offered) -> Offered:
    with parts.explained(), parts.progress() as progress:
        if subject.experiment.record.files:
            offered = replace(offered, tables=subject.experiment.tables(progress))
            return offered.of_table(
                subject.edits.get("table") or subject.experiment.plan.primary.table
            )
    return offered


def _offer_to_record(subject: Subject) -> dict[str, Message]:
    """Offer to apply the edits.

    Returns the last attempt's faults, which stand until the edits change.
    """
    edited = ", ".join(as_title(name) for name in subject.edits)
    reason = (
        f"The result below is still under the saved plan, without your edits to {edited}. A change "
        "after seeing data goes in the history, and is shown beside the verdict."
    )
    parts.html(markup.banner("Not applied yet", reason, "neutral", small=True))
    with st.container(horizontal=True):
        is_wanted = st.button("Change the plan", type="primary")
        st.button("Discard", on_click=subject.edits.clear)
    changes, memo = dict(subject.edits), session.current().memo
    if changes.get("metrics"):
        changes["metrics"] = begun_metrics(changes["metrics"])
    if is_wanted:
        try:
            with parts.progress() as progress:
                access.require_editing()
                change_plan(Store(), subject.experiment, changes, progress)
            subject.edits.clear()
            st.rerun()
        except InputError as error:
            memo.put("refused edits", repr(changes), error)
    refused: InputError | None = memo.peek("refused edits", repr(changes))
    if refused:
        parts.problem(refused.said)
    return faults_of(refused, subject.edits)
