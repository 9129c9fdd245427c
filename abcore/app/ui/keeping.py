"""The one way in which the pages keep a visitor's work through a reload and a restart."""

from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from functools import partial
from typing import Any

from abcore.app.ui import access, session
from abcore.core import fields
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
