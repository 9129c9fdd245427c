"""Files as a source: their formats, known by their first bytes, and archives."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name
from typing import IO

from abcore.core import limits
from abcore.core.files import Scratch
from abcore.core.messages import refusal
from abcore.ingest.sources.delimited import open_delimited
from abcore.ingest.sources.files import File, files_at, is_companion
from abcore.ingest.sources.json_lines import open_json
from abcore.ingest.sources.lakes import partitions_in, require_plain_files
from abcore.ingest.sources.part import Part, parquet_part
from abcore.ingest.sources.source import Opening, Source
from abcore.ingest.sources.text import open_text

# A file's format, from its first bytes.


@dataclass(frozen=True, eq=False)
class Format:
    """A way to hold rows in a file."""

    reader: str = ""
    """This is the path of a function from a `File` and an `Opening` to a list of parts. An archive
    has none."""


TEXT = Format("abcore.ingest.sources.formats:open_text_file")
WORKBOOK = Format("abcore.ingest.sources.workbook:open_workbook")
GZIP, ZIP = Format(), Format()


_FORMATS = {
    rb"\x1f\x8b": GZIP,
    rb"PK(\x03\x04|\x05\x06)": ZIP,
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"PAR1(?![0-9A-Za-z])": Format("abcore.ingest.sources.formats:open_parquet"),
}
"""A file is known by a pattern of its first bytes, whatever it is called. Any other is text."""
_NOT_DATA = {
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
    b"%PDF": "a PDF document",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
}


def format_of(file: File) -> Format:
    with file.path.open("rb") as stream:
        head = stream.read(512)
    if not head:
        raise refusal("empty_file", file=file.name)
    for magic, what in _NOT_DATA.items():
        if head.startswith(magic):
            raise refusal("not_a_table", file=file.name, what=what)
    if head.startswith(b"SQLite format") or (head[8:12] == b"DUCK" and not head[:16].isascii()):
        raise refusal("database_among_files", file=file.name)
    if head[257:262] == b"ustar":
        raise refusal("tar_archive", file=file.name)
    return next((found for magic, found in _FORMATS.items() if re.match(magic, head)), TEXT)


# gzip and zip, unpacked within limits.

_MOST_NESTED = 2
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def unpack(file: File, scratch: Scratch, depth: int = 0) -> Iterator[tuple[File, Format]]:
    """The file itself, or the data files inside it, each with its format."""
    found = format_of(file)
    if found not in (GZIP, ZIP):
        yield file, found
        return
    if depth >= _MOST_NESTED:
        raise refusal("nested_archive", file=file.name)
    try:
        if found is ZIP and _is_workbook(file):
            yield file, WORKBOOK
            return
        members = _unzipped(file, scratch) if found is ZIP else [_gunzipped(file, scratch)]
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, UnicodeError):
        raise refusal("damaged_archive", file=file.name) from None
    except (NotImplementedError, RuntimeError):
        raise refusal("odd_archive", file=file.name) from None
    for member in members:
        yield from unpack(member, scratch, depth + 1)


def _is_workbook(file: File) -> bool:
    with zipfile.ZipFile(file.path) as archive:
        return bool(_WORKBOOK_MEMBERS & set(archive.namelist()))


def _gunzipped(file: File, scratch: Scratch) -> File:
    with file.path.open("rb") as raw, gzip.open(raw) as stream:
        return File(file.name.removesuffix(".gz"), _copy(stream, file, raw.tell, scratch))


def _unzipped(file: File, scratch: Scratch) -> list[File]:
    size = file.path.stat().st_size
    members = []
    with zipfile.ZipFile(file.path) as archive:
        entries = _data_entries(archive, file)
        _check_size(sum(entry.file_size for entry in entries), file, size)
        for entry in entries:
            with archive.open(entry) as stream:
                members.append(File(entry.filename, _copy(stream, file, lambda: size, scratch)))
    return members


def _data_entries(archive: zipfile.ZipFile, file: File) -> list[zipfile.ZipInfo]:
    if "[Content_Types].xml" in archive.namelist():
        raise refusal("office_document", file=file.name)
    require_plain_files(map(PurePosixPath, archive.namelist()), file.name)
    entries = [
        entry
        for entry in archive.infolist()
        if not entry.is_dir() and not is_companion(PurePosixPath(entry.filename))
    ]
    if not entries:
        raise refusal("empty_archive", file=file.name)
    if len(entries) > limits.MAX_FILES:
        raise refusal("large_archive.files", file=file.name, limit=limits.MAX_FILES)
    return sorted(entries, key=lambda entry: entry.filename)


def _copy(
    stream: IO[bytes] | BufferedIOBase, packed: File, consumed: Callable[[], int], scratch: Scratch
) -> Path:
    """The ratio is to the packed bytes read so far, so that a bomb is caught at its start."""
    path = scratch.path()
    with path.open("wb") as out:
        while chunk := stream.read(2**22):
            _check_size(out.tell() + len(chunk), packed, consumed())
            out.write(chunk)
    return path


def _check_size(size: int, packed: File, packed_size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise refusal("large_archive.bytes", file=packed.name)
    if size > max(limits.RATIO_APPLIES_FROM_BYTES, limits.MAX_PACKING_RATIO * packed_size):
        raise refusal("large_archive.ratio", file=packed.name, limit=limits.MAX_PACKING_RATIO)


# A file or a folder as a source.

_STARTS_AS_JSON = re.compile(r'\s*((//|#|```).*\s+){0,5}((\[\s*)?\{\s*["}]|\[\s*\])')


@dataclass(frozen=True)
class FileSource(Source):
    listed: tuple[File, ...]

    @classmethod
    def accepting(cls, given: object) -> Source | None:
        if isinstance(given, File):
            return cls((given,))
        if isinstance(given, str | os.PathLike):
            return cls(tuple(files_at(given)))
        return None

    def version(self) -> object:
        return [file.version() for file in self.listed]

    def snapshot(self) -> Source:
        return FileSource(tuple(file.copy() for file in self.listed))

    def files(self) -> list[File]:
        return list(self.listed)

    def open(self, opening: Opening) -> list[Part]:
        parts = []
        for file in self.listed:
            try:
                for member, found in list(unpack(file, opening.workspace.scratch)):
                    for part in resolve_name(found.reader)(member, opening):
                        part.keeps, part.origin = member, file
                        part.add_partitions(partitions_in(file.name) | partitions_in(member.name))
                        parts.append(part)
            except OSError as error:
                reason = error.strerror or error
                raise refusal("cannot_read", file=file.name, reason=reason) from None
        return parts


def open_parquet(file: File, opening: Opening) -> list[Part]:
    return [parquet_part(file.name, [file.path], opening.workspace)]


def open_text_file(file: File, opening: Opening) -> list[Part]:
    """Open delimited text or JSON, whichever the file starts as."""
    text = open_text(file, opening.encoding)
    reader = open_json if _STARTS_AS_JSON.match(text.head[:10_000]) else open_delimited
    part = reader(text, opening.workspace)
    if not opening.encoding and not text.is_unicode:
        part.encoding = text.encoding
    return [part]
