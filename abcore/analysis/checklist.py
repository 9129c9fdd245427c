"""Every check of an analysis, with how it came out."""

from dataclasses import dataclass
from enum import StrEnum

from abcore.analysis.checks import Severity
from abcore.analysis.evaluation import Analysis, HealthCheck
from abcore.core.formatting import uncapitalised
from abcore.core.messages import Note


class Status(StrEnum):
    """The list is in this order."""

    FAILED = "failed"
    OVERRULED = "overruled"
    NOTED = "noted"
    """It found something that is worth knowing, and casts no doubt."""
    PASSED = "passed"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, kw_only=True)
class Checked:
    code: str
    title: str
    severity: Severity
    status: Status
    notes: tuple[Note, ...]
    """These say what was found."""
    reason: str
    """This is why it was overruled, if that was said."""

    @property
    def stated(self) -> str:
        """A title is a claim, which must not be made of a check that did not pass."""
        if self.status is Status.PASSED:
            return self.title
        return f"Whether {uncapitalised(self.title)}"


def checklist(analysis: Analysis) -> list[Checked]:
    found = [_checked(analysis, check) for check in analysis.checks]
    return sorted(found, key=lambda each: list(Status).index(each.status))


def _checked(analysis: Analysis, check: HealthCheck) -> Checked:
    """A check of the survey has notes only on what it found. Others have mere remarks too."""
    notes = analysis.notes_by_check[check.code]
    if check.code not in analysis.aggregates.examined:
        notes = [note for note in notes if note.is_warning]
    reason = analysis.plan.design.overruled.get(check.code)
    for explained in (each for each in analysis.remarks if each.code == check.explained_by):
        notes, reason = [*notes, explained], str(explained.said.facts["reason"])
    if any(note.code in analysis.doubts for note in notes):
        status = Status.FAILED
    elif notes:
        status = Status.NOTED if reason is None else Status.OVERRULED
    elif check.was_run(analysis) and check.code not in analysis.superseded:
        status = Status.PASSED
    else:
        status = Status.NOT_APPLICABLE
    is_blocking = analysis.decision.cause == check.code
    return Checked(
        code=check.code,
        title=check.title or check.code.replace("_", " ").capitalize(),
        severity=Severity.STOP if is_blocking else check.severity,
        status=status,
        notes=tuple(notes),
        reason=reason or "",
    )
