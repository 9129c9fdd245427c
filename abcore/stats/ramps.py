"""Changes of the traffic split: finding them, and the strata of entry time that allow for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from abcore.core.arrays import Bools, Floats, Ints, previous
from abcore.stats.traffic import Arrivals

# Whether, and where, the arms' shares of new users changed.
#
# The evidence for a cut is the likelihood-ratio statistic G of the table of arms against before and
# after. For two arms its root is a z.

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


# The schedule that the data suggest, for a person to confirm.

_PARTS = (2, 3, 4, 5, 10, 20, 100, 1000)
"""People plan in halves, thirds, ... and per cents."""
_BY_CHANCE = 3.0
"""A share may lie this many standard errors from the round one that is offered for it."""


@dataclass(frozen=True, kw_only=True)
class Phase:
    start: int
    """The split holds from this time, in ticks."""
    users: Floats
    """This counts each arm's new users."""

    @property
    def shares(self) -> Floats:
        shares: Floats = self.users / self.users.sum()
        return shares

    @property
    def weights(self) -> list[int]:
        """The simplest whole numbers that these users could have come from."""
        is_used = self.users > 0
        tried = [is_used.astype(float)]
        tried += [np.where(is_used, np.maximum(np.round(n * self.shares), 1), 0) for n in _PARTS]
        weights = next((each for each in tried if self._fits(each)), self.users).astype(int)
        simplest: list[int] = (weights // max(np.gcd.reduce(weights), 1)).tolist()
        return simplest

    def _fits(self, weights: Floats) -> bool:
        shares = weights / weights.sum()
        error = np.sqrt(shares * (1 - shares) / self.users.sum())
        return bool(np.all(np.abs(self.shares - shares) <= _BY_CHANCE * error))


def found_phases(arrivals: Arrivals) -> list[Phase]:
    cuts = cuts_between_strata(arrivals)
    counts = arrivals.between(cuts)
    firsts = cuts[[0, *_without_weak_cuts(counts, changes_in(counts, SEEN))]]
    users = arrivals.between(firsts).T
    return [
        Phase(start=int(start), users=own)
        for start, own in zip(arrivals.starts[firsts], users, strict=True)
    ]


def _without_weak_cuts(counts: Floats, cuts: list[int]) -> list[int]:
    """Halving may first cut between two true changes. Its neighbours then show no difference."""
    kept: list[int] = []
    for cut, following in zip(cuts, [*cuts[1:], counts.shape[1]], strict=False):
        before = counts[:, kept[-1] if kept else 0 : cut].sum(1)
        after = counts[:, cut:following].sum(1)
        if changes_in(np.stack([before, after], 1), SEEN):
            kept.append(cut)
    return kept


# The groups of entry time within which users are compared.


@dataclass(frozen=True, kw_only=True)
class EntryStrata:
    """One for each entry period, or several where the shares changed inside it."""

    starts: Ints
    """Each stratum starts at this time, in ticks."""
    period: Ints
    look: Ints
    """The index of each one's first look."""
    is_change: Bools
    """Whether the shares were seen or planned to change at its start."""
    joins_small_ones: bool = False
    """Whether a comparison joins those that have few users."""

    @staticmethod
    def of(arrivals: Arrivals, planned: Iterable[int] = ()) -> "EntryStrata":
        """`planned` are moments at which a schedule says that the shares may change."""
        stated = np.searchsorted(arrivals.ends, np.fromiter(planned, np.int64), side="right")
        cuts = np.union1d(cuts_between_strata(arrivals), stated[stated < len(arrivals.ends)])
        is_change = np.isin(cuts, stated)
        is_change[changes_in(arrivals.between(cuts), SEEN)] = True
        return EntryStrata(
            starts=arrivals.starts[cuts],
            period=arrivals.period[cuts],
            look=arrivals.look[cuts],
            is_change=is_change,
        )

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def may_join(self) -> Bools | None:
        """This tells for each stratum whether it may be joined to the one before."""
        return ~self.is_change if self.joins_small_ones else None

    def place_of(self, entry: Ints) -> Ints:
        return np.maximum(np.searchsorted(self.starts, entry, side="right") - 1, 0)

    def cut_at(self, starts: Ints, looks: Ints) -> "EntryStrata":
        """Start a new stratum at each of these starts of looks, unless one begins in that look."""
        is_new = ~np.isin(looks, self.look)
        order = np.argsort(np.concatenate([self.starts, starts[is_new]]), kind="stable")

        def joined(own: Any, new: Any) -> Any:
            return np.concatenate([own, new[is_new]])[order]

        return replace(
            self,
            starts=joined(self.starts, starts),
            period=joined(self.period, self.period[self.place_of(starts)]),
            look=joined(self.look, looks),
            is_change=joined(self.is_change, np.zeros(len(looks), bool)),
        )

    def at_most(self, count: int) -> "EntryStrata":
        """Join periods in twos, fours and so on until few enough are left, but never across a
        change.
        """
        width = 1
        while self.period[-1] // width >= max(count, 1):
            width *= 2
        if width == 1:
            return self
        block = self.period // width
        kept = (block != previous(block, -1)) | self.is_change
        return replace(
            self,
            starts=self.starts[kept],
            period=self.period[kept],
            look=self.look[kept],
            is_change=self.is_change[kept],
        )
