"""Whether a user comes back in a window that starts some time after entry."""

from dataclasses import replace

from abcore.messages import Sentence, refusal
from abcore.metrics.conversion import Conversion
from abcore.plans.metric import Metric
from abcore.plans.values import NO_COLUMN

_NEEDS_A_STRETCH = Sentence(
    "retention_needs_window",
    "Retention needs {@}. For week 2, use {@delay:7} and {@window:7}.",
)


class Retention(Conversion):
    title = "Retention"
    family = "Retention"
    settings = ("value", "event", "delay", "window", "covariate", "trigger")
    starts_with = (("value", [NO_COLUMN]), ("delay", "7d"), ("window", "7d"))
    accrues = False

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return False

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return False

    def settled(self, metric: Metric) -> Metric:
        for option in ("delay", "window"):
            if not getattr(metric, option):
                raise refusal(_NEEDS_A_STRETCH, option=option)
        return replace(super().settled(metric), complete_windows=True)

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"retention ({what})" if metric.value or metric.event else "retention"
