"""A file's format, from its first bytes."""

import re
from dataclasses import dataclass

from abcore.messages import refusal
from abcore.sources.files.listing import File


@dataclass(frozen=True, eq=False)
class Format:
    """A way to hold rows in a file."""

    reader: str = ""
    """This is the path of a function from a `File` and an `Opening` to a list of parts. An archive
    has none."""


TEXT = Format("abcore.sources.files.source:open_text_file")
WORKBOOK = Format("abcore.sources.files.workbook:open_workbook")
GZIP, ZIP = Format(), Format()


_FORMATS = {
    rb"\x1f\x8b": GZIP,
    rb"PK(\x03\x04|\x05\x06)": ZIP,
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"PAR1(?![0-9A-Za-z])": Format("abcore.sources.files.source:open_parquet"),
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
