"""The kinds that count something of a user's own: different values, or active periods."""

from dataclasses import replace

import numpy as np

from abcore.config.metric import Metric, Quantity
from abcore.config.values import NO_COLUMN
from abcore.core.arrays import Floats
from abcore.core.messages import Sentence, refusal
from abcore.metrics.additive import COUNTING, AdditiveKind, ones_at
from abcore.metrics.events import Events
from abcore.metrics.scope import Periods, Placed

_NEEDS_A_COLUMN = Sentence(
    "distinct_needs_value",
    "{@metric:distinct} counts the different values of one column. Name it with {@value}.",
)


class Distinct(AdditiveKind):
    title = "Different values per user"
    settings = COUNTING
    accrues = True
    has_ages = False
    may_fade = False

    def outcome(self, metric: Metric) -> Quantity:
        return replace(super().outcome(metric), is_key=True)

    def settled(self, metric: Metric) -> Metric:
        if len(metric.value) != 1:
            raise refusal(_NEEDS_A_COLUMN, option="value")
        return super().settled(metric)

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"{self.thing(metric, what, period)} per user"

    def thing(self, metric: Metric, what: str, period: str) -> str:
        return f"different values of {what}"

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        """A value counts 1 in the first period in which the user has it."""
        key = events.values[self.outcome(metric)]
        rows = np.flatnonzero(placed.counts & ~np.isnan(key))
        rows = rows[np.lexsort([placed.look[rows], key[rows], events.user[rows]])]
        is_new = (np.diff(events.user[rows], prepend=-1) != 0) | (
            np.diff(key[rows], prepend=-1) != 0
        )
        return ones_at(rows[is_new], events)


class ActivePeriods(AdditiveKind):
    title = "Active periods per user"
    settings = COUNTING
    starts_with = (("value", [NO_COLUMN]),)
    accrues = True
    adds_up = True
    needs_time = True

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"{self.thing(metric, what, period)} per user"

    def thing(self, metric: Metric, what: str, period: str) -> str:
        return (
            f"{period}s with {what}" if metric.value or metric.chosen_rows else f"active {period}s"
        )

    def level(self, periods: Periods) -> Floats:
        return periods.any_nonzero.astype(float)
