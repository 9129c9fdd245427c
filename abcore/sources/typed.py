"""Parts whose columns already have types: Parquet files and Arrow tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from abcore.messages import refusal
from abcore.parsing.cells import Cell
from abcore.sources.part import Part, unique_names
from abcore.sources.workspace import ARROW, Workspace, path_literal


def parquet_part(name: str, paths: Sequence[Path], workspace: Workspace) -> Part:
    """Make one part of Parquet files that have the same columns."""
    relation = f"read_parquet([{', '.join(map(path_literal, paths))}], hive_partitioning=false)"
    return _described(Part(name=name, workspace=workspace, relation=relation, columns={}, rows=0))


def arrow_part(name: str, table: Any, workspace: Workspace) -> Part:
    """The part that reads a `pyarrow.Table`."""
    if not table.num_columns:
        raise refusal("no_columns", name=name)
    numbered = table.rename_columns([f"c{place}" for place in range(table.num_columns)])
    bare = Part(name=name, workspace=workspace, relation=ARROW, columns={}, rows=0, arrow=numbered)
    return _described(bare, table.column_names)


def _described(bare: Part, names: list[str] | None = None) -> Part:
    """The part with its columns and its number of rows."""
    described = bare.query(f"DESCRIBE SELECT * FROM {bare.relation}")
    names = unique_names(names or [row[0] for row in described], bare.name)
    numbered = [f"c{place}" for place in range(len(names))]
    types = [row[1] for row in described]
    ((rows,),) = bare.query(f"SELECT count(*) FROM {bare.relation}")
    return replace(
        bare,
        relation=f"{bare.relation} AS t({', '.join(numbered)})",
        columns=dict(zip(names, map(_cell, numbered, types), strict=True)),
        rows=rows,
    )


def _cell(sql: str, sql_type: str) -> Cell:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP")):
        return Cell(f"CAST(to_json({sql}) AS VARCHAR)", is_nested=True)
    if sql_type == "TIMESTAMP_NS":  # A cast would round a day's last moment into the next day.
        return Cell(f"make_timestamp(epoch_us({sql}))", "naive time")
    if sql_type == "TIMESTAMPTZ_NS":
        return Cell(f"date_trunc('microseconds', {sql})", "instant")
    if sql_type.startswith(("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")):
        return Cell(sql, "instant")
    if sql_type.startswith(("TIMESTAMP", "DATE")):
        return Cell(sql, "naive time")
    if sql_type.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
        return Cell(sql, "number")
    if sql_type.endswith(("INT", "INTEGER")):
        return Cell(sql, "integer")
    return Cell(sql if sql_type == "VARCHAR" else f"CAST({sql} AS VARCHAR)")
