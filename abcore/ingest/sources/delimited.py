"""Delimited text: read in place when it is regular UTF-8, and otherwise through a cleaned copy."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, islice
from typing import Any

from abcore.core import limits
from abcore.core.messages import refusal
from abcore.ingest.cells import literal, literals
from abcore.ingest.sources import cleaning
from abcore.ingest.sources.cleaning import Line, PlainLines, can_copy_lines, sorted_out
from abcore.ingest.sources.part import Part, unique_names
from abcore.ingest.sources.text import HEAD_ROWS, Dialect, Text, dialect_of, filled, header_index
from abcore.ingest.sources.workspace import Reason, Workspace

_MOST_LINES_IN_A_FIELD = 200
_KNOWN_ROWS = 50
"""Enough for the sample of one file in a hundred."""


def open_delimited(text: Text, workspace: Workspace) -> Part:
    first_lines = re.split(r"\r\n|\r|\n", text.head, maxsplit=HEAD_ROWS)[:HEAD_ROWS]
    if text.survey.has_long_line or max(map(len, first_lines)) > limits.MAX_LINE_BYTES:
        raise refusal("long_line", file=text.file.name)
    dialect = dialect_of(first_lines, text.file.name)
    index = header_index(dialect.rows(first_lines), text.file.name)
    # The prefix is UTF-8's byte-order mark as cp1252 shows it.
    header = dialect.split(first_lines[index].rstrip("\x1a").removeprefix("ï»¿"))
    file = _Delimited(
        text=replace(text, head=""),  # It is kept for as long as the part is.
        has_lone_returns=bool(re.search(r"\r(?!\n)", text.head[:100_000].rstrip("\r"))),
        workspace=workspace,
        dialect=dialect,
        first_lines=first_lines,
        header=header,
        header_line=index + 1,
    )
    return file.in_place() if file.looks_regular() else file.cleaned()


@dataclass(frozen=True, kw_only=True)
class _Delimited:
    text: Text
    has_lone_returns: bool
    workspace: Workspace
    dialect: Dialect
    first_lines: list[str]
    header: list[str]
    header_line: int

    def looks_regular(self) -> bool:
        """Whether DuckDB may try it as it is. It can still turn out irregular further on."""
        text, delimiter = self.text, self.dialect.delimiter
        if not text.is_utf8 or self.header_line > 1 or "\\" in text.file.path.as_posix():
            return False
        if not (
            can_copy_lines(self.dialect) and text.survey.may_be_table(delimiter, len(self.header))
        ):
            return False
        if self.has_lone_returns:
            return False
        if any(f'{delimiter} "' in line or f'" {delimiter}' in line for line in self.first_lines):
            return False
        last_lines = text.survey.tail.rstrip(b"\r\n").decode(errors="replace").splitlines()
        (last,) = self.dialect.rows(last_lines[-1:] or [""])
        return filled(last) > 0 and not self._body.is_footer(last)

    def in_place(self) -> Part:
        file, survey, delimiter = self.text.file, self.text.survey, self.dialect.delimiter
        names = unique_names(self.header, file.name)
        settings = f"header=true, delim={literal(delimiter)}, max_line_size={limits.MAX_LINE_BYTES}"
        return Part(
            name=file.name,
            workspace=self.workspace,
            relation=cleaning.csv_relation(file.path, cleaning.text_types(names), settings),
            columns=cleaning.text_cells(names),
            rows=survey.lines - 1,
            path=file.path,
            first_line=2,
            problem=f"IF({self._repeats_the_header()}, {Reason.REPEATED_HEADER}, 0)",
            delimiter=delimiter,
            may_hold_commas=self._may_hold_commas,
            cleaned=self.cleaned,
            first_rows=self._plain_first_rows(),
        )

    def _plain_first_rows(self) -> list[list[str]]:
        """Up to the first that only DuckDB can be trusted to split and trim."""
        rows = []
        for line in self.first_lines[1 : min(_KNOWN_ROWS + 1, len(self.first_lines) - 1)]:
            row = line.split(self.dialect.delimiter)
            is_plain = '"' not in line and line.replace("\t", "").isprintable()
            if not is_plain or len(row) != len(self.header) or row[:2] == self.header[:2]:
                break
            rows.append([cell.strip(" ") for cell in row])
        return rows

    def _repeats_the_header(self) -> str:
        first, second = self.header[:2]
        spellings = literals([first, "\ufeff" + first])
        has_first = f"c0 IN ({spellings}) OR c0 IS NULL AND {literal(first)} = ''"
        return f"c1 = {literal(second)} AND ({has_first})"

    def cleaned(self) -> Part:
        width = len(self.header)
        sorted_lines = sorted_out(self.text.blocks(), self.dialect, self.header, self.header_line)
        lines = _with_records(sorted_lines, self.dialect, width)
        if self._drops_a_last_blank():
            lines = (_padded(line, width) for line in lines)
        checked = cleaning.checked_lines(lines, self.header, self.header_line, self._body)
        copy = cleaning.cleaned_copy(
            self.text.file.name, checked, self.header, self.workspace, self.dialect.delimiter
        )
        copy.may_hold_commas = self._may_hold_commas or not can_copy_lines(self.dialect)
        return copy

    @cached_property
    def _body(self) -> cleaning.Body:
        return cleaning.Body(self.dialect.rows(self.first_lines[self.header_line :]))

    @property
    def _may_hold_commas(self) -> bool:
        return self.text.survey.has_quotes or self.dialect.delimiter != ","

    def _drops_a_last_blank(self) -> bool:
        """Whether the file's writer leaves off the last separator when nothing follows it."""
        rows = self._body.rows
        short = sum(len(row) == len(self.header) - 1 > 1 for row in rows)
        return short > max(len(rows) / 10, 3)


def _padded(line: Line | PlainLines, width: int) -> Line | PlainLines:
    if isinstance(line, PlainLines):
        return line
    number, reason, fields = line
    return (number, reason, [*fields, ""]) if len(fields) == width - 1 else line


def _with_records(
    lines: Iterable[PlainLines | tuple[int, str]], dialect: Dialect, width: int
) -> Iterator[Line | PlainLines]:
    """A run of plain lines is no part of any field."""
    for is_plain, run in groupby(lines, lambda line: isinstance(line, PlainLines)):
        own: Iterator[Any] = run
        if is_plain:
            yield from own
        else:
            number, first = next(own)
            yield from _records(chain([first], (line for _, line in own)), number, dialect, width)


def _records(lines: Iterator[str], first: int, dialect: Dialect, width: int) -> Iterator[Line]:
    """A quoted field may span lines, but a stray quote costs only its own line."""
    ahead: deque[str] = deque()
    number = first - 1
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        number += 1
        if (fields := _fields(line, dialect)) is not None:
            yield number, Reason.USED, fields
            continue
        ahead.extend(islice(lines, _MOST_LINES_IN_A_FIELD - len(ahead)))
        fields, taken = _spanning(line, ahead, dialect, width)
        if len(fields) != width:
            yield number, Reason.BAD_QUOTE, [line]
            continue
        yield number, Reason.USED, fields
        number += taken
        for _ in range(taken):
            ahead.popleft()


def _spanning(
    line: str, ahead: Sequence[str], dialect: Dialect, width: int
) -> tuple[list[str], int]:
    """The record that starts on this line and ends on a later one, and how many more it takes."""
    for taken, following in enumerate(ahead, 1):
        if dialect.quote in following:
            fields = _fields("\n".join([line, *islice(ahead, taken)]), dialect)
            if fields is not None:
                return fields, taken
        elif len(dialect.split(following)) == width:
            break  # A whole row of the table is no part of a field.
    return [], 0


def _fields(line: str, dialect: Dialect) -> list[str] | None:
    for escape in (None, "\\"):
        try:
            return dialect.split(line, escape)
        except csv.Error:
            continue
    return None
