"""A metric that sounds like a harm is judged as if more of it were better."""

from collections.abc import Iterator

from abcore.analysis.direction import Sense, sense_of
from abcore.analysis.judged import Analysis
from abcore.messages import Note, Sentence, note
from abcore.schema.outcome import outcome_name

_PRIMARY = Sentence(
    "unknown_direction",
    "A rise in {name:quoted} counts as good, although it sounds like a harm. Use "
    "{@lower_is_better}, or confirm it with {@lower_is_better:no}.",
)
_FURTHER = Sentence(
    "unknown_direction",
    "A rise in {name:quoted} counts as good, although it sounds like a harm. Say in that metric's "
    "plan whether lower is better.",
)


def check(analysis: Analysis) -> Iterator[Note]:
    plan = analysis.plan
    for metric in plan.metrics:
        if metric.lower_is_better is not None or sense_of(metric, plan) is Sense.GOOD:
            continue
        if metric.is_primary:
            yield note(_PRIMARY, level="alert", name=outcome_name(metric, plan))
        else:
            yield note(
                _FURTHER, level="alert" if metric.is_guardrail else "warning", name=metric.name
            )
