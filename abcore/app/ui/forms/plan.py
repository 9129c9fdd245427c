"""The plan's fields, as New analysis and Monitor both show them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.board import typical_lift
from abcore.app.ui import access, acting, elements
from abcore.app.ui.acting import Done
from abcore.app.ui.forms import columns, metrics
from abcore.app.ui.forms.form import Form
from abcore.app.ui.forms.offered import Offered
from abcore.app.ui.uploads import uploaded
from abcore.config import notation
from abcore.config.documents import merged_settings, parse_document
from abcore.config.plan import Plan
from abcore.core.formatting import level, quoted
from abcore.core.messages import refusal, say
from abcore.core.work import Progress
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables
from abcore.experiments.saved import load_board
from abcore.experiments.store.repository import Store
from abcore.ingest.sources.files import File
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
    if not all(moment for moment, _ in changes):
        elements.field_problem(say("unfinished_change", example=example))
    elif fault := form.fault("split_from"):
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


# The other fields, in their sections.

_WIDTH = 4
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
_REFINEMENTS = (*metrics.REFINEMENTS, "metric_name", "by", "cohort")
_GOAL = ("goal", "margin", "futility")
_COLUMNS = (*columns.MAIN, *columns.FURTHER, "summary")


def essentials(form: Form, offered: Offered) -> None:
    """Show the few settings that most experiments need to be told."""
    with st.grid(4, min_column_width=260):
        if len(offered.arms) > 1 or form.value("control"):
            form.show("control", offered.arms or [form.value("control")], hint="Choose")
        if form.value("summary"):
            form.show("metric", label=KIND_OF_METRIC, hint="Automatic")
            form.show("metric_name", hint="What it measures")
        if offered.has_time or form.answers.get("horizon"):
            timeline = offered.timeline
            label = HORIZON_QUESTION + (f" ({timeline.noun}s)" if timeline else "")
            hint = f"Not stated: {timeline.default_horizon}" if timeline else "Not stated"
            form.show("horizon", label=label, hint=hint)
        form.show("lower_is_better")


def sections(
    form: Form, offered: Offered, with_columns: Callable[[], Offered] | None = None
) -> None:
    """Show the other settings, each in a closed section.

    `with_columns` opens a saved experiment's data, which waits until a section needs them.
    """
    lazy, opened = with_columns is not None, with_columns or (lambda: offered)
    with form.section("Goal and margin", _GOAL), st.grid(_WIDTH, min_column_width=200):
        form.show("goal")
        form.show("margin", hint="Such as 2%")
        if offered.has_time or form.value("futility"):
            label = "Give up below (chance of a significant win)"
            form.show("futility", label=label, hint="Such as 1%")
    with form.section("Planned split and ramp", _SPLIT):
        _design(form, offered)
    if not form.value("summary"):
        label = "Filter, variance reduction (CUPED), cap, window and segments"
        with form.section(label, _REFINEMENTS, lazy=lazy) as drawn:
            if drawn:
                _refinements(form, opened())
    with form.section("Columns, periods and rows to leave out", _COLUMNS, lazy=lazy) as drawn:
        if drawn:
            _columns(form, opened())
    with form.section("Method and alpha", _METHOD):
        with st.grid(_WIDTH, min_column_width=170):
            for name, hint in _METHOD.items():
                form.show(name, hint=hint)
        if form.is_open("Method and alpha"):
            _offer_typical_lift(form)


def _design(form: Form, offered: Offered) -> None:
    split_fields(form, offered)
    with st.grid(_WIDTH, min_column_width=170):
        if form.value("control_share"):
            form.show("control_share")
        form.show("stratify")
        form.show("all_users_listed")
        if accepted := form.value("accept"):
            form.show("accept", list(accepted), several=True)


def _columns(form: Form, offered: Offered) -> None:
    if not offered.tables:
        st.caption("Its rows are not here, so how they were read cannot change.")
        return
    columns.main_fields(form, offered, _WIDTH)
    columns.further_fields(form, offered, _WIDTH)
    if len(offered.tables) == 1 or not offered.event_tables:
        with form.section("Rows that are summaries of many users", ["summary"]):
            columns.summary_fields(form, offered, _WIDTH + 1)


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


def _refinements(form: Form, offered: Offered) -> None:
    metrics.refinements(form, offered, _WIDTH)
    with st.grid(_WIDTH, min_column_width=190):
        if offered.tables:
            settings = {name: form.value(name) for name in form.options}
            form.show("by", offered.segment_columns(settings), several=True)
        form.show("cohort", hint="Everyone")


def plan_upload(draft: Draft) -> None:
    name = f"plan-file:{draft.record.id}"
    with st.expander("Fill in from a plan file"), elements.explained():
        hint = "TOML or JSON, as Monitor's Share tab gives it."
        for file in uploaded("Plan file", name, several=False, help=hint, most_megabytes=1):
            acting.ask_for(name, partial(_take_plan, draft, file))
            st.rerun()


def _take_plan(draft: Draft, file: File, progress: Progress) -> Done:
    """An upload has no folder, so its paths start from the one that abcore was started in."""
    may_query, document = not access.is_shared(), parse_document(file.path.read_bytes(), file.name)
    if "include" in document and not may_query:
        raise refusal("no_sql_when_shared")
    DraftTables(draft, may_query).take_settings(Plan.parse(merged_settings(document, {})).to_dict())
    return Done(f"Filled in from {quoted(file.name)}.")
