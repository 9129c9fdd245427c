"""Write rows as a regular UTF-8 copy, each with its line number and what is wrong with it."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from abcore.ingest import limits
from abcore.ingest.account import Reason
from abcore.ingest.files import Scratch
from abcore.ingest.sniff import filled
from abcore.ingest.table import Cell, Part, fold, path_literal, unique_names

Row = tuple[int, Reason, Sequence[str]]
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale?|average)( ?:| \(.*\)| rows| général)?", re.IGNORECASE
)
FOOTER_ROWS = 6


def _is_total(row: Sequence[str]) -> bool:
    return bool(_TOTAL.fullmatch(next((cell.strip() for cell in row if cell.strip()), "")))


def is_footer(row: Sequence[str]) -> bool:
    """Whether a row at the end of a table is a total, or a line of prose."""
    return _is_total(row) or (filled(row) == 1 and bool(re.search(r"[^\W\d] +\S|\S +[^\W\d]|^#", "".join(row))))


def checked_rows(rows: Iterable[Row], header: Sequence[str], header_line: int) -> Iterator[Row]:
    """Give a reason to each row that is not one of the table's."""
    names = [fold(name).strip("\ufeff") for name in header]
    width = max(i + 1 for i, name in enumerate(names) if name)
    tail: deque[Row] = deque()
    for line, reason, row in rows:
        if line == header_line:
            continue
        if not any(map(str.strip, row)):
            reason = Reason.BLANK
        elif line < header_line:
            reason = Reason.TITLE
        elif fold(row[0]).strip('\ufeff"') == names[0] and [fold(cell) for cell in row[1:width]] == names[1:width]:
            reason = Reason.REPEATED_HEADER
        elif ("" in row or len(row) < width) and _is_total(row):
            reason = Reason.FOOTER
        elif not reason and (len(row) < width or any(map(str.strip, row[len(names) :]))):
            reason = Reason.WRONG_FIELDS
        tail.append((line, reason, row))
        if len(tail) > FOOTER_ROWS:
            yield tail.popleft()
    ending: list[Row] = []
    while tail and (tail[-1][1] == Reason.BLANK or (tail[-1][0] > header_line and is_footer(tail[-1][2]))):
        line, reason, row = tail.pop()
        if ending or reason != Reason.BLANK:
            ending.append((line, reason if reason == Reason.BLANK else Reason.FOOTER, row))
    yield from (*tail, *reversed(ending))


def clean_copy(name: str, rows: Iterable[Row], header: Sequence[str], scratch: Scratch, delimiter: str = "") -> Part:
    """A row with a problem keeps its whole text in its first cell, for the download of left-out rows."""
    names = unique_names(header, name)
    path, count, width = scratch.path(), 0, len(names)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as out:
        writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        for line, reason, row in rows:
            cells = [(delimiter or ",").join(row)] if reason else row[:width]
            writer.writerow([line, int(reason), *cells, *[""] * (width - len(cells))])
            count += 1
    types = "'line': 'BIGINT', 'problem': 'UTINYINT', " + text_columns(width)
    relation = csv_relation(
        path_literal(path), types, f"header=false, delim=',', max_line_size={8 * limits.MAX_LINE_BYTES}"
    )
    return Part(name, relation, text_cells(names), count, first_line=None, problem="problem", delimiter=delimiter)


def text_columns(count: int) -> str:
    return ", ".join(f"'c{i}': 'VARCHAR'" for i in range(count))


def text_cells(names: Sequence[str]) -> dict[str, Cell]:
    return {name: Cell(f"c{i}") for i, name in enumerate(names)}


def csv_relation(path: str, columns: str, dialect: str) -> str:
    """Nothing is left for DuckDB to sniff: its guesses lose rows, round numbers and read folder names as columns."""
    return (
        f"read_csv({path}, columns={{{columns}}}, {dialect}, quote='\"', escape='\"', auto_detect=false, "
        "strict_mode=true, compression='none', hive_partitioning=false)"
    )
