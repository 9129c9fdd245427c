"""Much of the plan passed before there were enough data for a band."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.check import Check
from abcore.analysis.judged import Analysis
from abcore.base.arrays import first_true
from abcore.base.figures import counted
from abcore.inference.width import closed_looks
from abcore.messages import Note, Sentence, note

_WAITED = "{waited} of a plan of {horizon} passed before there were enough data for a band. "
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
    if waited - analysis.measured.looks_to_wait < max(horizon / 4, 2) or had_band:
        return
    users = analysis.primary.looks.entered.sum(0)
    launch = int(first_true(users >= 0.1 * users[min(waited, timeline.count - 1)])) + 1
    yield note(
        _BEFORE_LAUNCH if launch > 1 else _LOW_TRAFFIC,
        waited=counted(waited, timeline.noun),
        horizon=horizon,
        launch=timeline.label(launch),
    )


SLOW_START = Check("slow_start", _slow_start)
