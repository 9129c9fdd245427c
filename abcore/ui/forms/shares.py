"""The planned split and its changes, as a weight for each arm."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from abcore.plans import schedule
from abcore.ui import parts
from abcore.ui.forms.form import Form
from abcore.ui.forms.offered import Offered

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
        parts.field_problem(fault)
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
        parts.field_problem(fault)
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
        label = parts.as_code(arm)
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
            each = {change.moment: change.weights for change in schedule.changes(each)}
        changes += [(moment, _typed(weights)) for moment, weights in each.items()]
    return changes
