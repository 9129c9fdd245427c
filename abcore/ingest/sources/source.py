"""What every source of rows offers, and the sources that are tables in memory."""

import sys
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from abcore.ingest.sources.files import File
from abcore.ingest.sources.part import Part, arrow_part
from abcore.ingest.sources.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What a source is told when it is opened."""

    workspace: Workspace
    sheets: tuple[str, ...] = ()
    encoding: str | None = None


class Source(Protocol):
    """Somewhere that rows come from.

    A source has a version, and opens to parts; a `Part` has columns, a sample and Arrow batches.
    They are two things because the version must be known without the cost of opening.
    """

    @classmethod
    def accepting(cls, given: object) -> "Source | None":
        """The source for a path or an object that the user gave, if it is of this kind."""
        return None

    def version(self) -> object:
        """A value that changes whenever the rows may have, and is cheap to get."""

    def open(self, opening: Opening) -> list[Part]:
        """Open the rows, as one part for each file, frame or query."""

    def snapshot(self) -> "Source":
        """The same rows, held still, so that what is analysed is exactly what is stored."""
        return self

    def files(self) -> list[File]:
        """The rows as files for the store to keep. With none, it keeps only the sums."""
        return []

    def by_day(self, time: str | None) -> "Source":
        """The same rows, sorted by this column if that lets a refresh replace the latest days."""
        return self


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
