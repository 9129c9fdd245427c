"""Run the kernel over every shard of a log."""

import math
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from abcore.arrays import Floats, Ints, Progress, no_progress
from abcore.errors import InputError
from abcore.events import EventLog, Events, Summaries
from abcore.looks.moments import Moments
from abcore.looks.steps import Recipe, cells_of, covariates_of, steps_of
from abcore.looks.sums import Looks, Sums, finish, sum_shard
from abcore.options import Measurement

MAX_COHORT_CELLS = 10_000_000


@dataclass(frozen=True)
class Built:
    looks: Looks
    segments: tuple[Looks, ...] = ()


def recipe_for(log: EventLog, measurement: Measurement, cohort: int | None) -> Recipe:
    timeline = log.timeline
    if timeline.unit == "once" and (cohort or measurement.window):
        raise InputError("--window and --cohort need a time column. Name one with --time, or leave them out.")
    if cohort and cohort > timeline.count:
        raise InputError(f"--cohort is {cohort}, but the log has only {timeline.count} periods. Choose fewer.")
    if measurement.complete_windows and not measurement.window:
        raise InputError("--complete-windows needs a window. Give its length with --window.")
    if measurement.cap and measurement.metric == "conversion":
        raise InputError("A conversion is 0 or 1, so there is nothing to cap. Leave out --cap, or use --metric total.")
    recipe = Recipe(measurement, timeline, cohort)
    if measurement.cap is None:
        return recipe
    cap = measurement.cap
    return replace(recipe, cap=_percentile(log, recipe, cap.size) if cap.is_percent else cap.value)


def _nonzero_levels(recipe: Recipe, events: Events) -> Floats:
    level = cells_of(events, recipe).level(recipe.metric)
    nonzero: Floats = level[level != 0]
    return nonzero


def _percentile(log: EventLog, recipe: Recipe, share: float) -> float | None:
    """The smallest non-zero value with `share` of them at or below it. Only the top of each shard comes back."""
    count = sum(log.shards.map(lambda events: len(_nonzero_levels(recipe, events))))
    if not count:
        return None
    above = count - max(math.ceil(share * count - 1e-9), 1) + 1
    top = np.empty(0)
    for levels in log.shards.map(lambda events: np.sort(_nonzero_levels(recipe, events))[-above:]):
        top = np.sort(np.concatenate([top, levels]))[-above:]
    if top[0] <= 0:
        raise InputError("That percentile of the values is negative, so it would cap every zero. Give --cap a number.")
    return float(top[0])


def entry_cohorts(log: EventLog, recipe: Recipe, groups: int) -> Ints:
    if recipe.metric != "per-period" or recipe.cohort:
        return np.zeros(1, int)
    entries = np.concatenate(list(log.shards.map(lambda events: np.unique(events.entry))))
    cohorts: Ints = np.unique(np.maximum(entries - log.timeline.first, 0))
    if groups * len(cohorts) * recipe.looks > MAX_COHORT_CELLS:
        raise InputError(
            f"The per-period metric keeps sums for each arm, entry period and look, and here that is over "
            f"{MAX_COHORT_CELLS:,}. Look less often with --every, or use --metric total."
        )
    return cohorts


def _sum_events(recipe: Recipe, arms: int, segments: int, cohorts: Ints, events: Events) -> list[Sums]:
    cells = cells_of(events, recipe)
    steps = steps_of(cells, recipe, covariates_of(events, recipe))
    sums = [sum_shard(cells, steps, events.arm, arms, recipe, cohorts)]
    if segments and events.segment is not None:
        group = events.segment.astype(np.intp) * arms + events.arm
        whole = sum_shard(cells, steps, group, segments * arms, recipe, cohorts)
        for first in range(0, segments * arms, arms):
            part = slice(first, first + arms)
            sums.append(Sums(whole.running[part], whole.entered[part], whole.returning[part]))
    return sums


def build_looks(log: EventLog, recipe: Recipe, *, by_segment: bool = False, progress: Progress = no_progress) -> Built:
    segments = len(log.segments) if by_segment else 0
    cohorts = entry_cohorts(log, recipe, len(log.arms) * (1 + segments))
    totals: list[Sums] = []
    for done, sums in enumerate(log.shards.map(partial(_sum_events, recipe, len(log.arms), segments, cohorts)), 1):
        totals = list(map(add, totals, sums)) if totals else sums
        progress(done / len(log.shards), "Adding up each look")
    measurement = recipe.measurement
    looks = [
        finish(each, recipe.metric, cohorts, window=measurement.window, has_covariate=bool(measurement.covariate))
        for each in totals
    ]
    return Built(looks[0], tuple(looks[1:]))


def looks_of_summaries(summaries: Summaries, metric: str) -> Looks:
    users, mean = summaries.users, summaries.mean
    squares = summaries.variance * np.maximum(users - 1, 0)
    # A summary does not count non-zero users, but 0/1 values give themselves away: their squares sum to their total.
    is_binary = np.isclose(squares + users * mean**2, users * mean, rtol=0.06, atol=0)
    nonzero = np.where(is_binary, np.round(users * mean), users)
    return Looks(metric, Moments.of_independent_looks(users, nonzero, mean, squares), users)
