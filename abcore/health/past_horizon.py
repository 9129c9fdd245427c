"""The experiment has outrun a length that nobody chose."""

from collections.abc import Iterator

from abcore.analysis.check import Check
from abcore.analysis.judged import Analysis
from abcore.base.figures import counted
from abcore.messages import Note, Sentence, note

_PAST = Sentence(
    "past_horizon",
    "The experiment has run past the default plan of {length}, after which the band widens. If it "
    "was planned to run longer, say so with {@horizon}; a length picked after seeing results voids "
    "the guarantee.",
)


def _past_horizon(analysis: Analysis) -> Iterator[Note]:
    horizon = analysis.settings.horizon
    is_default = analysis.plan.decision.horizon is None
    if is_default and analysis.ended > horizon and analysis.method.uses_horizon:
        yield note(_PAST, length=counted(horizon, analysis.timeline.noun))


PAST_HORIZON = Check("past_horizon", _past_horizon)
