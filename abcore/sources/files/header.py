"""Which of a file's first rows is its header."""

import re
from collections.abc import Sequence

from abcore.messages import refusal

Fields = Sequence[str]
HEAD_ROWS = 200
_NUMERIC = re.compile(r"[-+]?\d[\d.,:/ T+-]*Z?")


def is_numeric(cell: str) -> bool:
    """Whether a cell looks like a number or a time rather than a name."""
    return bool(_NUMERIC.fullmatch(cell.strip()))


def filled(row: Fields) -> int:
    return sum(bool(cell.strip()) for cell in row)


def header_index(rows: Sequence[Fields], file: str) -> int:
    """The first row as full as the table's own. Titles above it are shorter, or stand apart."""
    is_spaced_out = sum(not filled(row) for row in rows) > len(rows) / 3
    for index in _full_rows(rows, file)[:30]:
        row, rest = rows[index], rows[index + 1 :]
        below = [other for other in rest if filled(other)]
        stands_apart = bool(rest) and not filled(rest[0]) and not is_spaced_out
        has_digits = any(re.search(r"\d\d", cell) for cell in row)
        may_be_title = row[0].startswith("#") or stands_apart or has_digits
        if below and may_be_title and _is_all_names(below[0], below[1:]):
            continue
        if _is_data(row, below):
            break
        return index
    raise refusal("no_header", file=file)


def _full_rows(rows: Sequence[Fields], file: str) -> list[int]:
    """The rows with as many cells as is usual. An unnamed first column, an index, counts too."""
    wide = {index: filled(row) for index, row in enumerate(rows) if filled(row) > 1}
    if not wide:
        raise refusal("no_table", file=file)
    usual = sorted(wide.values())[(len(wide) - 1) // 2]
    return [index for index, cells in wide.items() if cells + (not rows[index][0].strip()) >= usual]


def _recurs(row: Fields, below: Sequence[Fields]) -> bool:
    """Whether one of a row's words comes again in its column, as labels do and names do not."""
    others = [other for other in below if [cell.strip("\ufeff") for cell in other] != list(row)]
    words = [(i, cell) for i, cell in enumerate(row) if cell.strip() and not is_numeric(cell)]
    return any(i < len(other) and other[i] == cell for i, cell in words for other in others)


def _is_all_names(row: Fields, below: Sequence[Fields]) -> bool:
    has_figures = any(is_numeric(cell) or re.search(r"\d\d|\d[.,]\d", cell) for cell in row)
    return filled(row) > 1 and not has_figures and not _recurs(row, below)


def _is_data(row: Fields, below: Sequence[Fields]) -> bool:
    numeric = sum(map(is_numeric, row))
    return numeric == filled(row) or (numeric > 0 and _recurs(row, below))
