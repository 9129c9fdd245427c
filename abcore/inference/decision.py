"""One experiment's decision: the first ruling, and what later looks made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from abcore.base.arrays import Bools, first_true
from abcore.inference.rules import Earliest, Ruling, Rulings, Standing, rulings


class Outcome(StrEnum):
    """What a verdict says to do. It equals its value, and prints as that."""

    SHIP = "ship"
    KEEP_CONTROL = "keep_control"
    NO_DIFFERENCE = "no_difference"
    INCONCLUSIVE = "inconclusive"
    CHECK_DATA = "check_data"
    CONTINUE = "continue"

    def __repr__(self) -> str:
        return repr(self.value)


class Cause(StrEnum):
    """Why the data must be checked, or why a test ended inconclusive before its planned end."""

    SAMPLE_RATIO = "sample_ratio"
    SPLIT_CHANGED = "split_changed"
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
) -> Decision:
    """Reach a decision from the first `ended` looks.

    With no ruling by `last_planned`, it is inconclusive.

    So it is at the look `gives_up_at`, unless a ruling came by then.
    """
    course = _Course(arms, primary, rulings(primary, guardrails, earliest), ended)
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


@dataclass(frozen=True)
class _Course:
    """What became of a ruling. `at` is the index of its look."""

    arms: Sequence[int]
    primary: Standing
    ruled: Rulings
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
        holds = bool(self.ruled.can_ship[best, self._latest(at)])
        decision = Decision(
            outcome=Outcome.SHIP, look=at + 1, arm=self.arms[best], still_supported=holds
        )
        return self._unless_reversed(decision, at, self.primary.worse[best])

    def keep_control(self, at: int) -> Decision:
        holds = bool(self.ruled.ruling[self._latest(at)] == Ruling.KEEP_CONTROL)
        decision = Decision(outcome=Outcome.KEEP_CONTROL, look=at + 1, still_supported=holds)
        were_worse = self.primary.worse[:, at]
        return self._unless_reversed(decision, at, self.primary.better[were_worse].any(0))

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
        is_no_better = (self.primary.inside | self.primary.worse)[:, self._latest(at)]
        holds = bool(is_no_better[were_inside].all())
        return Decision(outcome=Outcome.NO_DIFFERENCE, look=at + 1, still_supported=holds)
