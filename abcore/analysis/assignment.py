"""How users were assigned, by the plan and by the data, and how the arms are compared for it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abcore.analysis.planned import planned_schedule
from abcore.base.arrays import Floats, first_true
from abcore.base.timeline import DAY, SECOND, Timeline, moment_of
from abcore.inference.sample_ratio import Mismatch, failing_look, first_mismatch
from abcore.plans.design import DesignPlan
from abcore.plans.schedule import Change
from abcore.shares import changes
from abcore.shares.arrivals import Arrivals
from abcore.shares.found import Stage, found_stages
from abcore.shares.schedule import Schedule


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
        cuts = changes.cuts_between_strata(arrivals)
        return {
            arm: changes.evidence_by_look(arrivals, cuts, [self.control, arm], looks)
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
        return self.changed_by(changes.CERTAIN)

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
        first, last = self.schedule.stages(arrivals)
        planned = self.schedule.shares[first].T * arrivals.counts.sum(0)
        by_slot = np.where(first == last, planned, arrivals.counts)
        return np.stack([np.bincount(arrivals.look, own, self.timeline.count) for own in by_slot])

    @cached_property
    def stages(self) -> list[Stage]:
        """These are the successive splits that the data show."""
        return found_stages(self.arrivals) if len(self.arrivals.starts) else []

    def found_plan(self) -> dict[str, object]:
        """The settings that state the shares which the data show."""
        opening, *later = (tuple(zip(self.arms, s.weights, strict=True)) for s in self.stages)
        moments = self._written([stage.start for stage in self.stages[1:]])
        listed = [str(Change(*change)) for change in zip(moments, later, strict=True)]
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
