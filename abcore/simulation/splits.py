"""A fixed split, many runs at a time, judged by the code that judges real logs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from abcore import bounds
from abcore.arrays import Floats, previous
from abcore.inference.bands import Band, bands_of, z_test_band
from abcore.inference.methods import METHODS, Method
from abcore.inference.pair import pair_of
from abcore.inference.settings import Settings, settings_for
from abcore.looks.kernel import Steps, sum_steps
from abcore.looks.moments import Moments
from abcore.looks.panel import sum_panel
from abcore.looks.sums import Looks
from abcore.options import Options
from abcore.options.spec import Strategy
from abcore.planning.cohort import cohort_sizes
from abcore.simulation.outcomes import Endings, endings_of
from abcore.simulation.worlds import Source
from abcore.timeline import Timeline


def arm_values(source: Source, rng: Generator, arm: int, runs: int) -> Iterator[Floats]:
    """Each period's values, shaped (runs, users): everyone so far, or in an iid world the new users alone."""
    users, mean = source.users_by_look[arm], source.means[arm : arm + 1]
    level = np.broadcast_to(source.levels(rng, mean, (runs, users[-1])), (runs, users[-1]))
    entry = entries(source, arm)
    for period, (before, count) in enumerate(zip(previous(users), users, strict=True)):
        present = slice(before if source.world.population == "iid" else 0, count)
        yield source.values(rng, level[:, present], mean, level[:, present].shape, period, period - entry[present])


def entries(source: Source, arm: int) -> Floats:
    users = source.users_by_look[arm]
    return np.repeat(np.arange(len(users), dtype=float), users - previous(users))


def metric_of(source: Source) -> str:
    return "mean" if source.world.population == "iid" else "per-period"


def simulate_looks(source: Source, rng: Generator, runs: int, *, with_within: bool) -> Looks:
    moments, within, periods = [], [], source.world.periods
    for arm in range(len(source.arms)):
        entry, values = entries(source, arm), arm_values(source, rng, arm, runs)
        if source.world.population == "iid":
            user = np.arange(runs * len(entry))
            steps = Steps(user, np.tile(entry.astype(int), runs), np.hstack(list(values)).reshape(1, -1))
            moments.append(sum_steps(steps, user // max(len(entry), 1), runs, periods))
        else:
            sums, squares = sum_panel(values, entry, runs, with_within=with_within)
            moments.append(sums)
            within.append(squares)
    stacked = Moments.stack(moments)
    users = stacked.users
    if within:
        return Looks(metric_of(source), stacked, users, returning=users.cumsum(-1) - users, within=np.stack(within))
    return Looks(metric_of(source), stacked, users, returning=np.zeros(users.shape))


@dataclass(frozen=True)
class Split:
    source: Source
    strategy: Strategy
    alpha: float

    @property
    def method(self) -> Method:
        return METHODS[self.strategy.method or "spending"]

    @property
    def name(self) -> str:
        return self.method.title + (f" ({self.method.source})" if self.method.statement else "")

    @property
    def options(self) -> Options:
        """The plan under which a run's log gives the same verdict."""
        strategy, source = self.strategy, self.source
        sigmas: dict[str, float] = {}
        if self.method.statement and not strategy.estimate_sigmas:
            given = {"sigma_user": strategy.sigma_user, "sigma_noise": strategy.sigma_noise}
            sigmas = {
                name: true if own is None else own
                for (name, own), true in zip(given.items(), source.sigmas, strict=True)
            }
        plan = {"metric": metric_of(source), "control": source.arms[0], "method": self.method.name, "alpha": self.alpha}
        plan |= {
            "horizon": strategy.horizon or source.world.periods,
            "delta": strategy.delta,
            "split": source.world.split or None,
        }
        return Options.parse(plan | sigmas)

    @property
    def settings(self) -> Settings:
        return settings_for(self.options, Timeline("period", 1, self.source.world.periods), len(self.source.arms) - 1)

    def judge(self, looks: Looks) -> Endings:
        return self._endings(bands_of(looks, 0, self.method, self.settings))

    def judge_by_z_tests(self, looks: Looks) -> Endings:
        arms = range(1, len(self.source.arms))
        return self._endings({arm: z_test_band(pair_of(looks, 0, arm), self.settings.error) for arm in arms})

    def _endings(self, bands: Mapping[int, Band]) -> Endings:
        source, endings = self.source, endings_of(bands, [], self.options, self.settings.horizon)
        regret = ((source.means.max() - source.means) @ source.users_by_look)[endings.time - 1]
        return replace(endings, regret=regret * (endings.time if source.world.population == "static" else 1))

    def bound(self) -> tuple[float, float] | None:
        """Theorem 20's (period, regret), or Proposition 19's; infinite when the cohort is too small for a promise."""
        source, settings = self.source, self.settings
        gap = abs(source.means[1] - source.means[0])
        if not (self.method.name.startswith("static") and len(source.arms) == 2 and gap and settings.sigmas):
            return None
        users = source.users_by_look[:, 0]
        delta = settings.delta or float(bounds.calibrate("theorem20", settings.error))
        error = min(2 * settings.delta, 1) if settings.delta else settings.error
        sizes = cohort_sizes(gap, (users[0], users[1]), settings.sigmas, settings.horizon, error, delta)
        time = sizes.theorem20_period or np.inf
        if self.method.name == "static-fixed":
            time = settings.horizon if users.sum() >= sizes.proposition19_users else np.inf
        return float(time), float(time * gap * users[source.means.argmin()])

    def asymptote(self) -> None:
        """A fixed split has no asymptotic form."""
