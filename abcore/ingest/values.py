"""How people and spreadsheets write ids and numbers, as SQL. A new spelling is one more row here.

Ids stay text, so 007 is not 7. But 7.0 is 7, since a float column wrote it.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

from abcore.ingest import cells
from abcore.ingest.cells import Cell, bound, is_blank, literal, literals

_ROUNDED = r"\d([.,]\d+)?[eE]\+\d{2,3}"
_AS_A_FLOAT = r"^(?:(-?\d+)[.,](?:00?|0{4,})|(-?\d{4,})[.,]000)$"
"""This matches an id that was written as a float, but not 12.000, which may be twelve thousand."""
_SHORT = 4
_SHORT_WORDS = [word for word in cells.MISSING_IDS if len(word) <= _SHORT]
_LONG_WORDS = [word for word in cells.MISSING_IDS if len(word) > _SHORT]


def trimmed_id(cell: Cell) -> str:
    """Tidying every id costs as much as parsing the times, so only some are tidied."""
    if cell.kind != "text":
        return cell.text
    text = cell.sql
    is_bare = f"{text} >= '!' AND NOT ends_with({text}, ' ') AND NOT contains({text}, chr(160))"
    may_be_a_float = (
        f"ends_with({text}, '0') AND (contains({text}, '.0') OR contains({text}, ',0'))"
    )
    tidy = rf"regexp_replace(trim({text}), '{_AS_A_FLOAT}', '\1\2')"
    return f"IF({is_bare} AND NOT ({may_be_a_float}), {text}, {tidy})"


def is_missing_id(text: str) -> str:
    is_long_word = " OR ".join(f"{text} = {literals([word])}" for word in _LONG_WORDS)
    is_short_word = f"coalesce(list_contains([{literals(_SHORT_WORDS)}], {text}), true)"
    return f"IF(strlen({text}) > {_SHORT}, {is_long_word}, {is_short_word})"


def is_surely_present(text: str) -> str:
    """A test by length alone, which most ids pass and no word for "missing" does."""
    lengths = sorted({len(word) for word in _LONG_WORDS})
    tests = [f"strlen({text}) > {_SHORT}", *(f"strlen({text}) <> {each}" for each in lengths)]
    return " AND ".join(tests)


def hashed_id(texts: Sequence[str]) -> str:
    """DuckDB's hash of text can cancel differences that lie 8 bytes apart, so each id is also
    hashed shifted by 4."""
    parts = [f"{text}, IF(strlen({text}) > 8, '____' || {text}, NULL)" for text in texts]
    return f"hash({', '.join(parts) or '0'})"


def is_rounded_id(text: str) -> bool:
    """Whether an id was turned into a float, as a spreadsheet does: 1.23457E+18."""
    return bool(re.fullmatch(_ROUNDED, text))


def was_rounded(text: str) -> str:
    """`is_rounded_id` as SQL."""
    return f"IF(contains({text}, '+'), regexp_full_match({text}, '{_ROUNDED}'), false)"


LARGEST = 1e100
_WORDS = {
    1: ("true", "yes", "y", "t", "wahr", "vrai"),
    0: ("false", "no", "n", "f", "falsch", "faux"),
}
_CURRENCY = (
    r"(?:us|[acr])?\$|[€£¥₹₩₽₺₪]|usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln|brl|kr\.?|zł"
)
_REWRITES = (
    (r"[\x{00A0}\x{202F}\x{2009}\t]", " "),
    (r"[−–]", "-"),
    (r"’", "'"),
    (r"^'|^=\"|\"$", ""),
    (rf"^(?:{_CURRENCY}) *-$|^- *(?:{_CURRENCY})$", "0"),  # Accounts write zero as a dash.
    (rf"(\d) *(?:{_CURRENCY}) *(\d)", r"\1?\2"),  # 12€50 is not 1250, so it is left unreadable.
    (rf" *(?:{_CURRENCY}) *| *%$", ""),
    (r"^\( *(.*?) *\)$", r"-\1"),
    (r"^([^-]+)-$", r"-\1"),
    (r"^([+-]) +", r"\1"),
)
_WIDE = "".join(map(chr, [0xFF05, *range(0xFF0B, 0xFF1A)]))
"""Full-width digits and signs."""


def is_missing_number(cell: Cell) -> str:
    """SQL for whether the cell says that nothing was recorded."""
    if cell.kind == "number":
        return f"coalesce(isnan(CAST({cell.sql} AS DOUBLE)), true)"
    if cell.kind != "text":
        return f"({cell.sql} IS NULL)"
    return is_blank(cell)


def as_number(cell: Cell, mark: str, once: Callable[[str], str] | None = None) -> str:
    """The cell's number with `mark` as the decimal mark, or NULL. It may be NaN or infinite.

    `once` names some SQL that the query works out beforehand. A sound cell then costs one cast.
    """
    if cell.kind in ("integer", "number"):
        return f"CAST({cell.sql} AS DOUBLE)"
    text = plain = cell.text
    if mark == ",":
        plain = f"CASE WHEN NOT contains({text}, '.') THEN replace({text}, ',', '.') END"
    cast = f"TRY_CAST({plain} AS DOUBLE)"
    truth = f"CASE lower({text}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
    other = f"CASE WHEN {text} <> '' THEN coalesce({truth}, {_written(text, mark)}) END"
    if not once:
        return f"coalesce({cast}, {other})"
    return f"CASE WHEN {once(cast)} IS NOT NULL THEN {once(cast)} ELSE {other} END"


def is_usable_number(value: str) -> str:
    return f"coalesce(abs({value}) < {LARGEST}, false)"


def _written(text: str, mark: str) -> str:
    """The slow way, for a cell that is no plain number."""
    group = "[, ']" if mark == "." else "[. ']"
    thousands = rf"[1-9]\d{{0,2}}({group}\d{{3}})+"
    lakhs = rf"[1-9]\d?({group}\d\d)+{group}\d{{3}}"
    shape = literal(rf"[+-]?({thousands}|{lakhs}|\d*)([{mark}]\d*)?(e[+-]?\d+)?")
    value = f"TRY_CAST(replace(regexp_replace(s, {literal(group)}, '', 'g'), ',', '.') AS DOUBLE)"
    cases = [
        f"WHEN list_contains([{literals(words)}], s) THEN {each}" for each, words in _WORDS.items()
    ]
    cases.append(f"WHEN regexp_full_match(s, {shape}) THEN {value}")
    scale = f"CASE WHEN contains({text}, '%') THEN 100 ELSE 1 END"
    return bound(_cleaned(text), "s", f"CASE {' '.join(cases)} END") + f" / {scale}"


def _cleaned(text: str) -> str:
    narrow = unicodedata.normalize("NFKC", _WIDE)
    cleaned = f"translate(lower(trim({text})), '{_WIDE}', '{narrow}')"
    for pattern, replacement in _REWRITES:
        cleaned = f"regexp_replace({cleaned}, {literal(pattern)}, {literal(replacement)}, 'g')"
    return cleaned
