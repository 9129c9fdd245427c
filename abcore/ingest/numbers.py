"""How people and spreadsheets write numbers, as SQL. A new spelling is one more row in a table here."""

import unicodedata

from abcore.ingest.table import Cell, literal

MISSING = (
    "",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "nil",
    "\\n",
    "<na>",
    "undefined",
    "(not set)",
    "-",
    "–",
    "—",
)
_WORDS = {
    "true": 1,
    "false": 0,
    "yes": 1,
    "no": 0,
    "y": 1,
    "n": 0,
    "t": 1,
    "f": 0,
    "wahr": 1,
    "falsch": 0,
    "vrai": 1,
    "faux": 0,
}
CURRENCY = r"(?:us|[acr])?\$|[€£¥₹₩₽₺₪]|usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln|brl|kr\.?|zł"
_REWRITES = (
    (r"[\x{00A0}\x{202F}\x{2009}\t]", " "),
    (r"[−–]", "-"),
    (r"’", "'"),
    (r"^'|^=\"|\"$", ""),
    (rf"^(?:{CURRENCY}) *-$|^- *(?:{CURRENCY})$", "0"),  # Accounting formats write zero as a dash.
    (rf" *(?:{CURRENCY}) *| *%$", ""),
    (r"^\( *(.*?) *\)$", r"-\1"),
    (r"^([^-]+)-$", r"-\1"),
    (r"^([+-]) +", r"\1"),
)
_WIDE = "".join(map(chr, [0xFF05, *range(0xFF0B, 0xFF1A)]))
"""Full-width digits and signs."""
LARGEST = 1e100


def bound(value: str, name: str, body: str) -> str:
    """SQL that works out `value` once, for a `body` that uses it by name many times."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def is_missing(cell: Cell) -> str:
    if cell.kind == "number":
        return f"coalesce(isnan(CAST({cell.sql} AS DOUBLE)), true)"
    if cell.kind != "text":
        return f"({cell.sql} IS NULL)"
    # A long IN list becomes a join, which DuckDB runs on every row even inside a CASE.
    return f"coalesce(list_contains([{', '.join(map(literal, MISSING))}], lower(trim({cell.sql}))), true)"


def _written(text: str, mark: str) -> str:
    cleaned = f"translate(lower(trim({text})), '{_WIDE}', '{unicodedata.normalize('NFKC', _WIDE)}')"
    for pattern, replacement in _REWRITES:
        cleaned = f"regexp_replace({cleaned}, {literal(pattern)}, {literal(replacement)}, 'g')"
    group = "[, ']" if mark == "." else "[. ']"
    digits = rf"[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d*"
    shape = literal(rf"[+-]?({digits})([{mark}]\d*)?(e[+-]?\d+)?")
    value = f"TRY_CAST(replace(regexp_replace(s, {literal(group)}, '', 'g'), ',', '.') AS DOUBLE)"
    words = " ".join(f"WHEN s = '{word}' THEN {number}" for word, number in _WORDS.items())
    scale = f"CASE WHEN contains({text}, '%') THEN 100 ELSE 1 END"
    return bound(cleaned, "s", f"CASE {words} WHEN regexp_full_match(s, {shape}) THEN {value} END") + f" / {scale}"


def number(cell: Cell, mark: str) -> str:
    """The cell's number, with `mark` as the decimal mark; NULL where it has none. It may be NaN or infinite."""
    if cell.kind in ("integer", "number"):
        return f"CAST({cell.sql} AS DOUBLE)"
    text = cell.text
    plain = text if mark == "." else f"CASE WHEN NOT contains({text}, '.') THEN replace({text}, ',', '.') END"
    truth = f"CASE lower({text}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
    return f"coalesce(TRY_CAST({plain} AS DOUBLE), {truth}, CASE WHEN {text} <> '' THEN {_written(text, mark)} END)"


def is_usable(value: str) -> str:
    return f"coalesce(abs({value}) < {LARGEST}, false)"
