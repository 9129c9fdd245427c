"""JSON inside rows, such as Amplitude's event_properties or GA4's event_params, as columns."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from abcore.parsing.cells import Cell, literal
from abcore.parsing.labels import fold
from abcore.sources import limits
from abcore.sources.part import Part

# Numbers stay as they were written: a 19-digit id does not survive a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_TYPED = ("string_value", "int_value", "double_value", "float_value")
_DEEPEST = 4
_FIELD_NAME = r'"key" ?: ?"[^"]*"|"[^"]*" ?:'


def decode(text: str) -> Any:
    """The JSON value, or None if the text is not one."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def pointer_to(*keys: str) -> str:
    """The JSON pointer of a field."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _is_key_value_list(value: Any) -> bool:
    """Whether a value has GA4's form: [{"key": "variant", "value": {"string_value": "B"}}, ...]."""
    if not isinstance(value, list):
        return False
    return all(isinstance(each, dict) and each.keys() == {"key", "value"} for each in value)


def add_nested_columns(part: Part, sample: Mapping[str, list[str]]) -> None:
    """A column for each field that does not have one yet, however late in the part it appears."""
    found: dict[str, str] = {}
    for name, cell in part.columns.items():
        texts = [text for text in dict.fromkeys(sample[fold(name)]) if text.startswith(("{", "["))]
        is_nested = cell.is_nested or any(map(decode, texts[:20]))
        if is_nested and part.rows > len(sample[fold(name)]):
            texts += _one_of_each_shape(part, cell)
        for text in texts:
            found |= dict(_fields(decode(text), name, cell.sql))
    fresh = {fold(name): name for name in found if fold(name) not in sample}
    kept = list(fresh.values())[: limits.MAX_NESTED_COLUMNS]
    part.add_columns({name: Cell(found[name]) for name in kept})


def _one_of_each_shape(part: Part, cell: Cell) -> list[str]:
    """A cell for each name of a field."""
    names = f"regexp_extract_all(x, {literal(_FIELD_NAME)})"
    cells = f"SELECT {cell.sql} AS x {part.sound_rows}"
    shapes = f"SELECT {names} AS names, min(x) AS x FROM ({cells}) GROUP BY ALL"
    query = f"""SELECT min(x) FROM (SELECT unnest(names) AS name, x FROM ({shapes}))
        GROUP BY name ORDER BY count(*) DESC, name LIMIT {limits.MAX_NESTED_COLUMNS}"""
    return list(dict.fromkeys(text for (text,) in part.query(query)))


def _fields(value: Any, name: str, sql: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """The dotted name and the SQL of each field in a value."""
    if _is_key_value_list(value):
        for entry in value:
            yield f"{name}.{entry['key']}", _value_by_key(sql, str(entry["key"]))
    elif isinstance(value, dict) and depth < _DEEPEST:
        for key, inner in value.items():
            inner_sql = f"(TRY_CAST({sql} AS JSON) ->> {literal(pointer_to(key))})"
            yield from _fields(inner, f"{name}.{key}", inner_sql, depth + 1)
    elif depth:
        yield name, sql


def _value_by_key(sql: str, key: str) -> str:
    has_key = f"lambda e: (e ->> 'key') = {literal(key)}"
    entry = f"list_filter(TRY_CAST({sql} AS JSON[]), {has_key})[1]"
    typed = ", ".join(f"(e ->> '/value/{kind}')" for kind in _TYPED)
    plain = "CASE WHEN json_type(e, '/value') <> 'OBJECT' THEN e ->> '/value' END"
    return f"list_transform([{entry}], lambda e: coalesce({typed}, {plain}))[1]"
