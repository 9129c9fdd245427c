"""How a column writes its numbers."""

import re
from collections.abc import Sequence
from functools import partial

from abcore.messages import question, refusal
from abcore.parsing import numbers
from abcore.schema.spelling import SAMPLED, settle, share_of
from abcore.sources.part import Part
from abcore.sources.table import Table

_SPELLINGS = {mark: partial(numbers.number, mark=mark) for mark in ".,"}


def is_numeric(table: Table, column: str) -> bool:
    either = " OR ".join(numbers.is_usable(read(SAMPLED)) for read in _SPELLINGS.values())
    return share_of(table, table.sample(column), f"({either})") > 0.8


def number_sql(
    table: Table, column: str, decimal: str | None, *, is_count: bool = False
) -> dict[Part, str]:
    """Give each part's SQL for the column's numbers.

    In a count, 10,000 can only be ten thousand.
    """
    _require_one_currency(table, column)
    marks = {} if decimal else _decimal_marks(table, column, is_count)
    return {
        part: numbers.number(part.cell(column), marks.get(part, decimal or "."))
        for part in table.parts
    }


def _require_one_currency(table: Table, column: str) -> None:
    amounts = [text for text in table.sample(column) if re.search(r"\d", text)]
    signs = set(re.findall("[$€£¥₹]", "".join(amounts)))
    if len(signs) > 1:
        raise refusal("mixed_currencies", column=column, signs=sorted(signs))


def _decimal_marks(table: Table, column: str, is_count: bool) -> dict[Part, str]:
    """A point is a decimal point, unless a comma, or a semicolon for a separator, casts doubt."""
    parts = [part for part in table.parts if part.has(column) and part.may_hold_commas]
    parts = [part for part in parts if part.cell(column).kind == "text"]
    settled = settle(table, parts, column, _SPELLINGS, "regexp_matches(x, '[.,]')")
    if not settled.ambiguous:
        return settled.chosen
    if any(part.delimiter == ";" for part in parts):
        is_doubtful = True
    elif "," in settled.ambiguous:
        is_doubtful = not is_count
    else:
        is_doubtful = _has_commas(parts, column)
    if is_doubtful:
        facts = {"column": column, "example": settled.ambiguous}
        raise question("which_decimal", option="decimal", choices=_SPELLINGS, **facts)
    return settled.chosen


def _has_commas(parts: Sequence[Part], column: str) -> bool:
    return any(
        part.query(
            f"SELECT 1 {part.sound_rows} AND contains({part.cell(column).text}, ',') LIMIT 1"
        )
        for part in parts
    )
