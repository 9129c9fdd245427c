"""What every source of rows offers."""

from dataclasses import dataclass
from typing import Protocol

from abcore.sources.files.listing import File
from abcore.sources.part import Part
from abcore.sources.workspace import Workspace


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
