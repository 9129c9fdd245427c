"""1 from a user's first non-zero value on, and 0 until then."""

from typing import ClassVar

import numpy as np

from abcore.base.arrays import Floats
from abcore.messages import Note, Sentence, note, refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.periods import Periods
from abcore.plans.metric import Metric
from abcore.sums.moments import VALUE
from abcore.sums.steps import Steps

_NOTHING_TO_CAP = Sentence(
    "nothing_to_cap",
    "A conversion is 0 or 1, so there is nothing to cap. Leave out {@cap}, or use {@metric:total}.",
)
NOT_BINARY = Sentence(
    "not_binary",
    "The values are not all 0 or 1. Any non-zero one is a conversion; to compare amounts use "
    "{@metric:total}.",
)


class Conversion(AdditiveKind):
    title = "Conversion"
    family = "A rate"
    settings: ClassVar[tuple[str, ...]] = tuple(
        name for name in AdditiveKind.settings if name != "cap"
    )
    is_rate = True
    accrues = True
    adds_up = True

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return is_binary and bool(metric.value or metric.event)

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return is_binary

    def settled(self, metric: Metric) -> Metric:
        if metric.cap:
            raise refusal(_NOTHING_TO_CAP)
        return super().settled(metric)

    def notes(self, metric: Metric, *, is_binary: bool) -> list[Note]:
        if is_binary or not metric.value:
            return []
        return [note(NOT_BINARY, level="info")]

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"conversion ({what})"

    def level(self, periods: Periods) -> Floats:
        return periods.any_nonzero.astype(float)

    def user_values(self, periods: Periods) -> Steps:
        conversions = super().user_values(periods)
        return conversions.with_values({VALUE: np.minimum(conversions.values[VALUE], 1)})
