"""The plan's fields, as New analysis and Monitor both show them."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from abcore.base.figures import level
from abcore.experiments.board import load_board
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.messages import Message, refusal
from abcore.messages.errors import EXPLAINED, explanation
from abcore.plans.documents import merged_settings, parse_document
from abcore.plans.plan import Plan
from abcore.store.repository import Store
from abcore.ui import access, parts, session
from abcore.ui.forms import kinds, metrics, shares
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered
from abcore.views.board import typical_lift
from abcore.views.options import HORIZON_QUESTION, KIND_OF_METRIC

_SPLIT = ("split", "control_share", "split_from", "stratify", "all_users_listed")
_METHOD = (
    *("method", "alpha", "min_looks", "typical_lift"),
    *("sigma_user", "sigma_noise", "range", "delta"),
)
_REFINEMENTS = (*kinds.REFINEMENTS, "by", "cohort")


def essentials(form: Form, offered: Offered) -> None:
    if len(offered.arms) > 1 or form.value("control"):
        form.show("control", offered.arms or [form.value("control")], hint="Choose")
    if form.value("summary"):
        form.show("metric", label=KIND_OF_METRIC, hint="Automatic")
    if offered.has_time or form.answers.get("horizon"):
        timeline = offered.timeline
        label = HORIZON_QUESTION + (f" ({timeline.noun}s)" if timeline else "")
        hint = f"Not stated: {timeline.default_horizon}" if timeline else "Not stated"
        form.show("horizon", label=label, hint=hint)
    form.show("margin", hint="Such as 2%")
    if offered.has_time or form.value("futility"):
        form.show("futility", label="Give up below (chance of a winner)", hint="Such as 1%")
    form.show("metric_name", hint="As its column")
    form.show("lower_is_better")


def sections(
    form: Form, offered: Offered, *, width: int, with_columns: Callable[[], Offered] | None = None
) -> None:
    """`with_columns` opens a saved experiment's data, which waits until a section needs them."""
    lazy = with_columns is not None
    with form.section("Planned split and ramp", _SPLIT):
        shares.split_fields(form, offered)
        with st.grid(width, min_column_width=170):
            if form.value("control_share"):
                form.show("control_share")
            form.show("stratify")
            form.show("all_users_listed")
    with form.section("Method and alpha", _METHOD):
        with st.grid(width, min_column_width=170):
            _method_fields(form)
        if form.is_open("Method and alpha"):
            _offer_typical_lift(form)
    with form.section(
        "Trigger, covariates, cap, window and segments", _REFINEMENTS, lazy=lazy
    ) as drawn:
        if drawn:
            _refinements(form, with_columns() if with_columns else offered, width)
    with form.section("Guardrails and other metrics", ["metrics"], lazy=lazy) as drawn:
        if drawn:
            metrics.other_metrics(form, with_columns() if with_columns else offered, width=width)


def _method_fields(form: Form) -> None:
    form.show("method")
    form.show("alpha")
    form.show("min_looks")
    form.show("typical_lift", hint="From the plan")
    form.show("sigma_user", hint="Estimated")
    form.show("sigma_noise", hint="Estimated")
    form.show("range", hint="Such as 0,100")
    form.show("delta", hint="From alpha")


def _offer_typical_lift(form: Form) -> None:
    with parts.explained(), parts.progress() as progress:
        fitted = typical_lift(load_board(Store(), progress).cards)
        if fitted and form.value("typical_lift") not in (fitted, level(fitted)):
            st.button(
                f"Use {level(fitted)}, the typical lift of your finished experiments",
                key=f"{form.key}:typical",
                on_click=form.answers.update,
                args=[{"typical_lift": level(fitted)}],
            )


def _refinements(form: Form, offered: Offered, width: int) -> None:
    with st.grid(width, min_column_width=170):
        kinds.refinements(form, offered)
        if offered.tables:
            form.show("by", offered.columns, several=True)
        form.show("cohort", hint="Everyone")


def plan_upload(draft: Draft) -> None:
    with st.expander("Fill in from a plan file"):
        key = f"{draft.record.id}:plan-file"
        upload = st.file_uploader("Plan file", max_upload_size=1, key=key)
        applied: set[str] = session.kept(f"{key}:applied", set())
        faults: dict[str, Message] = session.kept(f"{key}:faults", {})
        if upload and upload.file_id not in applied:
            applied.add(upload.file_id)
            try:
                with st.spinner("Reading its tables"):
                    _take_plan(draft, parse_document(upload.getvalue(), upload.name))
            except EXPLAINED as error:
                faults[upload.file_id] = explanation(error)
            st.rerun()
        if upload and (fault := faults.get(upload.file_id)):
            parts.problem(fault)


def _take_plan(draft: Draft, document: dict[str, Any]) -> None:
    """An upload has no folder, so its paths start from the one that abcore was started in."""
    may_query = not access.is_shared()
    if "include" in document and not may_query:
        raise refusal("no_sql_when_shared")
    settings = Plan.parse(merged_settings(document, {})).to_dict()
    tables = settings.pop("tables", None)
    if tables:
        DraftTables(draft, may_query).require_allowed(tables)
    draft.answers.update(settings)
    if tables:
        DraftTables(draft, may_query).take_plan(tables)
