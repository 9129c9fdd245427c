"""Checks on the values: outliers, denominators and repeated rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abcore.analysis.aggregates import DOMINANT_SHARE, FEWEST_TO_DOMINATE
from abcore.analysis.checks import Check, Doubt, Severity
from abcore.analysis.evaluation import Analysis, evaluate
from abcore.core.arrays import Floats
from abcore.core.messages import InputError, Note, Sentence, note, say
from abcore.stats.bands import Band
from abcore.stats.method import Closed
from abcore.stats.moments import VALUE, Moments
from abcore.stats.products import EXTREME_USERS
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
    title="No few users carry the result",
    concerns=lambda analysis: (
        analysis.primary.statistics.extremes is not None and not analysis.primary.kind.is_rate
    ),
)


# A ratio has nothing to divide by.

_ZERO = Sentence(
    "zero_denominator",
    "The denominator of {metric} sums to zero in a variant, so there is no ratio to compare yet.",
)


def _zero_denominator(analysis: Analysis) -> Iterator[Note]:
    for evaluated in analysis.metrics:
        if any(band.closed[-1] == Closed.ZERO_DENOMINATOR for band in evaluated.bands.values()):
            yield note(_ZERO, metric=evaluated.metric.called)


ZERO_DENOMINATOR = Check(
    "zero_denominator",
    _zero_denominator,
    title="Every ratio has something to divide by",
    concerns=lambda analysis: any(each.has_denominator for each in analysis.plan.metrics),
    severity=Severity.FINDING,
)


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
    kept, dropped = analysis.ending, other.ending
    if kept != dropped:
        found = note(_DECIDE, level="alert", kept=kept, dropped=dropped)
        asked = say(_QUESTION, kept=kept, dropped=dropped)
        yield replace(found, asks=InputError(found.said, choices=["yes", "no"], question=asked))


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
    title="The verdict does not hang on duplicate rows",
    concerns=lambda analysis: not analysis.plan.data.summary,
    severity=Severity.QUESTION,
)
