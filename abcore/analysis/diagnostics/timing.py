"""Checks on time: a period that has not ended, a late result, and a metric still empty."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.checks import Check, Doubt, Severity
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.core.arrays import first_true
from abcore.core.formatting import counted
from abcore.core.messages import Level, Note, Sentence, note
from abcore.stats.method import Closed, closed_looks

_SINGLE_LOOK = Sentence(
    "single_look",
    "The file has no time, so this result is valid once. Analysing a fresh export each day names "
    "false winners far more often than promised: save the experiment, so that each upload is "
    "allowed for.",
)
_PROVISIONAL = Sentence(
    "provisional",
    "From {period} on, the period has not ended. It is drawn as provisional and decides nothing.",
)
_PARTIAL = Sentence(
    "partial_period",
    "The rows stop well before the end of {period}, so the latest result may still change.",
)


def _last_period(analysis: Analysis) -> Iterator[Note]:
    timeline, ended = analysis.timeline, analysis.ended
    if timeline.is_single_look:
        yield note(_SINGLE_LOOK)
    elif ended < timeline.count:
        is_only_today = ended == timeline.count - 1
        period = timeline.spoken(ended + 1)
        yield note(_PROVISIONAL, level="info" if is_only_today else "warning", period=period)
    elif timeline.ends_early:
        period = timeline.spoken(timeline.count)
        yield note(_PARTIAL, level="warning" if analysis.is_provisional else "info", period=period)


LAST_PERIOD = Check(
    "provisional",
    _last_period,
    title="The verdict does not rest on an unfinished period",
    concerns=lambda analysis: analysis.timeline.count > 1,
    severity=Severity.FINDING,
)


_PAST = Sentence(
    "past_horizon",
    "The experiment has run past the default plan of {length}, after which the confidence "
    "interval widens. If it was planned to run longer, say so with {@horizon}; a length picked "
    "after seeing results voids the guarantee.",
)


def _past_horizon(analysis: Analysis) -> Iterator[Note]:
    horizon = analysis.settings.horizon
    is_default = analysis.plan.inference.horizon is None
    if is_default and analysis.ended > horizon and analysis.method.uses_horizon:
        yield note(_PAST, length=counted(horizon, analysis.timeline.noun))


PAST_HORIZON = Check(
    "past_horizon",
    _past_horizon,
    title="The experiment has not run past its planned end",
    concerns=lambda analysis: analysis.timeline.count > 1,
    severity=Severity.FINDING,
)


_WAITED = (
    "{waited} of a plan of {horizon} passed before there were enough data for a confidence "
    "interval. "
)
_BEFORE_LAUNCH = Sentence(
    "slow_start",
    _WAITED + "If the first rows are tests from before the launch, use {@start:{launch}}.",
)
_LOW_TRAFFIC = Sentence("slow_start", _WAITED + "At this traffic the plan may be too short.")


def _slow_start(analysis: Analysis) -> Iterator[Note]:
    timeline, horizon = analysis.timeline, analysis.settings.horizon
    bands = list(analysis.primary.bands.values())
    has_enough = np.any([closed_looks(band.contrast) == 0 for band in bands], axis=0)
    waited = int(has_enough.argmax()) if has_enough.any() else analysis.ended
    had_band = (bands[0].closed[:waited] == 0).any()  # Known sigmas need fewer data.
    if waited - analysis.aggregates.looks_to_wait < max(horizon / 4, 2) or had_band:
        return
    users = analysis.primary.statistics.entered.sum(0)
    launch = int(first_true(users >= 0.1 * users[min(waited, timeline.count - 1)])) + 1
    yield note(
        _BEFORE_LAUNCH if launch > 1 else _LOW_TRAFFIC,
        waited=counted(waited, timeline.noun),
        horizon=horizon,
        launch=timeline.label(launch),
    )


SLOW_START = Check(
    "slow_start",
    _slow_start,
    title="There was a confidence interval from early in the plan",
    concerns=lambda analysis: analysis.timeline.count > 1,
    severity=Severity.FINDING,
)


_NO_WINDOW_ENDED = Sentence(
    "no_window_ended",
    "No user's window for {metric} has ended within the {span} of data, so nobody counts yet. Wait "
    "for more data, or shorten {@}.",
)
_STILL_DELAYED = Sentence(
    "no_window_ended",
    "No row counts for {metric} within the {span} of data, since all come before {@delay} has "
    "passed. Wait for more data, or shorten it.",
)
_FEW_BEYOND = Sentence(
    "few_beyond",
    "Too few users lie beyond the percentile of {metric} for a confidence interval: a variant's "
    "values are worth {worth:,} independent ones, which leaves {beyond:,} beyond it. Wait for "
    "more, or choose a {@quantile} nearer to the median.",
)
_ALL_ZERO = Sentence(
    "zero_quantile",
    "The percentile of {metric} is 0 in every variant, since users with no value count as 0. To "
    "rank only the values that were recorded, use {@quantile_of:rows}.",
)


def _nothing_to_show(analysis: Analysis) -> Iterator[Note]:
    span = counted(analysis.timeline.count, analysis.timeline.noun)
    for evaluated in analysis.metrics:
        metric, last = evaluated.metric, evaluated.statistics.moments[:, -1]
        if metric.complete_windows and not last.users.any():
            option = "delay" if metric.delay else "window"
            yield note(_NO_WINDOW_ENDED, option=option, metric=metric.called, span=span)
        elif evaluated.statistics.ranks:
            yield from _of_ranks(evaluated)
        elif metric.delay and not last.nonzero.any():
            yield note(_STILL_DELAYED, metric=metric.called, span=span)


def _of_ranks(evaluated: MetricResult) -> Iterator[Note]:
    bands, ranks = evaluated.bands.values(), evaluated.statistics.ranks
    assert ranks
    if any(band.closed[-1] == Closed.FEW_BEYOND for band in bands):
        worth = ranks.worth[:, -1].min()
        beyond = worth * min(ranks.share, 1 - ranks.share) // 1
        yield note(_FEW_BEYOND, metric=evaluated.metric.called, beyond=beyond, worth=worth)
    elif evaluated.kind.blank_is_zero and not any(
        band.contrast.mean[:, -1].any() for band in bands
    ):
        level: Level = "warning" if evaluated.metric.role == "info" else "alert"
        yield note(_ALL_ZERO, level=level, metric=evaluated.metric.called)


NOTHING_TO_SHOW = Check(
    "zero_quantile",
    _nothing_to_show,
    Doubt(
        "The percentile is 0 in every variant",
        "a percentile that is 0 in every variant is what matters",
    ),
    title="The metric has something to show",
)
