"""The fields of one metric: its kind in plain words, and then only the fields of that kind."""

from contextlib import suppress
from typing import Any

import streamlit as st

from abcore.app.ui import elements, session
from abcore.app.ui.forms.conditions import condition_field, value_field
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.config import notation
from abcore.config.metric import PRE_EXPERIMENT, PRE_EXPOSURE
from abcore.config.notation import FunnelSteps
from abcore.config.values import NO_COLUMN
from abcore.core.formatting import uncapitalised
from abcore.core.messages import say
from abcore.metrics.kind import MetricKind
from abcore.metrics.registry import KINDS
from abcore.report.options import KIND_OF_METRIC

_FAMILIES = ("A rate", "An amount per user")
"""The commonest come first."""
_COME_WITH = {"denominator_table": "denominator", "trigger_table": "trigger"}

"""A kind takes each of these options if it takes the one beside it."""
_OF_SOME_KINDS = {name for kind in KINDS.values() for name in kind.settings}
_ABOUT = "What is compared between the variants. Each kind has its own fields."
DEFINING = (
    *("metric", "table", "value", "event", "funnel"),
    *("denominator", "denominator_table", "quantile", "quantile_of"),
    "at_least",
)
_TYPED_REFINEMENTS = {
    "cap": "Such as 99.9%",
    "delay": "None",
    "window": "Such as 24h",
}
"""Each of these fields has a hint, which is shown while it is empty."""
_OF_ITS_KIND = ("trigger", "trigger_table", "covariate", *_TYPED_REFINEMENTS, "complete_windows")
REFINEMENTS = ("filter", "once_per", "unit", *_OF_ITS_KIND)


def kind_in(form: Form) -> MetricKind | None:
    """Give the kind that was chosen or found, or that another answer implies.

    It is None while unknown.
    """
    if chosen := KINDS.get(str(form.value("metric"))):
        return chosen
    given = [
        name
        for name in DEFINING
        if name in form.options and form.value(name) and not _takes(None, name)
    ]
    fitting = (kind for kind in KINDS.values() for name in given if _takes(kind, name))
    return next(fitting, None)


def _takes(kind: MetricKind | None, name: str) -> bool:
    return _COME_WITH.get(name, name) in (kind or MetricKind).settings


def defining_fields(form: Form, offered: Offered, width: int, *, whose: str = "") -> None:
    """The kind, and what a metric of that kind cannot do without. `whose` starts the labels."""

    def label(name: str) -> str:
        title = form.options[name].title
        return f"{whose} {uncapitalised(title)}" if whose else title

    def is_shown(name: str) -> bool:
        return _takes(kind, name) or bool(form.value(name))

    kind, own = kind_in(form), offered.only(form.value("table"))
    grid = st.grid(width, min_column_width=200)
    with grid:
        _kind_fields(form, kind, f"{whose} kind" if whose else KIND_OF_METRIC)
        if offered.event_tables:
            form.show("table", offered.event_tables, label=label("table"), hint="Choose")
        if _takes(kind, "value") or form.value("value") not in (None, [NO_COLUMN]):
            hint = "Choose" if whose else "To be guessed"
            hint = "Count the events" if form.value("event") else hint
            value_field(
                form,
                "value",
                [*own.event_columns, NO_COLUMN],
                grid,
                label=label("value"),
                hint=hint,
            )
        if is_shown("event"):
            form.show("event", own.events or [""], label=label("event"), hint="Every row")
        if is_shown("funnel"):
            _funnel_fields(form, own)
        if is_shown("denominator"):
            _denominator_fields(form, offered, grid)
        if is_shown("quantile"):
            form.show("quantile", hint="Such as 95%")
            form.show("quantile_of", hint="Automatic")
        if is_shown("at_least"):
            form.show("at_least", hint="Any at all" if kind and kind.is_rate else "No threshold")
        for name in (name for name in ("delay", "window") if _is_defining(kind, name)):
            form.show(name, hint="Such as 7d")


def _details(form: Form, offered: Offered) -> None:
    own = offered.only(form.value("table"))
    if own.tables and (_takes(kind_in(form), "once_per") or form.value("once_per")):
        of_table = offered.plan.table(own.tables[0].key).once_per if offered.plan.tables else None
        hint = f"{of_table}, as its table" if of_table else "Each row counts"
        form.show("once_per", own.event_columns, hint=hint)
    form.show("unit", hint="Such as $")
    if "metric_name" in form.options:
        form.show("metric_name", hint="What it measures")


def _is_defining(kind: MetricKind | None, name: str) -> bool:
    return bool(kind and name in dict(kind.starts_with))


def refinements(form: Form, offered: Offered, width: int) -> None:
    """What a metric may have besides. A field that holds something is always shown."""
    with st.grid(width, min_column_width=190):
        _details(form, offered)
        _of_its_kind(form, offered)
    if (own := offered.only(form.value("table"))).tables:
        condition_field(form, "filter", own, hint="Count only some rows")
    _trigger_field(form, offered)


def _of_its_kind(form: Form, offered: Offered) -> None:
    kind = kind_in(form)
    shown = [name for name in _OF_ITS_KIND if _takes(kind, name) or form.value(name)]
    if "covariate" in shown and offered.tables:
        form.show(
            "covariate", [PRE_EXPERIMENT, PRE_EXPOSURE, NO_COLUMN, *offered.columns], several=True
        )
    for name, hint in _TYPED_REFINEMENTS.items():
        if name in shown and not _is_defining(kind, name):
            form.show(name, hint=hint)
    if "complete_windows" in shown and not _is_defining(kind, "window"):
        form.show("complete_windows")
    if "trigger" in shown and len(offered.event_tables) > 1:
        form.show("trigger_table", offered.event_tables, hint="The same")


def _trigger_field(form: Form, offered: Offered) -> None:
    if offered.tables and (_takes(kind_in(form), "trigger") or form.value("trigger")):
        own = offered.only(form.value("trigger_table") or form.value("table"))
        condition_field(form, "trigger", own, hint="Compare only users who reach some row")


def _kind_fields(form: Form, kind: MetricKind | None, label: str) -> None:
    families = list(dict.fromkeys([*_FAMILIES, *(each.family for each in KINDS.values())]))

    def chosen(family: str | None) -> None:
        _switch(form, kind, next((each for each in KINDS.values() if each.family == family), None))

    members = [each.name for each in KINDS.values() if kind and each.family == kind.family]
    with st.container(gap="xsmall", key=f"field-kind-{form.key}"):
        st.selectbox(
            label + (" :gray[(guessed)]" if form.is_guess("metric") else ""),
            families,
            index=None,
            placeholder="Automatic",
            **session.bound(f"{form.key}:family", kind and kind.family, chosen),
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


def _denominator_fields(form: Form, offered: Offered, grid: Any) -> None:
    if offered.event_tables:
        form.show("denominator_table", offered.event_tables, hint="The same")
    own = offered.of_table(form.value("denominator_table") or form.value("table"))
    hint = "Count its rows" if form.value("denominator_table") else "Choose"
    value_field(form, "denominator", [*own.event_columns, *own.events], grid, hint=hint)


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
