"""A fixed split's simulated runs, as sums."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from abcore.base.arrays import Floats
from abcore.simulation.worlds import Sampler
from abcore.sums.kernel import sum_sparse, sum_steps
from abcore.sums.looks import Looks, Strata
from abcore.sums.moments import VALUE, Moments
from abcore.sums.panel import sum_panel
from abcore.sums.products import MOST_LOOKS, Ages, Products, reach, sum_products
from abcore.sums.shard import within_squares
from abcore.sums.steps import Steps

_TYPICAL_VALUES = 400_000
_TYPICAL_CELLS = 1_000_000


def simulate_looks(
    sampler: Sampler, rng: Generator, runs: int, *, with_within: bool, by_entry: bool
) -> Looks:
    """`by_entry` keeps each entry period's sums apart too."""
    arms = range(len(sampler.arms))
    strata = within = None
    if by_entry or sampler.is_observed_once or sampler.sums_periods:
        drawn = [_Drawn(sampler, rng, arm, runs, by_entry=by_entry) for arm in arms]
        cohorts = Moments.stack([each.moments for each in drawn])
        moments = cohorts.pooled(1)
        strata = Strata(moments=cohorts) if by_entry else None
        if with_within and not sampler.is_observed_once:
            within = np.stack([each.within() for each in drawn])
    else:
        panels = [_panel(sampler, rng, arm, runs, with_within) for arm in arms]
        moments = Moments.stack([sums for sums, _ in panels])
        within = np.stack([squares for _, squares in panels])
    users = moments.users
    return Looks(
        moments=moments,
        entered=users,
        returning=np.zeros_like(users) if sampler.is_observed_once else users.cumsum(-1) - users,
        within=within,
        strata=strata,
    )


def _panel(
    sampler: Sampler, rng: Generator, arm: int, runs: int, with_within: bool
) -> tuple[Moments, Floats]:
    periods, entry = sampler.periods(rng, arm, runs), sampler.entries(arm)
    looks = sampler.world.periods
    return sum_panel(periods, entry, runs=runs, looks=looks, with_within=with_within)


def typical_looks(sampler: Sampler, rng: Generator, *, by_entry: bool) -> Looks:
    """A few runs with their products. Correlations do not depend on the number of users, so a
    large world is drawn smaller."""
    world = replace(sampler.world, periods=min(sampler.world.periods, MOST_LOOKS))
    shrinking = min(_TYPICAL_VALUES / Sampler(world).values_in_a_run, 1)
    sampler = Sampler(replace(world, users=max(int(world.users * shrinking), 1)))
    arms = len(sampler.arms)
    cells = arms * world.periods ** (3 if by_entry else 2)
    runs = max(int(min(_TYPICAL_VALUES / sampler.values_in_a_run, _TYPICAL_CELLS / cells)), 1)
    drawn = [_Drawn(sampler, rng, arm, runs, by_entry=by_entry) for arm in range(arms)]
    cohorts = Moments.stack([each.moments for each in drawn])
    strata = None
    if by_entry:
        looks = reach(world.periods, arms=arms, values=1, by_stratum=True)
        by_stratum = Products.stack([each.products_by_entry(looks) for each in drawn], 0)
        strata = Strata(moments=cohorts, products=by_stratum)
    looks = reach(world.periods, arms=arms, values=1)
    moments = cohorts.pooled(1)
    products = Products.stack([each.products(looks) for each in drawn], 0)
    return Looks(moments=moments, entered=moments.users, products=products, strata=strata)


class _Drawn:
    """One arm's users in several runs, through the kernel. Sums are by entry period and run."""

    def __init__(
        self, sampler: Sampler, rng: Generator, arm: int, runs: int, *, by_entry: bool
    ) -> None:
        self._runs, self._looks = runs, sampler.world.periods
        entry = sampler.entries(arm).astype(int)
        self._entry = np.tile(entry, runs)
        self._run = np.arange(runs).repeat(len(entry))
        self._values = _values(sampler, rng, arm, runs)
        self._steps = self._values.accumulated()
        is_mean = not (sampler.is_observed_once or sampler.sums_periods)
        self._ages = Ages(self._entry, self._looks) if is_mean else None

        are_apart = by_entry or not (sampler.is_observed_once or sampler.is_fixed_cohort)
        cohorts = self._looks if are_apart else 1
        self._cell = self._entry * runs + self._run if are_apart else self._run
        self._age = np.maximum(np.arange(1.0, self._looks + 1) - np.arange(cohorts)[:, None], 1)
        totals = sum_steps(self._steps, self._cell, cohorts * runs, self._looks)
        self._totals = self.moments = totals.grouped(cohorts, runs)
        if is_mean:
            self.moments = self._totals.scaled(VALUE, 1 / self._age[:, None])

    def within(self) -> Floats:
        slot = self._run[self._values.user] * self._looks + self._values.look
        by_period = sum_sparse(self._values.values[VALUE], slot, self._totals.users.sum(0))
        by_run = self._totals.mapped(lambda array: array.swapaxes(0, 1))
        return within_squares(by_run, by_period, self._age)

    def products(self, looks: int) -> Products:
        return sum_products(self._steps, self._run, self.moments.pooled(0), looks, self._ages)

    def products_by_entry(self, looks: int) -> Products:
        early = self.moments[:looks].mapped(lambda array: array.reshape(-1, *array.shape[2:]))
        products = sum_products(self._steps, self._cell, early, looks, self._ages)
        return products.grouped(looks, self._runs)


def _values(sampler: Sampler, rng: Generator, arm: int, runs: int) -> Steps:
    """Draw each period's own values. Users are numbered through one run, and then the next."""
    entry = sampler.entries(arm).astype(int)
    by_period = sampler.periods(rng, arm, runs)
    if sampler.is_observed_once:
        values = np.hstack(list(by_period)).ravel()
        return Steps(user=np.arange(len(values)), look=np.tile(entry, runs), values={VALUE: values})
    table = np.zeros((runs, len(entry), sampler.world.periods))
    for period, own in enumerate(by_period):
        table[:, : own.shape[1], period] = own
    is_in = np.arange(sampler.world.periods) >= np.tile(entry, runs)[:, None]
    user, look = np.nonzero(is_in)
    return Steps(user=user, look=look, values={VALUE: table.reshape(is_in.shape)[is_in]})
