"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from datetime import date
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from abcore.errors import InputError, listing, quoted, suggestion
from abcore.ingest import cleaning, limits, sniff
from abcore.ingest.account import Reason
from abcore.ingest.files import File, Scratch
from abcore.ingest.table import Part, fold

_FEWEST_ROWS_OF_DATA = 10


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # A spreadsheet keeps 15 digits. Longer numbers are written so that, as ids, they are seen to be rounded.
        return f"{cell:.16e}" if abs(cell) >= 1e15 else str(int(cell)) if cell.is_integer() else repr(cell)
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _restore_errors(cells: list[list[Any]], file: File, sheet: int) -> None:
    """The reader gives #DIV/0! and its kind as blanks, which would pass for values that were simply not recorded."""
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
            return
        link = re.findall(rb'<(?:\w+:)?sheet [^>]*:id=("[^"]+")', archive.read("xl/workbook.xml"))[sheet : sheet + 1]
        tags = [
            tag for tag in archive.read("xl/_rels/workbook.xml.rels").split(b"<") if link and b" Id=" + link[0] in tag
        ]
        for name in (
            name for name in archive.namelist() if tags and f'{name.removeprefix("xl/")}"'.encode() in tags[0]
        ):
            errors = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]* t="e".*?<v>(#[^<]*)', archive.read(name))
            for letters, row, text in errors:
                if int(row) <= len(cells) and _column_number(letters) <= len(cells[0]):
                    cells[int(row) - 1][_column_number(letters) - 1] = text.decode(errors="replace")


def _check_size(file: File) -> None:
    """A sheet is read whole, as a rectangle, so one stray far-off cell can ask for all the memory there is."""
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise InputError(f"The workbook {quoted(file.name)} unpacks to over 1 GB. Save the sheet as CSV.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            content = archive.read(name)
            columns = max((len(letters), letters) for letters in {b"A", *re.findall(rb'<c r="([A-Z]{2,3})\d', content)})
            width = _column_number(columns[1])
            last_row = re.match(rb'<row r="(\d+)', content[max(content.rfind(b"<row "), 0) :])
            if last_row and width * int(last_row[1]) > limits.MAX_WORKBOOK_CELLS:
                raise InputError(
                    f"A sheet of {quoted(file.name)} spans over 50 million cells. Delete any stray cell far from the "
                    "table, or save the sheet as CSV."
                )


def _choose_sheet(book: CalamineWorkbook, sheet: str | None, file: File) -> str:
    names = book.sheet_names
    if sheet:
        if chosen := next((name for name in names if fold(name) == fold(sheet)), None):
            return chosen
        message = f"{quoted(file.name)} has no sheet {quoted(sheet)}. {suggestion(sheet, names)}"
        raise InputError(message, option="sheet", choices=names)
    if len(names) == 1:
        return names[0]
    sizes = {name: (each.height, each.width) for name in names for each in [book.get_sheet_by_name(name)]}
    tables = [name for name in names if min(sizes[name]) > 1]
    tables = [name for name in tables if sizes[name][0] >= _FEWEST_ROWS_OF_DATA] or tables
    if len(tables) > 1:
        message = f"{quoted(file.name)} has several sheets of data: {listing(tables)}. Choose one with --sheet."
        raise InputError(message, option="sheet", choices=tables, question="Which sheet holds the experiment?")
    return (tables or names)[0]


def open_workbook(file: File, sheet: str | None, scratch: Scratch) -> Part:
    try:
        _check_size(file)
        with file.path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        name = _choose_sheet(book, sheet, file)
        cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        _restore_errors(cells, file, book.sheet_names.index(name))
    except BaseException as error:  # A panic in the Rust reader is no Exception.
        damage = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, IndexError, NotImplementedError)
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"The workbook {quoted(file.name)} is damaged or has a password. Open it and save it again, as xlsx or CSV."
        ) from None
    head = [list(map(_text, row)) for row in cells[: sniff.HEAD_ROWS]]
    index = sniff.header_index(head, file.name)
    rows = ((line, Reason.USED, list(map(_text, row))) for line, row in enumerate(cells, 1))
    return cleaning.clean_copy(file.name, cleaning.checked_rows(rows, head[index], index + 1), head[index], scratch)
