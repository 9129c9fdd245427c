"""What is kept of an experiment, beside its sums."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from abcore.base.figures import spoken_day
from abcore.messages import Message
from abcore.sources.table import Role

EntryKind = Literal["plan", "data", "state", "decision"]


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    role: Role
    name: str
    """It is only ever shown, never used as a path."""
    chunks: tuple[str, ...]
    """The SHA-256 digest of each piece, in order."""


@dataclass(frozen=True, kw_only=True)
class Follow:
    paths: tuple[str, ...]
    assignments: str | None
    signature: str
    """Of the files' names, sizes and times when they were last read."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One line of an experiment's history."""

    at: datetime
    kind: EntryKind
    detail: dict[str, Any]
    """It always holds a sentence under "text"."""

    @property
    def text(self) -> str:
        return str(self.detail["text"])

    @property
    def day(self) -> str:
        return spoken_day(self.at)


@dataclass(frozen=True, kw_only=True)
class Record:
    name: str
    hypothesis: str = ""
    files: tuple[StoredFile, ...] = ()
    created_at: datetime
    updated_at: datetime
    checked_at: datetime
    """When the data were last known to be the whole source. Later periods stay provisional."""
    follow: Follow | None = None
    stale: Message | None = None
    """Why the followed source could not be read."""
    archived: bool = False
    history: tuple[Entry, ...] = ()
    id: int = 0
    """0 until it is saved."""
    revision: int = 0

    def entries(self, kind: EntryKind) -> list[Entry]:
        return [entry for entry in self.history if entry.kind == kind]

    def last(self, kind: EntryKind) -> Entry | None:
        return next(reversed(self.entries(kind)), None)

    def chunks(self, role: Role) -> list[tuple[str, ...]]:
        """For each of the role's files. They tell whether two sets of data are the same."""
        return [file.chunks for file in self.files if file.role is role]
