"""The DuckDB that parses an experiment's rows, and its temporary files."""

import re
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from abcore.base.arrays import Ints
from abcore.base.scratch import Scratch
from abcore.parsing.cells import literal

ARROW = "frame"
"""What SQL calls the Arrow table that a cursor is given."""


class Workspace:
    """DuckDB would otherwise fetch extensions from the network and spill into the working
    folder."""

    def __init__(self) -> None:
        self.scratch = Scratch()
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,
                "temp_directory": str(self.scratch.path()),
            }
        )
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")

    def cursor(self, arrow: Any = None) -> duckdb.DuckDBPyConnection:
        cursor = self._connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        if arrow is not None:
            cursor.register(ARROW, arrow)
        return cursor


def path_literal(path: Path) -> str:
    """DuckDB treats every path as a pattern, so its wildcards are escaped."""
    return literal(re.sub(r"([*?\[])", r"[\1]", path.as_posix()))


def numbers_of(column: Any) -> Any:
    """An Arrow column of numbers without nulls, as NumPy sees it."""
    return np.from_dlpack(column)


def arrow_numbers(numbers: Ints) -> Any:
    """Turn NumPy numbers into Arrow's.

    Like `arrow_text`, it avoids `pyarrow.array`, which loads pandas.
    """
    whole = np.ascontiguousarray(numbers, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(whole), [None, pa.py_buffer(whole)])


def arrow_text(text: str) -> Any:
    """An Arrow array of this one text."""
    content = text.encode(errors="replace")
    ends = np.array([0, len(content)], np.int32)
    return pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(ends), pa.py_buffer(content)])
