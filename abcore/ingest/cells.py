"""A cell as SQL, and labels and names as people write them, including the words for "missing"."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cache
from typing import Literal

# A column as SQL, and the few pieces of SQL that everything else is built from.


def literal(text: str) -> str:
    """Users' text as an SQL string."""
    encodable = text.replace("\0", "").encode(errors="replace").decode()
    return "'" + encodable.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def bound(value: str, name: str, body: str) -> str:
    """SQL that works out `value` once, for a `body` that uses it by name many times."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


@dataclass(frozen=True)
class Cell:
    """A column's SQL. Text files have only text; other sources may know numbers and times."""

    sql: str
    kind: Literal["text", "integer", "number", "naive time", "instant"] = "text"
    is_nested: bool = False
    """Whether it is known to hold JSON."""

    @property
    def is_time(self) -> bool:
        return self.kind in ("naive time", "instant")

    @property
    def text(self) -> str:
        if self.kind == "text":
            return self.sql
        if self.kind == "number":
            return f"regexp_replace(CAST({self.sql} AS VARCHAR), '\\.0+$|^-?nan$', '')"
        return f"CAST({self.sql} AS VARCHAR)"


NO_CELL = Cell("CAST(NULL AS VARCHAR)")
"""Stands for a column that a file does not have."""


# The one table of words for "missing". A word means it only in some places: NA may be an arm.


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


MISSING_VALUES = _in_lower_case(Place.VALUE)
MISSING_LABELS = _in_lower_case(Place.LABEL)
PERHAPS_MISSING_LABELS = _in_lower_case(Place.PERHAPS_LABEL)
MISSING_IDS = _as_spelt(Place.ID)


# Names and labels as people write them: when two are the same, and their order.

ANY = "*"
"""In place of a label, this matches any cell that is filled in."""
BLANK = "(blank)"
"""In place of a label, this matches an empty cell."""
TOTAL = (
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale?|average|overall)"
    r"( ?:| \(.*\)| rows| général)?"
)
"""What a row of totals is called, in any case."""


def fold(text: str) -> str:
    """Names that differ only by case or outer spaces are one."""
    return text.strip().lower()


def without_missing(texts: Iterable[str]) -> list[str]:
    """Keep the texts that are neither empty nor a word for "missing"."""
    return [text for text in texts if fold(text) not in MISSING_VALUES]


def fold_label(label: str) -> str:
    """Fold a label for comparing.

    Beyond what `fold` does, a spreadsheet's 1.0 is 1, wide letters are plain letters, and a closing
    full stop is dropped.
    """
    plain = fold(unicodedata.normalize("NFKC", label))
    return re.sub(r"^(\d+)[.,]0+$", r"\1", plain).removesuffix(".")


def is_total(label: str) -> bool:
    """Whether a row of totals might be called so. An arm might too."""
    return bool(re.fullmatch(TOTAL, fold(label)))


def natural_order(label: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"(\d+)", fold(label))
    return [(len(part) if part.isdigit() else 2**20, part) for part in parts]


def has_label(cell: Cell, label: str) -> str:
    """SQL for whether the cell holds this label, in any of its spellings."""
    if label == BLANK:
        return is_blank(cell)
    if label == ANY:
        return f"(NOT {is_blank(cell)})"
    return f"coalesce(lower(trim({cell.text})) IN ({literals(spellings_of_label(label))}), false)"


def place_among(cell: Cell, labels: Sequence[str]) -> str:
    """SQL for which of these labels the cell holds, from 1; NULL for none."""
    spelt = [
        (each, place) for place, own in enumerate(labels, 1) for each in spellings_of_label(own)
    ]
    texts, places = zip(*dict.fromkeys(spelt), strict=True)
    return f"{list(places)}[list_position([{literals(texts)}], lower(trim({cell.text})))]"


def spellings_of_label(label: str) -> list[str]:
    wanted = fold_label(label)
    spellings = [wanted, fold(label)]
    if wanted.isdigit():
        spellings += [f"{wanted}.0", f"{wanted},0"]
    return spellings


def is_blank(cell: Cell) -> str:
    """SQL for whether the cell is empty, or holds a word for that."""
    words = literals(MISSING_VALUES)
    return f"coalesce(list_contains([{words}], lower(trim({cell.text}))), true)"


# The words in a name. Names are matched by whole words, so that "center" is not "enter".

_ENDINGS = "e s es d ed ing led ure ures ment ments lment ation ations lation lations".split()
_JOINED = """total net gross daily avg mean sum num is has first page screen event user order
purchase visit start end create created usd eur gbp date time stamp count rate amount
code""".split()
"""These are often written onto another word, as in "totalrevenue" and "pageview"."""


def key(name: str) -> str:
    """A name in one spelling: "User ID" and "userId" are both user_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def run_together(name: str) -> str:
    """A name without its breaks, which a warehouse loses when it makes "userId" into USERID."""
    return key(name).replace("_", "")


def words_in(name: str) -> list[str]:
    """List the words in a name, without digits. A nested field counts by its last part."""
    own = re.split(r"(?<=[^\W\d])\.(?=\D)", name)[-1] if _is_nested(name) else name
    return re.findall(r"[^\W\d_]+", key(own))


def _is_nested(name: str) -> bool:
    """Whether a name is a nested field's path, and not one in R's style, such as "refund.rate"."""
    return bool(re.search(r"(properties|params|tags|attributes|context|data|payload)\.", name))


def mentions(name: str, stems: Collection[str]) -> bool:
    """Whether one of the name's words is one of these, in any of its forms."""
    return any(is_form_of(word, stems) for word in words_in(name))


def is_form_of(word: str, stems: Collection[str]) -> bool:
    return bool(_forms(tuple(stems)).fullmatch(word))


@cache
def _forms(stems: tuple[str, ...]) -> re.Pattern[str]:
    joined = f"({'|'.join(_JOINED)})?"
    return re.compile(f"{joined}({'|'.join(stems)})({'|'.join(_ENDINGS)})?{joined}")


def says_control(label: str) -> bool:
    words = set(key(label).split("_"))
    is_negated = bool({"not", "non"} & words)
    return bool({"control", "placebo", "ctrl", "holdout"} & words) and not is_negated
