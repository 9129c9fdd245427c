"""Checks on the traffic split: a sample ratio mismatch, and a split that changed."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.checks import Check, Doubt
from abcore.analysis.evaluation import Analysis
from abcore.core.arrays import Floats
from abcore.core.formatting import listing, percent, quoted, split_of
from abcore.core.messages import Message, Note, Sentence, note, say
from abcore.stats.traffic import Mismatch, failing_look

_AGAINST_PLAN = Sentence(
    "sample_ratio",
    "Users {seen}, against a plan of {planned}. That is a sample ratio mismatch (SRM), which "
    "chance cannot explain: check assignment and logging.",
)
_AGAINST_SCHEDULE = Sentence(
    "sample_ratio",
    "Users {seen}, against a plan of {planned}. That is a sample ratio mismatch (SRM), which "
    "chance cannot explain: check the dates and weights of {@split_from} and {@split}, and then "
    "assignment and logging.",
)
_OF_A_KNOWN_CAUSE = Sentence(
    "sample_ratio",
    "Users {seen}, where {planned} was expected. That is a sample ratio mismatch (SRM). Mend the "
    "other fault first, since it may be the cause.",
)
_UNEVEN = Sentence(
    "sample_ratio",
    "Users {seen}. If the split was meant to be even, that is a sample ratio mismatch (SRM), "
    "which chance cannot explain. State the planned split with {@split}. If it was even, "
    "assignment or logging is broken and the result cannot be trusted.",
)


def _sample_ratio(analysis: Analysis) -> Iterator[Note]:
    """Where shares changed and none were stated, the note on that says it all."""
    assignment, mismatch = analysis.assignment, analysis.assignment.mismatch
    if not mismatch or (assignment.changed and not assignment.is_stated):
        return
    sentence = _AGAINST_PLAN if assignment.is_stated else _UNEVEN
    if analysis.stops:  # Stating the split would only hide a fault whose cause is known.
        sentence = _OF_A_KNOWN_CAUSE
    elif assignment.schedule.has_changes:
        sentence = _AGAINST_SCHEDULE
    planned = " / ".join(percent(share) for share in mismatch.planned)
    yield note(sentence, level="alert", seen=_seen(analysis, mismatch), planned=planned)


def _seen(analysis: Analysis, mismatch: Mismatch) -> str:
    timeline, entered = analysis.timeline, analysis.primary.statistics.entered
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
    """A split whose cause has been found was no plan."""
    return {} if analysis.stops else {"Yes, this was the plan": analysis.assignment.found_plan()}


def _uneven_doubt(analysis: Analysis, note: Note) -> Doubt:
    entered = analysis.primary.statistics.entered[:, -1]
    condition = f"the {split_of(entered / entered.sum())} split was planned"
    answers = {} if analysis.assignment.is_stated else confirming(analysis)
    return Doubt(_uneven_split(analysis), condition, answers)


def _uneven_split(analysis: Analysis) -> str:
    """Give today's split, unless that has come right since it was seen to be wrong."""
    assignment, users = analysis.assignment, analysis.primary.statistics.entered[:, -1]
    mismatch = assignment.mismatch
    assert mismatch
    if assignment.schedule.has_changes or not failing_look(users[:, None], mismatch.planned):
        users = mismatch.users
    shares = users / users.sum()
    gap = 100 * np.abs(shares - mismatch.planned).max()
    places = 0 if gap >= 2 else 1 if gap >= 0.2 else 2
    written = " / ".join(f"{100 * share:.{places}f}%" for share in shares)
    return f"Sample ratio mismatch (SRM): {written}"


SAMPLE_RATIO = Check(
    "sample_ratio",
    _sample_ratio,
    _uneven_doubt,
    title="There is no sample ratio mismatch (SRM)",
)


_STAGES_LISTED = 4
_CODE = "split_changed"
_SEEN = Sentence(_CODE, "The shares of new users ({arms}) changed: {phases}.")
_PLANNED = Sentence(_CODE, "The plan changes the shares of new users {when}.")
_HANDLED = "{what} Users are compared only with those who entered in the same period"
_FINE = Sentence(_CODE, _HANDLED + ", which keeps the comparison fair.")
_UNPLANNED = Sentence(
    _CODE,
    _HANDLED + ". That is fair if the change was meant: confirm it with {@split_from}. If it was "
    "not, users may be missing from the log, and the result cannot be trusted.",
)
_BIASED = (
    "{what} One variant's users are then newer than another's, which biases a plain comparison"
)
_IGNORED = Sentence(_CODE, _BIASED + ". Use {@stratify:auto}.")
_WRONG_METHOD = Sentence(
    _CODE,
    _BIASED + ", and the method '{method}' makes no other. Use {@method:joint}, which compares "
    "users who entered in the same period.",
)
_NO_STRATA = Sentence(
    _CODE,
    _BIASED + ", and these sums do not tell each period's users apart. Analyse users' own rows "
    "with their times, or stop before the change with {@end}.",
)


def _changed_split(analysis: Analysis) -> Iterator[Note]:
    assignment, method = analysis.assignment, analysis.method
    if assignment.unfair_from:
        is_summary = analysis.plan.data.counts == "cumulative" or analysis.timeline.counts_uploads
        sentence = _NO_STRATA if method.allows_ramps or is_summary else _WRONG_METHOD
        yield note(sentence, level="alert", what=_what(analysis), method=method.name)
    elif assignment.changed and not assignment.is_stratified:
        yield note(_IGNORED, level="alert", what=_what(analysis))
    elif assignment.changed and not assignment.schedule.has_changes:
        yield note(_UNPLANNED, level="alert", what=_what(analysis))
    elif assignment.changed:
        yield note(_FINE, level="info", what=_what(analysis))


def _what(analysis: Analysis) -> Message:
    assignment, timeline = analysis.assignment, analysis.timeline
    first, *later = assignment.phases
    arms = listing(analysis.arms)
    if not later and assignment.planned:
        return say(_PLANNED, when=timeline.when(min(assignment.planned.values()) + 1))
    if not later:  # The change was plain at an earlier look, and has since evened out.
        moved = f"they moved {timeline.when(min(assignment.changed.values()) + 1)}"
        return say(_SEEN, arms=arms, phases=moved)
    phases = [f"{split_of(first.shares)} at first"]
    phases += [
        f"{split_of(stage.shares)} from {timeline.spoken_moment(stage.start)}"
        for stage in later[:_STAGES_LISTED]
    ]
    if len(later) > _STAGES_LISTED:
        phases.append(f"and {len(later) - _STAGES_LISTED} more")
    return say(_SEEN, arms=arms, phases="; ".join(phases))


def _change_doubt(analysis: Analysis, note: Note) -> Doubt:
    summary = "The split changed over time"
    if note.said.option == "stratify":
        answers = {"Compare within exposure periods": {"stratify": "auto"}}
        return Doubt(summary, "it does not matter when users entered", answers)
    condition = "the change of split was planned"
    if note.said.option == "method":
        answer = {"method": "joint", "delta": None}
        return Doubt(summary, condition, {"Compare within exposure periods": answer})
    return Doubt(summary, condition, confirming(analysis) if note.said.option != "end" else {})


SPLIT_CHANGED = Check(
    _CODE,
    _changed_split,
    _change_doubt,
    title="The split has changed only as planned",
    concerns=lambda analysis: analysis.timeline.count > 1,
)
