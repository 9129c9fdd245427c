"""The last look is not a finished one of a series."""

from collections.abc import Iterator

from abcore.analysis.check import Check
from abcore.analysis.judged import Analysis
from abcore.messages import Note, Sentence, note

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


LAST_PERIOD = Check("provisional", _last_period)
