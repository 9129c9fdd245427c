"""A text table's separator and quote mark."""

import csv
import importlib.util
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from abcore.messages import refusal
from abcore.sources import limits
from abcore.sources.files.header import is_numeric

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
