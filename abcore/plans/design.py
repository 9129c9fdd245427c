"""The part of a plan that says how users were assigned, and which of them are compared."""

from dataclasses import dataclass

from abcore.plans import values as v
from abcore.plans.declare import Declared, Stage, option
from abcore.plans.limits import MAX_LOOKS


@dataclass(frozen=True, kw_only=True)
class DesignPlan(Declared):
    """The control, the planned shares, and the groups of users to look at."""

    by: str | None = option(
        v.text,
        "Segments",
        "Break the result down by a user attribute, as it stood at entry.",
        metavar="COL",
        stage=Stage.READ,
    )
    cohort: int | None = option(
        v.Whole(1, MAX_LOOKS),
        "Frozen cohort",
        "Keep the users who entered in the first K periods, timed by their own age.",
        metavar="K",
        stage=Stage.MEASURE,
    )
    control: str | None = option(
        v.text, "Control", "The arm that the others are compared with.", metavar="LABEL"
    )
    split: tuple[tuple[str, float], ...] = option(
        v.split,
        "Planned split",
        "The planned shares of users; a mismatch blocks the verdict.",
        default=(),
        metavar="A=9,B=1",
    )
