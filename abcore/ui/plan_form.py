"""The plan's fields, as New analysis and Monitor both show them."""

from collections.abc import Sequence
from typing import Any

import streamlit as st
import tomli_w

from abcore.analysis.study import pinned
from abcore.options import ExtraMetric, Options
from abcore.options.analysis import PRE_EXPOSURE, plan_settings
from abcore.options.declare import parse_document
from abcore.timeline import Timeline
from abcore.ui import parts
from abcore.ui.form import Form


def essentials(form: Form, arms: Sequence[str], timeline: Timeline) -> None:
    if len(arms) > 1:
        form.field("control", arms, hint="Choose")
    form.field("metric", hint="Automatic")
    if timeline.unit != "once":
        hint = f"Not stated: {timeline.default_horizon}"
        form.field("horizon", label=f"How long was this planned to run? ({timeline.noun}s)", hint=hint)
    form.field("margin", hint="Such as 2%")
    form.field("lower_is_better")


def method_fields(form: Form, arms: Sequence[str]) -> None:
    form.field("method")
    form.field("alpha")
    form.field("split", hint=",".join(f"{arm}=1" for arm in (arms if len(arms) > 1 else "AB"))[:40])
    form.field("min_looks")


def paper_fields(form: Form) -> None:
    for name in ("sigma_user", "sigma_noise"):
        form.field(name, hint="Estimated")
    form.field("range", hint="Such as 0,100")
    form.field("delta", hint="From alpha")


def refinements(form: Form, columns: Sequence[str]) -> None:
    """With no `columns` to offer, their names are typed."""
    form.field("denominator", columns, hint="None")
    form.field("covariate", [PRE_EXPOSURE, *columns] if columns else (), hint="None")
    form.field("cap", hint="Such as 99.9%")
    form.field("window", hint="None")
    form.field("complete_windows")
    if form.declared is Options:
        form.field("by", columns, hint="None")
        form.field("cohort", hint="Everyone")


def other_metrics(form: Form, columns: Sequence[str], *, width: int) -> None:
    """A metric joins the plan only once it is complete, so that half of one never blocks the rest."""
    listed: list[dict[str, Any]] = list(form.value("metrics") or [])
    for place, metric in enumerate(listed):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            parts.soft(f"{metric['name']} ({metric.get('role', 'info')})")
            rest = {"metrics": listed[:place] + listed[place + 1 :]}
            st.button(
                "Remove", key=f"{form.key}:remove:{place}", on_click=form.answers.update, args=(rest,), type="tertiary"
            )
    draft: dict[str, Any] = st.session_state.setdefault(f"{form.key}:new-metric", {"role": "guardrail"})
    new = Form(ExtraMetric, f"{form.key}:new", draft, {})
    with st.grid(width, min_column_width=170):
        new.field("name", label="Metric's name")
        new.field("role")
        new.field("value", columns, several=bool(columns), label="Its value")
        new.field("event", label="Its event", hint="COLUMN=LABEL")
        new.field("metric", label="Its kind", hint="Automatic")
        new.field("margin", label="Its margin of harm", hint="Such as 2%")
        new.field("lower_is_better", label="Lower is better for it")
        with st.popover("More"):
            refinements(new, columns)
    if st.button("Add this metric", key=f"{form.key}:add", icon=":material/add:"):
        with parts.explained():
            form.answers["metrics"] = Options.parse({"metrics": [*listed, draft]}).to_dict()["metrics"]
            draft.clear()
            draft["role"] = "guardrail"
            st.rerun()


def plan_toml(options: Options) -> str:
    return tomli_w.dumps(pinned(options).to_dict())


def plan_upload(form: Form) -> None:
    upload, key = (
        st.file_uploader("Plan file (TOML)", max_upload_size=1, key=f"{form.key}:plan-file"),
        f"{form.key}:plan-read",
    )
    if upload and st.session_state.get(key) != upload.file_id:
        with parts.explained():
            form.answers.update(Options.parse(plan_settings(parse_document(upload.getvalue(), upload.name))).to_dict())
            st.session_state[key] = upload.file_id
            st.rerun()
