"""The part of a plan that says what is measured, and what that asks of the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from typing import Any, Self

from abcore.config import notation
from abcore.config import values as v
from abcore.config.choices import COUNT_ANY_ROW, COUNT_VALUES, METRIC_KINDS
from abcore.config.conditions import Condition, condition, conditions
from abcore.config.notation import Cap, FunnelSteps, Length, LengthFrom
from abcore.config.options import LateChange, PlanPart, Stage, plan_option
from abcore.config.values import Amount, Match
from abcore.core.formatting import quoted

PRE_EXPOSURE = "pre-exposure"
"""In place of a covariate's column, this means the metric itself over a user's rows before entry.
"""

PRE_EXPERIMENT = "pre-experiment"
"""This means the metric itself over the rows before the experiment began: a user's *history*."""

BETTER, NO_WORSE, MEASURE = GOALS = ("better", "no-worse", "measure")

TABLE_OPTIONS = ("table", "denominator_table", "trigger_table")

_column = partial(plan_option, stage=Stage.READ, metavar="COL")

"""This declares an option that names what to take from the rows."""
_shaping = partial(plan_option, stage=Stage.AGGREGATE)

"""This declares an option that shapes users' values once the rows are read."""


@dataclass(frozen=True, kw_only=True)
class Metric(PlanPart):
    """What is measured, and which way is good."""

    table: str | None = _column(
        v.text,
        "Table",
        "Of a plan with several tables, the one that is measured.",
        metavar="NAME",
        late=LateChange.SUSPECT,
    )
    value: tuple[str, ...] = _column(
        v.texts,
        "Value",
        "The outcome: a column, or an expression in SQL. Several columns are a wide panel, one a "
        "period.",
        default=(),
        metavar="COL[,COL]|EXPR",
        late=LateChange.SUSPECT,
    )
    event: Match | None = _column(
        v.match,
        "Event",
        "Count only matching rows as outcomes. COL=* counts filled cells.",
        metavar="COL=LABEL",
        late=LateChange.SUSPECT,
    )
    filter: Condition | None = _column(
        condition,
        "Rows that count",
        "Count only the rows for which this holds. Every user stays, with 0 if no row does.",
        metavar="COND",
        late=LateChange.SUSPECT,
    )
    once_per: str | None = _column(
        v.text,
        "Once per",
        "A value counts once for each of a user's keys in this column, such as an order's id.",
        late=LateChange.SUSPECT,
    )
    exclude_users: tuple[Condition, ...] = _column(
        conditions,
        "Users to leave out",
        "Leave out each user who has a matching row in any table, such as staff or bots.",
        default=(),
        metavar="COND",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    denominator: str | None = _column(
        v.text,
        "Denominator",
        "Compare a ratio of totals: a column, an expression, or a condition to count rows.",
        metavar="COL|EXPR",
        late=LateChange.SUSPECT,
    )
    denominator_table: str | None = _column(
        v.text,
        "Denominator's table",
        "The table of a ratio's denominator, if it is another. Without a column, its rows count.",
        metavar="NAME",
        late=LateChange.SUSPECT,
    )
    funnel: FunnelSteps | None = _column(
        notation.funnel,
        "Funnel's steps",
        "Count the users who pass these steps in order.",
        metavar="COL=A,B,C",
        late=LateChange.SUSPECT,
    )
    trigger: Condition | None = _column(
        condition,
        "Trigger",
        "Users enter at their first matching row, and the rest are left out. The variant must "
        "have no effect on who gets that far.",
        metavar="COND",
        late=LateChange.SUSPECT,
    )
    trigger_table: str | None = _column(
        v.text,
        "Trigger's table",
        "The table of the trigger, if it is another.",
        metavar="NAME",
        late=LateChange.SUSPECT,
    )
    covariates: tuple[str, ...] = _column(
        v.one_or_more,
        "Variance reduction (CUPED)",
        "Reduce variance with numbers or labels known at exposure, or with the metric's "
        "'pre-exposure' or 'pre-experiment' rows. The last is the default, which 'none' declines.",
        key="covariate",
        default=(),
        metavar="COL[,COL]",
        repeats=True,
        late=LateChange.SUSPECT,
    )
    kind: str | None = _shaping(
        tuple(METRIC_KINDS),
        "Metric",
        "What each user's rows become.",
        key="metric",
        late=LateChange.SUSPECT,
    )
    at_least: float | None = _shaping(
        v.number(0, strict=True, example="3"),
        "At least",
        "Compare the share of users whose total, or count, has reached this.",
        metavar="N",
        late=LateChange.SUSPECT,
    )
    cap: Cap | None = _shaping(
        notation.cap,
        "Cap (winsorise)",
        "Cap a user's value in a period at a number, or at a percentile of the non-zero values. "
        "LOW,HIGH limits both sides.",
        metavar="X|99.9%|LOW,HIGH",
        late=LateChange.SUSPECT,
    )
    quantile: float | None = _shaping(
        v.share(0, 1, strict=True, example="0.5 for the median, or 95%"),
        "Percentile",
        "Compare the lowest value with this share at or below it.",
        metavar="Q",
        late=LateChange.SUSPECT,
    )
    quantile_of: str | None = _shaping(
        ("users", "rows"),
        "Percentile of",
        "What is ranked: users' totals, or single rows, which is the default for a measure such "
        "as a load time.",
        late=LateChange.SUSPECT,
    )
    delay: Length | None = _shaping(
        LengthFrom(0),
        "Delay",
        "Leave out a user's first N periods, or hours or days. The window starts after them.",
        metavar="N|24h|7d",
        late=LateChange.SUSPECT,
    )
    window: Length | None = _shaping(
        LengthFrom(1),
        "Window",
        "Count only a user's first N periods; or hours or days from the moment of exposure.",
        metavar="N|24h|7d",
        late=LateChange.SUSPECT,
    )
    complete_windows: bool = _shaping(
        v.flag,
        "Complete windows only",
        "Count a user only once the window has ended.",
        default=False,
        late=LateChange.SUSPECT,
    )
    goal: str = plan_option(
        GOALS,
        "Goal",
        "Find a better variant; show that a variant is no worse than the margin allows, as for a "
        "migration; or only measure the effect, as for a holdout.",
        default=BETTER,
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    margin: Amount | None = plan_option(
        v.amount(1e6, "0.5 or 2%"),
        "Margin",
        "The smallest difference that matters: a lift (2%) or an absolute amount (0.5).",
        metavar="2%|0.5",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    lower_is_better: bool | None = plan_option(
        v.flag,
        "Lower is better",
        "A fall in the metric is good. It is known for names such as churn, latency and revenue.",
        stage=Stage.EVALUATE,
        late=LateChange.SUSPECT,
    )
    name: str | None = plan_option(
        v.text,
        "Metric's name",
        "What the scorecard calls the metric.",
        metavar="TEXT",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    unit: str | None = plan_option(
        v.unit,
        "Unit",
        "How the figures are written, such as $ or ms. With %, 0.25 is written as 25%.",
        metavar="$|ms|%",
        stage=Stage.EVALUATE,
        late=LateChange.HARMLESS,
    )
    role: str = plan_option(
        ("guardrail", "info"),
        "Role",
        "A guardrail must be shown safe before shipping.",
        default="info",
        stage=Stage.AGGREGATE,  # A guardrail is checked for more than a metric for information is.
        late=LateChange.SUSPECT,
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any], called: Callable[[str], str] | None = None) -> Self:
        """Some kinds count any row, unless they are told which."""
        metric = super().parse(given, called)
        if metric.kind in COUNT_ANY_ROW and not metric.names_outcome:
            return replace(metric, value=(v.NO_COLUMN,))
        return metric

    @property
    def names_outcome(self) -> bool:
        return bool(self.value or self.event or self.funnel)

    @property
    def counts_values(self) -> bool:
        return self.kind in COUNT_VALUES

    @property
    def chosen_rows(self) -> tuple[Condition, ...]:
        """A row counts toward the metric only if all of these hold."""
        return tuple(each for each in (self.event, self.filter) if each)

    @property
    def tables(self) -> dict[str, str]:
        """This holds the tables that the metric names, under the options that name them."""
        named = {name: getattr(self, name) for name in TABLE_OPTIONS}
        return {option: name for option, name in named.items() if name}

    @property
    def is_primary(self) -> bool:
        return self.role == "primary"

    @property
    def is_guardrail(self) -> bool:
        return self.role == "guardrail"

    @property
    def described(self) -> "Metric":
        """This is the metric without what it decides, which does not apply to a funnel's step."""
        return replace(self, role="info", goal=BETTER, margin=None)

    @property
    def guards_against_harm(self) -> bool:
        """Whether an arm need only be shown no worse than the margin, rather than better."""
        return self.is_guardrail or self.goal == NO_WORSE

    @property
    def has_denominator(self) -> bool:
        return bool(self.denominator or self.denominator_table)

    @property
    def has_history(self) -> bool:
        return PRE_EXPERIMENT in self.covariates

    @property
    def declines_covariates(self) -> bool:
        return any(each.casefold() == v.NO_COLUMN for each in self.covariates)

    @property
    def called(self) -> str:
        """This is what a message calls the metric."""
        return quoted(self.name) if self.name else "the metric"

    @property
    def sign(self) -> int:
        """A difference times this sign is a gain."""
        return -1 if self.lower_is_better else 1


SHAPING_OPTIONS = tuple(
    name
    for name, option in Metric.plan_options().items()
    if option.stage is Stage.AGGREGATE and name not in ("metric", "role")
)
"""These need users' own rows, and a kind refuses any of them that its `settings` do not list."""


# What a metric asks of the data.


class Timing(Enum):
    OUTCOME = "a number for each row from exposure on"
    AT_ENTRY = "a number or a label for each user: the latest one known at exposure"
    BEFORE_ENTRY = "a number for each user: the sum over the rows before exposure"
    HISTORY = "a number for each user: the sum over the rows before the experiment began"
    HISTORY_ROWS = "a number for each user: how many of those rows have a number"
    EVER = "0 or 1 for each user: whether a row of any table and time matches"


@dataclass(frozen=True)
class Quantity:
    """A number to take from rows. Metrics declare these, and events are keyed by them, so two
    metrics that want the same number share it."""

    columns: tuple[str, ...] = ()
    """These columns hold the number.

    With none, each row counts 1. Several are a wide panel, one column a period. A name that is no
    column is an expression, or reads COL=LABEL and counts the matching rows.
    """
    rows: tuple[Condition, ...] = ()
    """Only the rows that meet all of these have a number."""
    event: Match | None = None
    """A denominator has its numerator's event, which holds unless it chooses rows of its own."""
    once_per: str | None = None
    """Of a user's rows that have the same key in this column, only the first has a number."""
    is_trigger: bool = False
    """Its rows only say when users enter."""
    is_key: bool = False
    """The number only tells different values apart, and they may be labels."""
    timing: Timing = Timing.OUTCOME
    table: str | None = None
    """This names the table, if the plan has several.

    What is known at entry may be in any of them.
    """
    steps: FunnelSteps | None = None
    """If a funnel's steps stand in place of columns, a row's number is that of its step, from 1."""
    is_grouping: bool = False
    """It only sorts users into segments, so no cell of it can cost a row its place."""
