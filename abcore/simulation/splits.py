"""A fixed split, many runs at a time, judged by the code that judges real logs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abcore.analysis.scoring import Scored, Scorer
from abcore.base.figures import level
from abcore.base.timeline import Timeline
from abcore.inference.method import Method, Population
from abcore.messages import refusal
from abcore.methods.table import METHODS
from abcore.plans.choices import DEFAULT_METHOD
from abcore.plans.limits import MAX_LOOKS
from abcore.plans.plan import Plan, ResolvedPlan
from abcore.plans.spec import Strategy
from abcore.simulation.outcomes import Cost, Endings, endings_of
from abcore.simulation.worlds import Sampler
from abcore.sums.looks import Looks

_MAX_USERS = 5_000_000
_MAX_PERIODS_APART = 400
_MAX_VALUES_APART = 20_000_000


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
        futility = self.strategy.futility
        return self._title + (f", giving up below {level(futility)}" if futility else "")

    @property
    def _title(self) -> str:
        if self.method.statement:
            return f"{self.method.title} ({self.method.source})"
        if self.strategy.stratify == "entry" or (self.is_stratified and self._is_ramped):
            return f"{self.method.title}, within entry periods"
        return f"{self.method.title}, plain difference" if self._is_ramped else self.method.title

    @property
    def _is_ramped(self) -> bool:
        return bool(self.sampler.world.split_from)

    @property
    def _stratify(self) -> str | None:
        """A method that needs steady shares is run all the same, to show what it then does."""
        if self._is_ramped and not self.method.allows_changed_shares:
            return self.strategy.stratify if self.strategy.stratify == "entry" else "none"
        if self.strategy.stratify in (None, "auto") and self._is_large and not self._is_ramped:
            return "none"
        return self.strategy.stratify

    @property
    def _is_large(self) -> bool:
        """Whether a run is too large to keep sums for each entry period."""
        sampler = self.sampler
        is_long = sampler.world.periods > _MAX_PERIODS_APART
        return is_long or sampler.values_in_a_run > _MAX_VALUES_APART

    @cached_property
    def is_stratified(self) -> bool:
        """Whether to compare within entry periods: as for a real log, unless users are alike
        whenever they enter.

        Every period is split exactly, so the estimate is then the plain one, with the same spread.
        """
        sampler, asked = self.sampler, self._stratify
        if asked == "none" or not self.method.allows_changed_shares:
            return False
        are_alike = sampler.is_fixed_cohort or (
            sampler.is_observed_once and not sampler.world.weekday
        )
        return asked == "entry" or self._is_ramped or not are_alike

    @property
    def _timeline(self) -> Timeline:
        return Timeline("period", 1, self.sampler.world.periods)

    @property
    def keeps_periods_apart(self) -> bool:
        """Whether its runs need sums for each entry period, which are slow and large."""
        return self.is_stratified or self.sampler.sums_periods

    @property
    def must_keep_periods_apart(self) -> bool:
        """Whether the spec itself calls for that."""
        return self._is_ramped or self.strategy.stratify == "entry" or self.sampler.sums_periods

    @property
    def delta(self) -> float | None:
        return self.strategy.delta

    @cached_property
    def plan(self) -> Plan:
        """The plan under which a run's log gives the same verdict."""
        strategy, sampler = self.strategy, self.sampler
        settings = {
            "metric": "mean" if sampler.is_observed_once else sampler.world.metric,
            "lower_is_better": False,
            "control": sampler.arms[0],
            "method": self.method.name,
            "alpha": self.alpha,
            "horizon": strategy.horizon or sampler.world.periods,
            "delta": strategy.delta,
            "futility": strategy.futility,
            "split": sampler.world.split or None,
            "split_from": [str(change) for change in sampler.world.split_from],
            "stratify": self._stratify,
        }
        if self._is_ramped and not sampler.world.split:
            settings["split"] = dict.fromkeys(sampler.arms, 1)
        if self.method.statement and not strategy.estimate_sigmas:
            between, within = sampler.assumed_sigmas(strategy.sigma_user, strategy.sigma_noise)
            settings |= {"sigma_user": between, "sigma_noise": within}
        return Plan.parse(settings)

    @cached_property
    def scorer(self) -> Scorer:
        arms = len(self.sampler.arms)
        return Scorer.of(self.plan.primary, ResolvedPlan.of(self.plan), self._timeline, arms)

    def check(self) -> None:
        sampler, method, periods = self.sampler, self.method, self.sampler.world.periods
        if self.strategy.exploration:
            raise refusal("bad_strategy.exploration")
        if periods > MAX_LOOKS:
            raise refusal("bad_strategy.looks", limit=MAX_LOOKS)
        users = sampler.users_by_look[:, -1]
        if not users.all() or users.sum() > _MAX_USERS:
            raise refusal("bad_strategy.users", limit=_MAX_USERS)
        if self.strategy.stratify == "entry" and not method.allows_changed_shares:
            raise refusal("strata_need_joint", method=method.name)
        if self._is_large and self.keeps_periods_apart:
            raise refusal(
                "bad_strategy.large_ramp", periods=_MAX_PERIODS_APART, values=_MAX_VALUES_APART
            )
        if method.needs_fixed_cohort and not sampler.is_fixed_cohort:
            raise refusal("bad_strategy.needs_cohort", method=method.name)
        if method.needs_period_means and sampler.is_observed_once:
            raise refusal("bad_strategy.needs_staying", method=method.name)
        if method.only_at_horizon and self.scorer.settings.horizon > periods:
            raise refusal("bad_strategy.late_horizon", method=method.name)
        population = Population(
            is_fixed_cohort=sampler.is_fixed_cohort,
            is_panel=not sampler.is_observed_once,
            has_period_means=not (sampler.is_observed_once or sampler.sums_periods),
        )
        method.require(population, self.scorer.settings)

    def judge(self, looks: Looks) -> Endings:
        compared = replace(looks, is_stratified=self.is_stratified)
        if looks.strata and self.strategy.stratify != "entry":
            changes = [int(each.moment) - 1 for each in self.sampler.world.split_from]
            may_join = ~np.isin(np.arange(looks.count), changes)
            compared = replace(compared, strata=replace(looks.strata, may_join=may_join))
        return self._endings(self.scorer.score(compared, 0))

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
