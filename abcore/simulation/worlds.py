"""Where simulated values come from: a lasting level for each user, and noise in each period."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from abcore.config.spec import World
from abcore.core.arrays import Floats, Ints, previous
from abcore.core.messages import refusal

_USUAL_REVENUE_NOISE = 5
"""The noise of revenue is by default this many times the control's mean."""
_SMALLEST = 1e-12
_WIDEST_RATIO = 1e9


def require_not_tiny(option: str, *sizes: float) -> None:
    if any(0 < size < _SMALLEST for size in sizes):
        raise refusal("bad_world.tiny", option=option, least=f"{_SMALLEST:g}")


Drawing = Callable[[int], None]
"""It is told how many values are drawn next, so that a long run can show its progress."""


@dataclass(frozen=True)
class Sampler:
    """Draws a world's users and their values."""

    world: World

    def __post_init__(self) -> None:
        world = self.world
        if world.split and sorted(dict(world.split)) != sorted(self.arms):
            raise refusal("bad_world.split", arms=self.arms)
        self._check_changes()
        self._check_scale()
        if world.outcome == "bernoulli":
            self._check_rates()
        if world.outcome == "revenue" and np.any(self.means - world.weekday <= 0):
            raise refusal("bad_world.revenue")
        if not any(self.sigmas):
            raise refusal("bad_world.constant")

    def _check_scale(self) -> None:
        """Past these limits, squares and ratios overflow, or the noise is lost in rounding."""
        world = self.world
        sizes = {"means": [*np.abs(self.means), self.gap], "weekday": [world.weekday]}
        sizes |= {"sigma_user": [world.sigma_user], "sigma_noise": [world.sigma_noise or 0]}
        for name, own in sizes.items():
            require_not_tiny(f"world.{name}", *own)
        if world.outcome == "bernoulli":
            return
        spread, level = max(self.sigmas), np.abs(self.means)
        if 0 < spread < level.max() / _WIDEST_RATIO:
            raise refusal("bad_world.lost_noise", ratio=f"{_WIDEST_RATIO:g}")
        if world.outcome == "revenue" and spread > _WIDEST_RATIO * level.min() > 0:
            raise refusal("bad_world.lost_means", ratio=f"{_WIDEST_RATIO:g}")

    def _check_changes(self) -> None:
        world, earliest = self.world, 2
        if world.split_from and self.is_fixed_cohort:
            raise refusal("bad_world.ramp_without_arrivals")
        for change in world.split_from:
            if not change.moment.isdigit() or int(change.moment) < earliest:
                raise refusal("bad_world.ramp_order", given=change.moment, earliest=earliest)
            if unknown := [arm for arm, _ in change.weights if arm not in self.arms]:
                raise refusal("bad_world.ramp_arms", unknown=unknown, arms=self.arms)
            earliest = int(change.moment) + 1
        if world.split_from and int(world.split_from[0].moment) > world.periods:
            raise refusal("bad_world.late_ramp", periods=world.periods)

    def _check_rates(self) -> None:
        world, means = self.world, self.means
        if not np.all((means - world.weekday > 0) & (means + world.weekday < 1)):
            raise refusal("bad_world.rates")
        if world.sigma_noise is not None:
            raise refusal("bad_world.rate_noise")
        least_variance = (means * (1 - means)).min()
        if world.sigma_user**2 >= least_variance:
            raise refusal("bad_world.rate_spread", most=least_variance**0.5)

    @property
    def arms(self) -> tuple[str, ...]:
        return tuple(arm for arm, _ in self.world.means)

    @property
    def is_observed_once(self) -> bool:
        return self.world.population == "iid"

    @property
    def is_fixed_cohort(self) -> bool:
        return self.world.population == "static"

    @property
    def sums_periods(self) -> bool:
        return self.world.metric == "total" and not self.is_observed_once

    @cached_property
    def means(self) -> Floats:
        return np.array([mean for _, mean in self.world.means])

    @property
    def costs(self) -> Floats:
        """This is what a user in each arm loses against the best arm."""
        costs: Floats = self.means.max() - self.means
        return costs

    @property
    def gap(self) -> float:
        """This is the gap between the means of the first two arms."""
        return float(abs(self.means[1] - self.means[0]))

    @cached_property
    def sigmas(self) -> tuple[float, float]:
        """The true spreads between and within users; for rates, those of the noisiest arm."""
        between, within = self.world.sigma_user, self.world.sigma_noise
        if self.world.outcome == "bernoulli":
            return between, float((self.means * (1 - self.means)).max() - between**2) ** 0.5
        if within is not None:
            return between, within
        if self.world.outcome == "gaussian":
            return between, 1.0
        return between, _USUAL_REVENUE_NOISE * float(self.means[0])

    def assumed_sigmas(self, between: float | None, within: float | None) -> tuple[float, float]:
        """The true ones, where a strategy gives none."""
        true_between, true_within = self.sigmas
        return (
            true_between if between is None else between,
            true_within if within is None else within,
        )

    @cached_property
    def users_by_look(self) -> Ints:
        """Users so far under a fixed split, by arm and period, as near its shares as can be."""
        world = self.world
        if self.is_fixed_cohort:
            return self._shared_out(np.full(world.periods, world.users), world.split)
        starts = [0, *(int(change.moment) - 1 for change in world.split_from)]
        splits = [world.split, *(change.weights for change in world.split_from)]
        ended = np.arange(1, world.periods + 1)
        users = np.zeros((len(self.arms), world.periods), int)
        for start, end, split in zip(starts, [*starts[1:], world.periods], splits, strict=True):
            periods = np.clip(ended - start, 0, max(end - start, 0))
            users += self._shared_out(world.users * periods, split)
        return users

    def _shared_out(self, left: Ints, split: tuple[tuple[str, float], ...]) -> Ints:
        weights = np.array([dict(split).get(arm, 0.0 if split else 1.0) for arm in self.arms])
        users = []
        for arm, weight in enumerate(weights):
            own = left * weight / weights[arm:].sum() if weight else np.zeros(len(left))
            users.append(np.floor(own + 0.5).astype(int))
            left = left - users[-1]
        return np.array(users)

    @property
    def values_in_a_run(self) -> float:
        """This is the number of values that one run draws under a fixed split."""
        users = self.users_by_look
        return float(users[:, -1].sum() if self.is_observed_once else users.sum())

    def entries(self, arm: int) -> Floats:
        """Each of the arm's users' first period under a fixed split, from 0."""
        users = self.users_by_look[arm]
        return np.repeat(np.arange(len(users), dtype=float), users - previous(users))

    def periods(
        self, rng: Generator, arm: int, runs: int, drawn: Drawing = lambda values: None
    ) -> Iterator[Floats]:
        """An arm's values in each period of a fixed split, shaped (runs, users who have one)."""
        users, mean = self.users_by_look[arm], self.means[arm : arm + 1]
        shape = (runs, users[-1])
        levels = np.broadcast_to(self.levels(rng, mean, shape), shape)
        entry = self.entries(arm)
        for period, (before, count) in enumerate(zip(previous(users), users, strict=True)):
            present = slice(before if self.is_observed_once else 0, count)
            level, age = levels[:, present], period - entry[present]
            drawn(level.size)
            yield self.values(rng, level, mean, shape=level.shape, period=period, age=age)

    def levels(self, rng: Generator, mean: Floats, shape: tuple[int, ...]) -> Floats:
        """New users' own means. The result may be smaller than `shape`, and then broadcasts."""
        spread, outcome = self.world.sigma_user, self.world.outcome
        if not spread:
            return mean
        if outcome == "gaussian":
            return mean + spread * rng.standard_normal(shape)
        if outcome == "bernoulli":
            size = mean * (1 - mean) / spread**2 - 1
            return rng.beta(mean * size, (1 - mean) * size, shape)
        return mean * _lognormal(rng, np.log1p((spread / mean) ** 2), shape)

    def values(
        self,
        rng: Generator,
        level: Floats,
        mean: Floats,
        *,
        shape: tuple[int, ...],
        period: int,
        age: Floats | int = 0,
    ) -> Floats:
        """One period's values of users with these levels, in arms with these means.

        Periods and ages count from 0.
        """
        between, within = self.sigmas
        if self.world.weekday or self.world.novelty:
            level = self._drifted(level, mean, period, age)
        if self.world.outcome == "gaussian":
            values = rng.standard_normal(shape)
            values *= within
            values += level
            return values
        if self.world.outcome == "bernoulli":
            return (rng.random(shape) < level).astype(float)
        # Two thirds of the noise, on a log scale, is whether the user buys; the rest is how much.
        dispersion = 1 + within**2 / (mean**2 + between**2)
        chance = dispersion ** (-2 / 3)
        buys = rng.random(shape) < chance
        spent: Floats = level * buys / chance * _lognormal(rng, np.log(dispersion) / 3, shape)
        return spent

    def _drifted(self, level: Floats, mean: Floats, period: int, age: Floats | int) -> Floats:
        """Levels after the weekday's swing, and the fading of the effect."""
        world = self.world
        shift = world.weekday * np.cos(2 * np.pi * period / 7)
        if world.novelty:
            shift = shift - (mean - self.means[0]) * (1 - 0.5 ** (age / world.novelty))
        drifted: Floats = (
            level + shift if world.outcome == "gaussian" else level * (1 + shift / mean)
        )
        return drifted


def _lognormal(rng: Generator, log_variance: Floats, shape: tuple[int, ...]) -> Floats:
    """Draw lognormal values whose mean is 1."""
    draws: Floats = np.exp(np.sqrt(log_variance) * rng.standard_normal(shape) - log_variance / 2)
    return draws
