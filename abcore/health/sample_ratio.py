"""Users are not split between the arms as planned."""

from collections.abc import Iterator

from abcore.analysis.judged import Analysis
from abcore.base.arrays import Floats
from abcore.base.figures import percent, quoted
from abcore.inference.sample_ratio import Mismatch, failing_look
from abcore.messages import Note, Sentence, note

_AGAINST_PLAN = Sentence(
    "sample_ratio",
    "Users {seen}, against a plan of {planned}. Chance cannot explain it: check assignment and "
    "logging.",
)
_AGAINST_SCHEDULE = Sentence(
    "sample_ratio",
    "Users {seen}, against a plan of {planned}. Chance cannot explain it: check the dates and "
    "weights of {@split_from} and {@split}, and then assignment and logging.",
)
_UNEVEN = Sentence(
    "sample_ratio",
    "Users {seen}, too uneven for chance if the split was meant to be even. State the planned "
    "split with {@split}. If it was even, assignment or logging is broken and the result cannot be "
    "trusted.",
)


def check(analysis: Analysis) -> Iterator[Note]:
    """Where shares changed and none were stated, the note on that says it all."""
    assignment, mismatch = analysis.assignment, analysis.assignment.mismatch
    if not mismatch or (assignment.changed and not assignment.is_stated):
        return
    sentence = _AGAINST_PLAN if assignment.is_stated else _UNEVEN
    if assignment.schedule.has_changes:
        sentence = _AGAINST_SCHEDULE
    planned = " / ".join(percent(share) for share in mismatch.planned)
    yield note(sentence, level="alert", seen=_seen(analysis, mismatch), planned=planned)


def _seen(analysis: Analysis, mismatch: Mismatch) -> str:
    timeline, entered = analysis.timeline, analysis.primary.looks.entered
    then = f"were split {_shares(analysis, mismatch.users)} {timeline.when(mismatch.look)}"
    if analysis.assignment.schedule.has_changes:
        return f"who entered from {timeline.spoken_moment(mismatch.start)} on {then}"
    if failing_look(entered[:, -1:], mismatch.planned):
        return f"are split {_shares(analysis, entered[:, -1])}"
    return then


def _shares(analysis: Analysis, users: Floats) -> str:
    by_arm = zip(analysis.arms, users / users.sum(), strict=True)
    return ", ".join(f"{percent(share)} in {quoted(arm)}" for arm, share in by_arm)
