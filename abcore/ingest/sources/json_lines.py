"""JSON Lines and JSON arrays, with nested objects flattened into dotted columns.

A list stays as JSON in its cell, where `sources.table` finds the fields of one such as GA4's.
"""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from duckdb import DuckDBPyConnection

from abcore.core import limits
from abcore.core.messages import refusal
from abcore.core.shards import one_ahead
from abcore.ingest.cells import literal, literals
from abcore.ingest.sources.cleaning import text_cells
from abcore.ingest.sources.part import Part, unique_names
from abcore.ingest.sources.table import decode, pointer_to
from abcore.ingest.sources.text import Text
from abcore.ingest.sources.workspace import ARROW, Reason, Workspace, arrow_numbers, path_literal

_DEEPEST = 8
_RECORDS_IN_A_BLOCK = 50_000
_OBJECTS = f"""SELECT line, text, IF(json_valid(bare) AND bare ^@ '{{', bare, NULL) AS object
    FROM (SELECT *, IF(text ^@ '{{' AND suffix(text, '}}'), text, trim(text, chr(65279) || chr(30)
    || chr(9) || ', ')) AS bare FROM {ARROW})"""
_IN_QUOTES = r"""regexp_replace(object, '(":\s*)(\d(\.\d+)?[eE]\+\d+)', '\1"\2"', 'g')"""
_AS_WRITTEN = f"""IF(contains(object, 'e+') OR contains(object, 'E+'),
    IF(json_valid({_IN_QUOTES}), {_IN_QUOTES}, object), object)"""
"""DuckDB would spell out 1.23457E+18, and so hide that an id was rounded."""
Keys = tuple[str, ...]
"""These keys lead from a record to one of its fields."""


def open_json(text: Text, workspace: Workspace) -> Part:
    """Each block of records becomes a Parquet file with the columns that are known by then."""
    name = text.file.name
    blocks = text.blocks() if _has_an_object_a_line(text.head) else _from_array(text)
    fields: dict[Keys, None] = {}
    rows = 0

    def with_fields(records: Any) -> tuple[Any, list[Keys]]:
        cursor = workspace.cursor(records)
        objects = cursor.sql(_OBJECTS).to_arrow_table()
        cursor.register(ARROW, objects)
        return objects, list(islice(_fields_under(cursor, ()), limits.MAX_COLUMNS + 1))

    def known_so_far() -> Iterator[tuple[Any, list[Keys], Path]]:
        nonlocal rows
        for objects, own in one_ahead(with_fields, _numbered(blocks)):
            fields.update(dict.fromkeys(own))
            unique_names([".".join(keys) for keys in fields], name)  # Refuses too many.
            rows += len(objects)
            yield objects, list(fields), workspace.scratch.path()

    paths = list(one_ahead(lambda block: _flattened(workspace, *block), known_so_far()))
    if not fields:
        raise refusal("no_json_objects", file=name)
    listed = ", ".join(map(path_literal, paths))
    return Part(
        name=name,
        workspace=workspace,
        relation=f"read_parquet([{listed}], union_by_name=true, hive_partitioning=false)",
        columns=text_cells(unique_names([".".join(keys) for keys in fields], name)),
        rows=rows,
        first_line=None,
        problem="problem",
    )


def _has_an_object_a_line(head: str) -> bool:
    first_lines = head.strip().replace("\r", "\n").split("\n", 40)[:40]
    lines = [line for line in first_lines if line.strip()]
    objects = sum(line[0] == "{" and isinstance(decode(line.rstrip(", ")), dict) for line in lines)
    return len(lines) > 1 and objects >= len(lines) / 2 and not lines[0].startswith("[")


def _from_array(text: Text) -> Iterator[Any]:
    """A whole file that is one JSON array. Its records are numbered in place of lines."""
    if text.file.path.stat().st_size > limits.MAX_JSON_ARRAY_BYTES:
        raise refusal("large_json", file=text.file.name)
    values = decode(text.read())
    if isinstance(values, dict):
        lists = [each for each in values.values() if isinstance(each, list)]
        values = lists[0] if len(lists) == 1 else None
    if not isinstance(values, list):
        raise refusal("bad_json", file=text.file.name)
    for first in range(0, len(values), _RECORDS_IN_A_BLOCK):
        block = values[first : first + _RECORDS_IN_A_BLOCK]
        yield pa.array([json.dumps(each) for each in block], pa.string())


def _numbered(blocks: Iterator[Any]) -> Iterator[Any]:
    first = 1
    for lines in blocks:
        yield pa.table({"line": arrow_numbers(np.arange(len(lines)) + first), "text": lines})
        first += len(lines)


def _fields_under(cursor: DuckDBPyConnection, keys: Keys) -> Iterator[Keys]:
    """List the fields of the objects at a place in a block's records, and the place if it has
    values.
    """
    found = f"json_extract(object, {literal(pointer_to(*keys))})" if keys else "object"
    query = f"""SELECT json_structure('[' || string_agg(x, ',') FILTER (x ^@ '{{') || ']'),
        bool_or(NOT x ^@ '{{' AND x <> 'null')
        FROM (SELECT CAST({found} AS VARCHAR) AS x FROM {ARROW})"""
    ((shapes, has_values),) = cursor.sql(query).fetchall()
    if has_values:
        yield keys
    (shape,) = decode(shapes or "") or [None]
    yield from _fields_in(cursor, shape, keys) if isinstance(shape, dict) else ()


def _fields_in(cursor: DuckDBPyConnection, shape: dict[str, Any], keys: Keys) -> Iterator[Keys]:
    """In a shape, objects stay objects and a value is its type's name, which is JSON if mixed."""
    for key, inner in shape.items():
        own = (*keys, key)
        if len(own) <= _DEEPEST and isinstance(inner, dict):
            yield from _fields_in(cursor, inner, own)
        elif len(own) <= _DEEPEST and inner == "JSON":
            yield from _fields_under(cursor, own)
        elif inner != "NULL":
            yield own


def _flattened(workspace: Workspace, objects: Any, fields: list[Keys], path: Path) -> Path:
    """A line that is no object keeps its text in its first cell, for the list of such rows."""
    pointers = literals(pointer_to(*keys) for keys in fields or [("",)])
    is_blank = "regexp_full_match(text, '\\s*')"
    problem = f"IF(object IS NULL, IF({is_blank}, {Reason.BLANK}, {Reason.BAD_JSON}), 0)"
    cells = ["IF(object IS NULL, text, cells[1]) AS c0"]
    cells += [f"cells[{place + 1}] AS c{place}" for place in range(1, len(fields))]
    rows = f"""SELECT line, CAST({problem} AS UTINYINT) AS problem, {", ".join(cells)}
        FROM (SELECT *, json_extract_string({_AS_WRITTEN}, [{pointers}]) AS cells FROM {ARROW})"""
    table = workspace.cursor(objects).sql(rows).to_arrow_table()
    pa.parquet.write_table(table, path, use_dictionary=False, write_statistics=False)
    return path
