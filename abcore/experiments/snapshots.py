"""Still copies of files that may be growing, so that what is analysed is what is stored."""

import codecs
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from abcore.messages import Note, note
from abcore.plans.tables import ASSIGNMENTS, EVENTS
from abcore.sources.files.formats import TEXT, format_of
from abcore.sources.files.listing import File
from abcore.sources.files.source import FileSource
from abcore.sources.inputs import Inputs, sources_of
from abcore.sources.limits import MAX_LINE_BYTES
from abcore.sources.source import Source

_LINE_ENDS = {codecs.BOM_UTF16_LE: (b"\n\0",), codecs.BOM_UTF16_BE: (b"\0\n",)}


def inputs_at(paths: Mapping[str, Sequence[str]]) -> Inputs:
    """Find each table's files. Assignments that lie in a folder of events are not events too."""
    tables = {name: sources_of(own) for name, own in paths.items()}
    assigned = {file.path for file in Inputs(tables).files_of(ASSIGNMENTS)}
    for place, path in enumerate(paths.get(EVENTS, ())):
        if Path(path).expanduser().is_dir():
            files = (file for file in tables[EVENTS][place].files() if file.path not in assigned)
            tables[EVENTS][place] = FileSource(tuple(files))
    return Inputs(tables)


def finished_lines(inputs: Inputs) -> Inputs:
    """A snapshot of files that are being written: a last line waits until it has its line end."""
    notes: list[Note] = []

    def finished(sources: Sequence[Source]) -> list[Source]:
        if not all(isinstance(each, FileSource) for each in sources):
            return [each.snapshot() for each in sources]
        copies = [file.copy() for each in sources for file in each.files()]
        for copy in copies:
            if _size(copy) and _drop_unfinished_line(copy):
                notes.append(note("unfinished_line", level="info", file=copy.name))
        if len(copies) > 1:
            copies = [copy for copy in copies if _size(copy)]
        return [FileSource(tuple(copies))]

    tables = {name: finished(own) for name, own in inputs.tables.items()}
    return Inputs(tables, tuple(notes))


def _size(file: File) -> int:
    return file.path.stat().st_size


def _drop_unfinished_line(file: File) -> bool:
    """Cut off a last line that has no line end, and return whether there was one."""
    if format_of(file) is not TEXT:
        return False
    with file.path.open("r+b") as stream:
        head = stream.read(64)
        is_json_document = head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"[", b"{\n", b"{\r"))
        if is_json_document:
            return False
        start = stream.seek(max(stream.seek(0, os.SEEK_END) - MAX_LINE_BYTES, 0))
        tail = stream.read()
        marks = _LINE_ENDS.get(head[:2], (b"\n", b"\r"))
        end = max((tail.rfind(mark) + len(mark) for mark in marks if mark in tail), default=0)
        stream.truncate(start + end)
        return bool(tail[end:].strip())
