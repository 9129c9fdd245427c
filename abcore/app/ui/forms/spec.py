"""A simulation spec from a preset, a file or a form."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import streamlit as st
import tomli_w

from abcore.app.ui import elements, session
from abcore.app.ui.forms.form import Form
from abcore.config.documents import parse_document
from abcore.config.spec import MAX_STRATEGIES, Spec, Strategy, World
from abcore.core.messages import InputError, Message, say
from abcore.simulation.examples import PRESETS
from abcore.simulation.runner import contestants

_OWN_FIELDS = {
    "split": ["method", "horizon", "stratify", "futility"],
    "etc": [],
    "ucb": ["exploration"],
}
_HINTS = {
    "means": "Such as A=0.10,B=0.12",
    "split": "Even",
    "split_from": "Such as 8:A=3,B=1",
    "sigma_noise": "Default",
    "novelty": "None",
    "futility": "Such as 1%",
}


@dataclass
class _Editor:
    to_run: Spec | None = None
    document: dict[str, Any] = field(default_factory=dict)
    """What the form shows."""
    token: str = ""
    preset: str = ""
    upload: str = ""

    def load(self, document: Mapping[str, Any]) -> None:
        """It is checked first, so that a file with a fault leaves the form as it was."""
        spec = Spec.read(document)
        contestants(spec)
        self.to_run, self.token = spec, uuid.uuid4().hex
        self.document = spec.document() | {"world": spec.world.to_dict()}


def choose_spec() -> Spec:
    """Give the spec to run: a preset or a file at once, and the form's edits when they are
    submitted.
    """
    left, right = st.columns(2)
    preset = left.selectbox("Start from", list(PRESETS), key="preset", persist_state="session")
    upload = right.file_uploader("Or upload a spec", max_upload_size=1, help="TOML or JSON.")
    editor = session.kept("spec", _Editor())
    if editor.preset != preset:
        editor.load(PRESETS[preset])
        editor.preset = preset
    with st.container(), elements.explained():
        if upload and editor.upload != upload.file_id:
            editor.load(parse_document(upload.getvalue(), upload.name))
            editor.upload = upload.file_id
    with st.expander("Edit or download the spec", key="spec-editor", on_change="rerun"):
        edited = _edit(editor.token, editor.document)
        with st.container(horizontal=True):
            icon = ":material/play_arrow:"
            is_wanted = st.button("Run this spec", type="primary", icon=icon, disabled=not edited)
            if edited:
                toml = partial(tomli_w.dumps, edited.document())
                elements.download("This spec as a file", toml, "spec.toml", "application/toml")
        if not edited:
            elements.problem(say("not_yet.field"))
    if is_wanted:
        editor.to_run = edited
    with st.container():
        if edited != editor.to_run:
            st.caption("The form has edits that are not run yet. Below is the spec as last run.")
    assert editor.to_run
    return editor.to_run


def _checked(document: dict[str, Any]) -> tuple[Spec | None, Message | None]:
    """The spec, or what is wrong with it as a whole. A field says itself how it is misspelt."""
    try:
        spec = Spec.read(document)
    except InputError:
        return None, None
    try:
        contestants(spec)
    except InputError as error:
        return None, error.said
    return spec, None


def _edit(token: str, document: dict[str, Any]) -> Spec | None:
    strategies = document["strategy"]
    for strategy in strategies:
        _drop_foreign_fields(strategy)
    spec, fault = _checked(document)
    part, _, name = str(fault and fault.option).partition(".")
    faults = {part: {name: fault}} if fault else {}
    world = Form(
        World.options(), f"{token}:world", document["world"], faults=faults.get("world", {})
    )
    with st.grid(5, min_column_width=170):
        for name in World.options():
            world.show(name, hint=_HINTS.get(name, ""))
    whole = Form(Spec.options(), token, document, faults=faults.get("spec", {}))
    whole.grid("runs", "alpha", "seed", columns=5)
    for place in range(len(strategies)):
        with st.container(border=True, gap="xsmall"):
            _edit_strategy(f"{token}:{place}", strategies, place)
            if fault and fault.facts.get("place") == place + 1:
                elements.field_problem(fault)
    if len(strategies) < MAX_STRATEGIES:
        more = {"policy": strategies[-1]["policy"]}
        st.button("Add a strategy", on_click=strategies.append, args=(more,), icon=":material/add:")
    return spec


def _drop_foreign_fields(strategy: dict[str, Any]) -> None:
    for policy, names in _OWN_FIELDS.items():
        for name in names if policy != strategy["policy"] else ():
            strategy.pop(name, None)


def _edit_strategy(key: str, strategies: list[dict[str, Any]], place: int) -> None:
    strategy = strategies[place]
    form = Form(Strategy.options(), key, strategy)
    given = [name for name in ("sigma_user", "sigma_noise", "estimate_sigmas") if name in strategy]
    with st.grid(5, min_column_width=170):
        for name in ("policy", *_OWN_FIELDS[strategy["policy"]], "delta", *given):
            form.show(name, hint="Default")
    if len(strategies) > 1:
        remove = partial(strategies.__delitem__, place)
        st.button("Remove this strategy", key=f"{key}:remove", on_click=remove, type="tertiary")
