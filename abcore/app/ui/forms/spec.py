"""A simulation spec from a preset, a file or a form."""

import json
import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st
import tomli_w

from abcore.app.ui import acting, elements, keeping
from abcore.app.ui.acting import Done
from abcore.app.ui.forms.form import Form
from abcore.app.ui.keeping import Choices, chosen
from abcore.app.ui.uploads import uploaded
from abcore.config.documents import parse_document
from abcore.config.spec import MAX_STRATEGIES, Spec, Strategy, World
from abcore.core.formatting import quoted
from abcore.core.messages import InputError, Message, say
from abcore.core.work import Progress
from abcore.ingest.sources.files import File
from abcore.simulation.examples import PRESETS
from abcore.simulation.runner import contestants

_OWN_FIELDS = {
    "split": ["method", "horizon", "stratify", "futility"],
    "etc": [],
    "ucb": ["exploration"],
}
_OF_THE_WHOLE = ("runs", "alpha", "seed")
_HINTS = {
    "means": "Such as A=0.10,B=0.12",
    "split": "Even",
    "split_from": "Such as 8:A=3,B=1",
    "sigma_noise": "Default",
    "novelty": "None",
    "futility": "Such as 1%",
}


def _load(editor: Choices, document: Mapping[str, Any]) -> None:
    """It is checked first, so that a file with a fault leaves the form as it was."""
    spec = Spec.read(document)
    contestants(spec)
    shown = json.loads(json.dumps(spec.document() | {"world": spec.world.to_dict()}))
    editor.update(to_run=spec.document(), token=uuid.uuid4().hex, document=shown)


def _take_upload(editor: Choices, file: File, progress: Progress) -> Done:
    _load(editor, parse_document(file.path.read_bytes(), file.name))
    return Done(f"The spec is now that of {quoted(file.name)}.")


def choose_spec() -> Spec:
    """Give the spec to run: a preset or a file at once, and the form's edits on request."""
    editor = keeping.desk().part("spec")
    left, right = st.columns(2)
    bound = chosen(editor, "preset", "spec", next(iter(PRESETS)), PRESETS)
    preset = left.selectbox("Start from", list(PRESETS), **bound)
    if editor.get("loaded") != preset:
        _load(editor, PRESETS[preset])
        editor["loaded"] = preset
    with right, elements.explained():
        hint = "TOML or JSON."
        for file in uploaded(
            "Or upload a spec", "spec", several=False, help=hint, most_megabytes=1
        ):
            acting.ask_for("spec", partial(_take_upload, editor, file))
            st.rerun()
    with st.expander("Edit or download the spec", **chosen(editor, "is_open", "spec", first=False)):
        edited, obstacle = _edit(editor["token"], editor["document"])
        with st.container(horizontal=True):
            icon = ":material/play_arrow:"
            is_wanted = st.button("Run this spec", type="primary", icon=icon, disabled=not edited)
            if edited:
                toml = partial(tomli_w.dumps, edited.document())
                elements.download("This spec as a file", toml, "spec.toml", "application/toml")
        if obstacle:
            elements.problem(obstacle)
    if is_wanted and edited:
        editor["to_run"] = edited.document()
    to_run = Spec.read(editor["to_run"])
    with st.container():
        if edited != to_run:
            st.caption("The form has edits that are not run yet. Below is the spec as last run.")
    return to_run


def _checked(document: dict[str, Any]) -> tuple[Spec | None, Message | None]:
    """Give the spec, or what is wrong with it."""
    try:
        spec = Spec.read(document)
        contestants(spec)
    except InputError as error:
        return None, error.said
    return spec, None


def _edit(token: str, document: dict[str, Any]) -> tuple[Spec | None, Message | None]:
    """Draw the form. Give the spec, or else what to say beside the button that runs it."""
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
    whole.grid(*_OF_THE_WHOLE, columns=5)
    is_marked = world.has_faults() or whole.has_faults(_OF_THE_WHOLE)
    for place in range(len(strategies)):
        with st.container(border=True, gap="xsmall"):
            is_marked |= _edit_strategy(f"{token}:{place}", document, place)
    if len(strategies) < MAX_STRATEGIES:
        add = partial(document.update, strategy=[*strategies, {"policy": strategies[-1]["policy"]}])
        st.button("Add a strategy", on_click=add, icon=":material/add:")
    return spec, fault and (say("not_yet.field") if is_marked else say("not_yet", why=fault))


def _drop_foreign_fields(strategy: dict[str, Any]) -> None:
    for policy, names in _OWN_FIELDS.items():
        for name in names if policy != strategy["policy"] else ():
            strategy.pop(name, None)


def _edit_strategy(key: str, document: dict[str, Any], place: int) -> bool:
    """Draw a strategy's fields, and return whether any of them is marked."""
    strategies = document["strategy"]
    strategy = strategies[place]
    form = Form(Strategy.options(), key, strategy)
    given = [name for name in ("sigma_user", "sigma_noise", "estimate_sigmas") if name in strategy]
    shown = ("policy", *_OWN_FIELDS[strategy["policy"]], "delta", *given)
    with st.grid(5, min_column_width=170):
        for name in shown:
            form.show(name, hint="Default")
    if others := strategies[:place] + strategies[place + 1 :]:
        remove = partial(document.update, strategy=others)
        name = f"{key}:remove:{len(others)}"  # A second click then finds no such button.
        st.button("Remove this strategy", key=name, on_click=remove, type="tertiary")
    return form.has_faults(shown)
