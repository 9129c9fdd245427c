"""A simulation spec from a preset, a file or a form."""

import copy
import uuid
from typing import Any

import streamlit as st

from abcore.api import spec_of
from abcore.options.declare import parse_document
from abcore.options.spec import MAX_STRATEGIES, Spec, Strategy, World
from abcore.simulation.examples import PRESETS
from abcore.ui.form import Form


def _load(document: dict[str, Any]) -> None:
    """Checked first, so that a file with a fault leaves the form as it was."""
    spec = spec_of(copy.deepcopy(document))
    plain = spec.document() | {"world": spec.world.to_dict()}
    st.session_state["spec"] = (uuid.uuid4().hex, plain)
    st.session_state["spec-to-run"] = spec


def choose_spec() -> Spec:
    """The spec to run: a preset or a file at once, and the form's edits when they are submitted."""
    left, right = st.columns(2)
    preset = left.selectbox("Start from", list(PRESETS), key="preset", persist_state="session")
    upload = right.file_uploader("Or upload a spec (TOML or JSON)", max_upload_size=1)
    seen = st.session_state.setdefault("spec-origin", {})
    if seen.get("preset") != preset:
        _load(PRESETS[preset])
        seen["preset"] = preset
    if upload and seen.get("upload") != upload.file_id:
        _load(parse_document(upload.getvalue(), upload.name))
        seen["upload"] = upload.file_id
    token, document = st.session_state["spec"]
    with st.expander("Edit the spec"):
        _edit(token, document)
        is_submitted = st.button("Run this spec", type="primary", icon=":material/play_arrow:")
    if is_submitted:
        st.session_state["spec-to-run"] = spec_of(document)
    spec: Spec = st.session_state["spec-to-run"]
    return spec


def _edit(token: str, document: dict[str, Any]) -> None:
    Form(World, f"{token}:world", document["world"], {}).grid(*World.declarations(), columns=5)
    Form(Spec, token, document, {}).grid("runs", "alpha", "seed", columns=5)
    strategies = document["strategy"]
    for place, strategy in enumerate(strategies):
        form = Form(Strategy, f"{token}:{place}", strategy, {})
        own = {"split": ["method", "horizon"], "ucb": ["exploration"]}.get(strategy.get("policy"), [])
        for name in {"method", "horizon", "exploration"} - set(own):
            strategy.pop(name, None)
        with st.container(border=True, horizontal=True, vertical_alignment="bottom"):
            for name in ("policy", *own, "delta"):
                form.field(name, hint="Default")
            st.button(
                "Remove",
                key=f"{token}:remove:{place}",
                on_click=strategies.pop,
                args=(place,),
                disabled=len(strategies) == 1,
            )
    is_full = len(strategies) >= MAX_STRATEGIES
    st.button(
        "Add a strategy",
        on_click=strategies.append,
        args=({"policy": strategies[-1]["policy"]},),
        icon=":material/add:",
        disabled=is_full,
    )
