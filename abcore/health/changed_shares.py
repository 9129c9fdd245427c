"""The arms' shares of new users changed, as in a ramp, or when an arm is added or dropped."""

from collections.abc import Iterator

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.base.figures import listing, split_of
from abcore.health.sample_ratio import confirming
from abcore.messages import Message, Note, Sentence, note, say

_STAGES_LISTED = 4
_CODE = "split_changed"
_SEEN = Sentence(_CODE, "The shares of new users ({arms}) changed: {stages}.")
_PLANNED = Sentence(_CODE, "The plan changes the shares of new users {when}.")
_HANDLED = "{what} Users are compared only with those who entered in the same period"
_FINE = Sentence(_CODE, _HANDLED + ", which keeps the comparison fair.")
_UNPLANNED = Sentence(
    _CODE,
    _HANDLED + ". That is fair if the change was meant: confirm it with {@split_from}. If it was "
    "not, users may be missing from the log, and the result cannot be trusted.",
)
_BIASED = "{what} One arm's users are then newer than another's, which biases a plain comparison"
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
        sentence = _NO_STRATA if method.allows_changed_shares or is_summary else _WRONG_METHOD
        yield note(sentence, level="alert", what=_what(analysis), method=method.name)
    elif assignment.changed and not assignment.is_stratified:
        yield note(_IGNORED, level="alert", what=_what(analysis))
    elif assignment.changed and not assignment.schedule.has_changes:
        yield note(_UNPLANNED, level="alert", what=_what(analysis))
    elif assignment.changed:
        yield note(_FINE, level="info", what=_what(analysis))


def _what(analysis: Analysis) -> Message:
    assignment, timeline = analysis.assignment, analysis.timeline
    first, *later = assignment.stages
    arms = listing(analysis.arms)
    if not later and assignment.planned:
        return say(_PLANNED, when=timeline.when(min(assignment.planned.values()) + 1))
    if not later:  # The change was plain at an earlier look, and has since evened out.
        moved = f"they moved {timeline.when(min(assignment.changed.values()) + 1)}"
        return say(_SEEN, arms=arms, stages=moved)
    stages = [f"{split_of(first.shares)} at first"]
    stages += [
        f"{split_of(stage.shares)} from {timeline.spoken_moment(stage.start)}"
        for stage in later[:_STAGES_LISTED]
    ]
    if len(later) > _STAGES_LISTED:
        stages.append(f"and {len(later) - _STAGES_LISTED} more")
    return say(_SEEN, arms=arms, stages="; ".join(stages))


def _change_doubt(analysis: Analysis, note: Note) -> Doubt:
    summary = "The split changed over time"
    if note.said.option == "stratify":
        answers = {"Compare within entry periods": {"stratify": "auto"}}
        return Doubt(summary, "it does not matter when users entered", answers)
    condition = "the change of split was planned"
    if note.said.option == "method":
        answer = {"method": "joint", "delta": None}
        return Doubt(summary, condition, {"Compare within entry periods": answer})
    return Doubt(summary, condition, confirming(analysis) if note.said.option != "end" else {})


SPLIT_CHANGED = Check(_CODE, _changed_split, _change_doubt)
