"""Every option of an analysis. Flags, keywords, forms and saved plans all come from these declarations."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, replace
from functools import partial
from typing import Any, Self

from abcore.errors import InputError, quoted
from abcore.options import values as v
from abcore.options.declare import Declared, option
from abcore.options.values import Amount, Pair

METRICS = ("total", "per-period", "conversion", "mean", "ratio")
METHODS = ("spending", "mixture", "iid", "growing", "static", "static-fixed")
MAX_LOOKS = 2000
MAX_ARMS = 50
MAX_METRICS = 20
NO_COLUMN = "none"
PRE_EXPOSURE = "pre-exposure"

column = partial(option, group="columns", metavar="COL")
reading = partial(option, group="reading")
shaping = partial(option, group="metric")
judging = partial(option, group="plan")


@dataclass(frozen=True, kw_only=True)
class Measurement(Declared):
    """What is measured, and which way is good."""

    value: tuple[str, ...] = column(
        v.texts,
        "Value",
        "The outcome. Several columns are a wide panel, one a period.",
        default=(),
        metavar="COL[,COL]",
    )
    event: Pair | None = column(v.pair, "Event", "Count only matching rows as outcomes.", metavar="COL=LABEL")
    denominator: str | None = column(
        v.text, "Denominator", "Compare a ratio of totals: a column, or COL=LABEL to count rows."
    )
    covariate: str | None = column(
        v.text, "Covariate", "Reduce variance with a column known at entry, or with 'pre-exposure' rows."
    )
    metric: str | None = shaping(METRICS, "Metric", "What each user's rows become.")
    cap: Amount | None = shaping(
        v.amount(100, "500 or 99.9%"),
        "Cap",
        "Cap a user's value in a period at a number, or at a percentile of the non-zero values.",
        metavar="X|99.9%",
    )
    window: int | None = shaping(
        v.whole(1, MAX_LOOKS), "Window", "Count only the first N periods after a user's entry.", metavar="N"
    )
    complete_windows: bool = shaping(
        v.flag, "Complete windows only", "Count a user only once the window has ended.", default=False
    )
    margin: Amount | None = judging(
        v.amount(1e6, "0.5 or 2%"),
        "Margin",
        "The smallest difference that matters: a lift (2%) or an absolute amount (0.5).",
        metavar="2%|0.5",
    )
    lower_is_better: bool = judging(v.flag, "Lower is better", "A fall in the metric is good.", default=False)


@dataclass(frozen=True, kw_only=True)
class ExtraMetric(Measurement):
    name: str = option(v.text, "Name", "what the scorecard calls the metric.", default=MISSING)
    role: str = option(("guardrail", "info"), "Role", "A guardrail must be shown safe before shipping.", default="info")


def _extra_metrics(given: Any) -> tuple[ExtraMetric, ...]:
    if not isinstance(given, list | tuple) or not all(isinstance(each, Mapping) for each in given):
        raise ValueError("a list of tables, one a metric")
    if len(given) > MAX_METRICS:
        raise InputError(f"A plan holds at most {MAX_METRICS} metrics beside the primary one. Remove some.")
    metrics = tuple(
        ExtraMetric.parse(each, partial("{1} of metric {0}".format, quoted(each.get("name", place))))
        for place, each in enumerate(given, 1)
    )
    for metric in metrics:
        name = quoted(metric.name)
        if metric.role == "guardrail" and metric.margin is None:
            raise InputError(f'The guardrail {name} has no margin. Say how much harm is too much: margin = "2%".')
        if not metric.value and not metric.event:
            raise InputError(f"The metric {name} measures nothing. Give it a value column or an event.")
        if sum(other.name == metric.name for other in metrics) > 1:
            raise InputError(f"Two metrics are called {name}. Give each its own name.")
    return metrics


@dataclass(frozen=True, kw_only=True)
class Options(Measurement):
    """A field's group says what a change to it costs: "columns" and "reading" need the file again, "metric" needs
    the events again, and "plan" needs only the per-look sums."""

    user: tuple[str, ...] = column(
        v.texts, "User", "The user's id; 'none' when each row is a user.", default=(), metavar="COL[,COL]"
    )
    arm: str | None = column(v.text, "Arm", "The arm's label.")
    time: str | None = column(v.text, "Time", "A date, a time or a period number; 'none' for a single look.")
    exposure_time: str | None = column(v.text, "Exposure time", "In the assignments, when a user entered; or 'none'.")
    by: str | None = column(v.text, "Segments", "Break the result down by a user attribute, as it stood at entry.")
    summary: tuple[Pair, ...] = column(
        v.comma_pairs,
        "Summary columns",
        "For summaries by look, the columns of users, mean and variance (or sd), or of users and successes.",
        default=(),
        metavar="ROLE=COL,...",
    )
    counts: str | None = reading(
        ("cumulative", "by-period"), "Summary counts", "Whether a summary row covers all time so far, or one period."
    )
    every: str | None = reading(("hour", "day", "week"), "Period", "The time between looks (default: day).")
    timezone: str = reading(v.zone, "Time zone", "Where periods start and end.", default="UTC", metavar="TZ")
    date_order: str | None = reading(("dmy", "mdy"), "Date order", "How to read a date such as 03/04/2026.")
    decimal: str | None = reading((".", ","), "Decimal mark", "How to read a number such as 1,234.")
    sheet: str | None = reading(v.text, "Sheet", "The sheet of a workbook.", metavar="NAME")
    start: str | None = reading(v.moment, "Start", "Leave out rows before this date, time or period.", metavar="T")
    end: str | None = reading(v.moment, "End", "Leave out rows after this date, time or period.", metavar="T")
    exclude_arm: tuple[str, ...] = reading(
        v.texts, "Arms to leave out", "Leave out the rows of an arm.", default=(), metavar="LABEL", repeats=True
    )
    where: tuple[Pair, ...] = reading(
        v.pairs, "Filters", "Keep only matching rows.", default=(), metavar="COL=LABEL", repeats=True
    )
    skip_bad_rows: bool = reading(
        v.flag, "Skip unreadable rows", "Go on even when over 1% of rows cannot be read.", default=False
    )
    drop_duplicates: bool = reading(v.flag, "Drop duplicate rows", "Keep one of each identical row.", default=False)
    cohort: int | None = shaping(
        v.whole(1, MAX_LOOKS),
        "Frozen cohort",
        "Keep the users who entered in the first K periods, timed by their own age.",
        metavar="K",
    )
    control: str | None = judging(v.text, "Control", "The arm that the others are compared with.", metavar="LABEL")
    method: str = judging(METHODS, "Method", "How the band is built.", default="spending")
    alpha: float = judging(
        v.number(1e-9, 1, strict=True, example="0.05"),
        "Alpha",
        "The chance of a false verdict, over all looks and arms.",
        default=0.05,
        metavar="A",
    )
    horizon: int | None = judging(
        v.whole(1, MAX_LOOKS), "Planned length", "How many looks were planned (default: 28 days).", metavar="LOOKS"
    )
    min_looks: int = judging(
        v.whole(1, MAX_LOOKS), "Earliest verdict", "Hold back a verdict until this look.", default=1, metavar="N"
    )
    split: tuple[tuple[str, float], ...] = judging(
        v.split,
        "Planned split",
        "The planned shares of users; a mismatch blocks the verdict.",
        default=(),
        metavar="A=9,B=1",
    )
    sigma_user: float | None = judging(
        v.number(0), "Sigma between users", "For the paper's methods: the spread of users' own means.", metavar="X"
    )
    sigma_noise: float | None = judging(
        v.number(0), "Sigma within users", "For the paper's methods: a user's spread between periods.", metavar="X"
    )
    range: tuple[float, float] | None = judging(
        v.interval, "Value range", "For the paper's methods: limits of a user's value in a period.", metavar="LOW,HIGH"
    )
    delta: float | None = judging(
        v.number(1e-100, 1, example="0.05"), "Delta", "Run one of the paper's methods with this constant.", metavar="D"
    )
    metrics: tuple[ExtraMetric, ...] = option(
        _extra_metrics, "Other metrics", "Guardrails and informational metrics.", default=()
    )

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        """The primary metric, then the others."""
        return (self, *self.metrics)

    def for_metric(self, metric: ExtraMetric) -> "Options":
        """These options, aimed at another metric. Sigmas and ranges describe the primary one, so they go."""
        own = {each.name: getattr(metric, each.name) for each in fields(Measurement)}
        method = self.method if self.method == "mixture" else "spending"
        return replace(self, **own, method=method, sigma_user=None, sigma_noise=None, range=None, delta=None)

    def read_as(self, read: "Options") -> "Options":
        """These options, with the columns and reading of `read`, which has the same metrics."""

        def taken(source: Measurement) -> dict[str, Any]:
            return {
                n: getattr(source, n) for n, d in source.declarations().items() if d.group in ("columns", "reading")
            }

        metrics = tuple(replace(own, **taken(other)) for own, other in zip(self.metrics, read.metrics, strict=True))
        return replace(self, **taken(read), metrics=metrics)

    def changed(self, **changes: Any) -> Self:
        """Naming a denominator, or taking it away, changes the kind of metric with it."""
        if (
            "denominator" in changes
            and "metric" not in changes
            and bool(changes["denominator"]) != bool(self.denominator)
        ):
            changes["metric"] = None
        return super().changed(**changes)

    def part(self, *groups: str) -> list[dict[str, Any]]:
        """The options of some groups, for telling whether a change touches them."""
        names = [name for name, declared in self.declarations().items() if declared.group in groups]
        return [{name: getattr(each, name, None) for name in names} for each in self.measurements]


def plan_settings(document: Mapping[str, Any]) -> dict[str, Any]:
    """A plan file's settings. Its primary metric may stand at the top or among `[[metrics]]`."""
    settings = {str(key).replace("-", "_"): value for key, value in document.items()}
    listed = settings.get("metrics")
    if not isinstance(listed, list):
        return settings
    primary = [each for each in listed if isinstance(each, Mapping) and each.get("role") == "primary"]
    if len(primary) > 1:
        raise InputError("The plan has several primary metrics. Keep one, and make the rest 'guardrail' or 'info'.")
    for each in primary:
        own = {key: value for key, value in each.items() if key not in ("role", "name")}
        settings |= Measurement.parse(own, "{} of the primary metric".format).to_dict()
    return settings | {"metrics": [each for each in listed if each not in primary]}
