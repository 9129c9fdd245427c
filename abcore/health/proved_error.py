"""The paper's delta was given, so the error is not alpha."""

from collections.abc import Iterator

from abcore.analysis.check import Check
from abcore.analysis.judged import Analysis
from abcore.messages import Note, Sentence, note

_PROVED = Sentence(
    "proved_error",
    "With delta {delta:number}, as given, the proved error is {error:percent}. Alpha is not used.",
)


def _proved_error(analysis: Analysis) -> Iterator[Note]:
    if delta := analysis.settings.delta:
        is_worse = analysis.error > analysis.plan.decision.alpha
        yield note(
            _PROVED, level="warning" if is_worse else "info", delta=delta, error=analysis.error
        )


PROVED_ERROR = Check("proved_error", _proved_error)
