"""JSON Lines and JSON arrays, with nested fields flattened into dotted columns."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from abcore.messages import refusal
from abcore.sources import limits
from abcore.sources.files.cleaning import cleaned_copy
from abcore.sources.files.text import Text
from abcore.sources.nested import decode, is_key_value_list
from abcore.sources.part import Part, unique_names
from abcore.sources.reasons import Reason
from abcore.sources.workspace import Workspace

_DEEPEST = 8


class _Record(NamedTuple):
    number: int
    value: Any
    text: str
    """What to show if the value is no object."""


def open_json(text: Text, workspace: Workspace) -> Part:
    name = text.file.name
    records = _from_lines(text) if _has_an_object_a_line(text.head) else _from_array(text)
    # A field may first appear on the last line, so rows wait on disk until all columns are known.
    waiting = workspace.scratch.path()
    columns = _write_flat(records, waiting, name)
    if not columns:
        raise refusal("no_json_objects", file=name)
    with waiting.open(encoding="ascii") as stream:
        part = cleaned_copy(name, map(json.loads, stream), columns, workspace)
    waiting.unlink()
    return part


def _has_an_object_a_line(head: str) -> bool:
    first_lines = head.strip().replace("\r", "\n").split("\n", 40)[:40]
    lines = [line for line in first_lines if line.strip()]
    objects = sum(line[0] == "{" and isinstance(decode(line.rstrip(", ")), dict) for line in lines)
    return len(lines) > 1 and objects >= len(lines) / 2 and not lines[0].startswith("[")


def _from_lines(text: Text) -> Iterator[_Record]:
    if text.survey.has_long_line:
        raise refusal("long_line", file=text.file.name)
    for number, line in enumerate(text.lines(), 1):
        yield _Record(number, decode(line.strip("\ufeff\x1e, ")), line)


def _from_array(text: Text) -> Iterator[_Record]:
    """A whole file that is one JSON array. Its records are numbered in place of lines."""
    if text.file.path.stat().st_size > limits.MAX_JSON_ARRAY_BYTES:
        raise refusal("large_json", file=text.file.name)
    values = decode(text.read())
    if isinstance(values, dict):
        lists = [each for each in values.values() if isinstance(each, list)]
        values = lists[0] if len(lists) == 1 else None
    if not isinstance(values, list):
        raise refusal("bad_json", file=text.file.name)
    for number, value in enumerate(values, 1):
        yield _Record(number, value, "(not an object)")


def _write_flat(records: Iterable[_Record], path: Path, file: str) -> list[str]:
    """Write each record as a `Line` in JSON, and return the columns."""
    columns: dict[str, str] = {}
    with path.open("w", encoding="ascii") as out:
        for number, value, text in records:
            if isinstance(value, dict):
                flat = _flatten(value)
                if not flat.keys() <= columns.keys():
                    columns |= flat
                    unique_names(list(columns), file)  # Refuses too many.
                reason, fields = Reason.USED, [flat.get(name, "") for name in columns]
            else:
                reason, fields = Reason.BAD_JSON if text.strip() else Reason.BLANK, [text]
            out.write(json.dumps([number, reason, fields]) + "\n")
    return list(columns)


def _flatten(record: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in record.items():
        if is_key_value_list(value):
            value = {str(each["key"]): _typed_value(each["value"]) for each in value}
        if isinstance(value, dict) and depth < _DEEPEST:
            flat |= _flatten(value, f"{prefix}{key}.", depth + 1)
        elif value is not None:
            flat[prefix + key] = value if isinstance(value, str) else json.dumps(value)
    return flat


def _typed_value(value: Any) -> Any:
    """GA4 keeps a value under the name of its type, such as "string_value"."""
    if not isinstance(value, dict):
        return value
    typed = (each for name, each in value.items() if name.endswith("_value"))
    return next((each for each in typed if each is not None), None)
