"""A fixed split, many runs at a time, judged by the code that judges real logs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from abcore.analysis.scoring import Scored, Scorer
from abcore.base.timeline import Timeline
from abcore.inference.method import Method, Population
from abcore.messages import refusal
from abcore.methods.table import METHODS
from abcore.plans.choices import DEFAULT_METHOD
from abcore.plans.limits import MAX_LOOKS
from abcore.plans.plan import Plan
from abcore.plans.spec import Strategy
from abcore.simulation.outcomes import Cost, Endings, endings_of
from abcore.simulation.worlds import Sampler
from abcore.sums.kernel import sum_steps
from abcore.sums.looks import Looks
from abcore.sums.moments import VALUE, Moments
from abcore.sums.panel import sum_panel
from abcore.sums.steps import Steps

_MAX_USERS = 5_000_000


@dataclass(frozen=True)
class Split:
    sampler: Sampler
    strategy: Strategy
    alpha: float

    @property
    def method(self) -> Method:
        return METHODS[self.strategy.method or DEFAULT_METHOD]

    @property
    def name(self) -> str:
        if self.method.statement:
            return f"{self.method.title} ({self.method.source})"
        return self.method.title

    @property
    def delta(self) -> float | None:
        return self.strategy.delta

    @cached_property
    def plan(self) -> Plan:
        """The plan under which a run's log gives the same verdict."""
        strategy, sampler = self.strategy, self.sampler
        settings = {
            "metric": "mean" if sampler.is_observed_once else "per-period",
            "control": sampler.arms[0],
            "method": self.method.name,
            "alpha": self.alpha,
            "horizon": strategy.horizon or sampler.world.periods,
            "delta": strategy.delta,
            "split": sampler.world.split or None,
        }
        if self.method.statement and not strategy.estimate_sigmas:
            between, within = sampler.assumed_sigmas(strategy.sigma_user, strategy.sigma_noise)
            settings |= {"sigma_user": between, "sigma_noise": within}
        return Plan.parse(settings)

    @cached_property
    def scorer(self) -> Scorer:
        timeline = Timeline("period", 1, self.sampler.world.periods)
        return Scorer.of(self.plan.primary, self.plan.decision, timeline, len(self.sampler.arms))

    def check(self) -> None:
        sampler, method, periods = self.sampler, self.method, self.sampler.world.periods
        if self.strategy.exploration:
            raise refusal("bad_strategy.exploration")
        if periods > MAX_LOOKS:
            raise refusal("bad_strategy.looks", limit=MAX_LOOKS)
        users = sampler.users_by_look[:, -1]
        if not users.all() or users.sum() > _MAX_USERS:
            raise refusal("bad_strategy.users", limit=_MAX_USERS)
        if method.needs_fixed_cohort and not sampler.is_fixed_cohort:
            raise refusal("bad_strategy.needs_cohort", method=method.name)
        if method.needs_period_means and sampler.is_observed_once:
            raise refusal("bad_strategy.needs_staying", method=method.name)
        if method.only_at_horizon and self.scorer.settings.horizon > periods:
            raise refusal("bad_strategy.late_horizon", method=method.name)
        population = Population(
            is_fixed_cohort=sampler.is_fixed_cohort,
            is_panel=not sampler.is_observed_once,
            has_period_means=not sampler.is_observed_once,
        )
        method.require(population, self.scorer.settings)

    def judge(self, looks: Looks) -> Endings:
        return self._endings(self.scorer.score(looks, 0))

    def judge_by_z_tests(self, looks: Looks) -> Endings:
        return self._endings(self.scorer.score_by_z_tests(looks, 0))

    def _endings(self, scored: Scored) -> Endings:
        endings = endings_of(scored)
        regret = (self.sampler.costs @ self.sampler.users_by_look)[endings.time - 1]
        if self.sampler.is_fixed_cohort:
            regret = regret * endings.time
        return replace(endings, regret=regret)

    def bound(self) -> Cost | None:
        """Infinite when the cohort is too small for a promise."""
        sampler = self.sampler
        if len(sampler.arms) != 2 or not sampler.gap:
            return None
        users = sampler.users_by_look[:, 0].astype(float)
        time = self.method.sure_by(sampler.gap, users, self.scorer.settings)
        if time is None:
            return None
        return Cost(float(time), float(time * sampler.gap * users[sampler.means.argmin()]))

    def asymptote(self) -> Cost | None:
        """A fixed split has no asymptotic form."""
        return None


def simulate_looks(sampler: Sampler, rng: Generator, runs: int, *, with_within: bool) -> Looks:
    arms = range(len(sampler.arms))
    if sampler.is_observed_once:
        moments = Moments.stack([_sum_once(sampler, rng, arm, runs) for arm in arms])
        return Looks(moments=moments, entered=moments.users, returning=np.zeros_like(moments.users))
    panels = [
        sum_panel(
            sampler.periods(rng, arm, runs),
            sampler.entries(arm),
            runs=runs,
            looks=sampler.world.periods,
            with_within=with_within,
        )
        for arm in arms
    ]
    moments = Moments.stack([sums for sums, _ in panels])
    return Looks(
        moments=moments,
        entered=moments.users,
        returning=moments.users.cumsum(-1) - moments.users,
        within=np.stack([within for _, within in panels]),
    )


def _sum_once(sampler: Sampler, rng: Generator, arm: int, runs: int) -> Moments:
    """Each run is a group of the kernel's."""
    entry = sampler.entries(arm).astype(int)
    values = np.hstack(list(sampler.periods(rng, arm, runs))).ravel()
    user = np.arange(len(values))
    steps = Steps(user=user, look=np.tile(entry, runs), values={VALUE: values})
    return sum_steps(steps, user // max(len(entry), 1), runs, sampler.world.periods)
