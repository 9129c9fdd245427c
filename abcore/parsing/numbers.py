"""How people and spreadsheets write numbers, as SQL. A new spelling is one more row here."""

import unicodedata

from abcore.parsing.cells import Cell, bound, literal, literals
from abcore.parsing.labels import is_blank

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
    (rf" *(?:{_CURRENCY}) *| *%$", ""),
    (r"^\( *(.*?) *\)$", r"-\1"),
    (r"^([^-]+)-$", r"-\1"),
    (r"^([+-]) +", r"\1"),
)
_WIDE = "".join(map(chr, [0xFF05, *range(0xFF0B, 0xFF1A)]))
"""Full-width digits and signs."""


def is_missing(cell: Cell) -> str:
    """SQL for whether the cell says that nothing was recorded."""
    if cell.kind == "number":
        return f"coalesce(isnan(CAST({cell.sql} AS DOUBLE)), true)"
    if cell.kind != "text":
        return f"({cell.sql} IS NULL)"
    return is_blank(cell)


def number(cell: Cell, mark: str) -> str:
    """The cell's number with `mark` as the decimal mark, or NULL. It may be NaN or infinite."""
    if cell.kind in ("integer", "number"):
        return f"CAST({cell.sql} AS DOUBLE)"
    text = plain = cell.text
    if mark == ",":
        plain = f"CASE WHEN NOT contains({text}, '.') THEN replace({text}, ',', '.') END"
    truth = f"CASE lower({text}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
    written = f"CASE WHEN {text} <> '' THEN {_written(text, mark)} END"
    return f"coalesce(TRY_CAST({plain} AS DOUBLE), {truth}, {written})"


def is_usable(value: str) -> str:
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
