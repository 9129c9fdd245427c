"""What a covariate did, and whether it was fit for the job."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.analysis.scoring import Scored
from abcore.base.arrays import divide
from abcore.inference.bands import Band, bands_of
from abcore.inference.settings import Settings
from abcore.inference.width import Closed
from abcore.messages import Note, Sentence, note
from abcore.methods.table import METHODS
from abcore.sums import clusters, covariates
from abcore.sums.comparing import contrast_of
from abcore.sums.linear import Estimator

_IMBALANCE_ERROR = 0.01
_ALL_MISSING = Sentence(
    "covariate_missing",
    "No user has a covariate for {metric} on a row up to entry, so nothing is adjusted. Later rows "
    "cannot serve: the arm may affect them.",
)
_SOME_MISSING = Sentence(
    "covariate_missing",
    "{users:#user} had no covariate for {metric}. They are kept, and adjusted as a group of their "
    "own.",
)
_ONE_MISSING = Sentence(
    "covariate_missing",
    "{users:#user} had no {column:quoted} at entry, for {metric}. They are kept, and adjusted as a "
    "group of their own.",
)
_CONSTANT = Sentence(
    "covariate_constant",
    "The covariate of {metric} is the same for every user, so it explains nothing and the result "
    "is unadjusted.",
)
_IMBALANCE = Sentence(
    "covariate_imbalance",
    "The covariate of {metric} differs between arms by more than chance. If it was measured after "
    "entry, the adjustment removes part of the effect: leave out {@covariate}. Otherwise check the "
    "assignment.",
)
_REDUCTION = Sentence(
    "variance_reduction",
    "The covariate removes {saved:percent} of the variance of {metric}, which narrows the band by "
    "{narrower:percent}.",
)


def _covariates(analysis: Analysis) -> Iterator[Note]:
    for scored in analysis.metrics:
        if scored.looks.has_covariate:
            yield from _notes(scored, analysis.control)


def _notes(scored: Scored, control: int) -> Iterator[Note]:
    metric = scored.metric.called
    units = scored.looks.moments.pooled(0)
    everyone, users = clusters.per_user(units), clusters.members(units)[-1]
    names = covariates.covariates_among(units.names)
    absent = [name for name in names if name.startswith(covariates.NO_COVARIATE)]
    missing = {name: round(everyone.mean_of(name)[-1] * users) for name in absent}
    if min(missing.values()) == users:
        yield note(_ALL_MISSING, metric=metric)
        return
    varying = [name for name in names if covariates.varies(everyone, name)[-1]]
    if not varying:
        yield note(_CONSTANT, metric=metric)
        return
    for name in (name for name in absent if missing[name]):
        column = name.removeprefix(covariates.NO_COVARIATE).strip()
        sentence = _ONE_MISSING if column else _SOME_MISSING
        yield note(sentence, level="info", users=missing[name], metric=metric, column=column)
    error = _IMBALANCE_ERROR / max(len(varying) - 1, 1)
    if any(_is_out_of_balance(scored, name, control, error) for name in varying):
        yield note(_IMBALANCE, metric=metric)
    if (saved := variance_saved(scored, control)) is not None:
        saved = max(saved, 0)
        narrower = 1 - (1 - saved) ** 0.5
        yield note(_REDUCTION, level="info", saved=saved, metric=metric, narrower=narrower)


def _is_out_of_balance(scored: Scored, name: str, control: int, error: float) -> bool:
    """A covariate is fixed at entry, so the normal mixture tests it validly at every look."""
    alone = Estimator(lambda moments: (moments.mean_of(name), {name: 1}), adjust=False)
    contrasts = {}
    for arm in scored.bands:
        contrast = contrast_of(scored.looks, control, arm, alone)
        contrasts[arm] = replace(contrast, nonzero=contrast.users)
    settings = Settings(error=error, horizon=scored.looks.count)
    bands = bands_of(contrasts, METHODS["mixture"], settings)
    return any(band.ends_clear_of_zero or _mirrors_the_arm(band) for band in bands.values())


def _mirrors_the_arm(band: Band) -> bool:
    """Then it has no spread within an arm, and so no band."""
    control, arm = band.contrast.mean[:, -1]
    return bool(band.closed[-1] == Closed.NO_VARIATION and not np.isclose(control, arm, atol=0))


def variance_saved(scored: Scored, control: int) -> float | None:
    """The share of the variance that the covariate removes at the last look, averaged over arms."""
    if not scored.looks.has_covariate:
        return None
    left = []
    for arm, band in scored.bands.items():
        plain = scored.kind.contrast(scored.looks, control, arm, adjust=False)
        left.append(divide(band.contrast.variance[-1], plain.variance[-1]))
    return float(1 - np.mean(left)) if np.isfinite(left).all() else None


COVARIATES = Check(
    "covariate_imbalance",
    _covariates,
    Doubt("The covariate differs between arms", "the covariate was known before entry"),
    doubts_as_warning=True,
)
