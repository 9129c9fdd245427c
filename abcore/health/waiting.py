"""A metric that has nothing to show yet, for a reason of its own."""

from collections.abc import Iterator

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.base.figures import counted
from abcore.inference.width import Closed
from abcore.messages import Note, Sentence, note
from abcore.messages.notes import Level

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
    "Too few users lie beyond the percentile of {metric} for a band: an arm's values are worth "
    "{worth:,} independent ones, which leaves {beyond:,} beyond it. Wait for more, or choose a "
    "{@quantile} nearer to the median.",
)
_ALL_ZERO = Sentence(
    "zero_quantile",
    "The percentile of {metric} is 0 in every arm, since users with no value count as 0. To rank "
    "only the values that were recorded, use {@quantile_of:rows}.",
)


def _nothing_to_show(analysis: Analysis) -> Iterator[Note]:
    span = counted(analysis.timeline.count, analysis.timeline.noun)
    for scored in analysis.metrics:
        metric, last = scored.metric, scored.looks.moments[:, -1]
        if metric.complete_windows and not last.users.any():
            option = "delay" if metric.delay else "window"
            yield note(_NO_WINDOW_ENDED, option=option, metric=metric.called, span=span)
        elif scored.looks.ranks:
            yield from _of_ranks(scored)
        elif metric.delay and not last.nonzero.any():
            yield note(_STILL_DELAYED, metric=metric.called, span=span)


def _of_ranks(scored: Scored) -> Iterator[Note]:
    bands, ranks = scored.bands.values(), scored.looks.ranks
    assert ranks
    if any(band.closed[-1] == Closed.FEW_BEYOND for band in bands):
        worth = ranks.worth[:, -1].min()
        beyond = worth * min(ranks.share, 1 - ranks.share) // 1
        yield note(_FEW_BEYOND, metric=scored.metric.called, beyond=beyond, worth=worth)
    elif scored.kind.blank_is_zero and not any(band.contrast.mean[:, -1].any() for band in bands):
        level: Level = "warning" if scored.metric.role == "info" else "alert"
        yield note(_ALL_ZERO, level=level, metric=scored.metric.called)


NOTHING_TO_SHOW = Check(
    "zero_quantile",
    _nothing_to_show,
    Doubt(
        "The percentile is 0 in every arm", "a percentile that is 0 in every arm is what matters"
    ),
)
