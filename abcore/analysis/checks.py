"""What a health check is made of: its notes, the doubt that they cast, and its overruling."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Generic, TypeVar

from abcore.config.plan import ResolvedPlan
from abcore.core.messages import Note, choice_of, refusal, say, suggestion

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


class Severity(StrEnum):
    """What follows when a check fails."""

    QUESTION = "question"
    """There is no result until it is answered. A running experiment goes on under a doubt."""
    STOP = "stop"
    """The outcome is to check the data."""
    DOUBT = "doubt"
    """The headline has a condition."""
    FINDING = "finding"
    """It is only told."""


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
    title: str = ""
    """The list of checks says this, which is true if the check passes."""
    severity: Severity = Severity.DOUBT
    concerns: Callable[[A], object] = lambda checked: True
    """The list calls the check not applicable unless this holds."""
    supersedes: tuple[str, ...] = ()
    """While it fails, the notes with these codes would mislead, and are not told."""
    explained_by: str | None = None
    """A remark with this code holds the team's reason, and takes the place of the doubt."""

    @property
    def may_be_overruled(self) -> bool:
        return False

    def was_run(self, checked: A) -> bool:
        return bool(self.concerns(checked))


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


def as_ruled(note: Note, check: Check[A] | None, plan: ResolvedPlan) -> Note:
    """An overruled stop or doubt stays in sight beside the verdict. An open question is asked."""
    if not (check and check.may_be_overruled and note.level == "alert"):
        return note
    is_question = check.severity is Severity.QUESTION
    reason = plan.design.overruled.get(note.code)
    if reason is None:
        return replace(note, asks=choice_of(note.said, note.mends)) if is_question else note
    key = (
        "overruled.question" if is_question else "overruled.with_reason" if reason else "overruled"
    )
    said = replace(say(key, found=note.said, reason=reason), code=note.code)
    return Note.of(said, "info" if is_question else "warning")


def require_known_checks(plan: ResolvedPlan, checks: Sequence[Check[A]]) -> None:
    known = [check.code for check in checks if check.may_be_overruled]
    for code in plan.design.overruled if known else ():
        if code not in known:
            hint = suggestion(code, known)
            raise refusal("no_such_check", choices=known, check=code, suggestion=hint)
