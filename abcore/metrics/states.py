"""The kinds in which a user's value is one row's: the latest so far, or the largest."""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from abcore.config.metric import Metric
from abcore.core.arrays import Floats, divide
from abcore.core.messages import Sentence, refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.events import Events
from abcore.metrics.scope import Periods, Placed
from abcore.stats.moments import VALUE, StepFunctions

_NEEDS_A_VALUE = Sentence(
    "state_needs_value",
    "{@metric:{kind}} takes one row's number. Name a column of numbers with {@value}.",
)


class _State(AdditiveKind):
    """A user has 0 until the first row that has a value."""

    has_ages = False
    may_fade = False
    accrues = True

    def settled(self, metric: Metric) -> Metric:
        if not metric.value:
            raise refusal(_NEEDS_A_VALUE, option="value", kind=self.name)
        return super().settled(metric)

    def level(self, periods: Periods) -> Floats:
        return np.nan_to_num(periods.capped(periods.largest(VALUE)))

    def user_values(self, periods: Periods) -> StepFunctions:
        by_period = {VALUE: periods.capped(periods.largest(VALUE))}
        steps = StepFunctions(periods.items, by_period)
        so_far = steps.accumulated(self._next).values[VALUE]
        return steps.with_values({VALUE: np.nan_to_num(so_far)})

    @abstractmethod
    def _next(self, so_far: Floats, new: Floats) -> Floats:
        """Give users' values after a period. NaN stands for none, in either."""

    def past_values(self, totals: Mapping[str, Floats], rows: Floats) -> Mapping[str, Floats]:
        return {VALUE: divide(totals[VALUE], rows, 0), "recorded": (rows > 0).astype(float)}


class Largest(_State):
    title = "A user's largest value"

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"largest {what} per user"

    def _next(self, so_far: Floats, new: Floats) -> Floats:
        return np.fmax(so_far, new)


class Last(_State):
    title = "A user's latest value"

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"latest {what} per user"

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        """Keep each user's latest row of each period. Of two at one time, the later in the file."""
        values = events.values[self.outcome(metric)]
        rows = np.flatnonzero(placed.counts & ~np.isnan(values))
        rows = rows[np.lexsort([events.time[rows], events.user[rows]])]
        user, look = events.user[rows], placed.look[rows]
        last = rows[(np.diff(user, append=-1) != 0) | (np.diff(look, append=-1) != 0)]
        latest = np.full(len(values), np.nan)
        latest[last] = values[last]
        return {VALUE: latest}

    def _next(self, so_far: Floats, new: Floats) -> Floats:
        return np.where(np.isnan(new), so_far, new)
