"""What is kept of an experiment, beside its sums."""

from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal

from abcore.base.figures import spoken_day
from abcore.messages import Message, refusal
from abcore.sources.files.listing import Extent
from abcore.sources.table import Role

EntryKind = Literal["plan", "data", "state", "decision", "about", "export"]
MAX_NAME = 100
MAX_TEXT = 2000
MAX_TAGS = 20


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    role: Role
    name: str
    """It is only ever shown, never used as a path."""
    chunks: tuple[str, ...]
    """The SHA-256 digest of each piece, in order."""
    table: str = ""
    """Of a plan that has tables, which then gives the role."""
    extent: Extent | None = None


@dataclass(frozen=True, kw_only=True)
class Follow:
    paths: tuple[str, ...]
    assignments: str | None
    signature: str
    """Of the files' names, sizes and times when they were last read."""
    every: int = 0
    """With a schedule, the seconds between readings. The files are then not watched."""
    asked_at: datetime | None = None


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


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise refusal("bad_name", limit=MAX_NAME)
    return name


def checked_text(text: str, what: str, limit: int = MAX_TEXT) -> str:
    if len(text) > limit:
        raise refusal("long_text", what=what, limit=limit)
    return text.strip().encode(errors="replace").decode()


@dataclass(frozen=True, kw_only=True)
class About:
    """What the team says of an experiment. None of it touches a result."""

    name: str
    hypothesis: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()

    def described(self) -> dict[str, Any]:
        """These fields alone, of whatever has them."""
        return {each.name: getattr(self, each.name) for each in fields(About)}

    def checked(self) -> "About":
        """Tags may be separated by commas, and count once whatever their case."""
        typed = (checked_text(tag, "tag", MAX_NAME) for tag in ",".join(self.tags).split(","))
        tags = {tag.casefold(): tag for tag in typed if tag}
        if len(tags) > MAX_TAGS:
            raise refusal("too_many_tags", limit=MAX_TAGS)
        return About(
            name=checked_name(self.name),
            hypothesis=checked_text(self.hypothesis, "hypothesis"),
            owner=checked_text(self.owner, "owner", MAX_NAME),
            tags=tuple(tags.values()),
        )


@dataclass(frozen=True, kw_only=True)
class Record(About):
    files: tuple[StoredFile, ...] = ()
    created_at: datetime
    updated_at: datetime
    checked_at: datetime
    """When the data were last known to be the whole source. Later periods stay provisional."""
    follow: Follow | None = None
    stale: Message | None = None
    """Why the followed source could not be read."""
    is_attached: bool = True
    """Whether its plan's queries may run and its paths be opened. An import's may not."""
    archived: bool = False
    history: tuple[Entry, ...] = ()
    id: int = 0
    """0 until it is saved."""
    revision: int = 0

    def entries(self, kind: EntryKind) -> list[Entry]:
        return [entry for entry in self.history if entry.kind == kind]

    def last(self, kind: EntryKind) -> Entry | None:
        return next(reversed(self.entries(kind)), None)

    @property
    def decision(self) -> Entry | None:
        """The team's, unless it was taken back."""
        last = self.last("decision")
        return None if last and last.detail.get("is_taken_back") else last

    def without_contents(self) -> "Record":
        return replace(self, files=(), history=())

    def chunks(self, role: Role) -> list[tuple[str, ...]]:
        """For each of the role's files. They tell whether two sets of data are the same."""
        return [file.chunks for file in self.files if file.role is role and not file.table]
