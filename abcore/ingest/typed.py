"""Sources whose columns already have types: Parquet and DataFrames."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from abcore.errors import InputError, quoted
from abcore.ingest.files import File
from abcore.ingest.table import Cell, Database, Part, path_literal, unique_names

if TYPE_CHECKING:
    import pandas as pd


def _cell(sql: str, kind: str) -> Cell:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return Cell(f"CAST(to_json({sql}) AS VARCHAR)")
    if kind == "TIMESTAMP WITH TIME ZONE":
        return Cell(sql, "instant")
    if kind.startswith(("TIMESTAMP", "DATE")):
        return Cell(sql, "naive time")
    if kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        return Cell(sql, "number")
    if kind.endswith(("INT", "INTEGER")):
        return Cell(sql, "integer")
    return Cell(sql if kind == "VARCHAR" else f"CAST({sql} AS VARCHAR)")


def _described(name: str, source: str, database: Database, arrow: Any = None, names: list[str] | None = None) -> Part:
    part = Part(name, source, {}, 0, arrow=arrow)
    described = database.rows(part, f"DESCRIBE SELECT * FROM {source}")
    names = unique_names(names or [row[0] for row in described], name)
    relation = f"{source} AS t({', '.join(f'c{i}' for i in range(len(names)))})"
    cells = {column: _cell(f"c{i}", described[i][1]) for i, column in enumerate(names)}
    return Part(name, relation, cells, database.rows(part, f"SELECT count(*) FROM {source}")[0][0], arrow=arrow)


def open_parquet(file: File, database: Database) -> Part:
    return _described(file.name, f"read_parquet({path_literal(file.path)}, hive_partitioning=false)", database)


def open_arrow(name: str, table: Any, database: Database) -> Part:
    if not table.num_columns:
        raise InputError(f"{quoted(name)} is empty. It needs a column for the arm and one for the value.")
    numbered = table.rename_columns([f"c{i}" for i in range(table.num_columns)])
    return _described(name, "frame", database, numbered, table.column_names)


def open_frame(frame: "pd.DataFrame", database: Database) -> Part:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        try:
            array = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            array = None
        if array is None or isinstance(array.type, pa.BaseExtensionType) or pa.types.is_float16(array.type):
            array = pa.array(column.astype(str).where(column.notna(), None), pa.string(), from_pandas=True)
        columns.append(array)
    return open_arrow("DataFrame", pa.table(columns, names=[str(name) for name in frame.columns]), database)
