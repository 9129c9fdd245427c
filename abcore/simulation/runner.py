"""Running a spec's strategies many times.

One that cannot run, or would take too long, is refused.
"""

import math
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from abcore.config.spec import Spec
from abcore.core.limits import MAX_LOOKS
from abcore.core.messages import InputError, Message, refusal
from abcore.core.work import Progress, no_progress
from abcore.simulation.bandits import Bandit, run_bandit
from abcore.simulation.outcomes import UNDECIDED, Endings
from abcore.simulation.splits import Split, simulate_looks, typical_looks
from abcore.simulation.worlds import Drawing, Sampler, require_not_tiny

# A spec's strategies, ready to run. One that cannot, or would take too long, is refused first.

Contestant = Split | Bandit
_MAX_VALUES = 6e9
_VALUES_PER_BAND = 150
"""Evaluating one look of one run takes as long as drawing this many values."""
_VALUES_PER_STEP = 6
"""The same for one value, or one sum, where entry periods are kept apart."""
_BOUND_TO_MEAN = 4
"""The theorems' times are at least this many times the mean."""


def contestants(spec: Spec) -> list[Contestant]:
    sampler = Sampler(spec.world)
    found = []
    for place, strategy in enumerate(spec.strategy, 1):
        kind = Split if strategy.policy == "split" else Bandit
        found.append(kind(sampler, strategy, spec.alpha))
        try:
            require_not_tiny("strategy.sigma_user", strategy.sigma_user or 0)
            require_not_tiny("strategy.sigma_noise", strategy.sigma_noise or 0)
            found[-1].check()
        except InputError as error:
            raise refusal("in_strategy", place=place, fault=_of_a_strategy(error.said)) from None
    values = spec.runs * work_per_run(found, only_as_asked=True)
    if values > _MAX_VALUES:
        fitting = int(spec.runs * _MAX_VALUES / values)
        raise refusal(
            "too_much_work", values=f"{values:.1e}", limit=f"{_MAX_VALUES:.0e}", runs=fitting
        )
    return found


def _of_a_strategy(fault: Message) -> Message:
    """A plan's options, as a method names them, are the strategy's keys here."""
    return replace(fault, sentence=re.sub(r"\{@(?=\w+[:}])", "{@strategy.", fault.sentence))


def work_per_run(found: Sequence[Contestant], *, only_as_asked: bool = False) -> float:
    """Count the values that one run draws.

    Fixed splits share their data.

    `only_as_asked` leaves out what a default adds, for which no spec is refused.
    """
    sampler = found[0].sampler
    work = sum(_bandit_values(each) for each in found if isinstance(each, Bandit))
    if splits := sum(isinstance(each, Split) for each in found):
        work += sampler.values_in_a_run + splits * sampler.users_by_look.size * _VALUES_PER_BAND
    apart = [each for each in found if isinstance(each, Split) and each.keeps_periods_apart]
    if any(each.must_keep_periods_apart or not only_as_asked for each in apart):
        cells = sampler.users_by_look.size * sampler.world.periods
        work += _VALUES_PER_STEP * (sampler.values_in_a_run + 2 * splits * cells)
    return work


def _bandit_values(bandit: Bandit) -> float:
    time = float(bandit.sampler.world.periods)
    if bound := bandit.bound():
        time = min(time, bound.time / _BOUND_TO_MEAN)
    return time * (time + 1) / 2 if bandit.users_stay else 2 * time


# Run a spec many times, in batches that bound memory, and add the runs up.

EXPLORATIONS = (1.5, 2.0, 3.0, 4.0, 8.0, 32.0, math.inf)
_CELLS_IN_A_BATCH = 500_000
_STAYING_CELLS_IN_A_BATCH = 2_500_000
_PULLED_RUNS_IN_A_BATCH = 10_000
_VALUES_FOR_A_CURVE = 4e8
_SECONDS_BETWEEN_REPORTS = 0.5


class Figure(NamedTuple):
    """A mean over runs, and its standard error if there are several."""

    value: float
    error: float | None

    @staticmethod
    def of(by_run: ArrayLike) -> "Figure":
        values = np.asarray(by_run)
        if len(values) < 2:
            return Figure(float(values.mean()), None)
        if (values == values[0]).all():  # Rounding would leave them a tiny spread.
            return Figure(float(values[0]), 0.0)
        return Figure(float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5))


@dataclass(frozen=True)
class Tried:
    """One strategy's runs."""

    contestant: Contestant
    endings: Endings

    @cached_property
    def figures(self) -> dict[str, Figure]:
        means, winner = self.contestant.sampler.means, self.endings.winner
        is_decided = winner != UNDECIDED
        is_worse = np.where(winner == 0, means[1:].max() > means[0], means[winner] < means[0])
        return {
            "winner_rate": Figure.of(is_decided),
            "wrong_rate": Figure.of(is_decided & is_worse),
            "undecided_rate": Figure.of(~is_decided),
            "mean_time": Figure.of(self.endings.time),
            "mean_regret": Figure.of(self.endings.regret),
        }

    @property
    def right_rate(self) -> float:
        """This is the share of runs that named an arm, and not a worse one."""
        return self.figures["winner_rate"].value - self.figures["wrong_rate"].value

    @property
    def ran_out_rate(self) -> float:
        """This is the share of runs that were still undecided when the periods ended."""
        is_last = self.endings.time == self.contestant.sampler.world.periods
        return float(np.mean(is_last & (self.endings.winner == UNDECIDED)))

    @property
    def gave_up_rate(self) -> float:
        return self.figures["undecided_rate"].value - self.ran_out_rate


@dataclass(frozen=True)
class Simulated:
    spec: Spec
    tried: tuple[Tried, ...]
    z_tests: Endings | None
    """A fresh z-test at every look of the fixed split's runs, if it has any."""


@dataclass(frozen=True, kw_only=True)
class _Job:
    """Runs that share their data. Each batch gives a list of endings."""

    name: str
    batch: Callable[[Generator, int, Drawing], list[Endings]]
    stream: int
    batch_size: int
    threads: int


def run(spec: Spec, progress: Progress = no_progress) -> Simulated:
    found = dict(enumerate(contestants(spec), 1))
    splits = {place: each for place, each in found.items() if isinstance(each, Split)}
    bandits = {place: each for place, each in found.items() if isinstance(each, Bandit)}
    jobs = [_split_job(list(splits.values()), spec.seed)] if splits else []
    jobs += [_bandit_job(bandit, place) for place, bandit in bandits.items()]

    def report(done: int, share: float) -> None:
        progress((done + share) / len(jobs), f"Simulating {jobs[done].name}")

    endings = []
    for done, job in enumerate(jobs):
        report(done, 0)
        endings += _in_batches(job, spec, partial(report, done))
    z_tests = endings.pop(len(splits)) if splits else None
    by_place = dict(zip([*splits, *bandits], endings, strict=True))
    return Simulated(spec, tuple(Tried(found[place], by_place[place]) for place in found), z_tests)


def _split_job(splits: list[Split], seed: int) -> _Job:
    """It gives each split's endings, and then the z-tests'."""
    sampler = splits[0].sampler
    with_within = any(each.strategy.estimate_sigmas for each in splits)
    by_entry = any(each.is_stratified for each in splits)
    typical = typical_looks(sampler, np.random.default_rng([seed, 2**33]), by_entry=by_entry)

    def batch(rng: Generator, runs: int, told: Drawing) -> list[Endings]:
        statistics = simulate_looks(
            sampler, rng, runs, with_within=with_within, by_entry=by_entry, told=told
        )
        statistics = replace(statistics, typical=typical)
        return [
            *(each.evaluate(statistics) for each in splits),
            splits[0].evaluate_by_z_tests(statistics),
        ]

    users = sampler.users_by_look
    size = min(_CELLS_IN_A_BATCH // int(users[:, -1].max() + 4 * users.size), 1000)
    if any(each.keeps_periods_apart for each in splits):
        cells = sampler.values_in_a_run + 2 * users.size * sampler.world.periods
        size = min(int(_CELLS_IN_A_BATCH // cells), size)
    return _Job(name="a fixed split", batch=batch, stream=0, batch_size=size, threads=2)


def _bandit_job(bandit: Bandit, place: int) -> _Job:
    def batch(rng: Generator, runs: int, told: Drawing) -> list[Endings]:
        return [run_bandit(bandit, rng, runs)]

    size, threads = _PULLED_RUNS_IN_A_BATCH, 1
    if bandit.users_stay:
        size, threads = _STAYING_CELLS_IN_A_BATCH // bandit.sampler.world.periods, 2
    return _Job(name=bandit.name, batch=batch, stream=place, batch_size=size, threads=threads)


def _in_batches(job: _Job, spec: Spec, report: Callable[[float], None]) -> list[Endings]:
    """Each batch has its own generator, so that the result does not depend on the threads.

    One run can take a minute, so progress also counts the values drawn, and a run can be left.
    """
    starts = range(0, spec.runs, max(job.batch_size, 1))
    all_values, drawn = spec.runs * Sampler(spec.world).values_in_a_run, 0
    is_left = threading.Event()

    def told(values: int) -> None:
        nonlocal drawn
        drawn += values
        if is_left.is_set():
            raise CancelledError

    def work(start: int) -> list[Endings]:
        rng = np.random.default_rng([spec.seed, job.stream, start])
        return job.batch(rng, min(starts.step, spec.runs - start), told)

    pool = ThreadPoolExecutor(job.threads)
    try:
        batches = [pool.submit(work, start) for start in starts]
        for done, batch in enumerate(batches):
            while wait([batch], _SECONDS_BETWEEN_REPORTS).not_done:
                report(min(max(done / len(starts), drawn / all_values), 1))
            batch.result()
            report(min(max((done + 1) / len(starts), drawn / all_values), 1))
    finally:
        is_left.set()
        pool.shutdown(cancel_futures=True)
    by_strategy = zip(*(batch.result() for batch in batches), strict=True)
    return [Endings.joined(each) for each in by_strategy]


def without_effect(spec: Spec) -> Spec:
    """The same world with every arm as good as the control, so that every winner is false.

    With no effect a policy never stops, so its periods are cut to a fixed split's limit.
    """
    control = spec.world.means[0][1]
    means = tuple((arm, control) for arm, _ in spec.world.means)
    world = replace(spec.world, means=means, periods=min(spec.world.periods, MAX_LOOKS))
    return _affordable(replace(spec, world=world))


def across_explorations(spec: Spec) -> Spec:
    """ETC, and UCB from greedy to even, with the constants of the spec's first such strategy."""
    model = next(each for each in spec.strategy if each.policy != "split")
    strategies = [replace(model, policy="etc", exploration=None)]
    strategies += [replace(model, policy="ucb", exploration=factor) for factor in EXPLORATIONS]
    return _affordable(replace(spec, strategy=tuple(strategies)))


def _affordable(spec: Spec) -> Spec:
    """Cut a spec to no more runs than a chart that someone is waiting for can use."""
    work = work_per_run(contestants(replace(spec, runs=1)))
    return replace(spec, runs=int(np.clip(_VALUES_FOR_A_CURVE // work, 1, spec.runs)))
