"""The stopping rules, and the decision that they reach. Real and simulated runs both use them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum

import numpy as np

from abcore.config.metric import Metric
from abcore.core.arrays import Bools, Floats, Ints, first_true
from abcore.stats.bands import Band

# The rules, for every look at once.


class Ruling(IntEnum):
    CONTINUE = 0
    SHIP = 1
    KEEP_CONTROL = 2
    NO_DIFFERENCE = 3


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where one metric's bands lie.

    Each array is shaped (compared arms, ..., looks).

    An absent band lies nowhere.
    """

    has_band: Bools
    gain: Floats
    better: Bools
    worse: Bools
    inside: Bools
    """Wholly within the margin, on both sides."""
    outside: Bools
    safe: Bools
    """Wholly on the good side of the margin of harm."""
    broken: Bools
    passes: Bools
    """The arm meets the metric's goal: it is better, or where that is enough, safe."""
    fails: Bools


def standing(bands: Iterable[Band], metric: Metric) -> Standing:
    bands = list(bands)
    low, high = _as_gains([(band.low, band.high) for band in bands], metric.sign)
    least, most = _as_gains([band.against(metric.margin) for band in bands], metric.sign)
    widest = [(band.for_harm or band).against(metric.margin) for band in bands]
    margin = metric.margin.size if metric.margin else np.nan
    safe, broken = least > -margin, _as_gains(widest, metric.sign)[1] < -margin
    better, worse = low > 0, high < 0
    passes, fails = (safe, broken) if metric.guards_against_harm else (better, worse)
    return Standing(
        has_band=np.stack([band.closed == 0 for band in bands]),
        gain=metric.sign * np.stack([band.estimate for band in bands]),
        better=better,
        worse=worse,
        inside=safe & (most < margin),
        outside=broken | (least > margin),
        safe=safe,
        broken=broken,
        passes=passes,
        fails=fails,
    )


def _as_gains(ends: Sequence[tuple[Floats, Floats]], sign: int) -> tuple[Floats, Floats]:
    """The least and the most that each arm gains."""
    low = np.stack([low for low, _ in ends])
    high = np.stack([high for _, high in ends])
    return (low, high) if sign > 0 else (-high, -low)


@dataclass(frozen=True, kw_only=True)
class Earliest:
    """The first looks at which the plan allows a ruling."""

    any_ruling: int = 1
    ship: int = 1
    no_difference: float = 1
    """It is infinite where the goal has no such ruling."""


@dataclass(frozen=True, kw_only=True)
class Rulings:
    """What each look would decide by itself."""

    ruling: Ints
    best: Ints
    """Where the ruling is SHIP, this is the winner's place among the compared arms."""
    can_ship: Bools


def rulings(primary: Standing, guardrails: Sequence[Standing], earliest: Earliest) -> Rulings:
    can_ship, is_out = primary.passes, primary.fails
    for guardrail in guardrails:
        can_ship = can_ship & guardrail.safe
        is_out = is_out | guardrail.broken
    look = np.arange(1, can_ship.shape[-1] + 1)
    holds = {
        Ruling.SHIP: can_ship.any(0) & (look >= earliest.ship),
        Ruling.KEEP_CONTROL: is_out.all(0),
        Ruling.NO_DIFFERENCE: (is_out | primary.inside).all(0) & (look >= earliest.no_difference),
    }
    ruling = np.select(list(holds.values()), [int(each) for each in holds], int(Ruling.CONTINUE))
    return Rulings(
        ruling=np.where(look >= earliest.any_ruling, ruling, int(Ruling.CONTINUE)),
        best=np.where(can_ship, primary.gain, -np.inf).argmax(0),
        can_ship=can_ship,
    )


# One experiment's decision: the first ruling, and what later looks made of it.


class Outcome(StrEnum):
    """What a verdict says to do. It equals its value, and prints as that."""

    SHIP = "ship"
    KEEP_CONTROL = "keep_control"
    NO_DIFFERENCE = "no_difference"
    INCONCLUSIVE = "inconclusive"
    MEASURED = "measured"
    CHECK_DATA = "check_data"
    CONTINUE = "continue"

    def __repr__(self) -> str:
        return repr(self.value)


class Cause(StrEnum):
    """Why the data must be checked, or why a test ended inconclusive before its planned end."""

    SAMPLE_RATIO = "sample_ratio"
    SPLIT_CHANGED = "split_changed"
    FAILED_CHECK = "failed_check"
    REVERSAL = "reversal"
    FUTILITY = "futility"


DECIDED = (Outcome.SHIP, Outcome.KEEP_CONTROL, Outcome.NO_DIFFERENCE)


@dataclass(frozen=True, kw_only=True)
class Decision:
    outcome: Outcome
    look: int | None = None
    arm: int | None = None
    still_supported: bool | None = None
    cause: Cause | None = None
    withdrawn: int | None = None
    """The look of an earlier decision that later bands overturned."""


def decide(
    arms: Sequence[int],
    primary: Standing,
    guardrails: Sequence[Standing],
    earliest: Earliest,
    *,
    ended: int,
    last_planned: int | None,
    gives_up_at: int = 0,
    lasting: Sequence[Standing] = (),
) -> Decision:
    """Reach a decision from the first `ended` looks.

    With no ruling by `last_planned`, it is inconclusive. So it is at the look `gives_up_at`, unless
    a ruling came by then. Whether a ruling is still supported is read from `lasting`, if given: the
    primary metric's standing and then the guardrails'.
    """
    today, *of_guardrails = lasting or (primary, *guardrails)
    course = _Course(
        arms=arms,
        primary=primary,
        ruled=rulings(primary, guardrails, earliest),
        lasting=today,
        still_ruled=rulings(today, of_guardrails, earliest),
        ended=ended,
    )
    start, withdrawn = 0, None
    while (at := course.first(course.ruled.ruling != Ruling.CONTINUE, start)) is not None:
        if (withdrawn or 0) < gives_up_at <= at:
            break
        ruling = course.ruled.ruling[at]
        if ruling == Ruling.SHIP:
            decision = course.ship(at)
        elif ruling == Ruling.KEEP_CONTROL:
            decision = course.keep_control(at)
        elif (overturned := course.leaves_margin(at)) is None:
            decision = course.no_difference(at)
        else:
            start, withdrawn = overturned, at + 1
            continue
        return replace(decision, withdrawn=decision.withdrawn or withdrawn)
    if gives_up_at > (withdrawn or 0):
        return replace(course.give_up(gives_up_at - 1), withdrawn=withdrawn)
    if last_planned and ended >= (due := max(last_planned, earliest.any_ruling)):
        return Decision(
            outcome=Outcome.INCONCLUSIVE, look=due, still_supported=True, withdrawn=withdrawn
        )
    return Decision(outcome=Outcome.CONTINUE, withdrawn=withdrawn)


def measured(*, ended: int, last_planned: int | None) -> Decision:
    """Decide for a plan that only measures. It goes on to its end, whatever the band shows."""
    if last_planned and ended >= last_planned:
        return Decision(outcome=Outcome.MEASURED, look=last_planned, still_supported=True)
    return Decision(outcome=Outcome.CONTINUE)


@dataclass(frozen=True, kw_only=True)
class _Course:
    """What became of a ruling. `at` is the index of its look."""

    arms: Sequence[int]
    primary: Standing
    ruled: Rulings
    lasting: Standing
    still_ruled: Rulings
    ended: int

    def first(self, holds: Bools | np.bool_, start: int) -> int | None:
        """The index of the first ended look from `start` on at which something holds."""
        found = int(first_true(np.asarray(holds)[start : self.ended]))
        return start + found if found >= 0 else None

    def _latest(self, at: int) -> int:
        """The index of the last ended look that has a band."""
        return int(np.flatnonzero(self.primary.has_band[:, : self.ended].any(0)).max(initial=at))

    def ship(self, at: int) -> Decision:
        best = int(self.ruled.best[at])
        holds = bool(self.still_ruled.can_ship[best, self._latest(at)])
        decision = Decision(
            outcome=Outcome.SHIP, look=at + 1, arm=self.arms[best], still_supported=holds
        )
        return self._unless_reversed(decision, at, self.primary.fails[best])

    def keep_control(self, at: int) -> Decision:
        holds = bool(self.still_ruled.ruling[self._latest(at)] == Ruling.KEEP_CONTROL)
        decision = Decision(outcome=Outcome.KEEP_CONTROL, look=at + 1, still_supported=holds)
        had_failed = self.primary.fails[:, at]
        return self._unless_reversed(decision, at, self.primary.passes[had_failed].any(0))

    def give_up(self, at: int) -> Decision:
        holds = not self.ruled.can_ship[:, self._latest(at)].any()
        return Decision(
            outcome=Outcome.INCONCLUSIVE, look=at + 1, still_supported=holds, cause=Cause.FUTILITY
        )

    def _unless_reversed(self, decision: Decision, at: int, opposite: Bools | np.bool_) -> Decision:
        reversal = self.first(opposite, at + 1)
        if reversal is None:
            return decision
        return Decision(
            outcome=Outcome.CHECK_DATA,
            look=reversal + 1,
            arm=decision.arm,
            still_supported=True,
            cause=Cause.REVERSAL,
            withdrawn=decision.look,
        )

    def leaves_margin(self, at: int) -> int | None:
        """When a band that was inside the margin first lies wholly outside it."""
        were_inside = self.primary.inside[:, at]
        return self.first(self.primary.outside[were_inside].any(0), at + 1)

    def no_difference(self, at: int) -> Decision:
        were_inside = self.primary.inside[:, at]
        is_no_better = (self.lasting.inside | self.lasting.worse)[:, self._latest(at)]
        holds = bool(is_no_better[were_inside].all())
        return Decision(outcome=Outcome.NO_DIFFERENCE, look=at + 1, still_supported=holds)
