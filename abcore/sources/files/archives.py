"""gzip and zip, unpacked within limits."""

import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from abcore.base.scratch import Scratch
from abcore.messages import refusal
from abcore.sources import limits
from abcore.sources.files.formats import GZIP, WORKBOOK, ZIP, Format, format_of
from abcore.sources.files.listing import File, is_companion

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
