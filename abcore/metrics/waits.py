"""The kind that measures how long users take to do something for the first time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from abcore.config.metric import Metric
from abcore.config.notation import Duration, Length
from abcore.core.arrays import Floats, Ints
from abcore.core.formatting import singular
from abcore.core.messages import Sentence, refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.events import Events
from abcore.metrics.kind import MetricKind
from abcore.metrics.scope import Periods, Placed
from abcore.stats.moments import VALUE, StepFunctions

_NEEDS_A_WINDOW = Sentence(
    "wait_needs_window",
    "A time to an event needs {@window}, such as 48h. A user who has not acted by then counts as "
    "the whole window.",
)


class TimeToEvent(AdditiveKind):
    """This is the restricted mean time: a user who does not act in the window counts as all of it.

    A mean among those who act would be biased, since the arm changes who they are.
    """

    title = family = "Time to an event"
    settings = ("value", "event", "window", "complete_windows", "covariate", "trigger")
    starts_with = (("window", "7d"),)
    blank_is_zero = False
    has_ages = False
    may_fade = False
    sooner_is_better = True

    def settled(self, metric: Metric) -> Metric:
        if not metric.window:
            raise refusal(_NEEDS_A_WINDOW)
        return replace(super().settled(metric), complete_windows=True)

    def variant(self, metric: Metric) -> MetricKind:
        return _Within(self.name, metric.window) if metric.window else self

    def label(self, metric: Metric, what: str, period: str) -> str:
        unit = metric.window.noun if isinstance(metric.window, Duration) else period
        return f"{unit}s to the first {singular(what)}"

    def past_values(self, totals: Mapping[str, Floats], rows: Floats) -> Mapping[str, Floats]:
        return {VALUE: (totals[VALUE] != 0).astype(float)}


@dataclass(frozen=True)
class _Within(TimeToEvent):
    window: Length

    @property
    def _whole(self) -> int:
        return self.window.count if isinstance(self.window, Duration) else self.window

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        """Each row that is no zero has the time since its user's entry."""
        values = events.values[self.outcome(metric)]
        waited: Floats | Ints = placed.look - placed.entry[events.user]
        if isinstance(self.window, Duration):
            waited = (events.time - placed.start[events.user]) * (self._whole / self.window.ticks)
        happens = placed.counts & (np.nan_to_num(values) != 0)
        return {VALUE: np.where(happens, np.minimum(waited, self._whole), np.nan)}

    def level(self, periods: Periods) -> Floats:
        shortest = np.full(len(periods.user), float(self._whole))
        np.minimum.at(shortest, periods.item_of_row, periods.inputs[VALUE])
        return shortest

    def user_values(self, periods: Periods) -> StepFunctions:
        steps = StepFunctions(periods.items, self.amounts(periods))
        return steps.accumulated(np.minimum)
