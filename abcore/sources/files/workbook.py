"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from datetime import date
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from abcore.messages import question, refusal, suggestion
from abcore.parsing.labels import fold
from abcore.sources.files import cleaning, xlsx
from abcore.sources.files.header import HEAD_ROWS, header_index
from abcore.sources.files.listing import File
from abcore.sources.part import Part
from abcore.sources.reasons import Reason
from abcore.sources.workspace import Workspace

_FEWEST_ROWS_OF_DATA = 10
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, IndexError, NotImplementedError)


def open_workbook(file: File, sheet: str | None, workspace: Workspace) -> Part:
    try:
        cells = _cells(file, sheet)
    except BaseException as error:  # A panic in the Rust reader is no Exception.
        if isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException":
            raise refusal("damaged_workbook", file=file.name) from None
        raise
    head = [list(map(_text, row)) for row in cells[:HEAD_ROWS]]
    index = header_index(head, file.name)
    lines = ((number, Reason.USED, list(map(_text, row))) for number, row in enumerate(cells, 1))
    checked = cleaning.checked_lines(lines, head[index], index + 1)
    return cleaning.cleaned_copy(file.name, checked, head[index], workspace)


def _cells(file: File, sheet: str | None) -> list[list[Any]]:
    is_zipped = zipfile.is_zipfile(file.path)
    if is_zipped:
        xlsx.check_size(file)
    with file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    name = _named_sheet(book, sheet, file) if sheet else _only_sheet(book, file)
    cells: list[list[Any]] = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    errors = xlsx.error_cells(file, book.sheet_names.index(name)) if is_zipped else []
    for row, column, text in errors:
        if row < len(cells) and column < len(cells[0]):
            cells[row][column] = text
    return cells


def _named_sheet(book: CalamineWorkbook, sheet: str, file: File) -> str:
    names = book.sheet_names
    for name in names:
        if fold(name) == fold(sheet):
            return name
    facts = {"file": file.name, "sheet": sheet, "suggestion": suggestion(sheet, names)}
    raise refusal("no_such_sheet", option="sheet", choices=names, **facts)


def _only_sheet(book: CalamineWorkbook, file: File) -> str:
    """The one sheet that holds a table of data."""
    names = book.sheet_names
    if len(names) == 1:
        return names[0]
    sheets = [book.get_sheet_by_name(name) for name in names]
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1]
    tables = [sheet for sheet in tables if sheet.height >= _FEWEST_ROWS_OF_DATA] or tables
    if len(tables) > 1:
        choices = [sheet.name for sheet in tables]
        raise question("which_sheet", option="sheet", choices=choices, file=file.name)
    return tables[0].name if tables else names[0]


def _text(cell: Any) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    if not isinstance(cell, float):
        return str(cell)
    if abs(cell) >= 1e15:
        # A spreadsheet keeps 15 digits. Written so, a longer id is seen to have been rounded.
        return f"{cell:.16e}"
    return str(int(cell)) if cell.is_integer() else repr(cell)
