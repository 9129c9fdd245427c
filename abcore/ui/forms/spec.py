"""A simulation spec from a preset, a file or a form."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from abcore.plans.documents import parse_document
from abcore.plans.spec import MAX_STRATEGIES, Spec, Strategy, World
from abcore.simulation.examples import PRESETS
from abcore.ui import session
from abcore.ui.forms.form import Form

_OWN_FIELDS = {"split": ["method", "horizon", "stratify"], "etc": [], "ucb": ["exploration"]}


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
        self.to_run = spec = Spec.read(document)
        self.document = spec.document() | {"world": spec.world.to_dict()}
        self.token = uuid.uuid4().hex


def choose_spec() -> Spec:
    """The spec to run: a preset or a file at once, and the form's edits when they are submitted."""
    left, right = st.columns(2)
    preset = left.selectbox("Start from", list(PRESETS), key="preset", persist_state="session")
    upload = right.file_uploader("Or upload a spec (TOML or JSON)", max_upload_size=1)
    editor = session.kept("spec", _Editor())
    if editor.preset != preset:
        editor.load(PRESETS[preset])
        editor.preset = preset
    if upload and editor.upload != upload.file_id:
        editor.load(parse_document(upload.getvalue(), upload.name))
        editor.upload = upload.file_id
    with st.expander("Edit the spec"):
        _edit(editor.token, editor.document)
        is_submitted = st.button("Run this spec", type="primary", icon=":material/play_arrow:")
    if is_submitted:
        editor.to_run = Spec.read(editor.document)
    assert editor.to_run
    return editor.to_run


def _edit(token: str, document: dict[str, Any]) -> None:
    Form(World.options(), f"{token}:world", document["world"]).grid(*World.options(), columns=5)
    Form(Spec.options(), token, document).grid("runs", "alpha", "seed", columns=5)
    strategies = document["strategy"]
    for place in range(len(strategies)):
        with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
            _edit_strategy(f"{token}:{place}", strategies, place)
    st.button(
        "Add a strategy",
        on_click=strategies.append,
        args=({"policy": strategies[-1]["policy"]},),
        icon=":material/add:",
        disabled=len(strategies) >= MAX_STRATEGIES,
    )


def _edit_strategy(key: str, strategies: list[dict[str, Any]], place: int) -> None:
    strategy = strategies[place]
    own = _OWN_FIELDS[strategy["policy"]]
    for name in {name for names in _OWN_FIELDS.values() for name in names} - set(own):
        strategy.pop(name, None)
    form = Form(Strategy.options(), key, strategy)
    for name in ("policy", *own, "delta"):
        form.show(name, hint="Default")

    def remove() -> None:
        del strategies[place]

    is_last = len(strategies) == 1
    st.button("Remove", key=f"{key}:remove", on_click=remove, disabled=is_last)
