"""JSON Lines, with nested fields flattened into dotted columns."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from abcore.errors import InputError, quoted
from abcore.ingest import limits
from abcore.ingest.account import Reason
from abcore.ingest.cleaning import Row, clean_copy
from abcore.ingest.delimited import survey, text_lines
from abcore.ingest.files import File, Scratch
from abcore.ingest.table import Part, unique_names

# Numbers stay as they were written: a 19-digit id does not survive a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_DEEPEST = 8


def is_key_value_list(value: Any) -> bool:
    """GA4's form: [{"key": "variant", "value": {"string_value": "B"}}, ...]."""
    return isinstance(value, list) and all(isinstance(e, dict) and e.keys() == {"key", "value"} for e in value)


def flatten(record: dict[str, Any], prefix: str = "", depth: int = 0) -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in record.items():
        if is_key_value_list(value):
            value = {str(each["key"]): _typed_value(each["value"]) for each in value}
        if isinstance(value, dict) and depth < _DEEPEST:
            flat |= flatten(value, f"{prefix}{key}.", depth + 1)
        elif value is not None:
            flat[prefix + key] = value if isinstance(value, str) else json.dumps(value)
    return flat


def _typed_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return next((each for name, each in value.items() if name.endswith("_value") and each is not None), None)


def decode(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def _lines(file: File, encoding: str) -> Iterator[tuple[int, Any, str]]:
    for number, line in enumerate(text_lines(file, encoding), 1):
        yield number, decode(line.strip("\ufeff\x1e, ")), line


def _array(file: File, encoding: str) -> list[tuple[int, Any, str]]:
    """A whole file that is one JSON array. Its records are numbered in place of lines."""
    if file.path.stat().st_size > limits.MAX_JSON_ARRAY_BYTES:
        raise InputError(f"{quoted(file.name)} is one JSON document of over 200 MB. Export it as JSON Lines.")
    records = decode(file.path.read_text(encoding, errors="replace"))
    if isinstance(records, dict):
        lists = [each for each in records.values() if isinstance(each, list)]
        records = lists[0] if len(lists) == 1 else None
    if not isinstance(records, list):
        raise InputError(f"{quoted(file.name)} is neither JSON Lines nor a whole JSON array of rows. Export it again.")
    return [(number, record, "(not an object)") for number, record in enumerate(records, 1)]


def open_records(file: File, encoding: str, text: str, scratch: Scratch) -> Part:
    head = [line for line in text.strip().replace("\r", "\n").split("\n", 40)[:40] if line.strip()]
    source: Callable[[], Iterator[tuple[int, Any, str]]]
    objects = sum(line[0] == "{" and isinstance(decode(line.rstrip(", ")), dict) for line in head)
    if len(head) > 1 and objects >= len(head) / 2 and not head[0].startswith("["):
        encoding = "cp1252" if encoding == "utf-8-sig" and not survey(file).is_utf8 else encoding
        source = lambda: _lines(file, encoding)  # noqa: E731
    else:
        source = _array(file, encoding).__iter__
    # A field may first appear on the last line, so the rows wait on disk until every column is known.
    columns: dict[str, int] = {}
    waiting = scratch.path()
    with waiting.open("w", encoding="ascii") as out:
        for number, record, line in source():
            if not isinstance(record, dict):
                out.write(json.dumps([number, Reason.BAD_JSON if line.strip() else Reason.BLANK, [line]]) + "\n")
                continue
            flat = flatten(record)
            if not flat.keys() <= columns.keys():
                columns = {name: place for place, name in enumerate(columns | flat)}
                unique_names(list(columns), file.name)
            out.write(json.dumps([number, Reason.USED, [flat.get(name, "") for name in columns]]) + "\n")
    if not columns:
        raise InputError(f"{quoted(file.name)} holds no JSON objects with fields. Export one object a line.")
    with waiting.open(encoding="ascii") as stream:
        rows: Iterator[Row] = map(json.loads, stream)
        part = clean_copy(file.name, rows, list(columns), scratch)
    waiting.unlink()
    return part
