"""How the check draws arms again: as the experiment itself did."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from abcore.analysis.assignment import Assignment
from abcore.analysis.measure import strata_for
from abcore.analysis.planned import stated_shares
from abcore.base.arrays import Floats, Ints, divide
from abcore.messages import refusal
from abcore.methods.table import METHODS
from abcore.plans.design import DesignPlan
from abcore.plans.plan import ResolvedPlan
from abcore.schema.arms import control_arm
from abcore.shares.arrivals import Arrivals
from abcore.shares.strata import EntryStrata
from abcore.users.events import EventLog, Events


@dataclass(frozen=True, kw_only=True)
class Redrawing:
    """Arms are numbered with the control first."""

    overall: Floats
    """The arms' shares of all users."""
    strata: EntryStrata | None = None
    """The plan compares users within these strata."""
    periods: EntryStrata | None = None
    """If the split changed, each of these periods has shares of its own."""
    by_period: Floats | None = None

    def bounds(self, events: Events) -> Floats:
        """Give the points at which one arm's part of each user's uniform draw ends and the next
        begins.
        """
        if self.periods is None or self.by_period is None:
            return self.overall.cumsum()[None, :-1]
        return self.by_period.cumsum(1)[self.periods.place_of(events.randomised_at), :-1]


def drawn_arms(rng: Generator, unit: Ints, bounds: Floats) -> Ints:
    """Give each user the arm that was drawn. The users of one unit share a draw."""
    arm: Ints = (rng.random(unit.max() + 1)[unit, None] >= bounds).sum(1)
    return arm


def redrawing(log: EventLog, plan: ResolvedPlan) -> Redrawing:
    design, method = plan.design, METHODS[plan.decision.method]
    if design.stratify == "entry" and not method.allows_changed_shares:
        raise refusal("strata_need_joint", method=method.name)
    assignment = _assignment(log, design, can_stratify=method.allows_changed_shares)
    arrivals = assignment.arrivals
    found = Redrawing(overall=assignment.schedule.shares[0])
    if assignment.is_stratified:
        strata = strata_for(design, arrivals, log.timeline, log.has_entry_times)
        found = replace(found, strata=strata)
    if assignment.mismatch and not assignment.is_stated:
        found = replace(found, overall=_shares(arrivals.counts.sum(1)))
    if not assignment.changed:
        return found
    periods = EntryStrata.of(arrivals, [*assignment.schedule.starts, *assignment.schedule.ends])
    counts = arrivals.between(np.searchsorted(arrivals.starts, periods.starts))
    overall = _shares(counts.sum(1))
    return replace(found, overall=overall, periods=periods, by_period=_shares(counts).T)


def _shares(counts: Floats) -> Floats:
    return divide(counts, counts.sum(0), 0)


def _assignment(log: EventLog, design: DesignPlan, *, can_stratify: bool) -> Assignment:
    """In a log without arms, the plan names its own, and users are taken to follow it exactly."""
    has_arms, arrivals = len(log.arms) > 1, log.entries.placed(log.timeline, design.cohort)
    arms = log.arms if has_arms else _planned_arms(design)
    control = control_arm(arms, design.control) if has_arms or design.control else arms[0]
    ordered = (control, *(arm for arm in arms if arm != control))
    design = design.among(ordered, control)
    if has_arms:
        counts = arrivals.counts[[arms.index(arm) for arm in ordered]]
    else:
        counts = stated_shares(design, ordered)[:, None] * arrivals.counts
    timeline = log.timeline.tail(log.timeline.count - (design.cohort or 1) + 1)

    def of(arrivals: Arrivals) -> Assignment:
        is_in = arrivals.look[:, None] <= np.arange(timeline.count)
        return Assignment.of(
            design=design,
            arms=ordered,
            control=0,
            timeline=timeline,
            arrivals=arrivals,
            entered=np.stack([row @ is_in for row in arrivals.counts]),
            can_stratify=can_stratify,
        )

    assignment = of(replace(arrivals, counts=counts))
    if has_arms:
        return assignment
    schedule = assignment.schedule
    planned = schedule.shares[schedule.stages(arrivals)[1]].T
    return of(replace(arrivals, counts=planned * arrivals.counts))


def _planned_arms(design: DesignPlan) -> tuple[str, ...]:
    stages = [design.split, *(change.weights for change in design.split_from)]
    return tuple(dict.fromkeys(label for weights in stages for label, _ in weights)) or ("A", "B")
