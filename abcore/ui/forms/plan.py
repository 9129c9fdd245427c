"""The plan's fields, as New analysis and Monitor both show them."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from abcore.base.timeline import Timeline
from abcore.plans.documents import parse_document, plan_settings
from abcore.plans.metric import PRE_EXPOSURE, Metric
from abcore.plans.plan import Plan
from abcore.plans.values import NO_COLUMN
from abcore.ui import parts, session
from abcore.ui.forms.form import Form
from abcore.views.options import HORIZON_QUESTION


def essentials(form: Form, arms: Sequence[str], timeline: Timeline) -> None:
    if len(arms) > 1:
        form.show("control", arms, hint="Choose")
    form.show("metric", hint="Automatic")
    if not timeline.is_single_look:
        hint = f"Not stated: {timeline.default_horizon}"
        form.show("horizon", label=f"{HORIZON_QUESTION} ({timeline.noun}s)", hint=hint)
    form.show("margin", hint="Such as 2%")
    form.show("lower_is_better")


def assignment_fields(form: Form, arms: Sequence[str], timeline: Timeline) -> None:
    """How the arms' shares were planned, and what follows for the comparison."""
    even_split = ",".join(f"{arm}=1" for arm in (arms if len(arms) > 1 else "AB"))
    form.show("split", hint=even_split[:40])
    if not timeline.is_single_look:
        moment = timeline.label(timeline.count // 2 + 1)
        form.show("split_from", hint=f"One a line, such as\n{moment}:{even_split[:40]}")
        form.show("stratify")
    form.show("all_users_listed")


def unit_fields(form: Form, columns: Sequence[str]) -> None:
    """What was randomised. With no `columns` to offer, the name is typed."""
    form.show("cluster", [*columns, NO_COLUMN] if columns else (), hint="The user")
    form.show("two_arm_users", hint="Automatic")


def method_fields(form: Form) -> None:
    form.show("method")
    form.show("alpha")
    form.show("min_looks")
    form.show("sigma_user", hint="Estimated")
    form.show("sigma_noise", hint="Estimated")
    form.show("range", hint="Such as 0,100")
    form.show("delta", hint="From alpha")


def refinements(form: Form, columns: Sequence[str]) -> None:
    """With no `columns` to offer, their names are typed."""
    _metric_refinements(form, columns)
    form.show("by", columns, hint="None")
    form.show("cohort", hint="Everyone")


def _metric_refinements(form: Form, columns: Sequence[str]) -> None:
    form.show("denominator", columns, hint="None")
    form.show("covariate", [PRE_EXPOSURE, *columns] if columns else (), hint="None")
    form.show("cap", hint="Such as 99.9% or -100,500")
    form.show("window", hint="None")
    form.show("complete_windows")


def other_metrics(form: Form, columns: Sequence[str], *, width: int) -> None:
    """A metric joins the plan only once it is complete, so half of one never blocks the rest."""
    listed: list[dict[str, Any]] = list(form.value("metrics") or [])
    for place, metric in enumerate(listed):
        others = {"metrics": listed[:place] + listed[place + 1 :]}
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            parts.soft(f"{metric['name']} ({metric.get('role', 'info')})")
            key = f"{form.key}:remove:{place}"
            st.button(
                "Remove", key=key, on_click=form.answers.update, args=(others,), type="tertiary"
            )

    new: dict[str, Any] = session.kept(f"{form.key}:new-metric", {"role": "guardrail"})
    with st.grid(width, min_column_width=170):
        _metric_fields(Form(Metric.options(), f"{form.key}:new", new), columns)
    if st.button("Add this metric", key=f"{form.key}:add", icon=":material/add:"):
        with parts.explained():
            form.answers["metrics"] = Plan.parse({"metrics": [*listed, new]}).to_dict()["metrics"]
            new.clear()
            new["role"] = "guardrail"
            st.rerun()


def _metric_fields(form: Form, columns: Sequence[str]) -> None:
    form.show("name", label="Metric's name")
    form.show("role")
    form.show("value", columns, several=bool(columns), label="Its value")
    form.show("event", label="Its event", hint="COLUMN=LABEL")
    form.show("metric", label="Its kind", hint="Automatic")
    form.show("margin", label="Its margin of harm", hint="Such as 2%")
    form.show("lower_is_better", label="Lower is better for it")
    with st.popover("More"):
        _metric_refinements(form, columns)


def plan_upload(form: Form) -> None:
    upload = st.file_uploader("Plan file (TOML)", max_upload_size=1, key=f"{form.key}:plan-file")
    applied: set[str] = session.kept(f"{form.key}:plans-applied", set())
    if upload and upload.file_id not in applied:
        with parts.explained():
            settings = plan_settings(parse_document(upload.getvalue(), upload.name))
            form.answers.update(Plan.parse(settings).to_dict())
            applied.add(upload.file_id)
            st.rerun()
