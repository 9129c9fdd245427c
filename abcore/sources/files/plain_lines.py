"""The lines of an irregular file that need no care, which are nearly all of them.

They are found a block at a time by two patterns, and copied as they are. Only the others are split
and judged one by one.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.base.ahead import one_ahead
from abcore.base.arrays import Bools
from abcore.parsing.labels import TOTAL
from abcore.sources.files.dialect import Dialect
from abcore.sources.files.header import Fields
from abcore.sources.workspace import arrow_numbers, arrow_text, numbers_of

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
