"""Metrics as a list of named cards, each with a sentence that says what it measures.

A further metric counts from its first filled field, so none is ever dropped.
"""

import copy
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms import metrics
from abcore.app.ui.forms.conditions import condition_field
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.config.metric import Metric
from abcore.config.plan import AnyPlan, Plan, as_primary
from abcore.core.limits import MAX_METRICS
from abcore.core.messages import InputError, Message
from abcore.experiments.draft import begun_metrics, metric_so_far
from abcore.ingest.picking import preview_of_metric
from abcore.ingest.sources.table import Table
from abcore.metrics.kind import MetricKind
from abcore.metrics.registry import KINDS
from abcore.report import markup
from abcore.report.definitions import definition_of, measure_of, preview_in_words

_EDIT = "Edit"
_ROLES = {"primary": "Primary", "guardrail": "Guardrail", "info": "For information"}
_OF_THE_EXPERIMENT = ("role", "goal", "exclude_users")
"""These stay where they are when another metric becomes the primary one."""


class _Answers(dict[str, Any]):
    """One metric's answers. A change to them is a change to the whole list, in the outer form."""

    def __init__(self, outer: Form, listed: list[dict[str, Any]], place: int) -> None:
        super().__init__(listed[place])
        self._outer, self._listed, self._place = outer, listed, place

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self._listed[self._place][name] = value
        self._outer.answers["metrics"] = self._listed


def _primary_answers(form: Form) -> dict[str, Any]:
    """Give the primary metric's settings under the names that a further one has."""
    names = {name: name for name in Metric.options() if name != "role"} | {"name": "metric_name"}
    return {own: value for own, name in names.items() if (value := form.value(name)) is not None}


def primary_card(form: Form, offered: Offered, *, width: int) -> None:
    with st.container(border=True):
        _summary(form.key, _primary_answers(form), "primary", offered)
        metrics.defining_fields(form, offered, width)


def further_cards(form: Form, offered: Offered, *, width: int) -> None:
    listed: list[dict[str, Any]] = copy.deepcopy(form.value("metrics") or [])
    for place, answers in enumerate(listed):
        prefix = f"metrics.{place}."
        faults = {
            name.removeprefix(prefix): said for name, said in form.faults.items() if prefix in name
        }
        key = f"{form.key}:metric:{place}"
        own = Form(
            Metric.options(), key, _Answers(form, listed, place), faults=faults | _gaps(answers)
        )
        with st.container(border=True, gap="xsmall"):
            _summary(key, answers, answers.get("role") or "info", offered)
            is_new = not begun_metrics([answers])
            with own.section(
                _EDIT, Metric.options(), lazy=True, unasked=False, opens=is_new
            ) as drawn:
                if drawn:
                    _fields(own, offered, width)
                    _actions(form, key, listed, place)
    if len(listed) < MAX_METRICS and offered.tables:
        more = {"metrics": [*listed, {"role": "guardrail"}]}
        st.button(
            "Add a metric",
            key=f"{form.key}:add",
            icon=":material/add:",
            on_click=form.answers.update,
            args=(more,),
        )


def _summary(key: str, answers: Mapping[str, Any], role: str, offered: Offered) -> None:
    """Show a metric's name, its sentence, and what it finds in the rows."""
    metric, period = metric_so_far(answers), offered.timeline.noun if offered.timeline else "day"
    role = _ROLES[role] + (f", margin {answers['margin']}" if answers.get("margin") else "")
    if not metric:
        elements.html(
            markup.metric_card(
                answers.get("name") or "A new metric", role, "Choose what it measures.", ""
            )
        )
        return
    name, found = metric.name or measure_of(metric, period), ""
    tables = offered.only(metric.table).tables
    if tables and (metric.table or len(offered.event_tables) < 2) and not metric.funnel:
        work = partial(_preview, tables[0], metric, offered.plan)
        inputs = (id(tables[0]), metric.value, metric.chosen_rows, metric.kind, offered.plan.data)
        found = session.remembered(f"preview:{key}", inputs, work)
    elements.html(markup.metric_card(name, role, definition_of(metric, period), found))


def _preview(table: Table, metric: Metric, plan: AnyPlan) -> str:
    """What is wrong with a metric is said at its field, so its card then has no preview."""
    with suppress(InputError):
        found = preview_of_metric(table, metric, plan)
        return preview_in_words(
            found, "have a value" if metric.value else "match", names_table=False
        )
    return ""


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
    with st.grid(width, min_column_width=200):
        form.show("name", label="Its name", hint="What it measures")
        form.show("role")
        form.show("margin", label="Its margin of harm", hint="Such as 2%")
        form.show("lower_is_better", label="Lower is better for it")
    metrics.defining_fields(form, offered, width, whose="Its")
    with form.section("More", (*metrics.REFINEMENTS, "exclude_users")):
        metrics.refinements(form, offered, width)
        condition_field(form, "exclude_users", offered, label="Users to leave out of this metric")


def _actions(form: Form, key: str, listed: list[dict[str, Any]], place: int) -> None:
    others = listed[:place] + listed[place + 1 :]

    def remove() -> None:
        form.answers["metrics"] = others
        session.set_widget(f"{key}:section:{_EDIT}", False)

    def make_primary() -> None:
        old, new = _primary_answers(form), listed[place]
        own = {name: new.get(name) for name in Metric.options() if name not in _OF_THE_EXPERIMENT}
        left_out = [*(old.get("exclude_users") or []), *(new.get("exclude_users") or [])]
        demoted = {name: value for name, value in old.items() if name not in _OF_THE_EXPERIMENT}
        remove()
        form.answers.update(as_primary(own), exclude_users=left_out or None)
        form.answers["metrics"] = [demoted | {"role": "info"}, *others]

    with st.container(horizontal=True):
        if metric_so_far(listed[place]):
            st.button(
                "Make it the primary metric", f"{key}:lead", on_click=make_primary, type="tertiary"
            )
        st.button("Remove this metric", f"{key}:remove", on_click=remove, type="tertiary")
