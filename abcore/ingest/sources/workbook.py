"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from abcore.core import limits
from abcore.core.messages import InputError, question, refusal, suggestion
from abcore.ingest.cells import ANY, Cell, fold, literal, says_control
from abcore.ingest.sources import cleaning
from abcore.ingest.sources.files import File
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.source import Opening
from abcore.ingest.sources.table import SHEET_COLUMN
from abcore.ingest.sources.text import HEAD_ROWS, header_index
from abcore.ingest.sources.workspace import Reason, Workspace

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


_FEWEST_ROWS_OF_DATA = 10
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, IndexError, NotImplementedError)


def open_workbook(file: File, opening: Opening) -> list[Part]:
    """Give a part for each sheet."""
    sheets, workspace = opening.sheets, opening.workspace
    try:
        every, by_sheet = _read(file, sheets)
    except BaseException as error:  # A panic in the Rust reader is no Exception.
        if isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException":
            raise refusal("damaged_workbook", file=file.name) from None
        raise
    parts = []
    for sheet, cells in by_sheet.items():
        is_one_of_several = len(by_sheet) > 1
        part = _part(f"{file.name} [{sheet}]" if is_one_of_several else file.name, cells, workspace)
        if is_one_of_several:
            part.add_columns({SHEET_COLUMN: Cell(literal(sheet))})
        part.sheets = every
        parts.append(part)
    return parts


def _part(name: str, cells: list[list[Any]], workspace: Workspace) -> Part:
    head = [list(map(_text, row)) for row in cells[:HEAD_ROWS]]
    index = header_index(head, name)
    lines = ((number, Reason.USED, list(map(_text, row))) for number, row in enumerate(cells, 1))
    checked = cleaning.checked_lines(
        lines, head[index], index + 1, cleaning.Body(head[index + 1 :])
    )
    return cleaning.cleaned_copy(name, checked, head[index], workspace)


def _read(file: File, sheets: Sequence[str]) -> tuple[tuple[str, ...], dict[str, list[list[Any]]]]:
    """The names of all the sheets, and the cells of those chosen."""
    is_zipped = zipfile.is_zipfile(file.path)
    if is_zipped:
        check_size(file)
    with file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    by_sheet = {}
    for name in _chosen_sheets(book, sheets, file):
        cells = by_sheet[name] = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        errors = error_cells(file, book.sheet_names.index(name)) if is_zipped else []
        for row, column, text in errors:
            if row < len(cells) and column < len(cells[0]):
                cells[row][column] = text
    return tuple(book.sheet_names), by_sheet


def _chosen_sheets(book: CalamineWorkbook, sheets: Sequence[str], file: File) -> list[str]:
    if sheets and ANY not in sheets:
        return list(dict.fromkeys(_named_sheet(book, sheet, file) for sheet in sheets))
    tables = _sheets_of_data(book)
    if len(tables) == 1 or sheets:
        return tables
    headers = {_header(book, name, file) for name in tables}
    are_alike = len(headers) == 1
    if are_alike and sum(map(says_control, tables)) == 1:  # A sheet for each arm.
        return tables
    key, choices = ("which_sheet.or_all", [*tables, ANY]) if are_alike else ("which_sheet", tables)
    raise question(key, option="sheet", choices=choices, file=file.name)


def _header(book: CalamineWorkbook, sheet: str, file: File) -> frozenset[str]:
    """Give a sheet's header, which is empty if it has none."""
    rows = book.get_sheet_by_name(sheet).to_python(nrows=HEAD_ROWS)
    head = [list(map(_text, row)) for row in rows]
    with suppress(InputError):
        return frozenset(map(fold, head[header_index(head, file.name)])) - {""}
    return frozenset()


def _named_sheet(book: CalamineWorkbook, sheet: str, file: File) -> str:
    names = book.sheet_names
    for name in names:
        if fold(name) == fold(sheet):
            return name
    facts = {"file": file.name, "sheet": sheet, "suggestion": suggestion(sheet, names)}
    raise refusal("no_such_sheet", option="sheet", choices=names, **facts)


def _sheets_of_data(book: CalamineWorkbook) -> list[str]:
    """Choose the sheets that hold a table, or else the first."""
    names = book.sheet_names
    if len(names) == 1:
        return names
    sheets = [book.get_sheet_by_name(name) for name in names]
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    tables = [sheet for sheet in tables if sheet.height >= _FEWEST_ROWS_OF_DATA] or tables
    return [sheet.name for sheet in tables] or names[:1]


def _text(cell: Any) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= 1e15:
        # A spreadsheet keeps 15 digits. Written so, a longer id is seen to have been rounded.
        return f"{cell:.16e}"
    return str(int(cell)) if cell.is_integer() else repr(cell)
