"""A plan's shares, as numbers for the arms and the times of the data."""

from collections.abc import Sequence

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.base.timeline import Timeline, named_span
from abcore.messages import refusal
from abcore.parsing.labels import fold
from abcore.plans.design import DesignPlan
from abcore.schema.arms import find_arm
from abcore.shares.arrivals import Arrivals
from abcore.shares.schedule import Schedule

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
    stages = [opening]
    for change, end in zip(design.split_from, ends, strict=True):
        weights: Weights = change.weights
        if end > arrivals.ends.max(initial=0):
            weights = _without_arms_to_come(weights, arms, stages[-1])
        stages.append(_shares(weights, arms, "split_from"))
    return Schedule(shares=np.stack(stages), starts=starts, ends=ends)


def stated_shares(design: DesignPlan, arms: tuple[str, ...]) -> Floats:
    """Give each arm's planned share at the start. An arm that is added later need not be named."""
    if not design.split:
        return np.full(len(arms), 1 / len(arms))
    shares = _shares(design.split, arms, "split")
    stages = [design.split, *(change.weights for change in design.split_from)]
    named = {fold(label) for weights in stages for label, _ in weights}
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
