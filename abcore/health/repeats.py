"""Repeated rows decide the verdict, and nobody has said whether they are real."""

from collections.abc import Iterator
from dataclasses import replace

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis, judge
from abcore.messages import InputError, Note, Sentence, note, say

_CHANGES = (
    "Some rows repeat an earlier row, and the verdict depends on them: it is '{kept}' if they "
    "count, and '{dropped}' if they do not."
)
_DECIDE = Sentence(
    "repeats_decide",
    _CHANGES + " If the export doubled them, use {@drop_duplicates}. If each is an event of its "
    "own, use {@drop_duplicates:no}.",
)
_QUESTION = Sentence("repeats_decide", _CHANGES + " Did the export double them?")


def _deciding_repeats(analysis: Analysis) -> Iterator[Note]:
    measured = analysis.measured
    if not any(each.without_repeats for each in measured.looks):
        return
    once = tuple(each.without_repeats or each for each in measured.looks)
    other = judge(replace(measured, looks=once), analysis.now, checks=())
    kept, dropped = _ending(analysis), _ending(other)
    if kept != dropped:
        found = note(_DECIDE, level="alert", kept=kept, dropped=dropped)
        asked = say(_QUESTION, kept=kept, dropped=dropped)
        yield replace(found, asks=InputError(found.said, choices=["yes", "no"], question=asked))


def _ending(analysis: Analysis) -> str:
    decision = analysis.decision
    outcome = decision.outcome.replace("_", " ")
    return outcome if decision.arm is None else f"{outcome} {analysis.arms[decision.arm]}"


REPEATS_DECIDE = Check(
    "repeats_decide",
    _deciding_repeats,
    Doubt(
        "Repeated rows decide the result",
        "the repeated rows are real",
        {
            "Count each row once": {"drop_duplicates": True},
            "The repeats are real events": {"drop_duplicates": False},
        },
    ),
)
