"""Edits to a record that someone else has changed meanwhile."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from abcore.app.ui import elements
from abcore.app.ui.keeping import Edits
from abcore.core.messages import refusal, say


def changes_to(latest: Mapping[str, Any], edits: Edits) -> dict[str, Any]:
    """Give the edited fields merged into the latest record. A clash is refused."""
    merged = edits.merged_into(latest)
    if any(each.has_clash for each in merged.values()):
        raise refusal("edit_clash")
    return {field: each.value for field, each in merged.items()}


def offer_to_settle(edits: Edits, key: str, title_of: Callable[[str], str]) -> bool:
    """Show each clash with its two ways out, and return whether there is any."""
    clashing = [field for field, each in edits.merged_into(edits.shown).items() if each.has_clash]
    for field in clashing:
        theirs = edits.shown.get(field)
        is_plain = isinstance(theirs, str | int | float)
        said = "edit_clash.to" if is_plain else "edit_clash.field"
        elements.field_problem(say(said, field=title_of(field), theirs=theirs if is_plain else ""))
        with st.container(horizontal=True):
            st.button("Keep mine", f"{key}:{field}:mine", on_click=edits.insist, args=[field])
            st.button(
                "Take theirs", f"{key}:{field}:theirs", on_click=edits.pop, args=[field, None]
            )
    return bool(clashing)
