"""The primary metric by time since entry. It decides nothing."""

from dataclasses import replace

import numpy as np

from abcore.analysis.judged import Analysis
from abcore.inference.bands import Band, bands_of
from abcore.methods.table import METHODS
from abcore.sums.comparing import contrast_of
from abcore.sums.looks import Looks, Strata


def has_ages(analysis: Analysis) -> bool:
    return analysis.primary.looks.by_age is not None and analysis.timeline.count > 1


def by_age(analysis: Analysis) -> dict[int, Band]:
    """Give each arm a band for its difference in each period since entry, up to the horizon.

    A user reaches each age once, so the normal mixture is valid however often it is looked at.
    Alpha is shared between all the ages that the plan could show.
    """
    moments = analysis.primary.looks.by_age
    if moments is None or not has_ages(analysis):
        return {}
    horizon, window = analysis.settings.horizon, analysis.plan.primary.window
    ages = min(horizon, window if isinstance(window, int) else horizon)
    looks = Looks(moments=moments[:, :ages], entered=moments.users[:, :ages])
    whole = analysis.primary.looks
    if (strata := whole.strata) and strata.by_age:
        looks = replace(
            looks,
            strata=Strata(moments=strata.by_age.head(ages), may_join=strata.may_join),
            is_stratified=whole.is_stratified,
        )
    if whole.plain_looks is not None:  # Ages are all of the last look.
        looks = replace(looks, plain_looks=np.where(whole.plain_looks < whole.count, 0, ages))
    contrasts = {arm: contrast_of(looks, analysis.control, arm) for arm in analysis.primary.bands}
    settings = replace(analysis.settings, error=analysis.settings.error / ages)
    return bands_of(contrasts, METHODS["mixture"], settings)
