"""Rows written as a regular UTF-8 copy, each with its line number and what is wrong with it."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from abcore.parsing.cells import Cell, literal
from abcore.parsing.labels import fold
from abcore.sources import limits
from abcore.sources.files.header import TOTAL, Fields, filled
from abcore.sources.files.plain_lines import PlainLines
from abcore.sources.part import Part, unique_names
from abcore.sources.reasons import Reason
from abcore.sources.workspace import Workspace, path_literal

Line = tuple[int, Reason, Fields]
"""A record's line number, the reason if any to leave it out, and its fields."""
_TOTAL = re.compile(TOTAL, re.IGNORECASE)
_PROSE = re.compile(r"[^\W\d] +\S|\S +[^\W\d]|^#")
_MOST_FOOTER_ROWS = 6


def _is_total(row: Fields) -> bool:
    """The word comes first, or as in GA4, last in a row that starts blank."""
    cells = [cell.strip() for cell in row if cell.strip()] or [""]
    starts_blank = bool(row) and not row[0].strip()
    return bool(_TOTAL.fullmatch(cells[0]) or (starts_blank and _TOTAL.fullmatch(cells[-1])))


def is_footer(row: Fields) -> bool:
    """Whether a row at the end of a table is a total, or a line of prose."""
    return _is_total(row) or (filled(row) == 1 and bool(_PROSE.search("".join(row))))


def checked_lines(
    lines: Iterable[Line | PlainLines], header: Fields, header_line: int
) -> Iterator[Line | PlainLines]:
    """Give a reason to each row that is not one of the table's."""
    names = [fold(name).strip("\ufeff") for name in header]
    width = max(place + 1 for place, name in enumerate(names) if name)
    last: deque[Line] = deque()
    for line in lines:
        if isinstance(line, PlainLines):
            yield from last
            last.clear()
            yield line
            continue
        number, reason, row = line
        if number == header_line:
            continue
        if not any(map(str.strip, row)):
            reason = Reason.BLANK
        elif number < header_line:
            reason = Reason.TITLE
        elif fold(row[0]).strip('\ufeff"') == names[0] and _has_names(row, names[:width]):
            reason = Reason.REPEATED_HEADER
        elif ("" in row or len(row) < width) and _is_total(row):
            reason = Reason.FOOTER
        elif not reason and (len(row) < width or any(map(str.strip, row[len(names) :]))):
            reason = Reason.WRONG_FIELDS
        last.append((number, reason, row))
        if len(last) > _MOST_FOOTER_ROWS:
            yield last.popleft()
    yield from _with_footer(list(last), header_line)


def _has_names(row: Fields, names: list[str]) -> bool:
    """Whether the cells after the first are the header's."""
    return [fold(cell) for cell in row[1 : len(names)]] == names[1:]


def _with_footer(last: list[Line], header_line: int) -> list[Line]:
    """The last lines, with totals and prose at the end marked, and blanks after them dropped."""
    while last and last[-1][1] == Reason.BLANK:
        last.pop()
    for place in reversed(range(len(last))):
        number, reason, row = last[place]
        if reason == Reason.BLANK:
            continue
        if number < header_line or not is_footer(row):
            break
        last[place] = (number, Reason.FOOTER, row)
    return last


def cleaned_copy(
    name: str,
    lines: Iterable[Line | PlainLines],
    header: Fields,
    workspace: Workspace,
    delimiter: str = "",
) -> Part:
    """A row with a problem keeps its whole text in its first cell, for the list of such rows."""
    names = unique_names(header, name)
    path, width = workspace.scratch.path(), len(names)
    count, mark = 0, delimiter if delimiter.strip(" ") and delimiter.isascii() else ","
    with path.open("w", encoding="utf-8", errors="replace", newline="") as out:
        # Like a plain line where it can be, so that the copy of a file that grows only grows.
        quoting: Any = csv.QUOTE_MINIMAL if delimiter else csv.QUOTE_NONNUMERIC
        writer = csv.writer(out, delimiter=mark, lineterminator="\n", quoting=quoting)
        for line in lines:
            if isinstance(line, PlainLines):
                out.flush()
                out.buffer.write(line.numbered(f"{mark}0{mark}"))
                count += len(line.lines)
                continue
            number, reason, row = line
            cells = [(delimiter or ",").join(row)] if reason else row[:width]
            writer.writerow([number, int(reason), *cells, *[""] * (width - len(cells))])
            count += 1
    types = {"line": "BIGINT", "problem": "UTINYINT", **text_types(names)}
    settings = f"header=false, delim={literal(mark)}, max_line_size={3 * limits.MAX_LINE_BYTES}"
    return Part(
        name=name,
        workspace=workspace,
        relation=csv_relation(path, types, settings),
        columns=text_cells(names),
        rows=count,
        path=path,
        first_line=None,
        problem="problem",
        delimiter=delimiter,
    )


def text_types(names: Sequence[str]) -> dict[str, str]:
    return {f"c{place}": "VARCHAR" for place in range(len(names))}


def text_cells(names: Sequence[str]) -> dict[str, Cell]:
    return {name: Cell(f"c{place}") for place, name in enumerate(names)}


def csv_relation(path: Path, types: dict[str, str], settings: str) -> str:
    """Nothing is left for DuckDB to sniff: its guesses lose rows, round numbers and read folder
    names as columns."""
    return (
        f"read_csv({path_literal(path)}, columns={types}, {settings}, quote='\"', escape='\"', "
        "auto_detect=false, strict_mode=true, compression='none', hive_partitioning=false)"
    )
