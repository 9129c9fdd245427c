"""The verdict came in the first week."""

from collections.abc import Iterator

from abcore.analysis.check import Check
from abcore.analysis.judged import Analysis
from abcore.inference.decision import DECIDED
from abcore.messages import Note, Sentence, note

_UNDER_A_WEEK = Sentence(
    "early_verdict",
    "The verdict rests on less than a week. Weekdays differ and novelty fades: consider a full "
    "week.",
)
_LONG_AGO = Sentence(
    "early_verdict",
    "The verdict came in the first week, when weekday and novelty effects are strongest. Compare "
    "it with the current estimate.",
)


def _early_verdict(analysis: Analysis) -> Iterator[Note]:
    decision, timeline = analysis.decision, analysis.timeline
    if decision.outcome not in DECIDED or not decision.look or not timeline.is_dated:
        return
    if analysis.ended < timeline.looks_in_a_week:
        yield note(_UNDER_A_WEEK)
    elif decision.look < timeline.looks_in_a_week:
        yield note(_LONG_AGO, level="info")


EARLY_VERDICT = Check("early_verdict", _early_verdict)
