"""One shard's sums, which add up over shards, and the finished sums that inference reads."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from abcore.arrays import Floats, Ints, divide, previous
from abcore.looks.kernel import Steps, sum_sparse, sum_steps
from abcore.looks.moments import Moments
from abcore.looks.steps import Cells, Recipe

EXTREME_USERS = 5


@dataclass(frozen=True)
class Looks:
    """All that inference needs of one metric. Arrays are shaped (arms, ..., looks); any middle axes are runs."""

    metric: str
    moments: Moments
    entered: Floats
    """Users who have entered, whether or not the metric counts them."""
    has_covariate: bool = False
    returning: Floats | None = None
    """How often so far a user had a value in a period after entry; None where unknown."""
    within: Floats | None = None
    """Squares of users' values in each period about their own means, with the arm's period means removed. None
    where the data are not the paper's panel of one value a user and period."""
    limits: Floats | None = None
    """The lowest and highest value of a user in a period."""
    extremes: Floats | None = None
    """At the last look, the values of each arm's lowest and highest users, in order, padded with NaN."""
    by_age: Moments | None = None
    """At the last look, the value in each period since entry, over the users who have reached that age."""

    @property
    def count(self) -> int:
        return int(self.entered.shape[-1])

    @property
    def is_fixed_cohort(self) -> bool:
        return bool(np.all(self.entered[..., 0] == self.entered[..., -1]))

    def head(self, count: int) -> "Looks":
        """The sums as they stood at an earlier look."""
        if count >= self.count:
            return self
        cut = (*[slice(None)] * (self.entered.ndim - 1), slice(count))
        return replace(
            self,
            moments=self.moments[cut],
            entered=self.entered[cut],
            returning=None if self.returning is None else self.returning[cut],
            within=None if self.within is None else self.within[cut],
            extremes=None,
            by_age=None,
        )


@dataclass(frozen=True)
class Sums:
    """Additive sums for some users. `running` is by arm and entry cohort; one cohort stands for all unless the
    metric is `per-period`."""

    running: Moments
    entered: Floats
    returning: Floats
    by_period: Moments | None = None
    single: Floats | None = None
    """How many users have exactly one value in each period."""
    limits: Floats | None = None
    extremes: Floats | None = None
    by_age: Moments | None = None

    def __add__(self, other: "Sums") -> "Sums":
        added: dict[str, Any] = {}
        for each in fields(self):
            mine, theirs = getattr(self, each.name), getattr(other, each.name)
            if mine is None or theirs is None:
                added[each.name] = None
            elif each.name == "limits":
                added[each.name] = np.array([min(mine[0], theirs[0]), max(mine[1], theirs[1])])
            elif each.name == "extremes":
                added[each.name] = np.stack([_ends(values) for values in np.hstack([mine, theirs])])
            else:
                added[each.name] = mine + theirs
        return Sums(**added)


def _ends(values: Floats) -> Floats:
    values = np.sort(values[~np.isnan(values)])
    if len(values) > 2 * EXTREME_USERS:
        ends: Floats = np.r_[values[:EXTREME_USERS], values[-EXTREME_USERS:]].astype(float)
        return ends
    return np.pad(values, (0, 2 * EXTREME_USERS - len(values)), constant_values=np.nan)


def sum_shard(cells: Cells, steps: Steps, arm: Ints, arms: int, recipe: Recipe, cohorts: Ints) -> Sums:
    """`cohorts` lists the looks at which any user of any shard entered, for `per-period`, and is [0] otherwise."""
    looks, arm = recipe.looks, arm.astype(np.intp)
    cohort = np.searchsorted(cohorts, cells.entry, side="right") - 1
    running = sum_steps(steps, arm * len(cohorts) + cohort, arms * len(cohorts), looks).grouped(arms, len(cohorts))

    def count(slots: Ints) -> Floats:
        return np.bincount(slots, minlength=arms * looks).astype(float).reshape(arms, looks)

    entered = count((arm * looks + cells.entry)[cells.entry < looks]).cumsum(1)
    row = arm[cells.user] * looks
    slot, level = row + cells.look, cells.level(recipe.metric)
    is_later = (cells.age > 0) & (cells.recorded > 0)
    may_be_panel = recipe.metric == "per-period" or np.array_equal(entered[:, 0], entered[:, -1])
    has_gaps = recipe.metric != "mean" and len(level) < entered.sum()
    seen = level[cells.recorded > 0] if recipe.metric == "mean" else level
    last = np.flatnonzero(steps.is_last)
    final, final_user = steps.value[0, last], steps.user[last]
    if recipe.metric == "per-period":
        final = final / np.minimum(looks - cells.entry[final_user], recipe.measurement.window or looks)
    return Sums(
        running,
        entered,
        count(slot[is_later]).cumsum(1),
        sum_sparse(level, slot, entered) if may_be_panel else None,
        count(slot[cells.recorded == 1]) if recipe.metric == "mean" else None,
        np.array([seen.min(initial=0 if has_gaps else np.inf), seen.max(initial=0 if has_gaps else -np.inf)]),
        np.stack([_ends(final[arm[final_user] == index]) for index in range(arms)]),
        None if recipe.metric in ("mean", "ratio") else sum_sparse(level, row + cells.age, entered[:, ::-1].copy()),
    )


def finish(sums: Sums, metric: str, cohorts: Ints, *, window: int | None = None, has_covariate: bool = False) -> Looks:
    running, looks = sums.running, sums.entered.shape[-1]
    axis = sums.entered.ndim - 1
    age = np.maximum(np.arange(1.0, looks + 1) - cohorts[:, None], 1)
    within = None
    if sums.by_period is not None and not (window or has_covariate):
        is_fixed = np.all(sums.entered[..., 0] == sums.entered[..., -1])
        if metric == "per-period" or (metric == "total" and is_fixed):
            within = _within_squares(running, sums.by_period, age)
        elif metric == "mean" and is_fixed and np.array_equal(np.asarray(sums.single), sums.entered):
            within = _within_squares(running.scaled(age[..., None]), sums.by_period, age)
    if metric == "per-period":
        factor = np.ones((*age.shape, running.mean.shape[-1]))
        factor[..., 0] = 1 / np.minimum(age, window or looks)
        running = running.scaled(factor)
    by_age = None if sums.by_age is None else sums.by_age[:, :window]
    return Looks(
        metric,
        running.pooled(axis),
        sums.entered,
        has_covariate,
        sums.returning,
        within,
        sums.limits,
        sums.extremes,
        by_age,
    )


def _within_squares(totals: Moments, by_period: Moments, age: Floats) -> Floats:
    """Squares about the period means, less what users' own means explain. `totals` is by entry cohort."""
    period_means = by_period.mean[..., None, :, 0]
    expected = np.where(totals.users > 0, period_means, 0).cumsum(-1)
    between = (totals.squares[..., 0, 0] + totals.users * (totals.mean[..., 0] - expected) ** 2) / age
    within: Floats = np.maximum(by_period.squares[..., 0, 0].cumsum(-1) - between.sum(-2), 0)
    return within


def mean_inverse_age(users: Floats) -> Floats:
    """At each look, the mean over users of 1 / (periods since entry)."""
    looks = np.arange(users.shape[-1])
    age = looks - looks[:, None] + 1
    return divide((users - previous(users)) @ np.where(age > 0, 1 / np.maximum(age, 1), 0), users)
