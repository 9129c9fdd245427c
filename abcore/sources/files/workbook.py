"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from abcore.messages import InputError, question, refusal, suggestion
from abcore.parsing.cells import Cell, literal
from abcore.parsing.labels import ANY, fold
from abcore.parsing.words import says_control
from abcore.sources.files import cleaning, xlsx
from abcore.sources.files.header import HEAD_ROWS, header_index
from abcore.sources.files.listing import File
from abcore.sources.part import Part
from abcore.sources.reasons import Reason
from abcore.sources.source import Opening
from abcore.sources.table import SHEET_COLUMN
from abcore.sources.workspace import Workspace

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
        xlsx.check_size(file)
    with file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    by_sheet = {}
    for name in _chosen_sheets(book, sheets, file):
        cells = by_sheet[name] = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        errors = xlsx.error_cells(file, book.sheet_names.index(name)) if is_zipped else []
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
