"""The fields of a metric, which follow its kind, and the list of guardrails and other metrics."""

import copy
from contextlib import suppress
from typing import Any

import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.config import notation
from abcore.config.metric import PRE_EXPERIMENT, PRE_EXPOSURE, Metric
from abcore.config.notation import FunnelSteps
from abcore.config.plan import Plan
from abcore.config.values import NO_COLUMN
from abcore.core.limits import MAX_METRICS
from abcore.core.messages import InputError, Message, say
from abcore.experiments.draft import begun_metrics
from abcore.metrics.kind import MetricKind
from abcore.metrics.registry import KINDS
from abcore.report.options import KIND_OF_METRIC

# Building one metric: its kind in plain words, and then only the fields of that kind.

_FAMILIES = ("A rate", "An amount per user")
"""The commonest come first."""
_COME_WITH = {"denominator_table": "denominator", "trigger_table": "trigger"}

"""A kind takes each of these options if it takes the one beside it."""
_OF_SOME_KINDS = {name for kind in KINDS.values() for name in kind.settings}
_ABOUT = "What is compared between the arms. Each kind has its own fields."
DEFINING = (
    *("metric", "table", "value", "event", "funnel"),
    *("denominator", "denominator_table", "quantile", "quantile_of"),
)
_TYPED_REFINEMENTS = {
    "cap": "Such as 99.9%",
    "delay": "None",
    "window": "Such as 24h",
}
"""Each of these fields has a hint, which is shown while it is empty."""
REFINEMENTS = ("trigger", "trigger_table", "covariate", *_TYPED_REFINEMENTS, "complete_windows")


def kind_in(form: Form) -> MetricKind | None:
    """Give the kind that was chosen or found, or that another answer implies.

    It is None while unknown.
    """
    if chosen := KINDS.get(str(form.value("metric"))):
        return chosen
    given = [name for name in DEFINING if form.value(name) and not _takes(None, name)]
    fitting = (kind for kind in KINDS.values() for name in given if _takes(kind, name))
    return next(fitting, None)


def _takes(kind: MetricKind | None, name: str) -> bool:
    return _COME_WITH.get(name, name) in (kind or MetricKind).settings


def defining_fields(form: Form, offered: Offered, *, whose: str = "") -> None:
    """The kind, and what a metric of that kind cannot do without. `whose` starts the labels."""

    def label(name: str) -> str:
        title = form.options[name].title
        return f"{whose} {title.lower()}" if whose else title

    kind = kind_in(form)
    _kind_fields(form, kind, f"{whose} kind" if whose else KIND_OF_METRIC)
    if offered.event_tables:
        form.show("table", offered.event_tables, label=label("table"), hint="Choose")
    own = offered.of_table(form.value("table"))
    if _takes(kind, "value") or form.value("value") not in (None, [NO_COLUMN]):
        hint = "Count the events" if form.value("event") else "Choose" if whose else "To be guessed"
        columns = [*own.event_columns, NO_COLUMN]
        form.show("value", columns, several=True, label=label("value"), hint=hint)
    if _takes(kind, "event") or form.value("event"):
        form.show("event", own.events or [""], label=label("event"), hint="Every row")
    if _takes(kind, "funnel") or form.value("funnel"):
        _funnel_fields(form, own)
    if _takes(kind, "denominator") or form.value("denominator"):
        _denominator_fields(form, offered)
    if _takes(kind, "quantile") or form.value("quantile"):
        form.show("quantile", hint="Such as 95%")
        form.show("quantile_of")
    for name in (name for name in ("delay", "window") if _is_defining(kind, name)):
        form.show(name, hint="Such as 7d")


def _is_defining(kind: MetricKind | None, name: str) -> bool:
    return bool(kind and name in dict(kind.starts_with))


def refinements(form: Form, offered: Offered) -> None:
    """What a metric may have besides. A field that holds something is always shown."""
    kind = kind_in(form)
    shown = [name for name in REFINEMENTS if _takes(kind, name) or form.value(name)]
    if "trigger" in shown and offered.tables:
        if len(offered.event_tables) > 1:
            form.show("trigger_table", offered.event_tables, hint="The same")
        own = offered.of_table(form.value("trigger_table") or form.value("table"))
        form.show("trigger", own.events or [""], hint="All users count")
    if "covariate" in shown and offered.tables:
        form.show(
            "covariate", [PRE_EXPERIMENT, PRE_EXPOSURE, NO_COLUMN, *offered.columns], several=True
        )
    for name, hint in _TYPED_REFINEMENTS.items():
        if name in shown and not _is_defining(kind, name):
            form.show(name, hint=hint)
    if "complete_windows" in shown and not _is_defining(kind, "window"):
        form.show("complete_windows")


def _kind_fields(form: Form, kind: MetricKind | None, label: str) -> None:
    families = list(dict.fromkeys([*_FAMILIES, *(each.family for each in KINDS.values())]))
    key = f"{form.key}:family"

    def chosen() -> None:
        family = session.widget(key)
        _switch(form, kind, next((each for each in KINDS.values() if each.family == family), None))

    session.set_widget(key, kind and kind.family)
    members = [each.name for each in KINDS.values() if kind and each.family == kind.family]
    with st.container(gap="xsmall", key=f"field-kind-{form.key}"):
        st.selectbox(
            label + (" :gray[(guessed)]" if form.is_guess("metric") else ""),
            families,
            index=None,
            placeholder="Automatic",
            key=key,
            on_change=chosen,
            help=_ABOUT,
        )
        if len(members) < 2 and (fault := form.fault("metric")):
            elements.field_problem(fault)
    if len(members) > 1:
        form.show("metric", members, label="Which amount", hint="Automatic")


def _switch(form: Form, old: MetricKind | None, new: MetricKind | None) -> None:
    """What the new kind has no field for is cleared, and so is what the old one filled in."""
    filled = {name for name, value in (old.starts_with if old else ()) if form.value(name) == value}
    if old and _is_defining(old, "window"):
        filled |= {"delay", "window", "complete_windows"}
    for name in (name for name in (*_OF_SOME_KINDS, *_COME_WITH) if form.value(name)):
        if name in filled or not _takes(new, name):
            form.answers[name] = None
    for name, value in new.starts_with if new else ():
        form.answers[name] = value
    if new and _is_defining(new, "value"):
        form.answers["event"] = None
    form.answers["metric"] = new and new.name


def _denominator_fields(form: Form, offered: Offered) -> None:
    if len(offered.event_tables) > 1:
        form.show("denominator_table", offered.event_tables, hint="The same")
    own = offered.of_table(form.value("denominator_table") or form.value("table"))
    hint = "Count its rows" if form.value("denominator_table") else "Choose"
    form.show("denominator", [*own.event_columns, *own.events], hint=hint)


def _funnel_fields(form: Form, offered: Offered) -> None:
    """A column, and its labels in the order in which they are picked."""
    by_column = offered.labels
    steps = FunnelSteps(next(iter(by_column), ""), ())
    with suppress(ValueError):
        steps = notation.steps_as_typed(form.value("funnel"))
    column_key, steps_key = f"{form.key}:funnel-column", f"{form.key}:funnel-steps"

    def changed(is_new_column: bool) -> None:
        labels = () if is_new_column else tuple(session.widget(steps_key))
        form.answers["funnel"] = str(FunnelSteps(session.widget(column_key), labels))

    session.set_widget(column_key, steps.column)
    session.set_widget(steps_key, list(steps.labels))
    columns = list(dict.fromkeys([*by_column, steps.column]))
    st.selectbox("Column of steps", columns, key=column_key, on_change=changed, args=[True])
    with st.container(gap="xsmall", key=f"field-funnel-{form.key}"):
        st.multiselect(
            f"{form.options['funnel'].title}, in order",
            list(dict.fromkeys([*by_column.get(steps.column, ()), *steps.labels])),
            placeholder="Pick the first",
            accept_new_options=True,
            key=steps_key,
            on_change=changed,
            args=[False],
            help=form.options["funnel"].help,
        )
        if fault := form.fault("funnel"):
            elements.field_problem(say("too_few_steps") if len(steps.labels) < 2 else fault)


# Guardrails and other metrics. One counts from its first filled field, so none is ever dropped.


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
        defining_fields(form, offered, whose="Its")
        form.show("margin", label="Its margin of harm", hint="Such as 2%")
        form.show("name", label="Its name", hint="As its column")
        form.show("lower_is_better", label="Lower is better for it")
    with form.section("More", REFINEMENTS), st.grid(width, min_column_width=170):
        refinements(form, offered)
