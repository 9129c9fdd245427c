"""Monitor's side panel. A draft follows its edits at once; a saved plan changes on the record."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from abcore.app.ui import access, elements, session
from abcore.app.ui.forms import columns, metric_cards, metrics
from abcore.app.ui.forms import plan as plan_form
from abcore.app.ui.forms.form import Form, faults_of
from abcore.app.ui.forms.offered import Attempt, Offered
from abcore.app.ui.forms.tables import table_fields
from abcore.app.ui.open_experiment import OpenExperiment
from abcore.config.plan import OPTIONS
from abcore.core.messages import InputError, Message
from abcore.experiments.draft import begun_metrics
from abcore.experiments.replanning import change_plan
from abcore.experiments.store.repository import Store
from abcore.report import markup
from abcore.report.options import as_title


def plan_panel(opened: OpenExperiment) -> None:
    if opened.saved and not access.may_edit():
        return
    with st.container():
        faults = _offer_to_record(opened) if opened.saved and opened.edits else {}
    with st.sidebar:
        st.subheader("Plan", anchor=False)
        if opened.draft:
            with st.container():
                attempt = Attempt.of(opened.draft)
            _fields(replace(attempt.form, key=f"panel:{opened.token}"), attempt.offered)
        else:
            _saved_fields(opened, faults)


def _fields(
    form: Form, offered: Offered, with_columns: Callable[[], Offered] | None = None
) -> None:
    plan_form.essentials(form, offered)
    names, lazy = (*columns.MAIN, *columns.FURTHER, "summary"), with_columns is not None
    # A draft's metric and columns are answered in New analysis, which is no reason to open them.
    if not form.value("summary"):
        with form.section("What is measured", metrics.DEFINING, lazy=lazy, unasked=False) as drawn:
            if drawn:
                metrics.defining_fields(form, with_columns() if with_columns else offered, 1)
    plan_form.sections(form, offered, width=1, with_columns=with_columns)
    with form.section("Guardrails and other metrics", ["metrics"], lazy=lazy) as drawn:
        if drawn:
            metric_cards.further_cards(form, with_columns() if with_columns else offered, width=1)
    with form.section("Columns, periods and filters", names, lazy=lazy, unasked=False) as drawn:
        if drawn and (offered := with_columns() if with_columns else offered).tables:
            columns.main_fields(form, offered, 1)
            if form.value("summary"):
                columns.summary_fields(form, offered, 1)
            columns.further_fields(form, offered, 1)
            table_fields(form, offered, 1)
        elif drawn:
            st.caption("Its rows are not here, so how they were read cannot change.")


def _saved_fields(opened: OpenExperiment, faults: dict[str, Message]) -> None:
    analysis = opened.experiment.analysis
    form = Form(OPTIONS, f"panel:{opened.token}", opened.edits, analysis.plan.to_dict(), (), faults)
    offered = Offered(arms=analysis.arms, timeline=analysis.timeline, plan=analysis.plan)
    _fields(form, offered, partial(_with_columns, opened, offered))


def _with_columns(opened: OpenExperiment, offered: Offered) -> Offered:
    with elements.explained(), elements.progress() as progress:
        if opened.experiment.record.files:
            offered = replace(offered, tables=opened.experiment.tables(progress))
            return offered.of_table(
                opened.edits.get("table") or opened.experiment.plan.primary.table
            )
    return offered


def _offer_to_record(opened: OpenExperiment) -> dict[str, Message]:
    """Offer to apply the edits.

    Returns the last attempt's faults, which stand until the edits change.
    """
    edited = ", ".join(as_title(name) for name in opened.edits)
    reason = (
        f"The result below is still under the saved plan, without your edits to {edited}. A change "
        "after seeing data goes in the history, and is shown beside the verdict."
    )
    elements.html(markup.banner("Not applied yet", reason, "neutral", small=True))
    with st.container(horizontal=True):
        is_wanted = st.button("Change the plan", type="primary")
        st.button("Discard", on_click=opened.edits.clear)
    changes, memo = dict(opened.edits), session.current().memo
    if changes.get("metrics"):
        changes["metrics"] = begun_metrics(changes["metrics"])
    if is_wanted:
        try:
            with elements.progress() as progress:
                access.require_editing()
                change_plan(Store(), opened.experiment, changes, progress)
            opened.edits.clear()
            st.rerun()
        except InputError as error:
            memo.put("refused edits", repr(changes), error)
    refused: InputError | None = memo.peek("refused edits", repr(changes))
    if refused:
        elements.problem(refused.said)
    return faults_of(refused, opened.edits)
