"""Still copies of files that may be growing, so that what is analysed is exactly what is stored."""

import codecs
import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from abcore.errors import InputError, quoted
from abcore.ingest.files import File, Scratch, files_at, kind_of
from abcore.ingest.limits import MAX_LINE_BYTES
from abcore.ingest.read import Opened, open_files
from abcore.notes import Note

_LINE_ENDS = {codecs.BOM_UTF16_LE: (b"\n\0",), codecs.BOM_UTF16_BE: (b"\0\n",)}


@dataclass(frozen=True)
class Data:
    events: Sequence[File]
    assignments: Sequence[File] = ()
    notes: tuple[Note, ...] = ()
    keeps: object = field(default=None, repr=False)
    """Whatever must stay alive for the files to exist."""

    def opened(self, sheet: str | None) -> Opened:
        return open_files(self.events, self.assignments or None, sheet)

    @property
    def roles(self) -> list[tuple[File, str]]:
        return [(file, "events") for file in self.events] + [(file, "assignments") for file in self.assignments]


def _listed(paths: Sequence[str], assignments: str | None) -> tuple[list[File], list[File]]:
    assigned = files_at(assignments) if assignments else []
    apart = {file.path for file in assigned}
    return [file for path in paths for file in files_at(path) if file.path not in apart], assigned


def signature(paths: Sequence[str], assignments: str | None) -> str:
    try:
        stats = [
            (str(f.path), s.st_size, s.st_mtime_ns)
            for group in _listed(paths, assignments)
            for f in group
            for s in [f.path.stat()]
        ]
    except (InputError, OSError):
        return "missing"
    return hashlib.sha256(ascii(stats).encode()).hexdigest()


def _drop_unfinished_line(file: File) -> bool:
    if kind_of(file) != "text":
        return False
    with file.path.open("r+b") as stream:
        head = stream.read(64)
        if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(
            (b"[", b"{\n", b"{\r")
        ):  # One JSON document has no lines to finish.
            return False
        start = stream.seek(max(stream.seek(0, os.SEEK_END) - MAX_LINE_BYTES, 0))
        tail = stream.read()
        end = max(
            (tail.rfind(mark) + len(mark) for mark in _LINE_ENDS.get(head[:2], (b"\n", b"\r")) if mark in tail),
            default=0,
        )
        stream.truncate(start + end)
        return bool(tail[end:].strip())


def snapshot(paths: Sequence[str], assignments: str | None, *, is_followed: bool) -> Data:
    """A followed file's last line may be half written, so it waits until it has its line end."""
    scratch, notes = Scratch(), []
    groups: list[list[File]] = [[], []]
    for copies, files in zip(groups, _listed(paths, assignments), strict=True):
        for file in files:
            copy = File(file.name, scratch.path())
            try:
                shutil.copyfile(file.path, copy.path)
            except OSError as error:
                raise InputError(
                    f"Cannot copy {quoted(file.name)}: {error.strerror}. Check the file, and free space on the disk."
                ) from None
            if is_followed and copy.path.stat().st_size and _drop_unfinished_line(copy):
                said = f"The last line of {quoted(file.name)} has no line end yet, so it is left for the next refresh."
                notes.append(Note("unfinished_line", said, "info"))
            if copy.path.stat().st_size or not is_followed or len(files) == 1:
                copies.append(copy)
    return Data(groups[0], groups[1], tuple(notes), scratch)


def absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
