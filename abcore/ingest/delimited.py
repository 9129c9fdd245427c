"""Delimited text: read in place when it is regular UTF-8, and through a cleaned copy when it is not."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from abcore.errors import InputError, quoted
from abcore.ingest import cleaning, limits, sniff
from abcore.ingest.account import Reason
from abcore.ingest.files import File, Scratch
from abcore.ingest.sniff import Dialect
from abcore.ingest.table import Part, literal, path_literal, unique_names

_CHUNK = 2**19
_MOST_LINES_IN_A_FIELD = 200


@dataclass
class Survey:
    lines: int = 0
    is_utf8: bool = True
    has_quotes: bool = False
    tail: bytes = b""


def survey(file: File) -> Survey:
    """One pass over the bytes, for what DuckDB would get wrong without saying so."""
    found, decoder, since_newline = Survey(), codecs.getincrementaldecoder("utf-8")(), 0
    with file.path.open("rb") as stream:
        while chunk := stream.read(_CHUNK) + stream.readline(limits.MAX_LINE_BYTES):
            if found.is_utf8 and not (chunk.isascii() and not decoder.getstate()[0]):
                try:
                    decoder.decode(chunk)
                except UnicodeDecodeError:
                    found.is_utf8 = False
            found.lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10))
            found.has_quotes |= b'"' in chunk
            found.tail = (found.tail + chunk[-8192:])[-8192:]
            since_newline = 0 if chunk.endswith(b"\n") or b"\r" in chunk[-_CHUNK:] else since_newline + len(chunk)
            if since_newline > limits.MAX_LINE_BYTES + _CHUNK - 1:
                raise sniff.too_long(file)
    body = found.tail.rstrip(b"\r\n")
    found.lines += 1 - found.tail[len(body) :].count(b"\n")
    found.tail = body
    return found


def text_lines(file: File, encoding: str) -> Iterator[str]:
    try:
        with file.path.open(encoding=encoding, errors="replace") as stream:
            while line := stream.readline(limits.MAX_LINE_BYTES + 1):
                if len(line) > limits.MAX_LINE_BYTES:
                    raise sniff.too_long(file)
                yield line.rstrip("\n\x1a")
    except UnicodeError:
        raise InputError(f"The encoding of {quoted(file.name)} cannot be made out. Save it as UTF-8.") from None


def _records(lines: Iterator[str], dialect: Dialect, width: int) -> Iterator[cleaning.Row]:
    """A quoted field may span lines, but a stray quote costs only its own line."""
    ahead: deque[str] = deque()
    number = 0
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        number += 1
        row = _fields(line, dialect)
        if row is not None:
            yield number, Reason.USED, row
            continue
        ahead.extend(islice(lines, _MOST_LINES_IN_A_FIELD - len(ahead)))
        for count, following in enumerate(ahead, 1):
            if dialect.quote not in following:
                if len(dialect.split(following)) == width:
                    break  # A whole row of the table is no part of a field.
            elif (row := _fields("\n".join([line, *islice(ahead, count)]), dialect)) is not None:
                break
        if row is None or len(row) != width:
            yield number, Reason.BAD_QUOTE, [line]
            continue
        yield number, Reason.USED, row
        number += count
        for _ in range(count):
            ahead.popleft()


def _fields(line: str, dialect: Dialect) -> list[str] | None:
    for escape in (None, "\\"):
        try:
            return dialect.split(line, escape)
        except csv.Error:
            continue
    return None


def open_delimited(file: File, encoding: str, text: str, scratch: Scratch) -> Part:
    lines = re.split(r"\r\n|\r|\n", text, maxsplit=sniff.HEAD_ROWS)[: sniff.HEAD_ROWS]
    if max(map(len, lines)) > limits.MAX_LINE_BYTES:
        raise sniff.too_long(file)
    dialect = sniff.sniff_dialect(lines, file)
    index = sniff.header_index(sniff.head_rows(lines, dialect), file.name)
    found = survey(file) if encoding == "utf-8-sig" else None
    if found and not found.is_utf8:
        encoding = "cp1252"
    header = dialect.split(next(islice(text_lines(file, encoding), index, None)).removeprefix("ï»¿"))

    is_first = index == 0 and not re.search(r"\r(?!\n)", text[:100_000].rstrip("\r"))

    def careful() -> Part:
        records = _records(text_lines(file, encoding), dialect, len(header))
        head = sniff.head_rows(lines[index + 1 :], dialect)
        if sum(len(row) == len(header) - 1 > 1 for row in head) > max(
            len(head) / 10, 3
        ):  # Its writer drops a last blank.
            records = (
                (line, reason, [*row, ""] if len(row) == len(header) - 1 else row) for line, reason, row in records
            )
        rows = cleaning.checked_rows(records, header, index + 1)
        return cleaning.clean_copy(file.name, rows, header, scratch, dialect.delimiter)

    if (
        not (found and found.is_utf8 and is_first and _is_regular(found, lines, dialect))
        or "\\" in file.path.as_posix()
    ):
        return careful()
    names = unique_names(header, file.name)
    options = f"header=true, delim={literal(dialect.delimiter)}, max_line_size={limits.MAX_LINE_BYTES}"
    relation = cleaning.csv_relation(path_literal(file.path), cleaning.text_columns(len(names)), options)
    first = ", ".join(literal(mark + header[0]) for mark in ("", "\ufeff"))
    is_header = f"c1 = {literal(header[1])} AND (c0 IN ({first}) OR c0 IS NULL AND {literal(header[0])} = '')"
    problem = f"IF({is_header}, {Reason.REPEATED_HEADER}, 0)"
    part = partial(Part, first_line=2, problem=problem, delimiter=dialect.delimiter, careful=careful)
    commas = found.has_quotes or dialect.delimiter != ","
    return part(file.name, relation, cleaning.text_cells(names), found.lines - 1, may_hold_commas=commas)


def _is_regular(found: Survey, lines: list[str], dialect: Dialect) -> bool:
    (last,) = sniff.head_rows(found.tail.decode(errors="replace").splitlines()[-1:] or [""], dialect)
    has_spaced_quotes = any(f'{dialect.delimiter} "' in line or f'" {dialect.delimiter}' in line for line in lines)
    is_plain = dialect.quote == '"' and dialect.delimiter != " " and not has_spaced_quotes
    return is_plain and sniff.filled(last) > 0 and not cleaning.is_footer(last)
