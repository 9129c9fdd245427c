"""A text file: its bytes, its lines, and a table's header, separator and quote mark."""

import codecs
import csv
import importlib.util
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.core import limits
from abcore.core.files import encoding_of
from abcore.core.messages import refusal
from abcore.ingest.sources.files import File
from abcore.ingest.sources.workspace import arrow_text

_BLOCK_BYTES = 2**19
_BLOCK_LETTERS = 2**23
_COUNTED = '\n",;\t'
_TAIL_BYTES = 8192
_MOST_SAMPLE_BYTES = 2**24
_CONTROL_CODE = re.compile(r"[\x00\x02-\x08\x0e-\x19]")
_MARKUP = re.compile(r"\s*<(!doctype|html|\?xml|head|body|table|meta|!--)", re.IGNORECASE)


@dataclass
class Survey:
    """What DuckDB would get wrong without saying so, if it read the file in place."""

    marks: Counter[str] = field(default_factory=Counter)
    """This counts each of the marks in `_COUNTED`."""
    has_long_line: bool = False
    tail: bytes = b""
    sample: bytearray = field(default_factory=bytearray)
    """The blocks that say something of the encoding: the first, and those that are not ASCII."""
    _bytes_in_line: int = 0

    def add(self, block: bytes) -> None:
        for mark in (each for each in _COUNTED if each.encode() in block):
            self.marks[mark] += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(mark)))
        self.tail = (self.tail + block[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        has_line_end = b"\n" in block or b"\r" in block
        self._bytes_in_line = 0 if has_line_end else self._bytes_in_line + len(block)
        self.has_long_line |= self._bytes_in_line > limits.MAX_LINE_BYTES
        if len(self.sample) < _MOST_SAMPLE_BYTES and not (self.sample and block.isascii()):
            self.sample += block

    @property
    def has_quotes(self) -> bool:
        return bool(self.marks['"'])

    def may_be_table(self, delimiter: str, width: int) -> bool:
        """Whether the counts allow every line to have this many well-formed fields."""
        if self.has_quotes or delimiter not in _COUNTED:
            return self.marks['"'] % 2 == 0
        return self.marks[delimiter] == self.lines * (width - 1)

    @property
    def lines(self) -> int:
        """This is the number of lines, without any blank ones at the end."""
        ending = self.tail[len(self.tail.rstrip(b"\r\n")) :]
        return self.marks["\n"] + 1 - ending.count(b"\n")

    @property
    def whole_characters(self) -> bytes:
        """The sample, less the last line of one that was cut short, and of a length that suits
        wide encodings."""
        sample = bytes(self.sample)
        if len(sample) >= _MOST_SAMPLE_BYTES:
            sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b","), 0) + 1]
            sample += b"\0" * (-len(sample) % 4)
        return sample


@dataclass(frozen=True, kw_only=True)
class Text:
    file: File
    encoding: str
    survey: Survey
    head: str

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def is_unicode(self) -> bool:
        return codecs.lookup(self.encoding).name.startswith("utf")

    def read(self) -> str:
        with _decoding(self.file, self.encoding) as stream:
            return stream.read().removeprefix("\ufeff")

    def blocks(self) -> Iterator[Any]:
        """Its lines as Arrow arrays, without their ends, whichever kind they have."""
        with _decoding(self.file, self.encoding) as stream:
            block = stream.read(_BLOCK_LETTERS).removeprefix("\ufeff")
            while block:
                block += stream.readline(limits.MAX_LINE_BYTES + 1)
                whole = arrow_text(block.removesuffix("\n"))
                lines = pa.compute.split_pattern(whole, "\n").flatten()
                if pa.compute.max(pa.compute.binary_length(lines)).as_py() > limits.MAX_LINE_BYTES:
                    raise refusal("long_line", file=self.file.name)
                yield pa.compute.utf8_rtrim(lines, "\x1a") if "\x1a" in block else lines
                block = stream.read(_BLOCK_LETTERS)


def open_text(file: File, encoding: str | None) -> Text:
    survey = Survey()
    with file.path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            survey.add(block)
    encoding = encoding or encoding_of(survey.whole_characters)
    if not encoding:
        raise refusal("not_text", file=file.name)
    survey.sample.clear()
    with _decoding(file, encoding, newline="") as text:
        head = text.read(2 * limits.MAX_LINE_BYTES).removeprefix("\ufeff")
    _require_data(head, file)
    return Text(file=file, encoding=encoding, survey=survey, head=head)


@contextmanager
def _decoding(file: File, encoding: str, newline: str | None = None) -> Iterator[TextIO]:
    """A byte that does not fit is never replaced: two ids could become one."""
    try:
        with file.path.open(encoding=encoding, newline=newline) as stream:
            yield stream
    except UnicodeError:
        raise refusal("wrong_encoding", file=file.name, encoding=encoding) from None


def _require_data(head: str, file: File) -> None:
    start = head[:4000]
    if len(_CONTROL_CODE.findall(start)) > len(start) / 100:
        raise refusal("not_text", file=file.name)
    if _MARKUP.match(start):
        raise refusal("web_page", file=file.name)
    if start.startswith("version https://git-lfs"):
        raise refusal("lfs_pointer", file=file.name)
    if not head.strip():
        raise refusal("empty_file", file=file.name)


# Which of a file's first rows is its header.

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


# A text table's separator and quote mark.

_DELIMITERS = "\t;|,\x01 "
_MOST_TITLES = 10
_WRAPPED = re.compile(r'"((?:[^"]|"")*+)";*\s*')


@cache
def _own_csv() -> Any:
    """Load a private copy of the CSV parser, whose limit on a field's size is its own.

    Raising the limit of the usual copy would change it for the whole host program.
    """
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.MAX_LINE_BYTES)
    return module


@dataclass(frozen=True)
class Dialect:
    """A space as the delimiter means any run of spaces."""

    delimiter: str
    quote: str = '"'
    is_wrapped: bool = False
    """Whether some lines stand in quotes as a whole, as when a spreadsheet held each in a cell."""

    def split(self, line: str, escape: str | None = None) -> list[str]:
        """Split one record into fields. This raises csv.Error when its quotes do not balance."""
        if self.is_wrapped:
            line = _unwrapped(line)
        if self.quote not in line:
            return line.split(None if self.delimiter == " " else self.delimiter)
        if self.delimiter == " ":
            line = line.strip()
        else:  # The csv module allows spaces before an opening quote, but not after a closing one.
            line = re.sub(f"{self.quote} +(?={re.escape(self.delimiter)}|$)", self.quote, line)
        reader = _own_csv().reader(
            [line],
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=escape,
            skipinitialspace=True,
            strict=True,
        )
        try:
            return list(next(reader))
        except _own_csv().Error as error:
            raise csv.Error(error) from None

    def rows(self, lines: Sequence[str]) -> list[list[str]]:
        """Split each line into fields. A line whose quotes do not balance is one field."""
        rows = []
        for line in lines:
            try:
                rows.append(self.split(line))
            except csv.Error:
                rows.append([line])
        return rows


def _unwrapped(line: str) -> str:
    found = _WRAPPED.fullmatch(line)
    return found[1].replace('""', '"') if found else line


class _Fit(NamedTuple):
    lines: float
    """This many lines have the usual number of fields. It is halved if none could be a header."""
    fields: int


def dialect_of(lines: Sequence[str], file: str) -> Dialect:
    """The separator that gives the most lines the same number of fields, then the most fields."""
    if stated := re.fullmatch(r'"?sep=([^"\w])"?\W*', lines[0], re.IGNORECASE):
        return Dialect(stated[1])
    lines = [line for line in lines if line.strip() and not line.startswith("#")] or lines
    inside = list(map(_unwrapped, lines))
    is_wrapped = [old != new for old, new in zip(lines, inside, strict=True)]
    if any(is_wrapped[_MOST_TITLES:]) or sum(is_wrapped) > len(lines) / 2:
        return replace(_best_fit(inside, file), is_wrapped=True)
    return _best_fit(lines, file)


def _best_fit(lines: Sequence[str], file: str) -> Dialect:
    quote = "'" if re.fullmatch(r"'[^']+'(\W+'[^']+')+\s*", lines[0]) else '"'
    fits: dict[str, _Fit] = {}
    best = 0.0
    for delimiter in _DELIMITERS:
        rows = [row for row in Dialect(delimiter, quote).rows(lines) if len(row) > 1]
        is_last_resort = delimiter == " "
        if rows and not (is_last_resort and best >= len(rows) / 4):
            fits[delimiter] = _fit(rows)
            best = max(best, fits[delimiter].lines)
    if not fits:
        raise refusal("one_column", file=file)
    close = [delimiter for delimiter, fit in fits.items() if fit.lines >= 0.8 * best]
    return Dialect(max(close, key=lambda delimiter: fits[delimiter].fields), quote)


def _fit(rows: Sequence[Sequence[str]]) -> _Fit:
    ((fields, lines),) = Counter(map(len, rows)).most_common(1)
    full = [row for row in rows[:30] if len(row) >= fields - 1]
    has_header = any(not any(map(is_numeric, row[:2])) for row in full)
    return _Fit(lines if has_header else lines / 2, fields)
