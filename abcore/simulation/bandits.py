"""The paper's policies on two arms, ETC and UCB, run many at a time or once to be watched."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from abcore import bounds
from abcore.bounds.policies import FORCED_PULLS
from abcore.config.metric import Metric
from abcore.config.spec import Strategy
from abcore.core.arrays import Bools, Floats, Ints
from abcore.core.messages import refusal
from abcore.core.timeline import Timeline
from abcore.simulation.outcomes import UNDECIDED, Cost, Endings
from abcore.simulation.worlds import Sampler
from abcore.stats.bands import Band
from abcore.stats.contrast import Contrast
from abcore.stats.method import Closed, Width
from abcore.stats.stopping import Decision, Earliest, decide, standing

# The paper's policies on two arms: ETC, UCB, and their versions for users who stay (MM).

_MAX_STAYING_USERS = 20_000


@dataclass(frozen=True)
class Bandit:
    """A policy's constants, radii and bounds. `run_bandit` runs it."""

    sampler: Sampler
    strategy: Strategy
    alpha: float

    @property
    def is_etc(self) -> bool:
        return self.strategy.policy == "etc"

    @property
    def users_stay(self) -> bool:
        return not self.sampler.is_observed_once

    @property
    def exploration(self) -> float:
        return math.inf if self.is_etc else self.strategy.exploration or 2.0

    @property
    def name(self) -> str:
        suffix = "-MM" if self.users_stay else ""
        if self.is_etc:
            return f"ETC{suffix}"
        if math.isinf(self.exploration):
            return f"UCB{suffix} ∞ (ETC′)"
        return f"UCB{suffix} {self.exploration:g}"

    @property
    def sigmas(self) -> dict[str, float]:
        """These are the spreads, in the form that the policy's formulas take."""
        strategy = self.strategy
        between, within = self.sampler.assumed_sigmas(strategy.sigma_user, strategy.sigma_noise)
        if self.users_stay:
            return {"sigma_user": between, "sigma_noise": within}
        return {"sigma": math.hypot(between, within)}

    @cached_property
    def delta(self) -> float:
        if self.strategy.delta:
            return self.strategy.delta
        if not self.users_stay:
            return float(
                bounds.calibrate("corollary10" if self.is_etc else "theorem12", self.alpha)
            )
        statement = "proposition11" if self.is_etc else "theorem18"
        ratio = (self.sigmas["sigma_user"] / self.sigmas["sigma_noise"]) ** 2
        return float(bounds.calibrate(statement, self.alpha, variance_ratio=ratio))

    @cached_property
    def radii(self) -> Floats:
        """An arm's part of the half-width, by its pulls.

        ETC tests the difference at equal pulls, and each arm has half of that radius.
        """
        pulls = np.arange(1.0, self.sampler.world.periods + 1)
        if self.users_stay:
            radii = bounds.proposition11_radius(pulls, **self.sigmas, delta=self.delta)
            if self.is_etc:
                radii = radii * 0.5**0.5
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

    def check(self) -> None:
        strategy, world = self.strategy, self.sampler.world
        foreign = ["method", "horizon", "stratify", "futility", "estimate_sigmas"]
        if self.is_etc:
            foreign.append("exploration")
        for key in foreign:
            if getattr(strategy, key):
                raise refusal(
                    "bad_strategy.unused", option=f"strategy.{key}", policy=strategy.policy
                )
        if self.sampler.sums_periods:
            raise refusal("bad_strategy.totals")
        if self.sampler.is_fixed_cohort:
            raise refusal("bad_strategy.no_arrivals")
        if len(world.means) != 2 or world.users != 1:
            raise refusal("bad_strategy.two_arms")
        if self.users_stay and world.periods > _MAX_STAYING_USERS:
            raise refusal("bad_strategy.staying_users", limit=_MAX_STAYING_USERS)
        if not self.sigmas["sigma_noise" if self.users_stay else "sigma"]:
            raise refusal("bad_strategy.no_noise")
        if self.users_stay and not (self.is_etc or strategy.delta or self.sigmas["sigma_user"]):
            raise refusal("bad_strategy.alike_users")
        self.radii  # noqa: B018  A delta too large for the radius is refused here.

    def bound(self) -> Cost | None:
        """The theorem's, by inverting the radius."""
        gap, constants = self.sampler.gap, {**self.sigmas, "delta": self.delta}
        if not gap:
            return None
        if self.is_etc and self.users_stay:
            users = max(
                float(bounds.corollary17_users(gap, policy="etc", **constants)), FORCED_PULLS
            )
            return Cost(2 * users, gap * users)
        if self.is_etc:
            time, regret = bounds.theorem13_bound(gap, **constants)
        else:
            formula = bounds.theorem18_bound if self.users_stay else bounds.theorem12_bound
            time, regret = formula(gap, exploration=self.exploration, **constants)
        return Cost(float(time), float(regret))

    def asymptote(self) -> Cost | None:
        """Theorem 18's, as delta tends to 0. It is no bound."""
        gap, constants = self.sampler.gap, {**self.sigmas, "delta": self.delta}
        if not (gap and self.users_stay and self.sigmas["sigma_user"]) or self.delta > 1 / math.e:
            return None
        if self.is_etc:
            users = float(bounds.lemma16_asymptotic_users(gap, gamma=8, **constants))
            return Cost(2 * users, gap * users)
        time, regret = bounds.theorem18_asymptotic(gap, exploration=self.exploration, **constants)
        return Cost(float(time), float(regret))


# Many runs of a bandit policy, all advanced one step at a time.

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


# One run of a bandit policy, kept step by step so that it can be watched.

_MOST_LOOKS_DRAWN = 300


@dataclass(frozen=True, kw_only=True)
class BanditRun:
    """Thinned to a few hundred looks, the last of which is the run's last step."""

    bandit: Bandit
    band: Band
    timeline: Timeline
    decision: Decision

    def regret(self, look: int) -> float:
        return float(self.bandit.sampler.costs @ self.band.contrast.users[:, look - 1])


def bandit_run(bandit: Bandit, seed: int) -> BanditRun:
    steps: list[tuple[int, int, float, float]] = []
    run_bandit(bandit, np.random.default_rng([seed, 2**32]), 1, lambda *state: steps.append(state))
    stride = -(-len(steps) // _MOST_LOOKS_DRAWN)
    if bandit.is_etc:  # It tests only at even steps.
        stride += stride % 2
    times = np.arange(len(steps), 0, -stride)[::-1]
    pulls, means = np.array(steps)[times - 1].T.reshape(2, 2, -1)
    band = _band(bandit, times, pulls, means)
    count = len(times)
    decision = decide(
        [1], standing([band], Metric()), [], Earliest(), ended=count, last_planned=count
    )
    timeline = Timeline("user" if bandit.users_stay else "pull", int(times[0]), count, step=stride)
    return BanditRun(bandit=bandit, band=band, timeline=timeline, decision=decision)


def _band(bandit: Bandit, times: Ints, pulls: Floats, means: Floats) -> Band:
    unknown = np.full(pulls.shape, np.nan)
    contrast = Contrast(
        users=pulls,
        nonzero=pulls,
        mean=np.where(pulls > 0, means, np.nan),
        squares=unknown,
        cross=unknown,
        is_observed_once=np.ones(len(times), bool),
    )
    radii = bandit.radii[pulls.astype(int)]
    closed = np.where([bandit.tests_at(time) for time in times], Closed.OPEN, Closed.FEW_USERS)
    width = Width(half=radii.sum(0), arm_halves=radii, closed=closed, is_finite_sample=True)
    return Band(contrast, width)
