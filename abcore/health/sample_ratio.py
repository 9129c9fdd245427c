"""Users are not split between the arms as planned."""

from collections.abc import Iterator

from abcore.analysis.judged import Analysis
from abcore.base.figures import percent, quoted
from abcore.inference.sample_ratio import failing_look
from abcore.messages import Note, Sentence, note

_AGAINST_PLAN = Sentence(
    "sample_ratio",
    "Users {seen}, against a plan of {planned}. Chance cannot explain it: check assignment and "
    "logging.",
)
_UNEVEN = Sentence(
    "sample_ratio",
    "Users {seen}, too uneven for chance if the split was meant to be even. State the planned "
    "split with {@split}. If it was even, assignment or logging is broken and the result cannot be "
    "trusted.",
)


def check(analysis: Analysis) -> Iterator[Note]:
    look = analysis.split_failed
    if not look:
        return
    if failing_look(analysis.primary.looks.entered[:, -1:], analysis.shares):
        seen = f"are split {_shares_at(analysis, analysis.timeline.count)}"
    else:
        seen = f"were split {_shares_at(analysis, look)} {analysis.timeline.when(look)}"
    sentence = _AGAINST_PLAN if analysis.plan.design.split else _UNEVEN
    planned = " / ".join(percent(share) for share in analysis.shares)
    yield note(sentence, level="alert", seen=seen, planned=planned)


def _shares_at(analysis: Analysis, look: int) -> str:
    entered = analysis.primary.looks.entered[:, look - 1]
    by_arm = zip(analysis.arms, entered / entered.sum(), strict=True)
    return ", ".join(f"{percent(share)} in {quoted(arm)}" for arm, share in by_arm)
