"""A driver's values as text, spelt as a file would spell them.

Text keeps one type for a column, whatever a later day's rows hold, and it is parsed by the same
code as a file's cells.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute

from abcore.sources.databases.database import BATCH_ROWS

_ARROW_WRITES = (
    pa.types.is_string,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.types.is_null,
)


def text_batches(cursor: Any, names: Sequence[str], in_utc: Collection[int] = ()) -> Iterator[Any]:
    """Fetch a cursor's rows as text.

    `in_utc` has the places of times that are UTC without saying so.
    """
    yield pa.record_batch([pa.array([], pa.string())] * len(names), names=names)
    while rows := cursor.fetchmany(BATCH_ROWS):
        columns = [_as_text([row[place] for row in rows]) for place in range(len(names))]
        for place in in_utc:
            columns[place] = pa.compute.binary_join_element_wise(columns[place], "Z", "")
        yield pa.record_batch(columns, names=names)


def _as_text(values: list[Any]) -> Any:
    try:
        typed = pa.array(values)
        is_naive_time = pa.types.is_timestamp(typed.type) and not typed.type.tz
        if is_naive_time or any(is_kind(typed.type) for is_kind in _ARROW_WRITES):
            return _whole_numbers_kept(typed, values).cast(pa.string())
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    return pa.array(map(_written, values), pa.string())


def _whole_numbers_kept(typed: Any, values: list[Any]) -> Any:
    """Arrow writes a float of eleven digits with an exponent, which would spoil an id."""
    if (
        pa.types.is_floating(typed.type)
        and (pa.compute.max(pa.compute.abs(typed)).as_py() or 0) >= 1e9
    ):
        return pa.array(map(_written, values), pa.string())
    return typed


def _written(value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bytes | memoryview):
        return bytes(value).hex()
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value)
