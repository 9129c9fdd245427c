"""The part of a plan that says how to read the data."""

from dataclasses import dataclass
from functools import partial

from abcore.plans import values as v
from abcore.plans.declare import LateChange, PlanPart, Stage, plan_option
from abcore.plans.values import Match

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
    arm: str | None = _column(v.text, "Arm", "The arm's label.", late=LateChange.HARMLESS)
    time: str | None = _column(
        v.text,
        "Time",
        "A date, a time or a period number; 'none' for a single look.",
        late=LateChange.SUSPECT,
    )
    exposure_time: str | None = _column(
        v.text,
        "Exposure time",
        "In the assignments, when a user entered; or 'none'.",
        late=LateChange.SUSPECT_ONCE_STATED,
    )
    summary: tuple[tuple[str, str], ...] = _reading(
        v.named_values,
        "Summary columns",
        "For summaries by look, the columns of users, mean and variance (or sd), or of users and "
        "successes.",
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
        "The time between looks (default: day).",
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
        "Arms to leave out",
        "Leave out the rows of an arm.",
        default=(),
        metavar="LABEL",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    where: tuple[Match, ...] = _reading(
        v.matches,
        "Filters",
        "Keep only matching rows. The label * matches any filled cell.",
        default=(),
        metavar="COL=LABEL",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    currency: str | None = _reading(
        v.text,
        "Currency",
        "Count only the amounts in this currency; * if all are in one already.",
        metavar="CODE",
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
