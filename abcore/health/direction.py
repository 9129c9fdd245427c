"""A rise in a metric counts as good, and neither the plan nor the metric's name says so."""

from collections.abc import Iterator

from abcore.analysis.check import Check, Doubt
from abcore.analysis.direction import called, is_undirected
from abcore.analysis.judged import Analysis
from abcore.messages import Note, Sentence, note

_PRIMARY = Sentence(
    "unknown_direction",
    "A rise in {name:quoted} counts as good, but nobody has said that it is. Confirm it with "
    "{@lower_is_better:no}, or use {@lower_is_better}.",
)
_GUARDRAIL = Sentence(
    "unknown_direction",
    "A rise in the guardrail {name:quoted} counts as safe, but nobody has said that it is. Say in "
    "that metric's plan whether lower is better.",
)
_FOR_INFORMATION = Sentence(
    "unknown_direction",
    "Nobody has said whether a rise is good in {names:listing}. Say in each metric's plan whether "
    "lower is better.",
)


def _unknown_direction(analysis: Analysis) -> Iterator[Note]:
    plan = analysis.plan
    undirected = [metric for metric in plan.metrics if is_undirected(metric, plan)]
    for metric in undirected:
        if metric.is_primary or metric.is_guardrail:
            sentence = _PRIMARY if metric.is_primary else _GUARDRAIL
            yield note(sentence, level="alert", name=called(metric, plan))
    if names := [metric.name for metric in undirected if metric.role == "info"]:
        yield note(_FOR_INFORMATION, names=names)


def _direction_doubt(analysis: Analysis, note: Note) -> Doubt:
    name = note.said.facts["name"]

    def changes(lower_is_better: bool) -> dict[str, object]:
        said: dict[str, object] = {"lower_is_better": lower_is_better}
        if note.said.option:
            return said
        further = analysis.plan.to_dict()["metrics"]
        return {"metrics": [each | said if each["name"] == name else each for each in further]}

    answers = {"Higher is better": changes(False), "Lower is better": changes(True)}
    return Doubt("Unclear whether a rise is good", f"a rise in {name} is good", answers)


UNKNOWN_DIRECTION = Check("unknown_direction", _unknown_direction, _direction_doubt)
