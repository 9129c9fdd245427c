"""From what the user gave to one table."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from abcore.errors import InputError, quoted
from abcore.ingest import limits, sniff
from abcore.ingest.delimited import open_delimited
from abcore.ingest.files import File, Kind, files_at, unpack
from abcore.ingest.nested import open_nested
from abcore.ingest.records import open_records
from abcore.ingest.table import FILE_COLUMN, Cell, Database, IrregularError, Part, Table, literal
from abcore.ingest.typed import open_frame, open_parquet

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | File | pd.DataFrame"
Sources: TypeAlias = "Source | Sequence[Source]"
T = TypeVar("T")


def _open_file(file: File, kind: Kind, sheet: str | None, database: Database) -> Part:
    if kind == "parquet":
        return open_parquet(file, database)
    if kind == "workbook":
        from abcore.ingest.workbook import open_workbook

        return open_workbook(file, sheet, database.scratch)
    encoding, text = sniff.head_of(file)
    is_json = re.match(r'\s*((//|#|```).*\s+){0,5}((\[\s*)?\{\s*["}]|\[\s*\])', text[:10_000])
    return (open_records if is_json else open_delimited)(file, encoding, text, database.scratch)


def _open_source(source: Source, sheet: str | None, database: Database) -> list[Part]:
    if isinstance(source, str | os.PathLike | File):
        files = [source] if isinstance(source, File) else files_at(Path(source))
        try:
            members = [member for file in files for member in unpack(file, database.scratch)]
            return [_open_file(file, kind, sheet, database) for file, kind in members]
        except OSError as error:
            raise InputError(
                f"Cannot read {quoted(files[0].name)}: {error.strerror or error}. Check that the file may be read, and "
                "that the disk for temporary files has room."
            ) from None
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(f"A {type(source).__name__} cannot be analysed. Give a path, a list of paths or a DataFrame.")
    return [open_frame(source, database)]


def open_table(sources: Sources, sheet: str | None, database: Database) -> Table:
    listed = list(sources) if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    parts = [part for source in listed for part in _open_source(source, sheet, database)]
    if not 0 < len(parts) <= limits.MAX_FILES:
        raise InputError(f"Give from 1 to {limits.MAX_FILES:,} files, not {len(parts):,}.")
    table = Table(parts, database)
    with_care([table], lambda: add_derived_columns(table))
    if not table.sample(table.columns[0]):
        raise InputError(
            f"There is a header in {table.name} but no complete row of data. Export it again, with its rows."
        )
    return table


def add_derived_columns(table: Table) -> None:
    grew = [open_nested(table, part) for part in table.parts]
    if len(table.parts) > 1:
        words = [re.split(r"[\W_]+", re.sub(r"(\.[A-Za-z]\w{1,6})+$", "", part.name)) for part in table.parts]
        shared = set(words[0]).intersection(*words)
        for part, own in zip(table.parts, words, strict=True):
            part.cells[FILE_COLUMN] = Cell(literal(" ".join(word for word in own if word not in shared) or part.name))
    if any(grew) or len(table.parts) > 1:
        table.forget()


def with_care(tables: Sequence[Table], work: Callable[[], T]) -> T:
    """Do some work on tables, starting again with a cleaned copy of any file that turns out to be irregular."""
    while True:
        try:
            return work()
        except IrregularError as irregular:
            part = irregular.part
            assert part.careful
            copy = part.careful()
            copy.cells = part.cells
            for table in tables:
                table.parts[:] = [copy if each is part else each for each in table.parts]
                table.forget()
