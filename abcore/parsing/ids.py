"""Users' ids, as SQL. They stay text: 007 is not 7. But 7.0 is 7, since a float column wrote it."""

import re
from collections.abc import Sequence

from abcore.parsing import missing
from abcore.parsing.cells import Cell, literals

_ROUNDED = r"\d([.,]\d+)?[eE]\+\d{2,3}"
_AS_A_FLOAT = r"^(?:(-?\d+)[.,](?:00?|0{4,})|(-?\d{4,})[.,]000)$"
"""This matches an id that was written as a float, but not 12.000, which may be twelve thousand."""
_SHORT = 4
_SHORT_WORDS = [word for word in missing.IDS if len(word) <= _SHORT]
_LONG_WORDS = [word for word in missing.IDS if len(word) > _SHORT]


def trimmed(cell: Cell) -> str:
    """Tidying every id costs as much as parsing the times, so only some are tidied."""
    if cell.kind != "text":
        return cell.text
    text = cell.sql
    is_padded = f"{text} < '!' OR ends_with({text}, ' ') OR contains({text}, chr(160))"
    may_be_a_float = (
        f"ends_with({text}, '0') AND (contains({text}, '.0') OR contains({text}, ',0'))"
    )
    tidy = rf"regexp_replace(trim({text}), '{_AS_A_FLOAT}', '\1\2')"
    return f"IF({is_padded} OR {may_be_a_float}, {tidy}, {text})"


def is_missing(text: str) -> str:
    is_long_word = " OR ".join(f"{text} = {literals([word])}" for word in _LONG_WORDS)
    is_short_word = f"coalesce(list_contains([{literals(_SHORT_WORDS)}], {text}), true)"
    return f"IF(strlen({text}) > {_SHORT}, {is_long_word}, {is_short_word})"


def is_surely_present(text: str) -> str:
    """A test by length alone, which most ids pass and no word for "missing" does."""
    lengths = sorted({len(word) for word in _LONG_WORDS})
    tests = [f"strlen({text}) > {_SHORT}", *(f"strlen({text}) <> {each}" for each in lengths)]
    return " AND ".join(tests)


def hashed(texts: Sequence[str]) -> str:
    """DuckDB's hash of text can cancel differences that lie 8 bytes apart, so each id is also
    hashed shifted by 4."""
    parts = [f"{text}, IF(strlen({text}) > 8, '____' || {text}, NULL)" for text in texts]
    return f"hash({', '.join(parts) or '0'})"


def is_rounded(text: str) -> bool:
    """Whether an id was turned into a float, as a spreadsheet does: 1.23457E+18."""
    return bool(re.fullmatch(_ROUNDED, text))


def was_rounded(text: str) -> str:
    """`is_rounded` as SQL."""
    return f"IF(contains({text}, '+'), regexp_full_match({text}, '{_ROUNDED}'), false)"
