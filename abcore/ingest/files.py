"""Find the data files among paths, folders and archives, and tell their kind from their first bytes."""

import gzip
import itertools
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from abcore.errors import InputError, quoted
from abcore.ingest import limits

Kind = Literal["text", "parquet", "workbook", "gzip", "zip"]
FORMATS = "Export the data as CSV, Parquet, JSON Lines or xlsx."
_KINDS: dict[bytes, Kind] = {
    b"\x1f\x8b": "gzip",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_NOT_DATA = {
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
    b"%PDF": "a PDF document",
    b"SQLite format": "a SQLite database",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
}
_COMPANIONS = ("readme", "license", "licence", "_success", "_committed", "_started", "thumbs.db", "desktop.ini")
_MOST_NESTED = 2


class Scratch:
    """A private folder that lives as long as this object."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="abcore-"))
        self._numbers = itertools.count()
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def path(self) -> Path:
        return self.folder / str(next(self._numbers))


@dataclass(frozen=True)
class File:
    """`name` is what the user calls it; `path` is where its bytes are."""

    name: str
    path: Path


def is_companion(path: PurePosixPath | Path) -> bool:
    """Metadata and notes that travel with data in folders and archives."""
    hidden = any(part.startswith((".", "__MACOSX", "~$")) and part != ".." for part in path.parts)
    return hidden or path.name.lower().startswith(_COMPANIONS) or path.suffix.lower() in (".md", ".tmp", ".part")


def files_at(path: str | Path) -> list[File]:
    """A file, or the data files under a folder, in order of name."""
    path = Path(path).expanduser()
    try:
        if path.is_file():
            return [File(path.name, path.absolute())]
        if not path.is_dir():
            trouble = "is not an ordinary file" if path.exists() else "does not exist"
            raise InputError(f"The file {quoted(path, 200)} {trouble}. Check the path.")
        inside = (each for each in path.rglob("*") if each.is_file() and not is_companion(each.relative_to(path)))
        found = sorted(itertools.islice(inside, limits.MAX_FILES + 1))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot open {quoted(path, 200)}: {error}. Check the path.") from None
    if not 0 < len(found) <= limits.MAX_FILES:
        count = f"over {limits.MAX_FILES:,}" if found else "no"
        raise InputError(f"The folder {quoted(path, 200)} holds {count} files. Name the data files instead.")
    return [File(each.relative_to(path).as_posix(), each.absolute()) for each in found]


def kind_of(file: File) -> Kind:
    with file.path.open("rb") as stream:
        head = stream.read(512)
    if not head:
        raise InputError(f"The file {quoted(file.name)} is empty. Export it again, with a header row and data.")
    for magic, what in _NOT_DATA.items():
        if head.startswith(magic):
            raise InputError(f"{quoted(file.name)} is {what}, not a table that can be read. {FORMATS}")
    if head[257:262] == b"ustar":
        raise InputError(f"{quoted(file.name)} is a tar archive. Unpack it, or pack the files as zip.")
    if head.startswith(b"PAR1") and not head[4:5].isalnum():
        return "parquet"
    return next((kind for magic, kind in _KINDS.items() if head.startswith(magic)), "text")


def unpack(file: File, scratch: Scratch, depth: int = 0) -> Iterator[tuple[File, Kind]]:
    kind = kind_of(file)
    if kind not in ("gzip", "zip"):
        yield file, kind
        return
    if depth >= _MOST_NESTED:
        raise InputError(f"{quoted(file.name)} is an archive inside archives. Unpack it first.")
    try:
        if kind == "gzip":
            with file.path.open("rb") as raw, gzip.open(raw) as stream:
                members = [File(file.name.removesuffix(".gz"), _copy(stream, file, raw.tell, scratch))]
        else:
            with zipfile.ZipFile(file.path) as archive:
                if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
                    yield file, "workbook"
                    return
                members = _extract(archive, file, scratch)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, UnicodeError):
        raise InputError(f"The archive {quoted(file.name)} is damaged or cut short. Download it again.") from None
    except (NotImplementedError, RuntimeError):
        raise InputError(f"The archive {quoted(file.name)} is encrypted or packed oddly. Unpack it first.") from None
    for member in members:
        yield from unpack(member, scratch, depth + 1)


def _check_size(size: int, packed: File, packed_size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise InputError(f"{quoted(packed.name)} unpacks to over 50 GB. Unpack it yourself and give the path.")
    if size > max(limits.RATIO_APPLIES_FROM_BYTES, limits.MAX_PACKING_RATIO * packed_size):
        raise InputError(
            f"{quoted(packed.name)} unpacks to over {limits.MAX_PACKING_RATIO} times its size, which real logs do not. "
            "If it is one, unpack it yourself."
        )


def _copy(stream: IO[bytes] | BufferedIOBase, packed: File, consumed: Callable[[], int], scratch: Scratch) -> Path:
    """The ratio is to the packed bytes read so far, so that a bomb is caught at its start."""
    path = scratch.path()
    with path.open("wb") as out:
        while chunk := stream.read(2**22):
            _check_size(out.tell() + len(chunk), packed, consumed())
            out.write(chunk)
    return path


def _extract(archive: zipfile.ZipFile, file: File, scratch: Scratch) -> list[File]:
    if "[Content_Types].xml" in archive.namelist():
        raise InputError(f"{quoted(file.name)} is an Office document, but not a workbook. {FORMATS}")
    entries = [e for e in archive.infolist() if not e.is_dir() and not is_companion(PurePosixPath(e.filename))]
    if not 0 < len(entries) <= limits.MAX_FILES:
        count = f"over {limits.MAX_FILES:,}" if entries else "no"
        raise InputError(f"The archive {quoted(file.name)} holds {count} data files. Pack only the log.")
    size = file.path.stat().st_size
    _check_size(sum(entry.file_size for entry in entries), file, size)
    members = []
    for entry in sorted(entries, key=lambda each: each.filename):
        with archive.open(entry) as stream:
            members.append(File(entry.filename, _copy(stream, file, lambda: size, scratch)))
    return members
