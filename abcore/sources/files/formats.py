"""A file's format, from its first bytes."""

from enum import Enum, auto

from abcore.messages import refusal
from abcore.sources.files.listing import File


class Format(Enum):
    TEXT = auto()
    PARQUET = auto()
    WORKBOOK = auto()
    GZIP = auto()
    ZIP = auto()


_FORMATS = {
    b"\x1f\x8b": Format.GZIP,
    b"PK\x03\x04": Format.ZIP,
    b"PK\x05\x06": Format.ZIP,
    b"\xd0\xcf\x11\xe0": Format.WORKBOOK,
}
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
    if head.startswith(b"PAR1") and not head[4:5].isalnum():
        return Format.PARQUET
    return next((found for magic, found in _FORMATS.items() if head.startswith(magic)), Format.TEXT)
