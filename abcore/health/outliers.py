"""A few users carry the variance, or the verdict."""

from collections.abc import Iterator

import numpy as np

from abcore.analysis.check import Check, Doubt
from abcore.analysis.judged import Analysis
from abcore.analysis.measured import DOMINANT_SHARE, FEWEST_TO_DOMINATE
from abcore.base.arrays import Floats
from abcore.inference.bands import Band
from abcore.inference.decision import Outcome
from abcore.messages import Note, Sentence, note
from abcore.sums.moments import VALUE, Moments
from abcore.sums.shard import EXTREME_USERS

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
    looks = analysis.primary.looks
    if looks.extremes is None or analysis.primary.kind.is_rate:
        return
    for arm, band in analysis.primary.bands.items():
        both = [analysis.control, arm]
        last = looks.moments[both, -1]
        if last.users.min() < FEWEST_TO_DOMINATE or band.closed[-1]:
            continue
        distance = np.nan_to_num(looks.extremes[both] - last.mean_of(VALUE)[:, None])
        of_variance = _shares_of_variance(last, distance)
        if of_variance.max() > DOMINANT_SHARE:
            holder = analysis.arms[both[int(of_variance.argmax())]]
            who = analysis.measured.furthest_users.get(holder, "One user")
            furthest = looks.extremes[both].flat[np.abs(distance).argmax()]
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
