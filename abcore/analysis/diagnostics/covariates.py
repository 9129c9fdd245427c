"""Checks on covariates: what they did to the band, and whether they were fit for the job."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abcore.analysis.checks import Check, Doubt
from abcore.analysis.evaluation import Analysis
from abcore.analysis.metric_results import MetricResult
from abcore.config.metric import PRE_EXPERIMENT
from abcore.core.arrays import divide
from abcore.core.messages import Note, Sentence, note
from abcore.stats import estimators
from abcore.stats.bands import Band, bands_of
from abcore.stats.comparison import contrast_of
from abcore.stats.estimators import Estimator
from abcore.stats.method import Closed, Settings
from abcore.stats.registry import METHODS

_IMBALANCE_ERROR = 0.01
_ALL_MISSING = Sentence(
    "covariate_missing",
    "No user has a covariate for {metric} on a row up to exposure, so nothing is adjusted. Later "
    "rows cannot serve: the variant may affect them.",
)
_SOME_MISSING = Sentence(
    "covariate_missing",
    "{users:#user} had no covariate for {metric}. They are kept, and adjusted as a group of their "
    "own.",
)
_ONE_MISSING = Sentence(
    "covariate_missing",
    "{users:#user} had no {column:quoted} at exposure, for {metric}. They are kept, and adjusted "
    "as a group of their own.",
)
_CONSTANT = Sentence(
    "covariate_constant",
    "The covariate of {metric} is the same for every user, so it explains nothing and the result "
    "is unadjusted.",
)
_IMBALANCE = Sentence(
    "covariate_imbalance",
    "The covariate of {metric} differs between variants by more than chance. If it was measured "
    "after exposure, the adjustment removes part of the effect: leave out {@covariate}. "
    "Otherwise check the assignment.",
)
_NO_HISTORY = Sentence(
    "covariate_constant",
    "No user has a row for {metric} from before the experiment began, so the result is unadjusted. "
    "Export those rows too, or use {@covariate:none}.",
)
_NARROWS = (
    "removes {saved:percent} of the variance of {metric}, and narrows the confidence interval by "
    "{change:percent}."
)
_REDUCTION = Sentence("variance_reduction", f"The covariate {_NARROWS}")
_BY_HISTORY = Sentence(
    "variance_reduction",
    f"Users' own history from before the experiment (CUPED) {_NARROWS}",
)
_NO_REDUCTION = Sentence(
    "variance_reduction",
    "The covariate explains too little of {metric} to pay for itself: it widens the confidence "
    "interval by {change:percent}. In the next plan, use {@covariate:none}.",
)


def _covariates(analysis: Analysis) -> Iterator[Note]:
    for evaluated in analysis.metrics:
        if evaluated.has_covariate:
            yield from _notes(evaluated, analysis.shown_look(evaluated))


def _notes(evaluated: MetricResult, look: int) -> Iterator[Note]:
    metric = evaluated.metric.called
    units = evaluated.statistics.moments.pooled(0)
    everyone, users = estimators.per_user(units), estimators.members(units)[-1]
    names = estimators.covariates_among(units.names)
    absent = [name for name in names if name.startswith(estimators.NO_COVARIATE)]
    missing = {name: round(everyone.mean_of(name)[-1] * users) for name in absent}
    varying = _varying(evaluated)
    if not varying and not missing:
        yield from [note(_NO_HISTORY, metric=metric)] if users > 1 else []
        return
    if not varying:
        yield note(_ALL_MISSING if min(missing.values()) == users else _CONSTANT, metric=metric)
        return
    for name in (name for name in absent if missing[name]):
        column = name.removeprefix(estimators.NO_COVARIATE).strip()
        sentence = _ONE_MISSING if column else _SOME_MISSING
        yield note(sentence, level="info", users=missing[name], metric=metric, column=column)
    named = [name for name in varying if not name.startswith(estimators.HISTORY)]
    error = _IMBALANCE_ERROR / max(len(named) - 1, 1)
    if any(_is_out_of_balance(evaluated, name, error) for name in named):
        yield note(_IMBALANCE, metric=metric)
    yield from _narrowing(evaluated, look, by_history=not named)


def _varying(evaluated: MetricResult) -> list[str]:
    """List the covariates' values that are not the same for every user."""
    everyone = estimators.per_user(evaluated.statistics.moments.pooled(0))
    names = estimators.covariates_among(everyone.names)
    return [name for name in names if estimators.varies(everyone, name)[-1]]


def _narrowing(evaluated: MetricResult, look: int, *, by_history: bool) -> Iterator[Note]:
    """Compare the bands themselves, since a covariate also costs something in the multiplier."""
    plain, saved = evaluated.bands_without_covariates, variance_saved(evaluated)
    widths = [
        band.half[look - 1] / plain[arm].half[look - 1] for arm, band in evaluated.bands.items()
    ]
    if saved is None or not np.isfinite(widths).all():
        return
    change, metric = np.mean(widths) - 1, evaluated.metric.called
    if change > 0:
        yield note(_NO_REDUCTION, level="info", metric=metric, change=change)
    else:
        sentence = _BY_HISTORY if by_history else _REDUCTION
        yield note(sentence, level="info", saved=max(saved, 0), metric=metric, change=-change)


def _is_out_of_balance(evaluated: MetricResult, name: str, error: float) -> bool:
    """A covariate is fixed at entry, so the normal mixture tests it validly at every look."""
    alone = Estimator(lambda moments: (moments.mean_of(name), {name: 1}), adjust=False)
    contrasts = {}
    for arm in evaluated.bands:
        contrast = contrast_of(evaluated.statistics, evaluated.control, arm, alone)
        contrasts[arm] = replace(contrast, nonzero=contrast.users)
    settings = Settings(error=error, horizon=evaluated.statistics.count)
    bands = bands_of(contrasts, METHODS["mixture"], settings)
    return any(band.ends_clear_of_zero or _mirrors_the_arm(band) for band in bands.values())


def _mirrors_the_arm(band: Band) -> bool:
    """Then it has no spread within an arm, and so no band."""
    control, arm = band.contrast.mean[:, -1]
    return bool(band.closed[-1] == Closed.NO_VARIATION and not np.isclose(control, arm, atol=0))


def variance_saved(evaluated: MetricResult) -> float | None:
    """The share of the variance that the covariate removes at the last look, averaged over arms."""
    if not evaluated.has_covariate:
        return None
    plain = evaluated.bands_without_covariates
    left = [
        divide(band.contrast.variance[-1], plain[arm].contrast.variance[-1])
        for arm, band in evaluated.bands.items()
    ]
    return float(1 - np.mean(left)) if np.isfinite(left).all() else None


COVARIATES = Check(
    "covariate_imbalance",
    _covariates,
    Doubt("The covariate differs between variants", "the covariate was known before exposure"),
    doubts_as_warning=True,
    title="The covariates are alike in the variants",
    concerns=lambda analysis: any(
        set(each.covariates) - {PRE_EXPERIMENT} for each in analysis.plan.metrics
    ),
)


_HISTORY_ERROR = 0.002
"""History comes unasked, for every metric and arm, so all of its tests share this small error."""
_UNLIKE_HISTORIES = Sentence(
    "history_imbalance",
    "The variants already differed in {metric} before the first exposure, by more than chance. "
    "Check that users were assigned at random, and that the exposures reach back to the "
    "experiment's first day.",
)


def _unlike_histories(analysis: Analysis) -> Iterator[Note]:
    tests = [
        (evaluated, name)
        for evaluated in analysis.metrics
        if evaluated.metric.has_history
        for name in _varying(evaluated)
        if name.startswith(estimators.HISTORY)
    ]
    for evaluated, name in tests:
        if _is_out_of_balance(evaluated, name, _HISTORY_ERROR / len(tests) / len(evaluated.bands)):
            yield note(_UNLIKE_HISTORIES, level="alert", metric=evaluated.metric.called)
            return


HISTORY_IMBALANCE = Check(
    "history_imbalance",
    _unlike_histories,
    Doubt("The variants differed before the test", "the variants' unlike pasts are only bad luck"),
    title="The variants were alike before the experiment",
    concerns=lambda analysis: any(each.has_history for each in analysis.plan.metrics),
)
