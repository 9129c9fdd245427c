"""Many runs of a bandit policy, all advanced one step at a time."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from abcore.base.arrays import Bools, Floats, Ints
from abcore.simulation.bandits import Bandit
from abcore.simulation.outcomes import UNDECIDED, Endings

Watcher = Callable[[int, int, float, float], None]
"""Told the pulls and then the means of both arms, after each step of a single run."""
_DROP_FINISHED_AT = 0.1
_TRUE_MEAN, _IS_SECOND, _PULLS, _TOTAL, _MEAN, _RADIUS, _INDEX = _ROWS = range(7)
"""The rows of an arm's state, which has a column for each run."""


def run_bandit(
    bandit: Bandit, rng: Generator, runs: int, watcher: Watcher | None = None
) -> Endings:
    race = _Race(bandit, runs)
    if bandit.users_stay:
        _run_staying(bandit, race, rng, watcher)
    else:
        _run_once(bandit, race, rng, watcher)
    return Endings(time=race.time, winner=race.winner, regret=race.regret)


class _Race:
    """Which runs are still going, and how the others ended.

    Finished runs are dropped from the arrays now and then, not at once.
    """

    def __init__(self, bandit: Bandit, runs: int) -> None:
        self._costs = bandit.sampler.costs
        self._last = bandit.sampler.world.periods
        self._ids = np.arange(runs)
        self._going = np.ones(runs, bool)
        self.left = runs
        self.time = np.zeros(runs, int)
        self.winner = np.full(runs, UNDECIDED)
        self.regret = np.zeros(runs)

    def ending(self, time: int, crossed: Bools) -> Ints:
        """The runs that end at this step."""
        return (self._going if time == self._last else self._going & crossed).nonzero()[0]

    def record(
        self, runs: Ints, time: int, *, crossed: Bools, second_leads: Bools, second_pulls: Ints
    ) -> None:
        ids = self._ids[runs]
        self.time[ids] = time
        self.winner[ids] = np.where(crossed, second_leads, UNDECIDED)
        self.regret[ids] = self._costs[0] * (time - second_pulls) + self._costs[1] * second_pulls
        self._going[runs] = False
        self.left -= len(runs)

    def thinned(self) -> Bools | None:
        """The runs to keep, when it is time to drop the others."""
        if self.left > (1 - _DROP_FINISHED_AT) * len(self._ids):
            return None
        keep = self._going
        self._ids = self._ids[keep]
        self._going = np.ones(self.left, bool)
        return keep


def _run_once(bandit: Bandit, race: _Race, rng: Generator, watcher: Watcher | None) -> None:
    """Each run keeps the arm being pulled in `own`, so that a step touches whole rows only."""
    own, other = np.zeros((2, len(_ROWS), race.left))
    own[_TRUE_MEAN], other[_TRUE_MEAN] = bandit.sampler.means
    other[_IS_SECOND] = 1
    for time in range(1, bandit.sampler.world.periods + 1):
        _pull(bandit, own, rng, time)
        if watcher:
            first, second = sorted([own[:, 0], other[:, 0]], key=lambda arm: arm[_IS_SECOND])
            watcher(int(first[_PULLS]), int(second[_PULLS]), first[_MEAN], second[_MEAN])
        if bandit.tests_at(time):
            crossed = np.abs(own[_MEAN] - other[_MEAN]) > own[_RADIUS] + other[_RADIUS]
        else:
            crossed = np.zeros(own.shape[1], bool)
        if len(ended := race.ending(time, crossed)):
            is_second = own[_IS_SECOND, ended]
            race.record(
                ended,
                time,
                crossed=crossed[ended],
                second_leads=(own[_MEAN, ended] > other[_MEAN, ended]) == is_second,
                second_pulls=np.where(is_second, own[_PULLS, ended], other[_PULLS, ended]),
            )
            if not race.left:
                return
            if (keep := race.thinned()) is not None:
                own, other = own.compress(keep, axis=1), other.compress(keep, axis=1)
        if bandit.alternates_at(time):
            own, other = other, own
        else:
            _switch_where_overtaken(own, other)


def _pull(bandit: Bandit, arm: Floats, rng: Generator, time: int) -> None:
    sampler, shape = bandit.sampler, arm.shape[1:]
    true_mean, _, pulls, total, mean, radius, index = arm
    level = sampler.levels(rng, true_mean, shape)
    total += sampler.values(rng, level, true_mean, shape=shape, period=time - 1)
    pulls += 1
    np.divide(total, pulls, out=mean)
    bandit.radii.take(pulls.astype(np.intp), out=radius, mode="clip")
    if math.isfinite(bandit.exploration):
        np.add(mean, bandit.exploration * radius, out=index)


def _switch_where_overtaken(own: Floats, other: Floats) -> None:
    """Ties go to the first arm."""
    runs = (own[_INDEX] <= other[_INDEX]).nonzero()[0]
    if not len(runs):
        return
    mine, theirs = own.take(runs, axis=1), other.take(runs, axis=1)
    stays = (mine[_INDEX] == theirs[_INDEX]) & (mine[_IS_SECOND] == 0)
    if stays.any():
        runs, mine, theirs = runs[~stays], mine[:, ~stays], theirs[:, ~stays]
    own[:, runs], other[:, runs] = theirs, mine


def _run_staying(bandit: Bandit, race: _Race, rng: Generator, watcher: Watcher | None) -> None:
    """One user joins at each step, and every user so far gives a value."""
    users = np.zeros((3, 64, race.left))  # Each user's arm, level and total, in each run.
    takes_second = np.zeros(race.left, bool)
    second_pulls = np.zeros(race.left, int)
    for time in range(1, bandit.sampler.world.periods + 1):
        if time > users.shape[1]:
            users = np.concatenate([users, np.zeros_like(users[:, : time // 2])], axis=1)
        second_pulls = second_pulls + takes_second
        pulls = np.stack([time - second_pulls, second_pulls])
        mean = _admit(bandit, users[:, :time], takes_second, rng) / np.maximum(pulls, 1)
        radius = bandit.radii[pulls]
        if watcher:
            watcher(pulls[0, 0], pulls[1, 0], mean[0, 0], mean[1, 0])
        if bandit.alternates_at(time):
            takes_second = ~takes_second
        else:
            index = mean + bandit.exploration * radius
            takes_second = index[1] > index[0]
        crossed = (np.abs(mean[1] - mean[0]) > radius.sum(0)) & bandit.tests_at(time)
        if len(ended := race.ending(time, crossed)):
            race.record(
                ended,
                time,
                crossed=crossed[ended],
                second_leads=mean[1, ended] > mean[0, ended],
                second_pulls=second_pulls[ended],
            )
            if not race.left:
                return
            if (keep := race.thinned()) is not None:
                users = users.compress(keep, axis=2)
                takes_second, second_pulls = takes_second[keep], second_pulls[keep]


def _admit(bandit: Bandit, users: Floats, takes_second: Bools, rng: Generator) -> Floats:
    """Bring in the last user, and draw everyone's value. Returns each arm's sum of users' means."""
    sampler, world = bandit.sampler, bandit.sampler.world
    is_second, level, total = users
    is_second[-1] = takes_second
    level[-1] = sampler.levels(rng, sampler.means[takes_second.astype(int)], takes_second.shape)
    age = np.arange(len(total) - 1.0, -1, -1)
    needs_means = world.outcome == "revenue" or world.weekday or world.novelty
    true_mean = sampler.means[is_second.astype(int)] if needs_means else sampler.means[:1]
    total += sampler.values(
        rng, level, true_mean, shape=total.shape, period=len(total) - 1, age=age[:, None]
    )
    everyone = np.einsum("u,ur->r", 1 / (age + 1), total)
    second = np.einsum("u,ur,ur->r", 1 / (age + 1), total, is_second)
    return np.stack([everyone - second, second])
