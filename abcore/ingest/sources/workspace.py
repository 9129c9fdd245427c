"""The DuckDB that parses rows, with its temporary files, and the reasons why a row is left out."""

import re
from enum import IntEnum
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from abcore.core.arrays import Ints
from abcore.core.files import Scratch
from abcore.ingest.cells import literal


class Reason(IntEnum):
    """Why a row is left out, in the order of the account.

    The names, in lower case, are public codes.
    """

    USED = 0
    TITLE = 1
    BLANK = 2
    REPEATED_HEADER = 3
    FOOTER = 4
    WRONG_FIELDS = 5
    BAD_QUOTE = 6
    BAD_JSON = 7
    NO_USER = 8
    BAD_TIME = 9
    BAD_VALUE = 10
    FILTERED = 11
    EXCLUDED_ARM = 12
    BEFORE_START = 13
    AFTER_END = 14
    DUPLICATE = 15
    TINY_ARM = 16
    MULTIPLE_ARMS = 17
    NO_ARM = 18
    BEFORE_EXPOSURE = 19
    BLANK_CELL = 20
    SUPERSEDED = 21
    MIXED_CLUSTER = 22
    HELD_BACK = 23
    STRAY_TIME = 24
    ROUNDED_ID = 25
    FALLING_COUNT = 26
    UNSHARED_TIME = 27
    EXCLUDED_USER = 28
    UNDEFINED = 29
    NOT_TRACKED = 30
    OTHER_USERS = 31
    OTHER_DAYS = 32

    @property
    def code(self) -> str:
        return self.name.lower()


NOT_DATA = (Reason.TITLE, Reason.BLANK, Reason.REPEATED_HEADER, Reason.FOOTER)
UNWANTED = (Reason.FILTERED, Reason.HELD_BACK, Reason.NOT_TRACKED)
UNREADABLE = (
    Reason.WRONG_FIELDS,
    Reason.BAD_QUOTE,
    Reason.BAD_JSON,
    Reason.NO_USER,
    Reason.BAD_TIME,
    Reason.BAD_VALUE,
)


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
        # A long list of labels would become a join, after which rows come in any order.
        self._connection.execute("SET GLOBAL disabled_optimizers = 'in_clause'")

    def cursor(self, arrow: Any = None) -> duckdb.DuckDBPyConnection:
        cursor = self._connection.cursor()
        cursor.execute("SET enable_progress_bar = false; SET streaming_buffer_size = '32MB'")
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
