"""Users' ids, as SQL. They stay text: 007 is not 7."""

import re
from collections.abc import Sequence

from abcore.parsing import missing
from abcore.parsing.cells import Cell, literals

_SHORT = 4
_SHORT_WORDS = [word for word in missing.IDS if len(word) <= _SHORT]
_LONG_WORDS = [word for word in missing.IDS if len(word) > _SHORT]


def trimmed(cell: Cell) -> str:
    """Trimming every id costs as much as parsing the times, so only some are trimmed."""
    if cell.kind != "text":
        return cell.text
    is_padded = f"{cell.sql} < '!' OR ends_with({cell.sql}, ' ') OR contains({cell.sql}, chr(160))"
    return f"IF({is_padded}, trim({cell.sql}), {cell.sql})"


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
    return bool(re.fullmatch(r"\d[.,]\d+[eE]\+\d\d", text))
