"""A funnel step by step. Only its last step decides anything."""

from dataclasses import dataclass

import numpy as np

from abcore.analysis.scoring import Scored
from abcore.base.arrays import Floats, divide
from abcore.inference.bands import Band


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    bands: dict[int, Band]
    """Each arm has a band for reaching this step, over all of its users."""
    continued: dict[int, Floats]
    """For each arm, this is the share who went on from the step before, shaped (2, looks).

    They are not the same users in both arms, so it only describes.
    """


def steps_of(scored: Scored) -> list[Step]:
    """List a funnel's steps. Any other metric has none."""
    if not scored.metric.funnel:
        return []
    earlier = scored.looks.steps
    by_step = [*(scored.exploratory(each, len(earlier)) for each in earlier), scored.bands]
    reached = [{arm: band.contrast.observed_mean for arm, band in own.items()} for own in by_step]
    everyone: dict[int, Floats] = dict.fromkeys(scored.bands, np.ones(1))
    before = [everyone, *reached]
    return [
        Step(
            name=name,
            bands=by_step[place],
            continued={
                arm: divide(reached[place][arm], before[place][arm]) for arm in scored.bands
            },
        )
        for place, name in enumerate(scored.metric.funnel.labels)
    ]
