"""The entries of a saved experiment's history. Code reads their fields, and people their text."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, ClassVar, NamedTuple

from abcore.base.figures import spoken_day
from abcore.inference.decision import Outcome


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One line of a history, as it was worded at the time."""

    kind: ClassVar[str]
    """The store and the JSON know the type of entry by this word."""
    title: ClassVar[str]

    at: datetime
    text: str

    @property
    def day(self) -> str:
        return spoken_day(self.at)


@dataclass(frozen=True, kw_only=True)
class PlanChange(Entry):
    kind, title = "plan", "Plan changed"

    was: dict[str, Any] | None
    """These settings were replaced, with None for one that was left out. They may be unknown."""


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
    for each in (PlanChange, DataChange, StateChange, TeamDecision, DescriptionChange, Export)
}
