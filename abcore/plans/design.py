"""The part of a plan that says how users were assigned, and which of them are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abcore.plans import values as v
from abcore.plans.declare import LateChange, PlanPart, Stage, plan_option
from abcore.plans.limits import MAX_LOOKS
from abcore.plans.schedule import Change, changes

STRATIFY = ("auto", "entry", "none")


@dataclass(frozen=True, kw_only=True)
class DesignPlan(PlanPart):
    """The control, the planned shares, and the groups of users to look at."""

    breakdowns: tuple[str, ...] = plan_option(
        v.one_or_more,
        "Segments",
        "Break the result down by a user attribute, as it stood at entry. Repeat for more.",
        key="by",
        default=(),
        metavar="COL",
        repeats=True,
        stage=Stage.READ,
        late=LateChange.HARMLESS,
    )
    cohort: int | None = plan_option(
        v.Whole(1, MAX_LOOKS),
        "Frozen cohort",
        "Keep the users who entered in the first K periods, timed by their own age.",
        metavar="K",
        stage=Stage.MEASURE,
        late=LateChange.SUSPECT,
    )
    control: str | None = plan_option(
        v.text,
        "Control",
        "The arm that the others are compared with.",
        metavar="LABEL",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    split: tuple[tuple[str, float], ...] = plan_option(
        v.split,
        "Planned split",
        "The planned shares of users; a mismatch blocks the verdict.",
        default=(),
        metavar="A=9,B=1",
        stage=Stage.JUDGE,
        late=LateChange.HARMLESS,
    )
    control_share: float | None = plan_option(
        v.share(0, 1, strict=True, example="0.9 or 90%"),
        "Control's share",
        "The planned split without the arms' names: the other arms share the rest evenly.",
        metavar="S",
        stage=Stage.JUDGE,
        late=LateChange.HARMLESS,
    )
    split_from: tuple[Change, ...] = plan_option(
        changes,
        "Planned changes of split",
        "For a ramp: the shares of new users from a date, time or period on.",
        default=(),
        metavar="DATE:A=3,B=1",
        repeats=True,
        stage=Stage.MEASURE,
        late=LateChange.HARMLESS,
    )
    stratify: str = plan_option(
        STRATIFY,
        "Compare within entry periods",
        "Compare users only with those who entered in the same period: wherever possible, joining "
        "periods with few users (auto); in every period (entry); or never (none).",
        default="auto",
        stage=Stage.MEASURE,
        late=LateChange.SUSPECT,
    )
    two_arm_users: str | None = plan_option(
        ("drop", "first"),
        "Users seen in several arms",
        "Keep each in the first arm (the default), or drop them.",
        stage=Stage.READ,
        late=LateChange.HARMLESS,
    )
    cluster: str | None = plan_option(
        v.text,
        "Randomised by",
        "The account, shop or school that was randomised, if not the user; or 'none'.",
        metavar="COL",
        stage=Stage.READ,
        late=LateChange.SUSPECT,
    )
    all_users_listed: bool = plan_option(
        v.flag,
        "Every user is listed",
        "The log holds all assigned users, although each starts with a positive outcome.",
        default=False,
        stage=Stage.JUDGE,
        late=LateChange.HARMLESS,
    )

    @property
    def cluster_column(self) -> str | None:
        return None if self.cluster == v.NO_COLUMN else self.cluster

    def among(self, arms: Sequence[str], control: str) -> "DesignPlan":
        """With the control's share as a split of these arms, unless a split is stated."""
        if self.split or not self.control_share:
            return self
        each = (1 - self.control_share) / (len(arms) - 1)
        split = tuple((arm, self.control_share if arm == control else each) for arm in arms)
        return replace(self, split=split)
