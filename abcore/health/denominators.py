"""A ratio has nothing to divide by."""

from collections.abc import Iterator

from abcore.analysis.check import Check
from abcore.analysis.judged import Analysis
from abcore.inference.width import Closed
from abcore.messages import Note, Sentence, note

_ZERO = Sentence(
    "zero_denominator",
    "The denominator of {metric} sums to zero in an arm, so there is no ratio to compare yet.",
)


def _zero_denominator(analysis: Analysis) -> Iterator[Note]:
    for scored in analysis.metrics:
        if any(band.closed[-1] == Closed.ZERO_DENOMINATOR for band in scored.bands.values()):
            yield note(_ZERO, metric=scored.metric.called)


ZERO_DENOMINATOR = Check("zero_denominator", _zero_denominator)
