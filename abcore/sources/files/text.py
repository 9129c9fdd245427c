"""A text file: one pass over its bytes, and then its lines."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.base.encoding import encoding_of
from abcore.messages import refusal
from abcore.sources import limits
from abcore.sources.files.listing import File
from abcore.sources.workspace import arrow_text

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
