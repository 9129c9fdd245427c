"""The plan's fields, as New analysis and Monitor both show them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.board import typical_lift
from abcore.app.ui import access, elements, session
from abcore.app.ui.forms import metrics
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.config import notation
from abcore.config.documents import merged_settings, parse_document
from abcore.config.plan import Plan
from abcore.core.formatting import level
from abcore.core.messages import EXPLAINED, Message, explanation, refusal
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.experiments.saved import load_board
from abcore.experiments.store.repository import Store
from abcore.report.options import HORIZON_QUESTION, KIND_OF_METRIC

# The planned split and its changes, as a weight for each arm.

Weights = dict[str, str]
"""Each arm has its weight as it was typed."""


def split_fields(form: Form, offered: Offered) -> None:
    arms = offered.arms if len(offered.arms) > 1 else ("A", "B")
    weights = _typed(form.value("split") or ())

    def store(changed: Weights) -> None:
        is_filled = any(changed.values())
        form.answers["split"] = [list(each) for each in changed.items()] if is_filled else None

    st.markdown("Planned split", help=form.options["split"].help)
    with st.container(horizontal=True):
        _weights(form, "split", arms, weights, store, hint="Even")
    if fault := form.fault("split"):
        elements.field_problem(fault)
    if offered.has_time or form.value("split_from"):
        _changes(form, arms, offered)


def _changes(form: Form, arms: Sequence[str], offered: Offered) -> None:
    changes = _typed_changes(form.value("split_from") or ())
    timeline = offered.timeline
    example = timeline.label(timeline.count // 2 + 1) if timeline else "2026-03-09"

    def store(place: int, change: tuple[str, Weights] | None) -> None:
        listed = [*changes[:place], *filter(None, [change]), *changes[place + 1 :]]
        form.answers["split_from"] = [{moment: weights} for moment, weights in listed] or None

    def store_moment(place: int, moment: str) -> None:
        store(place, (moment.strip(), changes[place][1]))

    def store_weights(place: int, weights: Weights) -> None:
        store(place, (changes[place][0], weights))

    st.markdown("Planned changes of split", help=form.options["split_from"].help)
    for place, (moment, weights) in enumerate(changes):
        key = f"change:{place}"
        with st.container(horizontal=True, vertical_alignment="bottom", border=True):
            form.text(
                "From", key, moment, partial(store_moment, place), placeholder=example, width=160
            )
            _weights(form, key, arms, weights, partial(store_weights, place), hint="Weight")
            key = f"{form.key}:{key}:remove"
            st.button("Remove", key=key, on_click=store, args=(place, None), type="tertiary")
    if fault := form.fault("split_from"):
        elements.field_problem(fault)
    st.button(
        "Add a change",
        key=f"{form.key}:add-change",
        icon=":material/add:",
        on_click=store,
        args=(len(changes), ("", dict.fromkeys(arms, "1"))),
    )


def _weights(
    form: Form,
    key: str,
    arms: Sequence[str],
    weights: Weights,
    store: Callable[[Weights], None],
    hint: str,
) -> None:
    """An arm that the data do not have is shown until its weight is cleared."""

    def store_one(arm: str, weight: str) -> None:
        every = dict.fromkeys(arms, "") | weights | {arm: weight.strip()}
        store({name: own for name, own in every.items() if own or name in arms})

    for arm in dict.fromkeys([*arms, *weights]):
        label = elements.as_code(arm)
        shown, changed = weights.get(arm, ""), partial(store_one, arm)
        form.text(label, f"{key}:{arm}", shown, changed, placeholder=hint, width=96)


def _typed(pairs: Any) -> Weights:
    return {
        arm: f"{own:g}" if isinstance(own, float) else str(own) for arm, own in dict(pairs).items()
    }


def _typed_changes(listed: Sequence[Any]) -> list[tuple[str, Weights]]:
    """A plan holds each change as a text, and this form as a mapping."""
    changes = []
    for each in listed:
        if isinstance(each, str):
            each = {change.moment: change.weights for change in notation.split_changes(each)}
        changes += [(moment, _typed(weights)) for moment, weights in each.items()]
    return changes


# The plan's fields, as New analysis and Monitor both show them.

_SPLIT = ("split", "control_share", "split_from", "stratify", "all_users_listed", "accept")
_METHOD = {
    "method": "",
    "alpha": "",
    "min_looks": "",
    "typical_lift": "From the plan",
    "sigma_user": "Estimated",
    "sigma_noise": "Estimated",
    "range": "Such as 0,100",
    "delta": "From alpha",
}
"""The fields of the section on the method each have a hint, which says what an empty one means."""
_REFINEMENTS = (*metrics.REFINEMENTS, "by", "cohort")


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
    form.show("goal")
    form.show("margin", hint="Such as 2%")
    if offered.has_time or form.value("futility"):
        form.show("futility", label="Give up below (chance of a winner)", hint="Such as 1%")
    if form.value("summary"):
        form.show("metric_name", hint="What it measures")
    form.show("lower_is_better")


def sections(
    form: Form, offered: Offered, *, width: int, with_columns: Callable[[], Offered] | None = None
) -> None:
    """`with_columns` opens a saved experiment's data, which waits until a section needs them."""
    lazy = with_columns is not None
    with form.section("Planned split and ramp", _SPLIT):
        split_fields(form, offered)
        with st.grid(width, min_column_width=170):
            if form.value("control_share"):
                form.show("control_share")
            form.show("stratify")
            form.show("all_users_listed")
            if accepted := form.value("accept"):
                form.show("accept", list(accepted), several=True)
    with form.section("Method and alpha", _METHOD):
        with st.grid(width, min_column_width=170):
            for name, hint in _METHOD.items():
                form.show(name, hint=hint)
        if form.is_open("Method and alpha"):
            _offer_typical_lift(form)
    with form.section(
        "Trigger, covariates, cap, window and segments", _REFINEMENTS, lazy=lazy
    ) as drawn:
        if drawn:
            _refinements(form, with_columns() if with_columns else offered, width)


def _offer_typical_lift(form: Form) -> None:
    with elements.explained(), elements.progress() as progress:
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
        metrics.refinements(form, offered)
        if offered.tables:
            form.show("by", offered.columns, several=True)
        form.show("cohort", hint="Everyone")
    metrics.trigger_field(form, offered)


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
            elements.problem(fault)


def _take_plan(draft: Draft, document: dict[str, Any]) -> None:
    """An upload has no folder, so its paths start from the one that abcore was started in."""
    may_query = not access.is_shared()
    if "include" in document and not may_query:
        raise refusal("no_sql_when_shared")
    DraftTables(draft, may_query).take_settings(Plan.parse(merged_settings(document, {})).to_dict())
