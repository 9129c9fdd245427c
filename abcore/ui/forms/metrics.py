"""Guardrails and other metrics. One counts from its first filled field, so none is ever dropped."""

import copy
from typing import Any

import streamlit as st

from abcore.experiments.draft import begun_metrics
from abcore.messages import InputError, Message
from abcore.metrics.kind import MetricKind
from abcore.metrics.kinds import KINDS
from abcore.plans.limits import MAX_METRICS
from abcore.plans.metric import Metric
from abcore.plans.plan import Plan
from abcore.ui.forms import kinds
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered


class _Answers(dict[str, Any]):
    """One metric's answers. A change to them is a change to the whole list, in the outer form."""

    def __init__(self, outer: Form, listed: list[dict[str, Any]], place: int) -> None:
        super().__init__(listed[place])
        self._outer, self._listed, self._place = outer, listed, place

    def __setitem__(self, name: str, value: Any) -> None:
        self._listed[self._place][name] = value
        self._outer.answers["metrics"] = self._listed


def other_metrics(form: Form, offered: Offered, *, width: int) -> None:
    listed: list[dict[str, Any]] = copy.deepcopy(form.value("metrics") or [])
    for place, metric in enumerate(listed):
        prefix = f"metrics.{place}."
        faults = {
            name.removeprefix(prefix): said for name, said in form.faults.items() if prefix in name
        }
        key, answers = f"{form.key}:metric:{place}", _Answers(form, listed, place)
        own = Form(Metric.options(), key, answers, faults=faults | _gaps(metric))
        with st.container(border=True):
            _fields(own, offered, width)
            others = {"metrics": listed[:place] + listed[place + 1 :]}
            st.button(
                "Remove this metric",
                key=f"{key}:remove",
                on_click=form.answers.update,
                args=(others,),
                type="tertiary",
            )
    if len(listed) < MAX_METRICS and offered.tables:
        more = {"metrics": [*listed, {"role": "guardrail"}]}
        st.button(
            "Add a metric",
            key=f"{form.key}:add",
            icon=":material/add:",
            on_click=form.answers.update,
            args=(more,),
        )


def _gaps(metric: dict[str, Any]) -> dict[str, Message]:
    """What a metric that has been begun still lacks, by its field."""
    try:
        Plan.parse({"metrics": begun_metrics([metric])})
    except InputError as error:
        outcome = KINDS.get(str(metric.get("metric")), MetricKind).settings[0]
        field = {"no_margin": "margin", "measures_nothing": outcome}.get(error.said.code)
        return {field: error.said} if field else {}
    return {}


def _fields(form: Form, offered: Offered, width: int) -> None:
    with st.grid(width, min_column_width=170):
        form.show("role")
        kinds.defining_fields(form, offered, whose="Its")
        form.show("margin", label="Its margin of harm", hint="Such as 2%")
        form.show("name", label="Its name", hint="As its column")
        form.show("lower_is_better", label="Lower is better for it")
    with form.section("More", kinds.REFINEMENTS), st.grid(width, min_column_width=170):
        kinds.refinements(form, offered)
