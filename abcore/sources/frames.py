"""Tables in memory: pandas' DataFrames, and whatever speaks Arrow, as Polars does."""

import sys
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from abcore.sources.part import Part
from abcore.sources.source import Opening, Source
from abcore.sources.typed import arrow_part


@dataclass(frozen=True, eq=False)
class FrameSource(Source):
    frame: Any

    @classmethod
    def accepting(cls, given: object) -> Source | None:
        pandas = sys.modules.get("pandas")  # Whoever holds a DataFrame has imported it already.
        return cls(given) if pandas and isinstance(given, pandas.DataFrame) else None

    def version(self) -> object:
        return self

    def open(self, opening: Opening) -> list[Part]:
        frame = self.frame
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        arrays = [_array(column) for _, column in frame.items()]
        table = pa.table(arrays, names=[str(name) for name in frame.columns])
        return [arrow_part("DataFrame", table, opening.workspace)]


@dataclass(frozen=True, eq=False)
class ArrowSource(Source):
    table: Any

    @classmethod
    def accepting(cls, given: object) -> Source | None:
        if not hasattr(given, "__arrow_c_stream__"):
            return None
        try:
            return cls(pa.table(given))
        except (pa.ArrowException, TypeError):  # A single column speaks Arrow too.
            return None

    def version(self) -> object:
        return self

    def open(self, opening: Opening) -> list[Part]:
        return [arrow_part("DataFrame", self.table, opening.workspace)]


def _array(column: Any) -> Any:
    """A column in its own type where DuckDB can read that, and otherwise as text."""
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType) and not pa.types.is_float16(array.type):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array(column.astype(str).where(column.notna(), None), pa.string(), from_pandas=True)
