"""Where simulated values come from: a lasting level for each user, and noise around it in each period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from abcore.arrays import Floats, Ints
from abcore.errors import InputError, listing
from abcore.options.spec import World

_USUAL_REVENUE_NOISE = 5
"""Times the control's mean."""


@dataclass(frozen=True)
class Source:
    world: World

    def __post_init__(self) -> None:
        world, means = self.world, self.means
        if world.split and sorted(dict(world.split)) != sorted(self.arms):
            raise InputError(f"world.split must weigh exactly the arms of world.means: {listing(self.arms)}.")
        if world.outcome == "bernoulli":
            if not np.all((means - world.weekday > 0) & (means + world.weekday < 1)):
                raise InputError(
                    "world.means, with world.weekday either way, must lie between 0 and 1 for a bernoulli outcome."
                )
            if world.sigma_noise is not None:
                raise InputError("world.sigma_noise follows from the means for a bernoulli outcome. Remove it.")
            if world.sigma_user**2 >= (means * (1 - means)).min():
                raise InputError(
                    f"world.sigma_user must be below {(means * (1 - means)).min() ** 0.5:.3g} for these rates."
                )
        elif world.outcome == "revenue" and np.any(means - world.weekday <= 0):
            raise InputError("world.means, less world.weekday, must be above 0 for a revenue outcome.")
        if not any(self.sigmas):
            raise InputError("world.sigma_noise and world.sigma_user are both 0, so nothing is random. Raise one.")

    @property
    def arms(self) -> tuple[str, ...]:
        return tuple(arm for arm, _ in self.world.means)

    @cached_property
    def means(self) -> Floats:
        return np.array([mean for _, mean in self.world.means])

    @cached_property
    def sigmas(self) -> tuple[float, float]:
        """The true spreads between and within users; for rates, those of the noisiest arm."""
        world = self.world
        if world.outcome == "bernoulli":
            return world.sigma_user, float((self.means * (1 - self.means)).max() - world.sigma_user**2) ** 0.5
        usual = 1.0 if world.outcome == "gaussian" else _USUAL_REVENUE_NOISE * float(self.means[0])
        return world.sigma_user, usual if world.sigma_noise is None else world.sigma_noise

    @cached_property
    def users_by_look(self) -> Ints:
        """Users so far under a fixed split, shaped (arms, periods), as near the planned shares as whole users allow."""
        world = self.world
        weights = np.array([dict(world.split).get(arm, 1.0) for arm in self.arms])
        total = world.users * (
            np.ones(world.periods, int) if world.population == "static" else np.arange(1, world.periods + 1)
        )
        users = []
        for arm in range(len(weights)):
            users.append(np.floor(total * weights[arm] / weights[arm:].sum() + 0.5).astype(int))
            total = total - users[-1]
        return np.array(users)

    def levels(self, rng: Generator, mean: Floats, shape: tuple[int, ...]) -> Floats:
        """New users' own means. The result may be smaller than `shape`, and then broadcasts to it."""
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
        self, rng: Generator, level: Floats, mean: Floats, shape: tuple[int, ...], period: int, age: Floats | int = 0
    ) -> Floats:
        """One period's values of users with these levels, in arms with these means. Periods and ages count from 0."""
        world, (between, within) = self.world, self.sigmas
        if world.weekday or world.novelty:
            faded = (mean - self.means[0]) * (1 - 0.5 ** (age / world.novelty)) if world.novelty else 0
            shift = world.weekday * np.cos(2 * np.pi * period / 7) - faded
            level = level + shift if world.outcome == "gaussian" else level * (1 + shift / mean)
        if world.outcome == "gaussian":
            values = rng.standard_normal(shape)
            values *= within
            values += level
            return values
        if world.outcome == "bernoulli":
            return (rng.random(shape) < level).astype(float)
        # Two thirds of the noise, on a log scale, is whether the user buys; the rest is how much.
        dispersion = 1 + within**2 / (mean**2 + between**2)
        buys = dispersion ** (-2 / 3)
        spent: Floats = level * (rng.random(shape) < buys) / buys * _lognormal(rng, np.log(dispersion) / 3, shape)
        return spent


def _lognormal(rng: Generator, log_variance: Floats, shape: tuple[int, ...]) -> Floats:
    """With mean 1."""
    draws: Floats = np.exp(np.sqrt(log_variance) * rng.standard_normal(shape) - log_variance / 2)
    return draws
