"""An irregular file as a regular UTF-8 copy, with each row's line number and its fault."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.core import limits
from abcore.core.arrays import Bools
from abcore.core.shards import one_ahead
from abcore.ingest.cells import TOTAL, Cell, fold, is_total, literal
from abcore.ingest.sources.part import Part, unique_names
from abcore.ingest.sources.text import Dialect, Fields, filled, is_numeric
from abcore.ingest.sources.workspace import (
    Reason,
    Workspace,
    arrow_numbers,
    arrow_text,
    numbers_of,
    path_literal,
)

# The lines of an irregular file that need no care, which are nearly all of them.
#
# They are found a block at a time by two patterns, and copied as they are. Only the others are
# split and validated one by one.

_MOST_FIELDS = 500
_SHORTEST_RUN = 20
_LAST_LINES = 10
"""They may be a footer."""


class PlainLines(NamedTuple):
    first: int
    """This is the number of the first of the lines."""
    lines: Any
    """The lines are an Arrow array of text."""

    def numbered(self, between: str) -> Any:
        """Their bytes, each line after its number and `between`."""
        numbers = arrow_numbers(np.arange(len(self.lines)) + self.first).cast(pa.string())
        middle, end, nothing = (arrow_text(each)[0] for each in (between, "\n", ""))
        joined = pa.compute.binary_join_element_wise(numbers, middle, self.lines, end, nothing)
        return joined.buffers()[2][: pa.compute.sum(pa.compute.binary_length(joined)).as_py()]


def can_copy_lines(dialect: Dialect) -> bool:
    """Whether DuckDB splits a well-formed line as the dialect does."""
    is_usual = dialect.delimiter != " " and dialect.delimiter.isascii()
    return is_usual and dialect.quote == '"' and not dialect.is_wrapped


def sorted_out(
    blocks: Iterable[Any], dialect: Dialect, header: Fields, header_line: int
) -> Iterator[PlainLines | tuple[int, str]]:
    """Yield runs of plain lines, and each other line with its number, in the file's order."""
    is_possible = can_copy_lines(dialect) and len(header) <= _MOST_FIELDS

    def marked(block: tuple[Any, bool]) -> tuple[Any, Bools]:
        lines, is_last = block
        if is_last or not is_possible:
            return lines, np.zeros(len(lines), bool)
        return lines, _are_plain(lines, dialect.delimiter, header)

    first = 1
    for lines, is_plain in one_ahead(marked, _with_last_lines_apart(blocks)):
        is_plain[: max(header_line + 1 - first, 0)] = False
        done = 0
        for start, end in _long_runs(is_plain):
            yield from enumerate(lines[done:start].to_pylist(), first + done)
            yield PlainLines(first + start, lines[start:end])
            done = end
        yield from enumerate(lines[done:].to_pylist(), first + done)
        first += len(lines)


def _with_last_lines_apart(blocks: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    held = arrow_text("")[:0]
    for block in blocks:
        lines = pa.concat_arrays([held, block])
        held = lines[-_LAST_LINES:]
        yield lines[: len(lines) - len(held)], False
    yield held, True


def _long_runs(is_plain: Bools) -> Iterator[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(is_plain, prepend=False, append=False)).tolist()
    runs = list(pairwise(edges))[::2]
    return ((start, end) for start, end in runs if end - start >= _SHORTEST_RUN)


def _are_plain(lines: Any, delimiter: str, header: Fields) -> Bools:
    """Tell which lines have the header's number of well-formed fields.

    One that may be no data is not plain: a blank row, a total, or the header again.
    """
    mark = f"\\x{ord(delimiter):02x}"
    field = f'(?:[^"{mark}\\x00]*|"(?:[^"\\x00]|"")*")'
    well_formed = f"^{field}(?:{mark}{field}){{{len(header) - 1}}}$"
    padding = r'\s\pZ\x{FEFF}"'
    name = next(cell.strip().strip("\ufeff") for cell in header if cell.strip())
    no_data = [
        f"^[{padding}{mark}]*$",
        f"^[{padding}{mark}]*(?:{TOTAL}|{_escaped(name)})[{padding}]*(?:$|{mark})",
        f"^[{padding}]*{mark}.*(?:{TOTAL})[{padding}{mark}]*$",
    ]
    matches = pa.compute.match_substring_regex
    spaced_beside_quotes = [f'(?:^|{mark}) .*"', f'".*{mark} ']  # The dialect drops those spaces.
    is_doubtful = matches(lines, "|".join(no_data + spaced_beside_quotes), ignore_case=True)
    is_plain = pa.compute.and_not(matches(lines, well_formed), is_doubtful)
    return np.array(numbers_of(is_plain.cast(pa.uint8())), bool)


def _escaped(text: str) -> str:
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)


# Rows written as a regular UTF-8 copy, each with its line number and what is wrong with it.

Line = tuple[int, Reason, Fields]
"""A record's line number, the reason if any to leave it out, and its fields."""
_PROSE = re.compile(r"[^\W\d] +\S|\S +[^\W\d]|^#")
_MOST_FOOTER_ROWS = 6
_FEW_LABELS = 5


@dataclass(frozen=True)
class Body:
    """What the first rows below the header are like, to tell a footer from one more of them."""

    rows: Sequence[Fields]

    def is_footer(self, row: Fields) -> bool:
        """Whether a row at the end of the table is a total, or a line of prose."""
        return self.is_total(row) or _is_prose(row)

    def is_total(self, row: Fields) -> bool:
        """A row that lacks nothing, and has the word among a column's labels, may be an arm's."""
        place = _place_of_total(row)
        if place is None:
            return False
        lacks_a_cell = any(at >= len(row) or not row[at].strip() for at in self._always_filled)
        return lacks_a_cell or place not in self._of_labels

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        of_cells = [row for row in self.rows if filled(row) and not _is_prose(row)]
        plain = [row for row in of_cells if _place_of_total(row) is None]
        return list(zip_longest(*([cell.strip() for cell in row] for row in plain), fillvalue=""))

    @cached_property
    def _always_filled(self) -> list[int]:
        return [place for place, cells in enumerate(self._columns) if all(cells)]

    @cached_property
    def _of_labels(self) -> list[int]:
        """The columns that hold a few words, as arms do and ids and times do not."""
        if not self._columns:  # Every one of the first rows starts with the word.
            return [0]
        return [
            place
            for place, cells in enumerate(self._columns)
            if len(set(cells)) <= max(len(cells) / 4, _FEW_LABELS)
            and not all(map(is_numeric, cells))
        ]


def _is_prose(row: Fields) -> bool:
    return filled(row) == 1 and bool(_PROSE.search("".join(row)))


def _place_of_total(row: Fields) -> int | None:
    """The word comes first, or as in GA4, last in a row that starts blank."""
    places = [place for place, cell in enumerate(row) if cell.strip()]
    tried = places[:1] + places[-1:] if places and places[0] else places[:1]
    return next((place for place in tried if is_total(row[place])), None)


def checked_lines(
    lines: Iterable[Line | PlainLines], header: Fields, header_line: int, body: Body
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
        elif ("" in row or len(row) < width) and body.is_total(row):
            reason = Reason.FOOTER
        elif not reason and (len(row) < width or any(map(str.strip, row[len(names) :]))):
            reason = Reason.WRONG_FIELDS
        last.append((number, reason, row))
        if len(last) > _MOST_FOOTER_ROWS:
            yield last.popleft()
    yield from _with_footer(list(last), header_line, body)


def _has_names(row: Fields, names: list[str]) -> bool:
    """Whether the cells after the first are the header's."""
    return [fold(cell) for cell in row[1 : len(names)]] == names[1:]


def _with_footer(last: list[Line], header_line: int, body: Body) -> list[Line]:
    """The last lines, with totals and prose at the end marked, and blanks after them dropped."""
    while last and last[-1][1] == Reason.BLANK:
        last.pop()
    for place in reversed(range(len(last))):
        number, reason, row = last[place]
        if reason == Reason.BLANK:
            continue
        if number < header_line or not body.is_footer(row):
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


_BUFFER_BYTES = 2**23
"""A thread parses so much at a time. More would leave it waiting for its rows to be taken."""


def csv_relation(path: Path, types: dict[str, str], settings: str) -> str:
    """Nothing is left for DuckDB to sniff: its guesses lose rows, round numbers and read folder
    names as columns."""
    return (
        f"read_csv({path_literal(path)}, columns={types}, {settings}, quote='\"', escape='\"', "
        "auto_detect=false, strict_mode=true, compression='none', hive_partitioning=false, "
        f"buffer_size={_BUFFER_BYTES})"
    )
