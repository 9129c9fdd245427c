"""An arm's worth: the change in the metric's total, if all of the test's traffic had that arm."""

from dataclasses import dataclass

import numpy as np

from abcore.analysis.evaluation import Analysis
from abcore.analysis.expectations import expected_effect
from abcore.analysis.metric_results import MetricResult
from abcore.core.arrays import Floats
from abcore.stats.estimators import per_user
from abcore.stats.moments import VALUE
from abcore.stats.stopping import Outcome

DAYS_IN_A_MONTH = 30
_STEADY = 0.1
"""Two weeks' totals are alike if they differ by less than this share."""
_DRYING_UP = 0.75
"""New users are running out if the last week had less than this share of the first one's."""


@dataclass(frozen=True, kw_only=True)
class Gain:
    """A change in the metric's total. The worst and best case are the ends of the band."""

    expected: float
    worst: float
    best: float

    def times(self, factor: float) -> "Gain":
        return Gain(**{name: factor * value for name, value in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Worth:
    over_test: Gain
    """This is the gain over the test's own users and days."""
    quoted: Gain
    """This is the gain over 30 days where that can be told, and otherwise the same."""
    per: str
    """It is "month", "30 periods" where time has no dates, or "experiment"."""


def worth_of(analysis: Analysis, arm: int) -> Worth | None:
    """Give an arm's worth in the primary metric, or None where no figure would hold."""
    primary = analysis.primary
    expected, totals = expected_effect(analysis, primary, arm), _totals(primary)
    has_total = primary.kind.adds_up or analysis.plan.data.summary
    if not (expected and has_total) or totals is None or arm in analysis.fading:
        return None
    band, look = primary.bands[arm], analysis.shown_look(primary)
    low, high = band.low[look - 1], band.high[look - 1]
    if low <= 0 <= high and _has_ended(analysis):
        return None
    worst, best = (low, high)[:: primary.metric.sign]
    per_unit = Gain(expected=expected.difference, worst=float(worst), best=float(best))
    gain = per_unit.times(_units_served(primary, arm, look, totals[:, look - 1]))
    if not _goes_on_alike(analysis, look, totals.sum(0)):
        return Worth(over_test=gain, quoted=gain, per="experiment")
    monthly = gain.times(DAYS_IN_A_MONTH / analysis.aggregates.days_to(look))
    per = "month" if analysis.timeline.is_dated else "30 periods"
    return Worth(over_test=gain, quoted=monthly, per=per)


def _has_ended(analysis: Analysis) -> bool:
    is_running = analysis.decision.outcome == Outcome.CONTINUE
    return not is_running or analysis.ended >= analysis.settings.horizon


def _totals(primary: MetricResult) -> Floats | None:
    """Give each arm's total of the metric at each look, if the sums tell it."""
    statistics = primary.statistics
    if primary.kind.averages_periods:
        return statistics.total
    return statistics.people * per_user(statistics.moments).mean_of(VALUE)


def _units_served(primary: MetricResult, arm: int, look: int, totals: Floats) -> float:
    """Give what the arm's difference is multiplied by, to make the gain its lift times the level.

    The level is the total that all users would have reached under the control. Counting users
    would not do after a ramp, since the difference then speaks mostly of those who came late.
    """
    at, bands = look - 1, primary.bands
    if np.isfinite(bands[arm].lift_band[0][at]) and (bands[arm].contrast.mean[:, at] > 0).all():
        ratios = np.ones(len(totals))
        for each, band in bands.items():
            ratios[each] += band.lift[at] if band.lift[at] > -1 else 0
        return float((totals / ratios).sum() / bands[arm].contrast.mean[0, at])
    users = primary.statistics.people.sum(0)[:look]  # A level near or under zero has no lift.
    return float(users.sum() if primary.kind.averages_periods else users[-1])


def _goes_on_alike(analysis: Analysis, look: int, total: Floats) -> bool:
    """Whether the gain grows in line with time, so that the days so far speak for a month."""
    timeline, plan, week = analysis.timeline, analysis.plan, analysis.timeline.looks_in_a_week
    if timeline.is_single_look or timeline.counts_uploads or plan.design.cohort or look < week:
        return False
    whole = look - (look == timeline.count and timeline.ends_early)
    returning = analysis.primary.statistics.returning
    has_no_returns = returning is not None and not returning[:, look - 1].any()
    if plan.data.counts == "by-period" or (has_no_returns and not plan.primary.complete_windows):
        users = analysis.primary.statistics.people.sum(0)
        if whole < 2 * week:
            return bool(users[whole - 1] > users[0])
        first, last = _first_and_last_week(users[:whole], week)
        return last > _DRYING_UP * first
    if whole < 2 * week:
        return False
    first, last = _first_and_last_week(total[:whole], week)
    return abs(last - first) < _STEADY * abs(first)


def _first_and_last_week(running: Floats, week: int) -> tuple[float, float]:
    return float(running[week - 1]), float(running[-1] - running[-1 - week])
