"""What every kind of metric says about itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from abcore.config.metric import SHAPING_OPTIONS, Metric, Quantity
from abcore.config.notation import NO_LIMITS, Limits
from abcore.core.arrays import Floats
from abcore.core.messages import Note, Sentence, refusal
from abcore.core.work import Progress
from abcore.metrics.attributes import Breakdown, History
from abcore.metrics.events import EventLog
from abcore.metrics.scope import Scope
from abcore.stats.contrast import Contrast
from abcore.stats.moments import VALUE
from abcore.stats.products import Extremes
from abcore.stats.sufficient import Statistics

TRIGGER = "trigger"
_OF_OTHER_KINDS = Sentence(
    "of_another_kind", "{@} does not go with {@metric:{kind}}. Leave out one of the two."
)


@dataclass(frozen=True, kw_only=True)
class MetricAggregate:
    """What a log came to for one metric."""

    statistics: Statistics
    cap: Limits = NO_LIMITS
    """The numbers that the metric's cap came to."""
    extremes: tuple[Extremes, ...] = ()
    """These are each arm's most extreme users."""


@dataclass(frozen=True)
class MetricKind(ABC):
    """Other code asks a kind what it is like, and never what it is called."""

    name: str
    title: ClassVar[str]
    """What a form calls it."""
    family: ClassVar[str] = "An amount per user"
    """A form offers these first, and the titles only where several kinds share one."""
    settings: ClassVar[tuple[str, ...]] = (
        *("value", "event", "cap", "window", "complete_windows"),
        *("delay", "covariate", "trigger", "once_per"),
    )
    """It takes these options, the outcome first.

    A form shows no others, and a plan may have none.
    """
    starts_with: ClassVar[tuple[tuple[str, object], ...]] = ()
    """What a form fills in when the kind is chosen."""
    value_names: ClassVar[tuple[str, ...]] = (VALUE,)
    """The numbers that it keeps for each user."""
    is_rate: ClassVar[bool] = False
    """A user's value is 0 or 1. Levels are shown as percentages, and differences in points."""
    is_plain_mean: ClassVar[bool] = True
    """The estimate is the mean of one value a user."""
    is_ranked: ClassVar[bool] = False
    """Its band comes from ranks. It has no standard error to forecast with, and no paper's test."""
    accrues: ClassVar[bool] = False
    """Users' values build up with time, so "no difference" must wait for the planned end."""
    adds_up: ClassVar[bool] = False
    """Users' values have a total, such as revenue or conversions, which a gain adds to."""
    blank_is_zero: ClassVar[bool] = True
    """A user with nothing recorded counts as 0, rather than being left out."""
    averages_periods: ClassVar[bool] = False
    """A user's value is the total divided by the periods since entry, as in Degenne et al."""

    needs_time: ClassVar[bool] = False
    sooner_is_better: ClassVar[bool] = False
    """It measures the wait for its outcome, so a fall is good where the outcome is."""

    def variant(self, metric: Metric) -> "MetricKind":
        """Itself, unless one of the metric's settings changes what it is like."""
        return self

    def outcome(self, metric: Metric) -> Quantity:
        return Quantity(
            metric.value, metric.chosen_rows, once_per=metric.once_per, table=metric.table
        )

    def inputs(self, metric: Metric) -> dict[str, Quantity]:
        """What to take from each row, by names of the kind's own. VALUE comes first."""
        return {VALUE: self.outcome(metric)}

    def past_values(self, totals: Mapping[str, Floats], rows: Floats) -> Mapping[str, Floats]:
        """What users' totals of those inputs before the experiment come to, as covariates."""
        return totals

    def history(self, metric: Metric) -> History:
        return History(inputs=self.inputs(metric), shaped=self.past_values)

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        """Whether to take this kind when the plan names none."""
        return False

    def takes_summaries(self, *, is_binary: bool) -> bool:
        """Whether a file of counts, means and variances can be this kind."""
        return False

    def settled(self, metric: Metric) -> Metric:
        """The metric as this kind, with all that this implies. What does not fit is refused."""
        if metric.has_denominator and "denominator" not in self.settings:
            raise refusal("half_a_ratio")
        if metric.funnel and "funnel" not in self.settings:
            raise refusal(_OF_OTHER_KINDS, option="funnel", kind=self.name)
        return replace(metric, kind=self.name)

    def require_own_options(self, metric: Metric) -> None:
        """Refuse an option that this kind would otherwise ignore."""
        for option in metric.to_dict():
            if option in SHAPING_OPTIONS and option not in self.settings:
                raise refusal(_OF_OTHER_KINDS, option=option, kind=self.name)

    def notes(self, metric: Metric, *, is_binary: bool) -> list[Note]:
        """Remarks on how the kind treats these data."""
        return []

    def depends_on_repeats(self, metric: Metric) -> bool:
        """Whether the verdict could change if each repeated row were counted once."""
        return not self.is_rate and (metric.is_primary or metric.is_guardrail)

    @abstractmethod
    def label(self, metric: Metric, what: str, period: str) -> str:
        """Name the metric for a sentence.

        `what` is the thing measured, and `period` is such as "day".
        """

    def description(self, metric: Metric, what: str, period: str) -> str:
        """Say what the metric is, for a reader to whom its label may say too little."""
        return self.label(metric, what, period)

    @abstractmethod
    def aggregate(
        self,
        log: EventLog,
        metric: Metric,
        scope: Scope,
        breakdowns: tuple[Breakdown, ...],
        progress: Progress,
    ) -> MetricAggregate:
        """Go through the log's shards, and keep what `contrast` needs."""

    @abstractmethod
    def contrast(
        self, statistics: Statistics, control: int, arm: int, *, adjust: bool = True
    ) -> Contrast:
        """The estimate and its variance at each look. `adjust` applies any covariate."""

    def contrasts(
        self, statistics: Statistics, control: int, *, adjust: bool = True
    ) -> dict[int, Contrast]:
        """Compare every arm but the control with the control."""
        arms = (arm for arm in range(statistics.arms) if arm != control)
        return {arm: self.contrast(statistics, control, arm, adjust=adjust) for arm in arms}
