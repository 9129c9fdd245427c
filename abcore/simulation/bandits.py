"""The paper's policies on two arms, many runs at a time: ETC, UCB, and their versions for users who stay (MM)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from abcore import bounds
from abcore.arrays import Bools, Floats, Ints
from abcore.bounds.policies import FORCED_PULLS
from abcore.options.spec import Strategy
from abcore.simulation.outcomes import UNDECIDED, Endings
from abcore.simulation.worlds import Source

Watcher = Callable[[int, int, float, float], None]
"""Told the pulls and the means of both arms after each step of a single run."""
_DROP_FINISHED_AT = 0.1


@dataclass(frozen=True)
class Bandit:
    source: Source
    strategy: Strategy
    alpha: float

    @property
    def is_etc(self) -> bool:
        return self.strategy.policy == "etc"

    @property
    def users_stay(self) -> bool:
        return self.source.world.population == "growing"

    @property
    def exploration(self) -> float:
        return math.inf if self.is_etc else self.strategy.exploration or 2.0

    @property
    def name(self) -> str:
        suffix = "-MM" if self.users_stay else ""
        if self.is_etc:
            return f"ETC{suffix}"
        return f"UCB{suffix} ∞ (ETC′)" if math.isinf(self.exploration) else f"UCB{suffix} {self.exploration:g}"

    @property
    def sigmas(self) -> dict[str, float]:
        own, true = (self.strategy.sigma_user, self.strategy.sigma_noise), self.source.sigmas
        between, within = (fact if given is None else given for given, fact in zip(own, true, strict=True))
        return (
            {"sigma_user": between, "sigma_noise": within}
            if self.users_stay
            else {"sigma": math.hypot(between, within)}
        )

    @cached_property
    def delta(self) -> float:
        if self.strategy.delta:
            return self.strategy.delta
        if not self.users_stay:
            return float(bounds.calibrate("corollary10" if self.is_etc else "theorem12", self.alpha))
        ratio = (self.sigmas["sigma_user"] / self.sigmas["sigma_noise"]) ** 2
        return float(
            bounds.calibrate("proposition11" if self.is_etc else "theorem18", self.alpha, variance_ratio=ratio)
        )

    @cached_property
    def radii(self) -> Floats:
        """An arm's part of the half-width, by its pulls. ETC tests the difference at equal pulls: each has half."""
        pulls = np.arange(1.0, self.source.world.periods + 1)
        if self.users_stay:
            radii = bounds.proposition11_radius(pulls, **self.sigmas, delta=self.delta) * (
                0.5**0.5 if self.is_etc else 1
            )
        elif self.is_etc:
            radii = bounds.theorem13_radius(pulls, **self.sigmas, delta=self.delta) / 2
        else:
            radii = bounds.theorem12_radius(pulls, **self.sigmas, delta=self.delta)
        return np.concatenate([[np.nan], radii])

    def tests_at(self, time: int) -> bool:
        return time >= 2 * FORCED_PULLS and not (self.is_etc and time % 2)

    def alternates_at(self, time: int) -> bool:
        """Whether the pull after this one simply goes to the other arm."""
        return time < 2 * FORCED_PULLS or math.isinf(self.exploration)

    @property
    def gap(self) -> float:
        return float(abs(self.source.means[1] - self.source.means[0]))

    def bound(self) -> tuple[float, float] | None:
        """The theorem's (time, regret), by inverting the radius."""
        if not self.gap:
            return None
        if self.is_etc and self.users_stay:
            users = max(
                float(bounds.corollary17_users(self.gap, policy="etc", **self.sigmas, delta=self.delta)), FORCED_PULLS
            )
            return 2 * users, self.gap * users
        if self.is_etc:
            time, regret = bounds.theorem13_bound(self.gap, **self.sigmas, delta=self.delta)
        else:
            formula = bounds.theorem18_bound if self.users_stay else bounds.theorem12_bound
            time, regret = formula(self.gap, **self.sigmas, exploration=self.exploration, delta=self.delta)
        return float(time), float(regret)

    def asymptote(self) -> tuple[float, float] | None:
        """Theorem 18's (time, regret) as delta tends to 0. It is no bound."""
        if not (self.gap and self.users_stay and self.sigmas["sigma_user"]) or self.delta > 1 / math.e:
            return None
        if self.is_etc:
            users = float(bounds.lemma16_asymptotic_users(self.gap, gamma=8, **self.sigmas, delta=self.delta))
            return 2 * users, self.gap * users
        time, regret = bounds.theorem18_asymptotic(
            self.gap, **self.sigmas, exploration=self.exploration, delta=self.delta
        )
        return float(time), float(regret)

    def run(self, rng: Generator, runs: int, watcher: Watcher | None = None) -> Endings:
        race = _Race(self, runs)
        (_run_staying if self.users_stay else _run_once)(self, race, rng, watcher)
        return Endings(race.time, race.winner, race.regret)


class _Race:
    """Which runs are still going, and how the others ended. Finished runs are dropped now and then, not at once."""

    def __init__(self, bandit: Bandit, runs: int) -> None:
        self._costs = bandit.source.means.max() - bandit.source.means
        self._last = bandit.source.world.periods
        self._ids, self._going, self.left = np.arange(runs), np.ones(runs, bool), runs
        self.time, self.winner, self.regret = np.zeros(runs, int), np.full(runs, UNDECIDED), np.zeros(runs)

    def ending(self, time: int, crossed: Bools) -> Ints:
        return (self._going if time == self._last else self._going & crossed).nonzero()[0]

    def record(self, rows: Ints, time: int, crossed: Bools, second_leads: Bools, second_pulls: Ints) -> Bools | None:
        """Returns the runs to keep, when it is time to drop the others."""
        ids = self._ids[rows]
        self.time[ids], self.winner[ids] = time, np.where(crossed[rows], second_leads, UNDECIDED)
        self.regret[ids] = self._costs[0] * (time - second_pulls) + self._costs[1] * second_pulls
        self._going[rows], self.left = False, self.left - len(rows)
        if self.left > (1 - _DROP_FINISHED_AT) * len(self._ids):
            return None
        keep, self._ids, self._going = self._going, self._ids[self._going], np.ones(self.left, bool)
        return keep


def _run_once(bandit: Bandit, race: _Race, rng: Generator, watcher: Watcher | None) -> None:
    """Each run keeps the arm being pulled in `own` and the other in `other`, so that a step touches whole rows only."""
    source, radii = bandit.source, bandit.radii
    own, other = np.zeros((2, 7, race.left))
    own[0], other[0], other[1] = source.means[0], source.means[1], 1
    for time in range(1, source.world.periods + 1):
        true_mean, is_second, pulls, total, mean, radius, index = own
        total += source.values(rng, source.levels(rng, true_mean, total.shape), true_mean, total.shape, time - 1)
        pulls += 1
        np.divide(total, pulls, out=mean)
        radii.take(pulls.astype(np.intp), out=radius, mode="clip")
        if math.isfinite(bandit.exploration):
            np.add(mean, bandit.exploration * radius, out=index)
        if watcher:
            first, second = (other, own) if is_second[0] else (own, other)
            watcher(int(first[2, 0]), int(second[2, 0]), first[4, 0], second[4, 0])
        crossed = np.abs(mean - other[4]) > radius + other[5] if bandit.tests_at(time) else np.zeros(len(mean), bool)
        if len(rows := race.ending(time, crossed)):
            second_leads = (mean[rows] > other[4, rows]) == is_second[rows]
            second_pulls = np.where(is_second[rows], pulls[rows], other[2, rows]).astype(int)
            keep = race.record(rows, time, crossed, second_leads, second_pulls)
            if not race.left:
                return
            if keep is not None:
                own, other = own.compress(keep, axis=1), other.compress(keep, axis=1)
        if bandit.alternates_at(time):
            own, other = other, own
        elif len(rows := (own[6] <= other[6]).nonzero()[0]):
            mine, theirs = own.take(rows, axis=1), other.take(rows, axis=1)
            if (stays := (mine[6] == theirs[6]) & (mine[1] == 0)).any():  # Ties go to the first arm.
                rows, mine, theirs = rows[~stays], mine[:, ~stays], theirs[:, ~stays]
            own[:, rows], other[:, rows] = theirs, mine


def _run_staying(bandit: Bandit, race: _Race, rng: Generator, watcher: Watcher | None) -> None:
    """One user joins at each step, and every user so far gives a value. An arm's mean is that of its users' means."""
    source, radii = bandit.source, bandit.radii
    users = np.zeros((3, 64, race.left))
    takes_second, second_pulls = np.zeros(race.left, bool), np.zeros(race.left, int)
    for time in range(1, source.world.periods + 1):
        if time > users.shape[1]:
            users = np.concatenate([users, np.zeros_like(users[:, : time // 2])], axis=1)
        is_second, level, total = users[:, :time]
        is_second[-1], second_pulls = takes_second, second_pulls + takes_second
        level[-1] = source.levels(rng, source.means[takes_second.astype(int)], takes_second.shape)
        age = np.arange(time - 1.0, -1, -1)
        needs_means = source.world.outcome == "revenue" or source.world.weekday or source.world.novelty
        true_mean = source.means[is_second.astype(int)] if needs_means else source.means[:1]
        total += source.values(rng, level, true_mean, total.shape, time - 1, age[:, None])
        everyone, second = (
            np.einsum("u,ur->r", 1 / (age + 1), total),
            np.einsum("u,ur,ur->r", 1 / (age + 1), total, is_second),
        )
        pulls = np.stack([time - second_pulls, second_pulls])
        mean, radius = np.stack([everyone - second, second]) / np.maximum(pulls, 1), radii[pulls]
        if watcher:
            watcher(pulls[0, 0], pulls[1, 0], mean[0, 0], mean[1, 0])
        if bandit.alternates_at(time):
            takes_second = ~takes_second
        else:
            takes_second = mean[1] + bandit.exploration * radius[1] > mean[0] + bandit.exploration * radius[0]
        crossed = (np.abs(mean[1] - mean[0]) > radius.sum(0)) & bandit.tests_at(time)
        if len(rows := race.ending(time, crossed)):
            keep = race.record(rows, time, crossed, mean[1, rows] > mean[0, rows], second_pulls[rows])
            if not race.left:
                return
            if keep is not None:
                users, takes_second, second_pulls = users.compress(keep, axis=2), takes_second[keep], second_pulls[keep]
