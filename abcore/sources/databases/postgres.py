"""PostgreSQL's fast path: COPY, parsed by Arrow."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv

_BLOCK_BYTES = 8 * 2**20
_BOOLEAN, _MONEY = 16, 790
_CASTS = {_BOOLEAN: "::text", _MONEY: "::numeric"}
"""COPY would write true as t, and money in the server's locale."""


def copied(connection: Any, select: str) -> Iterator[Any]:
    """Fetch a query's rows by COPY, on a SQLAlchemy connection over psycopg."""
    with connection.connection.driver_connection.cursor() as cursor:
        # COPY would run any further statement in the text. Asking for binary refuses those.
        cursor.execute(f"SELECT * FROM ({select}) described LIMIT 0", binary=True)
        names = [column.name for column in cursor.description]
        numbered = [f"c{place}" for place in range(len(names))]
        casts = [_CASTS.get(column.type_code, "") for column in cursor.description]
        cells = ", ".join(name + cast for name, cast in zip(numbered, casts, strict=True))
        rows = f"SELECT {cells} FROM ({select}) copied ({', '.join(numbered)})"
        yield pa.record_batch([pa.array([], pa.string())] * len(names), names=names)
        with cursor.copy(f"COPY ({rows}) TO STDOUT (FORMAT csv)") as copy:
            block = bytearray()
            for row in copy:
                block += row
                if len(block) > _BLOCK_BYTES:
                    yield from _parsed(block, numbered, names)
                    block = bytearray()
        yield from _parsed(block, numbered, names)


def _parsed(block: bytearray, numbered: list[str], names: list[str]) -> list[Any]:
    """A block holds whole rows."""
    if not block:
        return []
    table = pa.csv.read_csv(
        pa.py_buffer(block),
        pa.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=len(block) + 1),
        pa.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            column_types=dict.fromkeys(numbered, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return list(table.rename_columns(names).to_batches())
