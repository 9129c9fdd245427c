"""Run a spec many times, in batches that bound memory, and add the runs up."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from abcore.arrays import Progress, no_progress
from abcore.options.spec import Spec, Strategy
from abcore.simulation import checks
from abcore.simulation.bandits import Bandit
from abcore.simulation.outcomes import UNDECIDED, Endings
from abcore.simulation.splits import Split, simulate_looks

EXPLORATIONS = (1.5, 2.0, 3.0, 4.0, 8.0, 32.0, math.inf)
_CELLS_IN_A_BATCH = 500_000
_STAYING_CELLS_IN_A_BATCH = 2_500_000
_PULLED_RUNS_IN_A_BATCH = 10_000
_VALUES_FOR_A_CURVE = 4e8


@dataclass(frozen=True)
class Tried:
    """One strategy's runs. Each figure is a (value, standard error); the error is None with a single run."""

    contestant: Split | Bandit
    endings: Endings

    @property
    def figures(self) -> dict[str, tuple[float, float | None]]:
        means, winner = self.contestant.source.means, self.endings.winner
        is_decided = winner != UNDECIDED
        is_wrong = is_decided & np.where(winner == 0, means[1:].max() > means[0], means[winner] < means[0])
        samples = {
            "winner_rate": is_decided,
            "wrong_rate": is_wrong,
            "undecided_rate": ~is_decided,
            "mean_time": self.endings.time,
            "mean_regret": self.endings.regret,
        }
        return {
            name: (float(np.mean(each)), float(np.std(each, ddof=1) / len(each) ** 0.5) if len(each) > 1 else None)
            for name, each in samples.items()
        }


@dataclass(frozen=True)
class Simulated:
    spec: Spec
    tried: tuple[Tried, ...]
    z_tests: Endings | None
    """A fresh z-test at every look of the fixed split's runs, if it has any."""

    @property
    def has_effect(self) -> bool:
        return len({mean for _, mean in self.spec.world.means}) > 1


def _split_batch(splits: list[Split], rng: Generator, runs: int) -> list[Endings]:
    with_within = any(each.strategy.estimate_sigmas for each in splits)
    looks = simulate_looks(splits[0].source, rng, runs, with_within=with_within)
    return [*(each.judge(looks) for each in splits), splits[0].judge_by_z_tests(looks)]


def _in_batches(
    work: Callable[[Generator, int], list[Endings]],
    spec: Spec,
    stream: int,
    size: int,
    threads: int,
    report: Callable[[float], None],
) -> list[Endings]:
    """Each batch has its own generator, so that the result does not depend on the threads."""
    starts = range(0, spec.runs, max(size, 1))
    batches = []
    pool = ThreadPoolExecutor(threads)
    try:
        for batch in pool.map(
            lambda s: work(np.random.default_rng([spec.seed, stream, s]), min(starts.step, spec.runs - s)), starts
        ):
            batches.append(batch)
            report(len(batches) / len(starts))
    finally:
        pool.shutdown(cancel_futures=True)
    return [Endings.joined(each) for each in zip(*batches, strict=True)]


def run(spec: Spec, progress: Progress = no_progress) -> Simulated:
    contestants = checks.contestants(spec)
    splits = [each for each in contestants if isinstance(each, Split)]
    jobs = len(contestants) - len(splits) + bool(splits)
    endings: dict[int, Endings] = {}
    z_tests, done = None, 0

    def report(name: str, share: float) -> None:
        progress((done + share) / jobs, f"Simulating {name}")

    if splits:
        users = splits[0].source.users_by_look
        size = min(_CELLS_IN_A_BATCH // int(users[:, -1].max() + 4 * users.size), 1000)
        *own, z_tests = _in_batches(partial(_split_batch, splits), spec, 0, size, 2, partial(report, "a fixed split"))
        endings |= dict(zip(map(id, splits), own, strict=True))
        done += 1
    for place, each in enumerate(contestants, 1):
        if isinstance(each, Bandit):
            report(each.name, 0)
            size, threads = (
                (_STAYING_CELLS_IN_A_BATCH // spec.world.periods, 2)
                if each.users_stay
                else (_PULLED_RUNS_IN_A_BATCH, 1)
            )
            work = partial(lambda bandit, rng, runs: [bandit.run(rng, runs)], each)
            (endings[id(each)],) = _in_batches(work, spec, place, size, threads, partial(report, each.name))
            done += 1
    return Simulated(spec, tuple(Tried(each, endings[id(each)]) for each in contestants), z_tests)


def without_effect(spec: Spec) -> Spec:
    """The same world with every arm as good as the control, so that every winner is a false one."""
    control = spec.world.means[0][1]
    return _affordable(
        replace(spec, world=replace(spec.world, means=tuple((arm, control) for arm, _ in spec.world.means)))
    )


def across_explorations(spec: Spec) -> Spec:
    """ETC, and UCB from greedy to even, with the constants of the spec's first such strategy."""
    model = next(each for each in spec.strategy if each.policy != "split")
    strategies: list[Strategy] = [replace(model, policy="etc", exploration=None)]
    strategies += [replace(model, policy="ucb", exploration=factor) for factor in EXPLORATIONS]
    return _affordable(replace(spec, strategy=tuple(strategies)))


def _affordable(spec: Spec) -> Spec:
    """With no more runs than a chart that someone is waiting for can use."""
    work = checks.work_per_run(checks.contestants(replace(spec, runs=1)))
    return replace(spec, runs=int(np.clip(_VALUES_FOR_A_CURVE // work, 1, spec.runs)))
