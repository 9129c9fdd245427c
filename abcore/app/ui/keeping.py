"""The one way in which the pages keep a visitor's work through a reload and a restart."""

from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any

import streamlit as st

from abcore.app.ui import access, elements, session
from abcore.core import fields
from abcore.core.messages import refusal, say
from abcore.experiments.store.desks import Desk, desk_of

Choices = dict[str, Any]
"""What a visitor has chosen to look at. It is no part of any plan."""


def desk() -> Desk:
    return desk_of(access.visitor_id())


def chosen(
    choices: Choices, name: str, key: str, first: object, among: Collection[object] | None = None
) -> dict[str, Any]:
    """Give the arguments with which a widget keeps its value in the choices.

    It shows `first` until a choice is made, and again if that is no longer `among` the options.
    """
    value = choices.get(name, first)
    shown = value if among is None or value in among else first
    return session.bound(f"{name}:{key}", shown, partial(choices.__setitem__, name))


class Edits(MutableMapping[str, Any]):
    """What a visitor has changed of a record that others may change too, and not yet saved.

    Each field is kept with the value that it replaced, which is what tells a clash.
    """

    def __init__(
        self,
        name: str,
        shown: Mapping[str, Any],
        tidied: Callable[[str, Any], Any] = lambda field, typed: typed,
    ) -> None:
        """`tidied` turns what was typed in a field into what the record would hold."""
        self.shown = shown
        self._tidied = tidied
        self._kept = desk().part(f"edits:{name}")

    def __getitem__(self, field: str) -> Any:
        return self._kept[field]["typed"]

    def __setitem__(self, field: str, typed: Any) -> None:
        was = self._kept[field]["was"] if field in self._kept else self.shown.get(field)
        self._kept[field] = {"was": was, "typed": typed}
        if typed == was:  # It is put back as it was, so it is no edit.
            del self._kept[field]

    def __delitem__(self, field: str) -> None:
        del self._kept[field]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)

    def __repr__(self) -> str:
        return repr(self._kept)

    def merged_into(self, latest: Mapping[str, Any]) -> dict[str, fields.Merged]:
        """Give each edited field with whatever others have changed of it meanwhile."""
        return {
            field: fields.merged(own["was"], self._tidied(field, own["typed"]), latest.get(field))
            for field, own in self._kept.items()
        }

    def insist(self, field: str) -> None:
        """Settle a clash for one's own change, with all of theirs that it does not touch."""
        typed = self.merged_into(self.shown)[field].value
        self._kept[field] = {"was": self.shown.get(field), "typed": typed}

    def taken_away(self) -> dict[str, Any]:
        """Drop all the edits, and return what `put_back` takes."""
        taken = dict(self._kept)
        self._kept.clear()
        return taken

    def put_back(self, taken: Mapping[str, Any]) -> None:
        self._kept.update(taken)


# Edits to a record that someone else has changed meanwhile.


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
