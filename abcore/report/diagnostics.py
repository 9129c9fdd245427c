"""The list of checks and the bridge from a pivot, as sentences, tables and JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from abcore.analysis.bridge import Step
from abcore.analysis.checklist import Checked, Status, checklist
from abcore.analysis.evaluation import Analysis
from abcore.core.formatting import ABSENT, counted, percent
from abcore.report.naming import Row, Unit, levels_of

STATUS_WORDS = {
    Status.FAILED: "Failed",
    Status.OVERRULED: "Overruled",
    Status.NOTED: "Worth knowing",
    Status.PASSED: "Passed",
    Status.NOT_APPLICABLE: "Not applicable",
}
STATUS_TONES = {
    Status.FAILED: "bad",
    Status.OVERRULED: "alert",
    Status.NOTED: "open",
    Status.PASSED: "good",
    Status.NOT_APPLICABLE: "neutral",
}
BRIDGE_TITLE = "Why is my spreadsheet different?"
ABOUT_THE_BRIDGE = (
    "It starts from every row of the file under the variant that it names, for the users who "
    "have a row. Each step adds one rule, and the last row is abcore's figure."
)


def tally_of(checks: Sequence[Checked]) -> str:
    """Count the checks by how they came out, as in "49 checks: 1 failed, 30 passed, ..."."""
    counts = Counter(each.status for each in checks)
    told = (
        f"{counts[status]} {STATUS_WORDS[status].lower()}" for status in Status if counts[status]
    )
    return f"{counted(len(checks), 'check')}: {', '.join(told)}."


class Soundness(NamedTuple):
    words: str
    detail: str
    tone: str


def soundness_of(analysis: Analysis) -> Soundness:
    """Say in a few words whether the data are sound."""
    checks = checklist(analysis)
    by_status = {status: [each for each in checks if each.status is status] for status in Status}
    passed = len(by_status[Status.PASSED])
    for status in (Status.FAILED, Status.OVERRULED):
        if found := by_status[status]:
            words = f"{counted(len(found), 'check')} {STATUS_WORDS[status].lower()}"
            if status is Status.OVERRULED and [each.code for each in found] == ["plan_changed"]:
                words = "The plan was changed, with a reason"
            doubts = (analysis.doubts.get(each.code) for each in found)
            said = [f"{doubt.summary}." for doubt in doubts if doubt][:2]
            return Soundness(
                words, " ".join([*said, f"Another {passed} checks passed."]), STATUS_TONES[status]
            )
    words = f"{passed} checks passed, and none failed"
    if warnings := sum(note.is_warning for note in analysis.notes):
        return Soundness(words, f"But read the {counted(warnings, 'warning')} below.", "alert")
    if noted := by_status[Status.NOTED]:
        return Soundness(words, f"Diagnostics has {counted(len(noted), 'finding')}.", "good")
    return Soundness(f"All {passed} checks passed", "Diagnostics lists them.", "good")


def check_rows(checks: Sequence[Checked]) -> list[Row]:
    return [
        {"Result": STATUS_WORDS[each.status], "Check": each.stated, "Code": each.code}
        for each in checks
    ]


def checks_payload(analysis: Analysis) -> list[dict[str, Any]]:
    return [
        {
            "code": each.code,
            "title": each.title,
            "level": each.severity.value,
            "status": each.status.value,
            "message": " ".join(note.message for note in each.notes) or None,
            "reason": each.reason or None,
            "mends": [
                {
                    "label": mend.label,
                    "flags": mend.flags,
                    "settings": {name: text or None for name, text in mend.changes.items()},
                    "result": mend.result or None,
                }
                for note in each.notes
                for mend in note.mends
            ],
        }
        for each in checklist(analysis)
    ]


def changes_in_lift(steps: Sequence[Step], arm: str) -> list[float]:
    """Give what each step adds to the lift. The first has the pivot's own, and they add up."""
    lifts = [step.lift(arm) or 0.0 for step in steps]
    return [now - was for was, now in zip([0.0, *lifts], lifts, strict=False)]


def bridge_rows(analysis: Analysis, steps: Sequence[Step], arm: str) -> list[Row]:
    unit, rows = Unit.of(analysis.primary.metric), []
    for place, (step, change) in enumerate(zip(steps, changes_in_lift(steps, arm), strict=True)):
        control, own = step.levels[arm]
        levels = (
            (ABSENT, ABSENT) if control is None or own is None else levels_of(control, own, unit)
        )
        points = percent(change, signed=True).replace("%", " points")
        rows.append(
            {
                "Step": step.title,
                "Control": levels[0],
                "Value": levels[1],
                "Lift": percent(step.lift(arm), signed=True),
                "Change": points if place else "",
            }
        )
    return rows


def bridge_payload(steps: Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {
            "step": step.code,
            "title": step.title,
            "arm": arm,
            "mean_control": control,
            "mean_arm": own,
            "lift": step.lift(arm),
        }
        for step in steps
        for arm, (control, own) in step.levels.items()
    ]
