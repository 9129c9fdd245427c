"""Three parts of a plan: how to read the data, how users were assigned, and how to infer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from abcore.config import notation
from abcore.config import values as v
from abcore.config.choices import DEFAULT_METHOD, METHODS
from abcore.config.conditions import Condition, conditions
from abcore.config.notation import SplitChange, split_changes
from abcore.config.options import LateChange, PlanPart, Stage, plan_option
from abcore.core.limits import MAX_LOOKS

# The part of a plan that says how to read the data.

_opening = partial(plan_option, stage=Stage.OPEN)
_reading = partial(plan_option, stage=Stage.READ)
_column = partial(_reading, metavar="COL")


@dataclass(frozen=True, kw_only=True)
class DataPlan(PlanPart):
    """Which column is what, how cells are spelt, and which rows count."""

    user: tuple[str, ...] = _column(
        v.texts,
        "User",
        "The user's id; 'none' when each row is a user.",
        default=(),
        metavar="COL[,COL]",
        late=LateChange.SUSPECT,
    )
    alias: str | None = _column(
        v.text,
        "Second id",
        "Another id of the same people, such as that of a login. A row that has both links them. "
        "A tracker's own is found unasked, which 'none' declines.",
        late=LateChange.SUSPECT,
    )
    arm: str | None = _column(v.text, "Variant", "The variant's label.", late=LateChange.HARMLESS)
    time: str | None = _column(
        v.text,
        "Time",
        "A date, a time or a period number; 'none' to analyse everything at once.",
        late=LateChange.SUSPECT,
    )
    exposure_time: str | None = _column(
        v.text,
        "Exposure time",
        "When a user entered, in the assignments or beside each event; or 'none'.",
        late=LateChange.SUSPECT_ONCE_STATED,
    )
    grace: int | None = _reading(
        v.Whole(1, 1440),
        "Grace before exposure",
        "Count outcomes from this many minutes before exposure, if that is logged late.",
        metavar="MINUTES",
        late=LateChange.SUSPECT,
    )
    summary: tuple[tuple[str, str], ...] = _reading(
        v.named_values,
        "Summary columns",
        "For summaries by period, the columns of users, mean and variance (or sd), or of users "
        "and successes.",
        default=(),
        metavar="ROLE=COL,...",
        late=LateChange.SUSPECT,
    )
    counts: str | None = _reading(
        ("cumulative", "by-period"),
        "Summary counts",
        "Whether a summary row covers all time so far, or one period.",
        late=LateChange.SUSPECT,
    )
    every: str | None = _reading(
        ("hour", "day", "week"),
        "Period",
        "The length of a period, after each of which the result is worked out (default: day).",
        late=LateChange.SUSPECT,
    )
    timezone: str = _reading(
        v.zone,
        "Time zone",
        "Where periods start and end.",
        default="UTC",
        metavar="TZ",
        late=LateChange.SUSPECT,
    )
    date_order: str | None = _reading(
        ("dmy", "mdy"),
        "Date order",
        "How to read a date such as 03/04/2026.",
        late=LateChange.SUSPECT,
    )
    decimal: str | None = _reading(
        (".", ","), "Decimal mark", "How to read a number such as 1,234.", late=LateChange.SUSPECT
    )
    sheets: tuple[str, ...] = _opening(
        v.one_or_more,
        "Sheets",
        "The sheet of a workbook. Several, or * for all, are stacked.",
        key="sheet",
        default=(),
        metavar="NAME",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    encoding: str | None = _opening(
        v.encoding,
        "Encoding",
        "The encoding of text files, if it is not found unasked.",
        metavar="NAME",
        late=LateChange.SUSPECT,
    )
    start: str | None = _reading(
        v.moment,
        "Start",
        "Leave out rows before this date, time or period.",
        metavar="T",
        late=LateChange.SUSPECT,
    )
    end: str | None = _reading(
        v.moment,
        "End",
        "Leave out rows after this date, time or period.",
        metavar="T",
        late=LateChange.SUSPECT,
    )
    exclude_arm: tuple[str, ...] = _reading(
        v.texts,
        "Variants to leave out",
        "Leave out the rows of a variant.",
        default=(),
        metavar="LABEL",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    where: tuple[Condition, ...] = _reading(
        conditions,
        "Filters",
        "Keep only matching rows, by COL=LABEL or by SQL. The label * matches any filled cell.",
        default=(),
        metavar="COND",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    currency: str | None = _reading(
        v.text,
        "Currency",
        "The currency of the result. Amounts in another need a rate, or are left out; * if all "
        "are in one already.",
        metavar="CODE",
        late=LateChange.SUSPECT,
    )
    rates: tuple[tuple[str, float], ...] = _reading(
        v.rates,
        "Exchange rates",
        "What one unit of each other currency is worth in that of the result.",
        default=(),
        metavar="EUR=1.08,...",
        late=LateChange.SUSPECT,
    )
    skip_bad_rows: bool = _reading(
        v.flag,
        "Skip unreadable rows",
        "Go on even when over 1% of rows cannot be read.",
        default=False,
        late=LateChange.SUSPECT,
    )
    drop_duplicates: bool | None = _reading(
        v.flag,
        "Drop duplicate rows",
        "Keep one of each identical row. Left out, abcore asks if they change the verdict.",
        late=LateChange.SUSPECT_ONCE_STATED,
    )


# The part of a plan that says how users were assigned, and which of them are compared.

STRATIFY = ("auto", "entry", "none")


@dataclass(frozen=True, kw_only=True)
class DesignPlan(PlanPart):
    """The control, the planned shares, and the groups of users to look at."""

    breakdowns: tuple[str, ...] = plan_option(
        v.one_or_more,
        "Segments",
        "Break the result down by a user attribute, as it stood at exposure. Repeat for more.",
        key="by",
        default=(),
        metavar="COL",
        repeats=True,
        stage=Stage.READ,
        late=LateChange.HARMLESS,
    )
    cohort: int | None = plan_option(
        v.Whole(1, MAX_LOOKS),
        "Fixed cohort",
        "Keep the users who entered in the first K periods, timed by their own age.",
        metavar="K",
        stage=Stage.AGGREGATE,
        late=LateChange.SUSPECT,
    )
    control: str | None = plan_option(
        v.text,
        "Control",
        "The variant that the others are compared with.",
        metavar="LABEL",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    split: tuple[tuple[str, float], ...] = plan_option(
        v.split,
        "Planned split",
        "The planned shares of users; a mismatch blocks the verdict.",
        default=(),
        metavar="A=9,B=1",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    control_share: float | None = plan_option(
        v.share(0, 1, strict=True, example="0.9 or 90%"),
        "Control's share",
        "The planned split without the variants' names: the other variants share the rest evenly.",
        metavar="S",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    split_from: tuple[SplitChange, ...] = plan_option(
        split_changes,
        "Planned changes of split",
        "For a ramp: the shares of new users from a date, time or period on.",
        default=(),
        metavar="DATE:A=3,B=1",
        repeats=True,
        stage=Stage.AGGREGATE,
        late=LateChange.HARMLESS,
    )
    stratify: str = plan_option(
        STRATIFY,
        "Compare within exposure periods",
        "Compare users only with those who entered in the same period: wherever possible, joining "
        "periods with few users (auto); in every period (entry); or never (none).",
        default="auto",
        stage=Stage.AGGREGATE,
        late=LateChange.SUSPECT,
    )
    two_arm_users: str | None = plan_option(
        ("drop", "first"),
        "Users seen in several variants",
        "Keep each in the first variant (the default), or drop them.",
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
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )

    accept: tuple[str, ...] = plan_option(
        v.overrulings,
        "Overruled checks",
        "Go on although the check with this code has failed. A reason may follow a colon.",
        default=(),
        metavar="CODE[:REASON]",
        repeats=True,
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )

    @property
    def overruled(self) -> dict[str, str]:
        """Each overruled check's code has the reason that was given, which may be empty."""
        parts = (each.partition(":") for each in self.accept)
        return {code.strip(): reason.strip() for code, _, reason in parts}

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


# The part of a plan that says how a verdict is reached.


@dataclass(frozen=True, kw_only=True)
class InferencePlan(PlanPart):
    """The method and its error. The sigmas, range and delta describe the primary metric."""

    method: str = plan_option(
        tuple(METHODS),
        "Method",
        "How the confidence intervals are built.",
        default=DEFAULT_METHOD,
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    alpha: float = plan_option(
        v.share(1e-9, 1, strict=True, example="0.05 or 5%"),
        "Alpha",
        "The chance of a false verdict, over all periods and variants.",
        default=0.05,
        metavar="A",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    horizon: int | None = plan_option(
        v.Whole(1, MAX_LOOKS),
        "Planned length",
        "How many periods were planned (default: 28 days).",
        metavar="PERIODS",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    min_looks: int = plan_option(
        v.Whole(1, MAX_LOOKS),
        "Earliest verdict",
        "Hold back a verdict until this period.",
        default=1,
        metavar="N",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    futility: float | None = plan_option(
        v.share(0, 0.5, strict=True, example="1%"),
        "Give up below",
        "Stop as inconclusive once the chance of a significant win by the planned end is under "
        "this, from a quarter of the plan on.",
        metavar="1%",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    typical_lift: float | None = plan_option(
        v.share(0, 10, strict=True, example="3%"),
        "Typical lift",
        "Two in three true lifts lie within this of zero. It sets forecasts, and never decides.",
        metavar="3%",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    fixed: notation.Fixed | None = plan_option(
        notation.fixed,
        "Fixed in advance",
        "When the plan was fixed, and at which settings. The planner writes it.",
        in_files_only=True,
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    sigma_user: float | None = plan_option(
        v.number(0),
        "Standard deviation between users",
        "For the paper's methods: the spread of users' own means.",
        metavar="X",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    sigma_noise: float | None = plan_option(
        v.number(0),
        "Standard deviation within users",
        "For the paper's methods: a user's spread between periods.",
        metavar="X",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    range: tuple[float, float] | None = plan_option(
        v.interval,
        "Value range",
        "For the paper's methods: limits of a user's value in a period.",
        metavar="LOW,HIGH",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    delta: float | None = plan_option(
        v.share(1e-100, 1, example="0.05 or 5%"),
        "Delta",
        "Run one of the paper's methods with this constant.",
        metavar="D",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )

    @property
    def has_one_sigma(self) -> bool:
        return (self.sigma_user is None) != (self.sigma_noise is None)
