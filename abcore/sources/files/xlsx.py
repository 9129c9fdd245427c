"""Two things that the workbook reader does not tell, taken from an xlsx file's own XML."""

import re
import zipfile

from abcore.messages import refusal
from abcore.sources import limits
from abcore.sources.files.listing import File

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def check_size(file: File) -> None:
    """A sheet is read whole, as a rectangle, so one far-off cell can ask for all the memory."""
    with zipfile.ZipFile(file.path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise refusal("large_workbook", file=file.name)
        for name in archive.namelist():
            is_sheet = re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)
            if is_sheet and _span(archive.read(name)) > limits.MAX_WORKBOOK_CELLS:
                raise refusal("large_sheet", file=file.name)


def error_cells(file: File, sheet: int) -> list[tuple[int, int, str]]:
    """The row, column and text of each #DIV/0! and its kind, counted from 0.

    The reader gives them as blanks, which would pass for values that were not recorded.
    """
    with zipfile.ZipFile(file.path) as archive:
        member = _sheet_member(archive, sheet)
        content = archive.read(member) if member else b""
    found = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]* t="e".*?<v>(#[^<]*)', content)
    return [
        (int(row) - 1, _column_number(letters) - 1, text.decode(errors="replace"))
        for letters, row, text in found
    ]


def _span(sheet: bytes) -> int:
    """The cells in the rectangle from A1 to the last row and the farthest column."""
    columns = set(re.findall(rb'<c r="([A-Z]{2,3})\d', sheet))
    last_row = re.match(rb'<row r="(\d+)', sheet[max(sheet.rfind(b"<row "), 0) :])
    return max(map(_column_number, columns), default=1) * int(last_row[1]) if last_row else 0


def _sheet_member(archive: zipfile.ZipFile, sheet: int) -> str | None:
    names = archive.namelist()
    if _BOOK not in names or _LINKS not in names:
        return None
    ids = re.findall(rb'<(?:\w+:)?sheet [^>]*:id=("[^"]+")', archive.read(_BOOK))
    if sheet >= len(ids):
        return None
    tags = archive.read(_LINKS).split(b"<")
    link = next((tag for tag in tags if b" Id=" + ids[sheet] in tag), b"")
    return next((name for name in names if f'{name.removeprefix("xl/")}"'.encode() in link), None)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
