"""The notes that could overturn a verdict: on what condition it stands, and what settles each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from abcore.analysis.judged import Analysis
from abcore.base.figures import split_of
from abcore.messages import Note
from abcore.parsing.labels import ANY
from abcore.plans.values import NO_COLUMN


@dataclass(frozen=True)
class Doubt:
    code: str
    condition: str
    """It follows "if"."""
    answers: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """Changes to the plan that settle it, each under the words of its button."""


_WARNINGS = {
    "buyers_only": Doubt(
        "buyers_only",
        "the log lists every user",
        {"The log lists every user": {"all_users_listed": True}},
    ),
    "plan_changed": Doubt("plan_changed", "the plan was not changed to suit the result"),
    "covariate_imbalance": Doubt("covariate_imbalance", "the covariate was known before entry"),
    "few_users": Doubt("few_users", "a few extreme users are real"),
    "short_table": Doubt("short_table", "the table that ends early lacks nothing"),
    "unmatched_events": Doubt("unmatched_events", "the two files write ids alike"),
}
"""Every alert is a doubt. These are doubts as warnings too."""

_ALERTS = {
    "hidden_ramp": Doubt(
        "hidden_ramp", "the split never changed", {"The split never changed": {"stratify": "none"}}
    ),
    "no_cluster": Doubt("no_cluster", "the users without a cluster were randomised alone"),
    "sigma_too_small": Doubt("sigma_too_small", "the given sigmas hold"),
    "mixed_currencies": Doubt(
        "mixed_currencies",
        "the amounts are in one currency",
        {"The amounts are all in one currency": {"currency": ANY}},
    ),
    "repeats_decide": Doubt(
        "repeats_decide",
        "the repeated rows are real",
        {
            "Count each row once": {"drop_duplicates": True},
            "The repeats are real events": {"drop_duplicates": False},
        },
    ),
    "uneven_trigger": Doubt("uneven_trigger", "the arm has no say in who is triggered"),
    "zero_quantile": Doubt("zero_quantile", "a percentile that is 0 in every arm is what matters"),
    "stale": Doubt("stale", "the data that could not be read agree"),
    "guardrail_broken": Doubt("guardrail_broken", "the broken guardrail can be accepted"),
}


def doubts_of(analysis: Analysis) -> list[Doubt]:
    """The most urgent first, each code once."""
    found: dict[str, Doubt] = {}
    for note in analysis.notes:
        if note.level == "alert" or (note.is_warning and note.code in _WARNINGS):
            found.setdefault(note.code, _doubt(analysis, note))
    return list(found.values())


def _doubt(analysis: Analysis, note: Note) -> Doubt:
    if note.code in _FROM_FACTS:
        return _FROM_FACTS[note.code](analysis, note)
    usual = Doubt(note.code, f"the alert on {note.code.replace('_', ' ')} is harmless")
    return (_WARNINGS | _ALERTS).get(note.code, usual)


def _uneven(analysis: Analysis, note: Note) -> Doubt:
    entered = analysis.primary.looks.entered[:, -1]
    condition = f"the {split_of(entered / entered.sum())} split was planned"
    if analysis.assignment.is_stated:
        return Doubt(note.code, condition)
    return Doubt(note.code, condition, _confirming(analysis))


def _changed(analysis: Analysis, note: Note) -> Doubt:
    if note.said.option == "stratify":
        answers = {"Compare within entry periods": {"stratify": "auto"}}
        return Doubt(note.code, "it does not matter when users entered", answers)
    condition = "the change of split was planned"
    if note.said.option == "method":
        answer = {"method": "joint", "delta": None}
        return Doubt(note.code, condition, {"Compare within entry periods": answer})
    return Doubt(note.code, condition, _confirming(analysis) if note.said.option != "end" else {})


def _confirming(analysis: Analysis) -> dict[str, dict[str, object]]:
    return {"Yes, this was the plan": analysis.assignment.found_plan()}


def _cluster(analysis: Analysis, note: Note) -> Doubt:
    answers: dict[str, dict[str, object]] = {
        "Its values were randomised": {"cluster": note.said.facts["column"]},
        "Users were randomised one by one": {"cluster": NO_COLUMN},
    }
    return Doubt(note.code, "users were randomised one by one", answers)


def _several_arms(analysis: Analysis, note: Note) -> Doubt:
    condition, answers = "the users left out are like the rest", {}
    if note.said.option == "two_arm_users":
        answers = {"Keep each user in the first arm": {"two_arm_users": "first"}}
        if not analysis.plan.design.two_arm_users:
            condition = "the first arm is the one that users really saw"
    return Doubt(note.code, condition, answers)


def _direction(analysis: Analysis, note: Note) -> Doubt:
    name = note.said.facts["name"]

    def changes(lower_is_better: bool) -> dict[str, object]:
        said: dict[str, object] = {"lower_is_better": lower_is_better}
        if note.said.option:
            return said
        further = analysis.plan.to_dict()["metrics"]
        return {"metrics": [each | said if each["name"] == name else each for each in further]}

    answers = {"Higher is better": changes(False), "Lower is better": changes(True)}
    return Doubt(note.code, f"a rise in {name} is good", answers)


_FROM_FACTS: dict[str, Callable[[Analysis, Note], Doubt]] = {
    "sample_ratio": _uneven,
    "split_changed": _changed,
    "suspected_cluster": _cluster,
    "unknown_direction": _direction,
    "multiple_arms": _several_arms,
}
