"""How users were assigned, by the plan and by the data, and how the arms are compared for it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abcore.config.notation import SplitChange
from abcore.config.parts import DesignPlan
from abcore.core.arrays import Floats, Ints, first_true
from abcore.core.messages import refusal
from abcore.core.timeline import DAY, SECOND, Timeline, moment_of, named_span
from abcore.ingest.cells import fold
from abcore.ingest.columns.arms import find_arm
from abcore.stats import ramps
from abcore.stats.ramps import Phase, found_phases
from abcore.stats.traffic import Arrivals, Mismatch, Schedule, failing_look, first_mismatch

# A plan's traffic split, as numbers for the arms and the times of the data.

Weights = Sequence[tuple[str, float]]


def change_spans(design: DesignPlan, timeline: Timeline) -> tuple[Ints, Ints]:
    """The ticks from which, and before which, each planned change takes place."""
    spans: list[tuple[int, int]] = []
    for place, change in enumerate(design.split_from):
        if timeline.is_single_look:
            raise refusal("needs_time", option="split_from")
        try:
            span = named_span(change.moment, timeline.timezone, is_numbered=not timeline.is_dated)
        except ValueError:
            key = "bad_moment.date" if timeline.is_dated else "bad_moment.period"
            raise refusal(key, option="split_from", given=change.moment) from None
        if spans and span[0] < spans[-1][1]:
            earlier = design.split_from[place - 1].moment
            raise refusal("schedule_out_of_order", later=change.moment, earlier=earlier)
        spans.append(span)
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return starts, ends


def planned_schedule(
    design: DesignPlan, arms: tuple[str, ...], timeline: Timeline, arrivals: Arrivals
) -> Schedule:
    """Until the first change, shares that are not stated are even among the arms in use."""
    starts, ends = change_spans(design, timeline)
    if design.split:
        opening = stated_shares(design, arms)
    elif len(starts) and (before := arrivals.counts[:, arrivals.ends <= starts[0]].any(1)).any():
        opening = before / before.sum()
    else:
        opening = np.full(len(arms), 1 / len(arms))
    phases = [opening]
    for change, end in zip(design.split_from, ends, strict=True):
        weights: Weights = change.weights
        if end > arrivals.ends.max(initial=0):
            weights = _without_arms_to_come(weights, arms, phases[-1])
        phases.append(_shares(weights, arms, "split_from"))
    return Schedule(shares=np.stack(phases), starts=starts, ends=ends)


def stated_shares(design: DesignPlan, arms: tuple[str, ...]) -> Floats:
    """Give each arm's planned share at the start. An arm that is added later need not be named."""
    if not design.split:
        return np.full(len(arms), 1 / len(arms))
    shares = _shares(design.split, arms, "split")
    phases = [design.split, *(change.weights for change in design.split_from)]
    named = {fold(label) for weights in phases for label, _ in weights}
    if missing := [arm for arm in arms if fold(arm) not in named]:
        raise refusal("arms_without_weight", arms=missing)
    return shares


def _shares(weights: Weights, arms: tuple[str, ...], option: str) -> Floats:
    """An arm that is to get nobody need not be in the data."""
    by_arm = {find_arm(arms, label, option): weight for label, weight in weights if weight}
    ordered = np.array([by_arm.get(arm, 0.0) for arm in arms])
    shares: Floats = ordered / ordered.sum()
    return shares


def _without_arms_to_come(weights: Weights, arms: tuple[str, ...], before: Floats) -> Weights:
    """A change that lies ahead may add an arm. If it also leaves one out, that is a misspelling."""
    named = {fold(label) for label, _ in weights}
    if any(share and fold(arm) not in named for arm, share in zip(arms, before, strict=True)):
        return weights
    known = [(label, weight) for label, weight in weights if fold(label) in map(fold, arms)]
    return known if any(weight for _, weight in known) else weights


# The assignment as the data show it, beside the plan.


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """Looks are given by their index, from 0, in mappings by arm."""

    design: DesignPlan
    arms: tuple[str, ...]
    control: int
    timeline: Timeline
    arrivals: Arrivals
    entered: Floats
    can_stratify: bool
    """Whether the method and the sums allow a comparison within entry periods."""

    schedule: Schedule

    @staticmethod
    def of(
        *,
        design: DesignPlan,
        arms: tuple[str, ...],
        timeline: Timeline,
        arrivals: Arrivals,
        **more: Any,
    ) -> "Assignment":
        """Refuse a planned split that does not fit the data's arms and times."""
        schedule = planned_schedule(design, arms, timeline, arrivals)
        return Assignment(
            design=design,
            arms=arms,
            timeline=timeline,
            arrivals=arrivals,
            schedule=schedule,
            **more,
        )

    @property
    def is_stated(self) -> bool:
        return bool(self.design.split or self.design.split_from)

    @property
    def _compared(self) -> list[int]:
        return [arm for arm in range(len(self.arms)) if arm != self.control]

    @cached_property
    def _evidence(self) -> dict[int, Floats]:
        arrivals, looks = self.arrivals, self.timeline.count
        cuts = ramps.cuts_between_strata(arrivals)
        return {
            arm: ramps.evidence_by_look(arrivals, cuts, [self.control, arm], looks)
            for arm in self._compared
        }

    @cached_property
    def planned(self) -> dict[int, int]:
        """This gives each arm the look at which the plan first changes its ratio to the control."""
        looks = {
            arm: self.schedule.first_change(self.arrivals, self.control, arm)
            for arm in self._compared
        }
        return {arm: look for arm, look in looks.items() if look is not None}

    @cached_property
    def changed(self) -> dict[int, int]:
        """This gives each arm the look at which its ratio changed, by the plan or beyond doubt."""
        return self.changed_by(ramps.CERTAIN)

    def changed_by(self, z: float) -> dict[int, int]:
        """Give each arm the look at which its ratio changes by plan, or the evidence first passes
        z.
        """
        firsts = {arm: int(first_true(by_look > z)) for arm, by_look in self._evidence.items()}
        return _earliest([self.planned, {arm: look for arm, look in firsts.items() if look >= 0}])

    @property
    def is_stratified(self) -> bool:
        """Whether users are compared only with those who entered in the same period."""
        return self.can_stratify and self.design.stratify != "none"

    @property
    def unfair_from(self) -> int | None:
        """The look, from 1, since which nothing that the plan allows compares the arms fairly."""
        if self.can_stratify or self.design.stratify == "none" or not self.changed:
            return None
        return min(self.changed.values()) + 1

    @cached_property
    def mismatch(self) -> Mismatch | None:
        """The first sign that users are not split as planned; with no plan, that they are not
        split evenly."""
        if self.schedule.has_changes:
            return first_mismatch(self.arrivals, self.schedule)
        shares = self.schedule.shares[0]
        look = failing_look(self.entered, shares)
        if not look:
            return None
        start = self.timeline.start_ticks(1)
        return Mismatch(look=look, start=start, users=self.entered[:, look - 1], planned=shares)

    @cached_property
    def planned_by_look(self) -> Floats:
        """This holds the new users that the plan would give each arm at each look.

        While a change is under way the plan allows any mix, so those users are taken as they came.
        """
        arrivals = self.arrivals
        first, last = self.schedule.phases(arrivals)
        planned = self.schedule.shares[first].T * arrivals.counts.sum(0)
        by_slot = np.where(first == last, planned, arrivals.counts)
        return np.stack([np.bincount(arrivals.look, own, self.timeline.count) for own in by_slot])

    @cached_property
    def phases(self) -> list[Phase]:
        """These are the successive splits that the data show."""
        return found_phases(self.arrivals) if len(self.arrivals.starts) else []

    def found_plan(self) -> dict[str, object]:
        """The settings that state the shares which the data show."""
        opening, *later = (tuple(zip(self.arms, s.weights, strict=True)) for s in self.phases)
        moments = self._written([stage.start for stage in self.phases[1:]])
        listed = [str(SplitChange(*change)) for change in zip(moments, later, strict=True)]
        return {"split": list(opening), "split_from": listed or None}

    def _written(self, starts: list[int]) -> list[str]:
        """The hour of a change is uncertain, so it is given only where a day has several."""
        if not self.timeline.is_dated:
            return [str(start // SECOND) for start in starts]
        days = [start // DAY for start in starts]
        return [
            moment.isoformat(timespec="minutes") if days.count(day) > 1 else str(moment.date())
            for moment, day in zip(map(moment_of, starts), days, strict=True)
        ]


def _earliest(by_arm: Iterable[Mapping[int, int]]) -> dict[int, int]:
    found: dict[int, int] = {}
    for looks in by_arm:
        for arm, look in looks.items():
            found[arm] = min(look, found.get(arm, look))
    return found
