"""The lowest value with a given share at or below it: of users' totals, or of rows."""

from dataclasses import replace

import numpy as np

from abcore.base.arrays import Floats
from abcore.base.progress import Progress
from abcore.messages import Sentence, refusal
from abcore.metrics.breakdowns import Breakdown
from abcore.metrics.kind import Measurement, MetricKind
from abcore.metrics.ranking import Ranking
from abcore.metrics.scope import Scope
from abcore.plans.metric import Metric
from abcore.sums.comparing import contrast_of
from abcore.sums.contrast import Contrast
from abcore.sums.looks import Looks
from abcore.sums.ranks import MIDDLE, Ranked
from abcore.sums.switched import as_stored
from abcore.users.events import EventLog

_MOST_GROUP_LOOKS = 20_000
_NEEDS_A_SHARE = Sentence(
    "quantile_needs_share",
    "A percentile needs {@quantile}, such as 0.5 for the median or 0.95 for the 95th.",
)
_NOT_FOR_A_QUANTILE = Sentence(
    "not_for_a_quantile",
    "A percentile is of the values as they are, so it has no {@}. Leave that out.",
)
_ONE_ROW_EACH = Sentence(
    "quantile_of_rows",
    "A percentile of rows needs the column of their values. Name it with {@value}, or use "
    "{@quantile_of:users} for the number of rows a user has.",
)
_TOO_LARGE = Sentence(
    "too_many_ranks",
    "A percentile keeps its ranks for each arm, segment and look, and here that is over {limit:,}. "
    "Look less often with {@every}, or leave out {@by}.",
)


class Quantile(MetricKind):
    title = "Percentile"
    family = "A percentile"
    settings = (
        *("value", "event", "quantile", "quantile_of"),
        *("window", "complete_windows", "delay", "trigger"),
    )
    starts_with = (("quantile", "50%"),)
    is_plain_mean = False
    is_ranked = True
    accrues = True

    def variant(self, metric: Metric) -> MetricKind:
        return _OfRows(self.name) if metric.quantile_of == "rows" else self

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return bool(metric.quantile) or metric.quantile_of == "rows"

    def settled(self, metric: Metric) -> Metric:
        if not metric.quantile:
            raise refusal(_NEEDS_A_SHARE)
        for option in ("cap", "covariate"):
            if metric.settings()[option]:
                raise refusal(_NOT_FOR_A_QUANTILE, option=option)
        if metric.quantile_of == "rows" and not metric.value:
            raise refusal(_ONE_ROW_EACH)
        return super().settled(metric)

    def label(self, metric: Metric, what: str, period: str) -> str:
        assert metric.quantile
        unit = "row" if metric.quantile_of == "rows" else "user"
        return f"{percentile_name(metric.quantile)} {what} per {unit}"

    def measure(
        self,
        log: EventLog,
        metric: Metric,
        scope: Scope,
        breakdowns: tuple[Breakdown, ...],
        progress: Progress,
    ) -> Measurement:
        segments = sum(len(each.names) for each in breakdowns)
        if len(log.arms) * max(segments, 1) * scope.looks > _MOST_GROUP_LOOKS:
            raise refusal(_TOO_LARGE, limit=_MOST_GROUP_LOOKS)
        ranking = Ranking.of(metric, self.outcome(metric), scope, log)
        progress(0, "Ranking the values")
        (everyone,) = ranking.looks(log.shards)
        by_segment: dict[tuple[str, str], Looks] = {}
        for done, breakdown in enumerate(breakdowns, 1):
            progress(done / (len(breakdowns) + 1), "Ranking the values")
            found = replace(ranking, breakdown=breakdown).looks(log.shards)
            by_segment |= dict(zip(breakdown.segments, found, strict=True))
        return Measurement(looks=everyone.with_segments(by_segment))

    def contrast(self, looks: Looks, control: int, arm: int, *, adjust: bool = True) -> Contrast:
        plain = _ranked(looks, control, arm)
        if not (looks.is_stratified and looks.reweighted):
            return plain
        weighted = replace(_ranked(looks.reweighted, control, arm), plain=plain)
        return as_stored(weighted, looks.plain_looks_of(control, arm))


class _OfRows(Quantile):
    accrues = False
    blank_is_zero = False


def percentile_name(share: float) -> str:
    """Name a percentile, as in "median" or "the 95th percentile of"."""
    if share == 0.5:
        return "median"
    number = f"{100 * share:.10g}"
    is_teen = number in ("11", "12", "13") or "." in number
    ending = "th" if is_teen else {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th")
    return f"the {number}{ending} percentile of"


def _ranked(looks: Looks, control: int, arm: int) -> Ranked:
    assert looks.ranks
    below, ranks = contrast_of(looks, control, arm), looks.ranks[[control, arm]]
    return Ranked(
        users=below.users,
        nonzero=below.users,
        mean=ranks.ladder[..., MIDDLE],
        squares=below.squares,
        cross=below.cross,
        covariance=_known_covariance(below),
        is_observed_once=below.is_observed_once,
        members=ranks.people if ranks.of_clusters else None,
        effective=below.effective,
        ranks=ranks,
    )


def _known_covariance(below: Contrast) -> Floats | None:
    """Where every value lies at or below the quantile, all that the products hold is rounding."""
    if below.covariance is None:
        return None
    varies = below.squares.sum(0)[: len(below.covariance)] > 0
    return np.where(np.outer(varies, varies), below.covariance, np.nan)
