"""From a shard's rows to each user's value at each look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore.arrays import Bools, Floats, Ints, previous
from abcore.events import Events, covariate_key, denominator_key, value_key
from abcore.looks.kernel import Steps
from abcore.options import Measurement
from abcore.timeline import Timeline


@dataclass(frozen=True)
class Recipe:
    """How rows become values. `cap` is the number that the measurement's cap came to."""

    measurement: Measurement
    timeline: Timeline
    cohort: int | None = None
    cap: float | None = None

    @property
    def metric(self) -> str:
        return self.measurement.metric or "total"

    @property
    def looks(self) -> int:
        return self.timeline.count - (self.cohort or 1) + 1

    @property
    def delay(self) -> int:
        """Periods from a user's entry until the user counts."""
        return (self.measurement.window or 1) - 1 if self.measurement.complete_windows else 0


@dataclass(frozen=True)
class Cells:
    """A row for each user and period with something recorded, and for each user's entry. Sorted by user and look."""

    entry: Ints
    """Each user's first look, from 0; past the last look for a user who takes no part."""
    user: Ints
    look: Ints
    amount: Floats
    recorded: Floats
    """How many values the amount sums."""
    nonzero: Bools
    denominator: Floats | None

    @cached_property
    def age(self) -> Ints:
        return self.look - self.entry[self.user]

    def level(self, metric: str) -> Floats:
        """A user's value in a period, which is what caps and ranges speak of."""
        if metric == "conversion":
            return self.nonzero.astype(float)
        return self.amount / np.maximum(self.recorded, 1) if metric == "mean" else self.amount


def cells_of(events: Events, recipe: Recipe) -> Cells:
    measurement, looks = recipe.measurement, recipe.looks
    entry = np.maximum(events.entry.astype(np.intp) - recipe.timeline.first, 0)
    look = events.period - recipe.timeline.first
    value = events.values[value_key(measurement)]
    below = events.values[denominator_key(measurement)] if recipe.metric == "ratio" else None
    keep = ~np.isnan(value) if below is None else ~(np.isnan(value) & np.isnan(below))
    if measurement.window:
        keep &= look - entry[events.user] < measurement.window
    if recipe.cohort:
        look = look - entry[events.user]
        entry = np.where(entry < recipe.cohort, 0, looks)
        keep &= (look < looks) & (entry[events.user] == 0)
    rows = slice(None) if keep.all() else np.flatnonzero(keep)
    value = value[rows]

    members = np.flatnonzero(entry < looks)
    bits = looks.bit_length()
    keys = np.concatenate([events.user[rows].astype(np.int64) << bits | look[rows], members << bits | entry[members]])
    keys, cell = _distinct(keys)
    cell = cell[: len(value)]

    def total(weights: Floats | Bools | None) -> Floats:
        return np.bincount(cell, weights, len(keys)).astype(float, copy=False)

    is_recorded = ~np.isnan(value)
    value = value if below is None else np.nan_to_num(value)
    amount, recorded = total(value), total(None if below is None else is_recorded)
    nonzero = total(value != 0) > 0 if recipe.metric == "conversion" else amount != 0
    if recipe.cap is not None:
        amount = np.minimum(amount, recipe.cap * (recorded if recipe.metric == "mean" else 1))
    denominator = None if below is None else total(np.nan_to_num(below[rows]))
    return Cells(entry, keys >> bits, keys & ((1 << bits) - 1), amount, recorded, nonzero, denominator)


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse. Sorting keys with their positions packed in is several times faster."""
    bits = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + bits > 62:
        return np.unique(keys, return_inverse=True)
    packed = keys << bits | np.arange(len(keys))
    packed.sort()
    ordered = packed >> bits
    is_new = ordered != previous(ordered, -1)
    inverse = np.empty(len(keys), np.intp)
    inverse[packed & ((1 << bits) - 1)] = is_new.cumsum() - 1
    return ordered.compress(is_new), inverse


def running_totals(user: Ints, columns: Floats) -> Floats:
    """Each user's running sums, along the last axis. No sum passes between users, so none inherits rounding."""
    totals = columns.copy()
    continues = np.append(user == previous(user, -1), False)
    rows = np.flatnonzero(~continues[:-1] & continues[1:]) + 1
    while len(rows):
        for total in totals:
            total[rows] += total[rows - 1]
        rows = rows[continues[rows + 1]] + 1
    return totals


def steps_of(cells: Cells, recipe: Recipe, covariates: Floats | None) -> Steps:
    """For `per-period` these are totals: dividing by age comes after the sums, cohort by cohort."""
    user, look = cells.user, cells.look
    if recipe.metric == "conversion":
        value = np.minimum(running_totals(user, cells.level("conversion")[None]), 1)
    elif recipe.metric == "mean":
        amount, recorded = running_totals(user, np.stack([cells.amount, cells.recorded]))
        seen = recorded > 0
        user, look, value = user[seen], look[seen], (amount[seen] / recorded[seen])[None]
    else:
        columns = [cells.amount] if cells.denominator is None else [cells.amount, cells.denominator]
        value = running_totals(user, np.stack(columns))
    if covariates is not None:
        # A missing covariate becomes 0 beside an indicator, so that no user is dropped and no value invented.
        value = np.vstack([value, np.nan_to_num(covariates)[user], np.isnan(covariates)[user]])
    steps = Steps(user, look, value)
    if not recipe.delay:
        return steps
    look = cells.entry[user] + recipe.delay
    complete = steps.is_last & (look < recipe.looks)
    return Steps(user[complete], look[complete], value[:, complete])


def covariates_of(events: Events, recipe: Recipe) -> Floats | None:
    return events.covariates[covariate_key(recipe.measurement)] if recipe.measurement.covariate else None
