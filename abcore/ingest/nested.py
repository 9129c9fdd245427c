"""Columns whose cells hold JSON, such as Amplitude's event_properties or GA4's event_params, opened into columns."""

from collections.abc import Iterator
from typing import Any

from abcore.ingest import limits
from abcore.ingest.records import decode, is_key_value_list
from abcore.ingest.table import Cell, Part, Table, fold, literal

_TYPED = ("string_value", "int_value", "double_value", "float_value")
_DEEPEST = 4


def _fields(value: Any, name: str, sql: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    if is_key_value_list(value):
        for key in (str(each["key"]) for each in value):
            entry = f"list_filter(TRY_CAST({sql} AS JSON[]), lambda e: (e ->> 'key') = {literal(key)})[1]"
            typed = ", ".join(f"(e ->> '/value/{kind}')" for kind in _TYPED)
            plain = "CASE WHEN json_type(e, '/value') <> 'OBJECT' THEN e ->> '/value' END"
            yield f"{name}.{key}", f"list_transform([{entry}], lambda e: coalesce({typed}, {plain}))[1]"
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            pointer = "/" + key.replace("~", "~0").replace("/", "~1")
            yield from _fields(inner, f"{name}.{key}", f"(TRY_CAST({sql} AS JSON) ->> {literal(pointer)})", depth + 1)
    elif depth:
        yield name, sql


def open_nested(table: Table, part: Part) -> bool:
    """Add a column for each field in the part's first rows. Returns whether there were any."""
    sample = table.sample_of(part)
    found: dict[str, str] = {}
    for name, cell in part.cells.items():
        for text in dict.fromkeys(text for text in sample[fold(name)] if text[:1] in ("{", "[")):
            found |= dict(_fields(decode(text), name, cell.sql))
    fresh = {fold(name): (name, Cell(sql)) for name, sql in found.items() if fold(name) not in sample}
    part.cells |= dict(list(fresh.values())[: limits.MAX_COLUMNS // 10])
    return bool(fresh)
