"""Users are not split between the arms as planned."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.base.arrays import Floats
from abcore.base.figures import percent, quoted, split_of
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


def _sample_ratio(analysis: Analysis) -> Iterator[Note]:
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


def confirming(analysis: Analysis) -> dict[str, dict[str, object]]:
    return {"Yes, this was the plan": analysis.assignment.found_plan()}


def _uneven_doubt(analysis: Analysis, note: Note) -> Doubt:
    entered = analysis.primary.looks.entered[:, -1]
    condition = f"the {split_of(entered / entered.sum())} split was planned"
    answers = {} if analysis.assignment.is_stated else confirming(analysis)
    return Doubt(_uneven_split(analysis), condition, answers)


def _uneven_split(analysis: Analysis) -> str:
    """Give today's split, unless that has come right since it was seen to be wrong."""
    assignment, users = analysis.assignment, analysis.primary.looks.entered[:, -1]
    mismatch = assignment.mismatch
    assert mismatch
    if assignment.schedule.has_changes or not failing_look(users[:, None], mismatch.planned):
        users = mismatch.users
    shares = users / users.sum()
    gap = 100 * np.abs(shares - mismatch.planned).max()
    places = 0 if gap >= 2 else 1 if gap >= 0.2 else 2
    written = " / ".join(f"{100 * share:.{places}f}%" for share in shares)
    return f"{'Split off plan' if assignment.is_stated else 'Uneven split'}: {written}"


SAMPLE_RATIO = Check("sample_ratio", _sample_ratio, _uneven_doubt)
