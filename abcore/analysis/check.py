"""What a health check is made of: its notes, and the doubt that they cast on a verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from abcore.messages import Note
from abcore.plans.plan import ResolvedPlan

A = TypeVar("A")


@dataclass(frozen=True)
class Doubt:
    """A reason why a verdict may not stand, in the words that each surface needs."""

    summary: str
    """The board shows this, as in "The split may have changed"."""
    condition: str
    """The headline puts this after "if", as in "the split never changed"."""
    answers: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """These changes to the plan settle it. Each stands under the words of its button."""


@dataclass(frozen=True)
class Check(Generic[A]):
    """One thing that may be wrong with an experiment. Its main note has this code."""

    code: str
    find: Callable[[A], Iterable[Note]] | None = None
    """This gives the notes. A check has none if they come from the rows or the saved record."""
    doubt: Doubt | Callable[[A, Note], Doubt] | None = None
    """A note of this code is a doubt if its level is `alert`, or `doubts_as_warning` says so."""
    doubts_as_warning: bool = False
    applies: Callable[[Note, ResolvedPlan], object] = lambda note, plan: True
    """What was seen in the rows is kept under every plan, and told where this holds."""


def those_that_apply(
    notes: Iterable[Note], plan: ResolvedPlan, checks: Sequence[Check[A]]
) -> list[Note]:
    """Choose, of what was seen in the rows, what matters under this plan."""
    by_code = {check.code: check for check in checks}
    return [
        each for each in notes if each.code not in by_code or by_code[each.code].applies(each, plan)
    ]


def doubts_among(notes: Iterable[Note], checked: A, checks: Sequence[Check[A]]) -> dict[str, Doubt]:
    """Give the doubt of each code that has one, in the order of the notes."""
    by_code = {check.code: check for check in checks}
    doubts: dict[str, Doubt] = {}
    for note in (each for each in notes if each.is_warning and each.code not in doubts):
        check = by_code.get(note.code, Check(note.code))
        if note.level == "alert" or check.doubts_as_warning:
            name = note.code.replace("_", " ")
            doubt = check.doubt or Doubt(f"Alert: {name}", f"the alert on {name} is harmless")
            doubts[note.code] = doubt if isinstance(doubt, Doubt) else doubt(checked, note)
    return doubts
