"""Whether, and where, the arms' shares of new users changed.

The evidence for a cut is the likelihood-ratio statistic G of the table of arms against before and
after. For two arms its root is a z.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy

from abcore.base.arrays import Floats, Ints, previous
from abcore.shares.arrivals import Arrivals

SEEN = 3.5
"""The z at which entry periods are kept apart. A false alarm costs nearly nothing."""
CERTAIN = 4.5
"""The z at which a change that nobody planned is a reason for doubt."""
_INSIDE_A_PERIOD = 4.0
_PLAIN_STRATA = 60
"""After these the bars rise slowly, or a long enough test would be sure to pass them by chance."""
_LAGS = np.concatenate([np.arange(1, 121), np.geomspace(125, 50_000, 120).astype(int)])
"""A cut is tried this far back. Far back, a near miss is as good as the exact place."""


def _entropy(counts: Floats) -> Floats:
    """Give the entropy over the first axis, times the number of users."""
    total = counts.sum(0)
    by_arm = counts * np.log(np.maximum(counts, 1e-300))
    entropy: Floats = total * np.log(np.maximum(total, 1e-300)) - by_arm.sum(0)
    return entropy


def _evidence(before: Floats, whole: Floats) -> Floats:
    return 2 * (_entropy(whole) - _entropy(before) - _entropy(whole - before))


def cuts_between_strata(arrivals: Arrivals) -> Ints:
    """The slots that start an entry period, and those at which shares changed inside one."""
    firsts = np.flatnonzero(arrivals.period != previous(arrivals.period, -1))
    cuts = firsts.tolist()
    for start, end in pairwise([*firsts, len(arrivals.period)]):
        inside = changes_in(arrivals.counts[:, start:end], _INSIDE_A_PERIOD)
        cuts += [start + cut for cut in inside]
    return np.sort(np.array(cuts, int))


def changes_in(counts: Floats, z: float) -> list[int]:
    """The columns at which the shares change, found by halving at the strongest cut."""
    found, waiting = [], [(0, counts.shape[1])]
    while waiting:
        start, end = waiting.pop()
        if end - start < 2:
            continue
        so_far = counts[:, start:end].cumsum(1)
        evidence = _evidence(so_far[:, :-1], so_far[:, -1:])
        if evidence.max() > z**2 and evidence.max() > _bar(z, so_far[:, -1]):
            cut = start + int(evidence.argmax()) + 1
            found.append(cut)
            waiting += [(start, cut), (cut, end)]
    return sorted(found)


def _bar(z: float, users: Floats) -> float:
    """The G that is as rare among these arms as z is between two."""
    freedom = max(int(np.count_nonzero(users)) - 1, 1)
    return float(scipy.special.chdtri(freedom, 2 * scipy.special.ndtr(-z)))


def evidence_by_look(arrivals: Arrivals, cuts: Ints, arms: Sequence[int], looks: int) -> Floats:
    """Give the root of the largest G statistic so far among these arms, at each look.

    That of several arms is never below that of any two of them.
    """
    found = np.zeros(looks)
    if len(cuts) < 2:
        return found
    so_far = arrivals.between(cuts)[list(arms)].cumsum(1)
    look = arrivals.look[cuts]
    last = np.flatnonzero(np.diff(look, append=looks))
    whole = so_far[:, last, None]
    before = np.maximum(last[:, None] - _LAGS[len(cuts) > _LAGS], 0)
    discount = 4 * np.log(np.maximum((last + 1) / _PLAIN_STRATA, 1))
    found[look[last]] = _evidence(so_far[:, before], whole).max(1) - discount
    return np.sqrt(np.maximum.accumulate(np.maximum(found, 0)))


def has_changed(arrivals: Arrivals, z: float) -> bool:
    """Whether the split changed, judging by all the arms and all the time."""
    if not len(arrivals.starts):
        return False
    return bool(changes_in(arrivals.between(cuts_between_strata(arrivals)), z))
