"""Which arm a label names, and which is the control."""

from collections.abc import Sequence

from abcore.messages import question, refusal, suggestion
from abcore.parsing.labels import fold
from abcore.parsing.words import key, says_control
from abcore.schema.vocabulary import CONTROL


def control_arm(arms: Sequence[str], given: str | None) -> str:
    if given is not None:
        return find_arm(arms, given, "control")
    by_key = {key(arm): arm for arm in arms if not arm.startswith("-")}
    worded = [arm for name, arm in by_key.items() if says_control(name)]
    if len(worded) == 1:
        return worded[0]
    if "b" not in by_key:  # A is the control of A and B, but not of A(ctive) and P(lacebo).
        by_key.pop("a", None)
    known = [by_key[name] for name in CONTROL if name in by_key]
    untreated = [arm for name, arm in by_key.items() if name.startswith(("no_", "without_"))]
    if not worded and (known or len(untreated) == 1):
        return (known or untreated)[0]
    raise question("which_control", option="control", choices=arms)


def find_arm(arms: Sequence[str], label: str, option: str) -> str:
    """The arm that `option` names, as the data spell it."""
    for arm in arms:
        if fold(arm) == fold(label):
            return arm
    raise refusal(
        "no_such_arm", option=option, choices=arms, label=label, suggestion=suggestion(label, arms)
    )
