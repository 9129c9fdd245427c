"""What is kept of an experiment beside its sums: its description, its files and its history."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from typing import Any, ClassVar, NamedTuple, TypeVar

from abcore.core.formatting import spoken_day
from abcore.core.messages import Message, refusal
from abcore.ingest.sources.files import Extent
from abcore.stats.stopping import Outcome

# The entries of a saved experiment's history. Code reads their fields, and people their text.


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One line of a history, as it was worded at the time."""

    kind: ClassVar[str]
    """The store and the JSON know the type of entry by this word."""
    title: ClassVar[str]

    at: datetime
    text: str
    by: str = ""
    """This says who made the change, where that is known."""

    @property
    def day(self) -> str:
        return spoken_day(self.at)


@dataclass(frozen=True, kw_only=True)
class PlanChange(Entry):
    kind, title = "plan", "Plan changed"

    was: dict[str, Any] | None
    """These settings were replaced, with None for one that was left out. They may be unknown."""


@dataclass(frozen=True, kw_only=True)
class Explanation(Entry):
    """Its text is the team's reason for some changes of plan."""

    kind, title = "reason", "Reason for the change"

    changes: tuple[int, ...]
    """These are their places among the history's changes of plan."""


@dataclass(frozen=True, kw_only=True)
class DataChange(Entry):
    kind, title = "data", "Data"

    late: str | None = None
    """This says what the new data changed in looks that had already ended, if anything."""


class Advice(NamedTuple):
    """What a verdict tells the team. It stays the same when a provisional verdict becomes final."""

    outcome: Outcome
    arm: str | None
    still_supported: bool | None


@dataclass(frozen=True, kw_only=True)
class StateChange(Entry):
    """The verdict or the warnings became something else. A webhook is told of each such entry."""

    kind, title = "state", "Verdict and health"

    advice: Advice
    provisional: bool
    headline: str
    health: tuple[str, ...]
    """These are the codes of the warnings, in order."""
    doubts: tuple[str, ...] | None
    """These are the codes of the doubts, in order. They may be unknown."""


@dataclass(frozen=True, kw_only=True)
class TeamDecision(Entry):
    """What the team chose to do, and the verdict and doubts that it had in view."""

    kind, title = "decision", "Team's decision"

    words: str = ""
    decided_on: date | None = None
    advice: Advice | None = None
    doubts: tuple[str, ...] = ()
    shipped: str | None = None
    is_taken_back: bool = False


@dataclass(frozen=True, kw_only=True)
class DescriptionChange(Entry):
    kind, title = "about", "Description"

    was: str
    """This was the experiment's name before, so that old links still find it."""


@dataclass(frozen=True, kw_only=True)
class Export(Entry):
    kind, title = "export", "Exported"


ENTRY_TYPES: dict[str, type[Entry]] = {
    each.kind: each
    for each in (
        PlanChange,
        Explanation,
        DataChange,
        StateChange,
        TeamDecision,
        DescriptionChange,
        Export,
    )
}


# What is kept of an experiment, beside its sums.

E = TypeVar("E", bound=Entry)

MAX_NAME = 100
MAX_TEXT = 2000
MAX_TAGS = 20


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    table: str
    name: str
    """It is only ever shown, never used as a path."""
    chunks: tuple[str, ...]
    """The SHA-256 digest of each piece, in order."""
    extent: Extent | None = None


@dataclass(frozen=True, kw_only=True)
class Follow:
    paths: Mapping[str, tuple[str, ...]]
    """These are the files and folders of each table, by its name."""
    signature: str
    """This is a digest of the files' names, sizes and times when they were last read."""
    every: int = 0
    """A schedule has this many seconds between readings. The files are then not watched."""
    asked_at: datetime | None = None


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise refusal("bad_name", option="name", limit=MAX_NAME)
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
    """This is 0 until the experiment is saved."""
    revision: int = 0

    def entries(self, kind: type[E]) -> list[E]:
        return [entry for entry in self.history if isinstance(entry, kind)]

    def last(self, kind: type[E]) -> E | None:
        return next(reversed(self.entries(kind)), None)

    @property
    def decision(self) -> TeamDecision | None:
        """The team's, unless it was taken back."""
        last = self.last(TeamDecision)
        return None if last and last.is_taken_back else last

    @property
    def unexplained_changes(self) -> dict[int, PlanChange]:
        """These changes of plan have no reason on record. Each stands under its place."""
        explained = {place for each in self.entries(Explanation) for place in each.changes}
        changes = enumerate(self.entries(PlanChange))
        return {place: change for place, change in changes if place not in explained}

    def without_contents(self) -> "Record":
        return replace(self, files=(), history=())

    def files_of(self, table: str) -> list[StoredFile]:
        return [file for file in self.files if file.table == table]
