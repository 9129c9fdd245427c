"""The part of a plan that says what is measured."""

from dataclasses import dataclass
from functools import partial

from abcore.base.figures import quoted
from abcore.plans import caps
from abcore.plans import values as v
from abcore.plans.caps import Cap
from abcore.plans.choices import METRIC_KINDS
from abcore.plans.declare import Declared, Stage, option
from abcore.plans.limits import MAX_LOOKS
from abcore.plans.values import Amount, Match

PRE_EXPOSURE = "pre-exposure"
"""In place of a covariate's column: the metric itself, over a user's rows before entry."""

_column = partial(option, stage=Stage.READ, metavar="COL")
_shaping = partial(option, stage=Stage.MEASURE)


@dataclass(frozen=True, kw_only=True)
class Metric(Declared):
    """What is measured, and which way is good."""

    table: str | None = _column(
        v.text, "Table", "Of a plan with several tables, the one that is measured.", metavar="NAME"
    )
    value: tuple[str, ...] = _column(
        v.texts,
        "Value",
        "The outcome. Several columns are a wide panel, one a period.",
        default=(),
        metavar="COL[,COL]",
    )
    event: Match | None = _column(
        v.match,
        "Event",
        "Count only matching rows as outcomes. COL=* counts filled cells.",
        metavar="COL=LABEL",
    )
    denominator: str | None = _column(
        v.text, "Denominator", "Compare a ratio of totals: a column, or COL=LABEL to count rows."
    )
    denominator_table: str | None = _column(
        v.text,
        "Denominator's table",
        "The table of a ratio's denominator, if it is another. Without a column, its rows count.",
        metavar="NAME",
    )
    covariate: str | None = _column(
        v.text,
        "Covariate",
        "Reduce variance with a column known at entry, or with 'pre-exposure' rows.",
    )
    kind: str | None = _shaping(
        tuple(METRIC_KINDS), "Metric", "What each user's rows become.", key="metric"
    )
    cap: Cap | None = _shaping(
        caps.cap,
        "Cap",
        "Cap a user's value in a period at a number, or at a percentile of the non-zero values. "
        "LOW,HIGH limits both sides.",
        metavar="X|99.9%|LOW,HIGH",
    )
    window: int | None = _shaping(
        v.Whole(1, MAX_LOOKS),
        "Window",
        "Count only the first N periods after a user's entry.",
        metavar="N",
    )
    complete_windows: bool = _shaping(
        v.flag,
        "Complete windows only",
        "Count a user only once the window has ended.",
        default=False,
    )
    margin: Amount | None = option(
        v.amount(1e6, "0.5 or 2%"),
        "Margin",
        "The smallest difference that matters: a lift (2%) or an absolute amount (0.5).",
        metavar="2%|0.5",
    )
    lower_is_better: bool | None = option(
        v.flag,
        "Lower is better",
        "A fall in the metric is good. It is guessed for names such as churn and latency.",
    )
    name: str | None = option(
        v.text, "Metric's name", "What the scorecard calls the metric.", metavar="TEXT"
    )
    role: str = option(
        ("guardrail", "info"),
        "Role",
        "A guardrail must be shown safe before shipping.",
        default="info",
    )

    @property
    def is_primary(self) -> bool:
        return self.role == "primary"

    @property
    def is_guardrail(self) -> bool:
        return self.role == "guardrail"

    @property
    def has_denominator(self) -> bool:
        return bool(self.denominator or self.denominator_table)

    @property
    def called(self) -> str:
        """In a message."""
        return quoted(self.name) if self.name else "the metric"

    @property
    def sign(self) -> int:
        """Times a difference, it gives the gain."""
        return -1 if self.lower_is_better else 1
