"""Guardrails and other metrics. One counts from its first filled field, so none is ever dropped."""

import copy
from typing import Any

import streamlit as st

from abcore.experiments.draft import begun_metrics
from abcore.messages import InputError, Message
from abcore.plans.limits import MAX_METRICS
from abcore.plans.metric import PRE_EXPOSURE, Metric
from abcore.plans.plan import Plan
from abcore.plans.values import NO_COLUMN
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered

REFINEMENTS = ("denominator", "denominator_table", "covariate", "cap", "window", "complete_windows")


class _Answers(dict[str, Any]):
    """One metric's. A change to it is a change to the whole list, in the outer form's answers."""

    def __init__(self, outer: Form, listed: list[dict[str, Any]], place: int) -> None:
        super().__init__(listed[place])
        self._outer, self._listed, self._place = outer, listed, place

    def __setitem__(self, name: str, value: Any) -> None:
        self._listed[self._place][name] = value
        self._outer.answers["metrics"] = self._listed


def refinements(form: Form, offered: Offered) -> None:
    if offered.tables:
        if len(offered.event_tables) > 1:
            form.show("denominator_table", offered.event_tables, hint="The same")
        own = offered.of_table(form.value("denominator_table") or form.value("table"))
        hint = "Count its rows" if form.value("denominator_table") else "None"
        form.show("denominator", [*own.event_columns, *own.events], hint=hint)
        form.show("covariate", [PRE_EXPOSURE, *offered.columns], hint="None")
    form.show("cap", hint="Such as 99.9%")
    form.show("window", hint="None")
    form.show("complete_windows")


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
        field = {"no_margin": "margin", "measures_nothing": "value"}.get(error.said.code)
        return {field: error.said} if field else {}
    return {}


def _fields(form: Form, offered: Offered, width: int) -> None:
    with st.grid(width, min_column_width=170):
        form.show("role")
        if offered.event_tables:
            form.show("table", offered.event_tables, label="Its table", hint="Choose")
        own = offered.of_table(form.value("table"))
        form.show("value", [*own.event_columns, NO_COLUMN], several=True, label="Its value")
        form.show("event", own.events or [""], label="Its event", hint="Every row")
        form.show("margin", label="Its margin of harm", hint="Such as 2%")
        form.show("name", label="Its name", hint="As its column")
        form.show("metric", label="Its kind", hint="Automatic")
        form.show("lower_is_better", label="Lower is better for it")
    with form.section("More", REFINEMENTS), st.grid(width, min_column_width=170):
        refinements(form, offered)
