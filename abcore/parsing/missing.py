"""The one table of words for "missing". A word means it only in some places: NA may be an arm."""

from enum import Flag, auto


class Place(Flag):
    VALUE = auto()
    """No number or time was recorded, and a filter finds nothing."""
    LABEL = auto()
    """Here the word means that the row has no arm or segment."""
    PERHAPS_LABEL = auto()
    """No arm, if most of its users have a real one too."""
    ID = auto()
    """Here the word means that the row has no user."""


_ANYWHERE = Place.VALUE | Place.LABEL | Place.ID

# Values and labels are matched in any case; ids only as spelt here.
_WORDS = {
    "": _ANYWHERE,
    "null": _ANYWHERE,
    "NULL": _ANYWHERE,
    "\\N": _ANYWHERE,
    "Null": _ANYWHERE,
    "nan": _ANYWHERE,
    "NaN": _ANYWHERE,
    "undefined": _ANYWHERE,
    "(not set)": _ANYWHERE,
    "<NA>": Place.VALUE | Place.LABEL,
    "(none)": Place.VALUE | Place.PERHAPS_LABEL,
    "(null)": Place.VALUE | Place.LABEL,
    "(blank)": Place.VALUE | Place.LABEL,
    "None": Place.VALUE | Place.PERHAPS_LABEL | Place.ID,
    "NA": Place.VALUE | Place.PERHAPS_LABEL | Place.ID,
    "N/A": Place.VALUE | Place.PERHAPS_LABEL | Place.ID,
    "n/a": Place.VALUE | Place.PERHAPS_LABEL | Place.ID,
    "#N/A": Place.VALUE | Place.PERHAPS_LABEL | Place.ID,
    "-": Place.VALUE | Place.PERHAPS_LABEL,
    "NaT": Place.VALUE,
    "0000-00-00": Place.VALUE,
    "0000-00-00 00:00:00": Place.VALUE,
    "nil": Place.VALUE,
    "–": Place.VALUE,
    "—": Place.VALUE,
}


def _as_spelt(place: Place) -> tuple[str, ...]:
    return tuple(word for word, places in _WORDS.items() if place in places)


def _in_lower_case(place: Place) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word.lower() for word in _as_spelt(place)))


VALUES = _in_lower_case(Place.VALUE)
LABELS = _in_lower_case(Place.LABEL)
PERHAPS_LABELS = _in_lower_case(Place.PERHAPS_LABEL)
IDS = _as_spelt(Place.ID)
