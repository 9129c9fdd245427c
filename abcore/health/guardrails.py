"""A guardrail broke after the decision to ship."""

from collections.abc import Iterator

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.inference.decision import Outcome
from abcore.messages import Note, Sentence, note

_BROKEN = Sentence(
    "guardrail_broken",
    "The guardrail {name:quoted} has broken since the decision to ship. Consider rolling back.",
)


def _broken_guardrails(analysis: Analysis) -> Iterator[Note]:
    decision = analysis.decision
    if decision.outcome != Outcome.SHIP or decision.arm is None:
        return
    since = slice(decision.look, analysis.ended)
    for guardrail in analysis.guardrails:
        if guardrail.standing.broken[guardrail.place(decision.arm), since].any():
            yield note(_BROKEN, level="alert", name=guardrail.metric.name)


GUARDRAIL_BROKEN = Check(
    "guardrail_broken",
    _broken_guardrails,
    Doubt("A guardrail is broken", "the broken guardrail can be accepted"),
)
