"""Who entered which arm when, the planned traffic split, and the test for a mismatch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from abcore.core.arrays import Bools, Floats, Ints, divide, first_true, previous
from abcore.core.timeline import DAY, FROM_THE_START, HOUR, SECOND, Timeline, is_dated, period_of

# New users by arm, hour by hour.

_ENTRY_UNITS = {"hour": "day"}


@dataclass(frozen=True, kw_only=True)
class Arrivals:
    """Users who entered in each slot of time that has any. Slots are in order, and times in ticks.

    Where clusters were randomised, they are what is counted.
    """

    starts: Ints
    ends: Ints
    period: Ints
    """The entry period of the slot, from 0. Under hourly looks it is the day: an hour's users are
    too few to compare, and so many cuts would show changes by chance."""
    look: Ints
    """The index of the first look that has the slot's users. In a frozen cohort it is 0."""
    counts: Floats
    """The new users are counted in an array shaped (arms, slots)."""

    @staticmethod
    def of_totals(entered: Floats, timeline: Timeline, *, may_skip: bool = True) -> "Arrivals":
        """From users so far at each look, where nothing finer is known.

        With `may_skip`, an arm that pauses is taken to have missed a report, and its looks are
        joined to the next. Totals that fall are of different users, and count as one slot.
        """
        new = entered - previous(entered)
        is_last = new.sum(0) > 0
        if (new < 0).any():
            is_last = np.arange(timeline.count) == timeline.count - 1
        elif may_skip:
            is_paused = (new == 0) & (entered > 0) & (entered < entered[:, -1:])
            is_last &= ~is_paused.any(0)
        look = np.flatnonzero(is_last)
        first = previous(look, -1) + 1 if may_skip else look
        starts = timeline.start_ticks(first + 1)
        return Arrivals(
            starts=starts,
            ends=timeline.start_ticks(look + 2),
            period=_entry_periods(starts, timeline),
            look=look,
            counts=np.diff(entered[:, look], prepend=0),
        )

    def head(self, looks: int) -> "Arrivals":
        kept = self.look < looks
        return Arrivals(
            starts=self.starts[kept],
            ends=self.ends[kept],
            period=self.period[kept],
            look=self.look[kept],
            counts=self.counts[:, kept],
        )

    def between(self, cuts: Ints) -> Floats:
        """Counts from each of these slots up to the next. The first is slot 0."""
        return np.add.reduceat(self.counts, cuts, axis=1)


@dataclass(frozen=True)
class Entries:
    """Counts by arm and slot while they are added up over shards, before the looks are known."""

    starts: Ints
    counts: Floats

    @staticmethod
    def none(arms: int) -> "Entries":
        return Entries(np.zeros(0, np.int64), np.zeros((arms, 0)))

    @staticmethod
    def of(time: Ints, arm: Ints, *, arms: int, grain: str) -> "Entries":
        width = HOUR if is_dated(grain) else SECOND
        slots, slot = np.unique(time // width, return_inverse=True)
        counts = np.bincount(arm.astype(np.intp) * len(slots) + slot, minlength=arms * len(slots))
        return Entries(slots * width, counts.reshape(arms, len(slots)).astype(float))

    def __add__(self, other: "Entries") -> "Entries":
        starts = np.concatenate([self.starts, other.starts])
        return _merged(starts, np.hstack([self.counts, other.counts]))

    def placed(self, timeline: Timeline, cohort: int | None = None) -> Arrivals:
        """Place the entries among the looks, without those after the last look or after a frozen
        cohort.
        """
        is_untimed = self.starts <= FROM_THE_START
        timed = _merged(np.where(is_untimed, timeline.start_ticks(1), self.starts), self.counts)
        look = np.maximum(timeline.index_of(timed.starts), 0)
        kept = look < (cohort or timeline.count)
        starts, look = timed.starts[kept], look[kept]
        return Arrivals(
            starts=starts,
            ends=starts + _width(starts, timeline),
            period=_entry_periods(starts, timeline),
            look=np.zeros_like(look) if cohort else look,
            counts=timed.counts[:, kept],
        )


def _entry_periods(starts: Ints, timeline: Timeline) -> Ints:
    grain = _ENTRY_UNITS.get(timeline.grain, timeline.grain)
    return np.maximum(period_of(starts, grain) - period_of(timeline.start_ticks(1), grain), 0)


def _merged(starts: Ints, counts: Floats) -> Entries:
    distinct, slot = np.unique(starts, return_inverse=True)
    return Entries(distinct, np.stack([np.bincount(slot, row, len(distinct)) for row in counts]))


def _width(starts: Ints, timeline: Timeline) -> int:
    """A date without a time stands for its whole day, or in a weekly file for its week."""
    if not timeline.is_dated:
        return SECOND
    if (starts % DAY).any():
        return HOUR
    is_weekly = timeline.grain == "week" and not (np.diff(starts) % (7 * DAY)).any()
    return 7 * DAY if is_weekly else DAY


# The traffic split that was planned, over time.

_MIXES = np.linspace(0, 1, 5001)


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """Slots that have the same planned shares."""

    slots: Ints
    candidates: Floats
    """The shares that the plan allows, shaped (choices, arms)."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """A change takes place at some moment of its span: a date without a time is a whole day."""

    shares: Floats
    """The planned shares are shaped (stages, arms). The first stage is before any change."""
    starts: Ints
    """Each change takes place in a span that starts here, in ticks."""
    ends: Ints

    @property
    def has_changes(self) -> bool:
        return bool(len(self.starts))

    def phases(self, arrivals: Arrivals) -> tuple[Ints, Ints]:
        """For each slot, the first and the last stage that it may have seen."""
        first = np.searchsorted(self.ends, arrivals.starts, side="right")
        return first, np.searchsorted(self.starts, arrivals.ends, side="left")

    def first_change(self, arrivals: Arrivals, control: int, arm: int) -> int | None:
        """The index of the first look by which the plan has changed these two arms' ratio."""
        first, last = self.phases(arrivals)
        if not len(first):
            return None
        pair = self.shares[first[0] :, [control, arm]]
        ratio = divide(pair[:, 1], pair.sum(1))
        has_moved = np.fmax.accumulate(ratio) - np.fmin.accumulate(ratio) > 1e-9
        slot = int(first_true(has_moved[last - first[0]]))
        return int(arrivals.look[slot]) if slot >= 0 else None

    def stretches(self, arrivals: Arrivals) -> Iterator[Stretch]:
        """Users of a change's own span may be any mix of the shares before and after.

        A slot that holds several changes could be nearly anything, and is passed over.
        """
        first, last = self.phases(arrivals)
        for before, after in sorted(set(zip(first.tolist(), last.tolist(), strict=True))):
            slots = np.flatnonzero((first == before) & (last == after))
            old, new = self.shares[before], self.shares[after]
            if before == after:
                yield Stretch(slots=slots, candidates=old[None])
            elif after == before + 1:
                yield Stretch(slots=slots, candidates=old + _MIXES[:, None] * (new - old))


# Lindon and Malek's anytime-valid test of how users are split between arms.

FAILS_ABOVE = 1000
_PRIOR_USERS = 100
_FEW_STRAYS = 20
_SMALL_SHARE_OF_STRAYS = 0.01


def log_bayes_factor(entered: Floats, shares: Floats) -> Floats:
    """Evidence against the planned shares, from users shaped (arms, ..., looks)."""
    log_gamma = scipy.special.gammaln
    shares = shares.reshape(-1, *[1] * (entered.ndim - 1))
    prior = _PRIOR_USERS * shares
    by_arm = log_gamma(prior + entered) - log_gamma(prior) - entered * np.log(shares)
    normaliser = log_gamma(_PRIOR_USERS) - log_gamma(_PRIOR_USERS + entered.sum(0))
    evidence: Floats = by_arm.sum(0) + normaliser
    return evidence


def _fails(entered: Floats, shares: Floats, tests: int) -> Bools:
    """An arm that was to get nobody may have a few testers, or users of an old app version."""
    is_open = shares > 0
    outlying = entered[~is_open].sum(0)
    has_strays = (outlying >= _FEW_STRAYS) & (outlying > _SMALL_SHARE_OF_STRAYS * entered.sum(0))
    evidence = log_bayes_factor(entered[is_open], shares[is_open])
    fails: Bools = has_strays | (evidence > np.log(FAILS_ABOVE * tests))
    return fails


def failing_look(entered: Floats, shares: Floats, tests: int = 1) -> int | None:
    """The first look at which the split fails. The bar is higher for one of several tests."""
    return int(first_true(_fails(entered, shares, tests))) + 1 or None


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """Users of one stretch of a schedule who are not split as planned."""

    look: int
    start: int
    """The stretch with the mismatch starts at this time, in ticks."""
    users: Floats
    planned: Floats


def first_mismatch(arrivals: Arrivals, schedule: Schedule) -> Mismatch | None:
    """Each stretch is tested by itself, against the nearest shares that the plan allows."""
    stretches = list(schedule.stretches(arrivals))
    tests = 2 * len(schedule.starts) + 1
    return next(filter(None, (_mismatch(arrivals, each, tests) for each in stretches)), None)


def _mismatch(arrivals: Arrivals, stretch: Stretch, tests: int) -> Mismatch | None:
    look = arrivals.look[stretch.slots]
    ends_a_look = np.diff(look, append=look[-1] + 1) > 0
    so_far = arrivals.counts[:, stretch.slots].cumsum(1)[:, ends_a_look]
    likelihood = np.log(np.maximum(stretch.candidates, 1e-12)) @ so_far
    for at, nearest in enumerate(stretch.candidates[likelihood.argmax(0)]):
        if _fails(so_far[:, at, None], nearest, tests)[0]:
            return Mismatch(
                look=int(look[ends_a_look][at]) + 1,
                start=int(arrivals.starts[stretch.slots[0]]),
                users=so_far[:, at],
                planned=nearest,
            )
    return None
