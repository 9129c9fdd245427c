"""Checks on the values: outliers, covariates, denominators and repeated rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abcore.analysis.aggregates import DOMINANT_SHARE, FEWEST_TO_DOMINATE
from abcore.analysis.evaluation import Analysis, Check, Doubt, evaluate
from abcore.analysis.metric_results import MetricResult
from abcore.core.arrays import Floats, divide
from abcore.core.messages import InputError, Note, Sentence, note, say
from abcore.stats import estimators
from abcore.stats.bands import Band, bands_of
from abcore.stats.comparison import contrast_of
from abcore.stats.estimators import Estimator
from abcore.stats.method import Closed, Settings
from abcore.stats.moments import VALUE, Moments
from abcore.stats.products import EXTREME_USERS
from abcore.stats.registry import METHODS
from abcore.stats.stopping import Outcome

# A few users carry the variance, or the verdict.

_MOST_OF_THE_DIFFERENCE = 1 / 3
_DOMINANT = Sentence(
    "dominant_user",
    "{who} in {arm:quoted} holds {share:percent} of the variance. Check for a bot or a test "
    "account, or limit extreme values with {@cap}{how}.",
)
_FEW = Sentence(
    "few_users",
    "The verdict rests on a few users: {count} of them make {share:percent} of the difference for "
    "{arm:quoted}. See whether it holds with {@cap}.",
)


def _outliers(analysis: Analysis) -> Iterator[Note]:
    """At most one note, for the first arm that has either fault."""
    statistics = analysis.primary.statistics
    if statistics.extremes is None or analysis.primary.kind.is_rate:
        return
    for arm, band in analysis.primary.bands.items():
        both = [analysis.control, arm]
        last = statistics.moments[both, -1]
        if last.users.min() < FEWEST_TO_DOMINATE or band.closed[-1]:
            continue
        distance = np.nan_to_num(statistics.extremes[both] - last.mean_of(VALUE)[:, None])
        of_variance = _shares_of_variance(last, distance)
        if of_variance.max() > DOMINANT_SHARE:
            holder = analysis.arms[both[int(of_variance.argmax())]]
            who = analysis.aggregates.furthest_users.get(holder, "One user")
            furthest = statistics.extremes[both].flat[np.abs(distance).argmax()]
            how = ", as LOW,HIGH since this one is negative" if furthest < 0 else ""
            yield note(_DOMINANT, who=who, arm=holder, share=of_variance.max(), how=how)
            return
        if _is_decisive(analysis, band):
            share = _share_of_difference(last, distance, np.sign(band.estimate[-1]))
            if share > _MOST_OF_THE_DIFFERENCE:
                yield note(_FEW, count=EXTREME_USERS, share=share, arm=analysis.arms[arm])
                return


def _is_decisive(analysis: Analysis, band: Band) -> bool:
    has_winner = analysis.decision.outcome in (Outcome.SHIP, Outcome.KEEP_CONTROL)
    is_plain = analysis.primary.kind.is_plain_mean and not analysis.assignment.changed
    return has_winner and band.ends_clear_of_zero and is_plain


def _shares_of_variance(last: Moments, distance: Floats) -> Floats:
    """What the furthest user of each arm adds to the variance of the difference."""
    whole = (last.squares_of(VALUE) / last.users**2).sum()
    shares: Floats = (distance**2).max(1) / last.users**2 / whole
    return shares


def _share_of_difference(last: Moments, distance: Floats, direction: float) -> float:
    """Give the share of the difference that comes from the few users who pull hardest its way."""
    control, arm = direction * distance / last.users[:, None]
    hardest = np.sort(np.concatenate([-control, arm]))[-EXTREME_USERS:]
    difference = np.ptp(last.mean_of(VALUE))
    return float(hardest.sum() / difference) if difference else 0.0


OUTLIERS = Check(
    "few_users",
    _outliers,
    Doubt("A few users carry the result", "a few extreme users are real"),
    doubts_as_warning=True,
)


# What a covariate did, and whether it was fit for the job.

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
    for evaluated in analysis.metrics:
        if evaluated.statistics.has_covariate:
            yield from _notes(evaluated, analysis.control)


def _notes(evaluated: MetricResult, control: int) -> Iterator[Note]:
    metric = evaluated.metric.called
    units = evaluated.statistics.moments.pooled(0)
    everyone, users = estimators.per_user(units), estimators.members(units)[-1]
    names = estimators.covariates_among(units.names)
    absent = [name for name in names if name.startswith(estimators.NO_COVARIATE)]
    missing = {name: round(everyone.mean_of(name)[-1] * users) for name in absent}
    if min(missing.values()) == users:
        yield note(_ALL_MISSING, metric=metric)
        return
    varying = [name for name in names if estimators.varies(everyone, name)[-1]]
    if not varying:
        yield note(_CONSTANT, metric=metric)
        return
    for name in (name for name in absent if missing[name]):
        column = name.removeprefix(estimators.NO_COVARIATE).strip()
        sentence = _ONE_MISSING if column else _SOME_MISSING
        yield note(sentence, level="info", users=missing[name], metric=metric, column=column)
    error = _IMBALANCE_ERROR / max(len(varying) - 1, 1)
    if any(_is_out_of_balance(evaluated, name, control, error) for name in varying):
        yield note(_IMBALANCE, metric=metric)
    if (saved := variance_saved(evaluated, control)) is not None:
        saved = max(saved, 0)
        narrower = 1 - (1 - saved) ** 0.5
        yield note(_REDUCTION, level="info", saved=saved, metric=metric, narrower=narrower)


def _is_out_of_balance(evaluated: MetricResult, name: str, control: int, error: float) -> bool:
    """A covariate is fixed at entry, so the normal mixture tests it validly at every look."""
    alone = Estimator(lambda moments: (moments.mean_of(name), {name: 1}), adjust=False)
    contrasts = {}
    for arm in evaluated.bands:
        contrast = contrast_of(evaluated.statistics, control, arm, alone)
        contrasts[arm] = replace(contrast, nonzero=contrast.users)
    settings = Settings(error=error, horizon=evaluated.statistics.count)
    bands = bands_of(contrasts, METHODS["mixture"], settings)
    return any(band.ends_clear_of_zero or _mirrors_the_arm(band) for band in bands.values())


def _mirrors_the_arm(band: Band) -> bool:
    """Then it has no spread within an arm, and so no band."""
    control, arm = band.contrast.mean[:, -1]
    return bool(band.closed[-1] == Closed.NO_VARIATION and not np.isclose(control, arm, atol=0))


def variance_saved(evaluated: MetricResult, control: int) -> float | None:
    """The share of the variance that the covariate removes at the last look, averaged over arms."""
    if not evaluated.statistics.has_covariate:
        return None
    left = []
    for arm, band in evaluated.bands.items():
        plain = evaluated.kind.contrast(evaluated.statistics, control, arm, adjust=False)
        left.append(divide(band.contrast.variance[-1], plain.variance[-1]))
    return float(1 - np.mean(left)) if np.isfinite(left).all() else None


COVARIATES = Check(
    "covariate_imbalance",
    _covariates,
    Doubt("The covariate differs between arms", "the covariate was known before entry"),
    doubts_as_warning=True,
)


# A ratio has nothing to divide by.

_ZERO = Sentence(
    "zero_denominator",
    "The denominator of {metric} sums to zero in an arm, so there is no ratio to compare yet.",
)


def _zero_denominator(analysis: Analysis) -> Iterator[Note]:
    for evaluated in analysis.metrics:
        if any(band.closed[-1] == Closed.ZERO_DENOMINATOR for band in evaluated.bands.values()):
            yield note(_ZERO, metric=evaluated.metric.called)


ZERO_DENOMINATOR = Check("zero_denominator", _zero_denominator)


# Repeated rows decide the verdict, and nobody has said whether they are real.

_CHANGES = (
    "Some rows repeat an earlier row, and the verdict depends on them: it is '{kept}' if they "
    "count, and '{dropped}' if they do not."
)
_DECIDE = Sentence(
    "repeats_decide",
    _CHANGES + " If the export doubled them, use {@drop_duplicates}. If each is an event of its "
    "own, use {@drop_duplicates:no}.",
)
_QUESTION = Sentence("repeats_decide", _CHANGES + " Did the export double them?")


def _deciding_repeats(analysis: Analysis) -> Iterator[Note]:
    aggregates = analysis.aggregates
    if not any(each.without_repeats for each in aggregates.statistics):
        return
    once = tuple(each.without_repeats or each for each in aggregates.statistics)
    other = evaluate(replace(aggregates, statistics=once), analysis.now, checks=())
    kept, dropped = _ending(analysis), _ending(other)
    if kept != dropped:
        found = note(_DECIDE, level="alert", kept=kept, dropped=dropped)
        asked = say(_QUESTION, kept=kept, dropped=dropped)
        yield replace(found, asks=InputError(found.said, choices=["yes", "no"], question=asked))


def _ending(analysis: Analysis) -> str:
    decision = analysis.decision
    outcome = decision.outcome.replace("_", " ")
    return outcome if decision.arm is None else f"{outcome} {analysis.arms[decision.arm]}"


REPEATS_DECIDE = Check(
    "repeats_decide",
    _deciding_repeats,
    Doubt(
        "Repeated rows decide the result",
        "the repeated rows are real",
        {
            "Count each row once": {"drop_duplicates": True},
            "The repeats are real events": {"drop_duplicates": False},
        },
    ),
)
