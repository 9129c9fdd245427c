"""A fixed split's simulated runs, summed and then evaluated as real logs are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from abcore.analysis.metric_results import Evaluator, MetricResult
from abcore.config.choices import DEFAULT_METHOD
from abcore.config.plan import Plan, ResolvedPlan
from abcore.config.spec import Strategy
from abcore.core.arrays import Floats
from abcore.core.formatting import level
from abcore.core.limits import MAX_LOOKS
from abcore.core.messages import refusal
from abcore.core.timeline import Timeline
from abcore.simulation.outcomes import Cost, Endings, endings_of
from abcore.simulation.worlds import Drawing, Sampler
from abcore.stats.kernel import sum_panel, sum_sparse, sum_steps
from abcore.stats.method import Method, Population
from abcore.stats.moments import VALUE, Moments, StepFunctions, Steps
from abcore.stats.products import MOST_LOOKS, Products, reach, within_squares
from abcore.stats.registry import METHODS
from abcore.stats.sufficient import Statistics, Strata
from abcore.stats.tiles import Ages, sum_products

# A fixed split's simulated runs, as sums.

_TYPICAL_VALUES = 400_000
_TYPICAL_CELLS = 1_000_000


def simulate_looks(
    sampler: Sampler,
    rng: Generator,
    runs: int,
    *,
    with_within: bool,
    by_entry: bool,
    told: Drawing = lambda values: None,
) -> Statistics:
    """`by_entry` keeps each entry period's sums apart too."""
    arms = range(len(sampler.arms))
    strata = within = None
    if by_entry or sampler.is_observed_once or sampler.sums_periods:
        drawn = [_Drawn(sampler, rng, arm, runs, by_entry=by_entry) for arm in arms]
        cohorts = Moments.stack([each.moments for each in drawn])
        moments = cohorts.pooled(1)
        strata = Strata(moments=cohorts) if by_entry else None
        if with_within and not sampler.is_observed_once:
            within = np.stack([each.within() for each in drawn])
    else:
        panels = [_panel(sampler, rng, arm, runs, with_within, told) for arm in arms]
        moments = Moments.stack([sums for sums, _ in panels])
        within = np.stack([squares for _, squares in panels])
    users = moments.users
    return Statistics(
        moments=moments,
        entered=users,
        returning=np.zeros_like(users) if sampler.is_observed_once else users.cumsum(-1) - users,
        within=within,
        strata=strata,
    )


def _panel(
    sampler: Sampler, rng: Generator, arm: int, runs: int, with_within: bool, told: Drawing
) -> tuple[Moments, Floats]:
    periods, entry = sampler.periods(rng, arm, runs, told), sampler.entries(arm)
    looks = sampler.world.periods
    return sum_panel(periods, entry, runs=runs, looks=looks, with_within=with_within)


def typical_looks(sampler: Sampler, rng: Generator, *, by_entry: bool) -> Statistics:
    """A few runs with their products. Correlations do not depend on the number of users, so a
    large world is drawn smaller."""
    world = replace(sampler.world, periods=min(sampler.world.periods, MOST_LOOKS))
    shrinking = min(_TYPICAL_VALUES / Sampler(world).values_in_a_run, 1)
    sampler = Sampler(replace(world, users=max(int(world.users * shrinking), 1)))
    arms = len(sampler.arms)
    cells = arms * world.periods ** (3 if by_entry else 2)
    runs = max(int(min(_TYPICAL_VALUES / sampler.values_in_a_run, _TYPICAL_CELLS / cells)), 1)
    drawn = [_Drawn(sampler, rng, arm, runs, by_entry=by_entry) for arm in range(arms)]
    cohorts = Moments.stack([each.moments for each in drawn])
    strata = None
    if by_entry:
        looks = reach(world.periods, arms=arms, values=1, by_stratum=True)
        by_stratum = Products.stack([each.products_by_entry(looks) for each in drawn], 0)
        strata = Strata(moments=cohorts, products=by_stratum)
    looks = reach(world.periods, arms=arms, values=1)
    moments = cohorts.pooled(1)
    products = Products.stack([each.products(looks) for each in drawn], 0)
    return Statistics(moments=moments, entered=moments.users, products=products, strata=strata)


class _Drawn:
    """One arm's users in several runs, through the kernel. Sums are by entry period and run."""

    def __init__(
        self, sampler: Sampler, rng: Generator, arm: int, runs: int, *, by_entry: bool
    ) -> None:
        self._runs, self._looks = runs, sampler.world.periods
        entry = sampler.entries(arm).astype(int)
        self._entry = np.tile(entry, runs)
        self._run = np.arange(runs).repeat(len(entry))
        self._values = _values(sampler, rng, arm, runs)
        self._steps = self._values.accumulated()
        is_mean = not (sampler.is_observed_once or sampler.sums_periods)
        self._ages = Ages(self._entry, self._looks) if is_mean else None

        are_apart = by_entry or not (sampler.is_observed_once or sampler.is_fixed_cohort)
        cohorts = self._looks if are_apart else 1
        self._cell = self._entry * runs + self._run if are_apart else self._run
        self._age = np.maximum(np.arange(1.0, self._looks + 1) - np.arange(cohorts)[:, None], 1)
        totals = sum_steps(self._steps, self._cell, cohorts * runs, self._looks)
        self._totals = self.moments = totals.grouped(cohorts, runs)
        if is_mean:
            self.moments = self._totals.scaled(VALUE, 1 / self._age[:, None])

    def within(self) -> Floats:
        slot = self._run[self._values.at.user] * self._looks + self._values.at.look
        by_period = sum_sparse(self._values.values[VALUE], slot, self._totals.users.sum(0))
        by_run = self._totals.mapped(lambda array: array.swapaxes(0, 1))
        return within_squares(by_run, by_period, self._age)

    def products(self, looks: int) -> Products:
        return sum_products(self._steps, self._run, self._runs, looks, self._ages)

    def products_by_entry(self, looks: int) -> Products:
        products = sum_products(self._steps, self._cell, looks * self._runs, looks, self._ages)
        return products.grouped(looks, self._runs)


def _values(sampler: Sampler, rng: Generator, arm: int, runs: int) -> StepFunctions:
    """Draw each period's own values. Users are numbered through one run, and then the next."""
    entry = sampler.entries(arm).astype(int)
    by_period = sampler.periods(rng, arm, runs)
    if sampler.is_observed_once:
        values = np.hstack(list(by_period)).ravel()
        return StepFunctions(Steps(np.arange(len(values)), np.tile(entry, runs)), {VALUE: values})
    table = np.zeros((runs, len(entry), sampler.world.periods))
    for period, own in enumerate(by_period):
        table[:, : own.shape[1], period] = own
    is_in = np.arange(sampler.world.periods) >= np.tile(entry, runs)[:, None]
    user, look = np.nonzero(is_in)
    return StepFunctions(Steps(user, look), {VALUE: table.reshape(is_in.shape)[is_in]})


# A fixed split, many runs at a time, evaluated by the code that evaluates real logs.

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
            return f"{self.method.title}, within exposure periods"
        return f"{self.method.title}, plain difference" if self._is_ramped else self.method.title

    @property
    def _is_ramped(self) -> bool:
        return bool(self.sampler.world.split_from)

    @property
    def _stratify(self) -> str | None:
        """A method that needs steady shares is run all the same, to show what it then does."""
        if self._is_ramped and not self.method.allows_ramps:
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
        if asked == "none" or not self.method.allows_ramps:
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
    def evaluator(self) -> Evaluator:
        arms = len(self.sampler.arms)
        return Evaluator.of(self.plan.primary, ResolvedPlan.of(self.plan), self._timeline, arms)

    def check(self) -> None:
        sampler, method, periods = self.sampler, self.method, self.sampler.world.periods
        if self.strategy.exploration:
            raise refusal("bad_strategy.exploration")
        if periods > MAX_LOOKS:
            raise refusal("bad_strategy.looks", limit=MAX_LOOKS)
        users = sampler.users_by_look[:, -1]
        if not users.all() or users.sum() > _MAX_USERS:
            raise refusal("bad_strategy.users", limit=_MAX_USERS)
        if self.strategy.stratify == "entry" and not method.allows_ramps:
            raise refusal("strata_need_joint", method=method.name)
        if self._is_large and self.keeps_periods_apart:
            raise refusal(
                "bad_strategy.large_ramp", periods=_MAX_PERIODS_APART, values=_MAX_VALUES_APART
            )
        if method.needs_fixed_cohort and not sampler.is_fixed_cohort:
            raise refusal("bad_strategy.needs_cohort", method=method.name)
        if method.needs_period_means and sampler.is_observed_once:
            raise refusal("bad_strategy.needs_staying", method=method.name)
        if method.only_at_horizon and self.evaluator.settings.horizon > periods:
            raise refusal("bad_strategy.late_horizon", method=method.name)
        population = Population(
            is_fixed_cohort=sampler.is_fixed_cohort,
            is_panel=not sampler.is_observed_once,
            has_period_means=not (sampler.is_observed_once or sampler.sums_periods),
        )
        method.require(population, self.evaluator.settings)

    def evaluate(self, statistics: Statistics) -> Endings:
        compared = replace(statistics, is_stratified=self.is_stratified)
        if statistics.strata and self.strategy.stratify != "entry":
            changes = [int(each.moment) - 1 for each in self.sampler.world.split_from]
            may_join = ~np.isin(np.arange(statistics.count), changes)
            compared = replace(compared, strata=replace(statistics.strata, may_join=may_join))
        return self._endings(self.evaluator.evaluate(compared, 0))

    def evaluate_by_z_tests(self, statistics: Statistics) -> Endings:
        return self._endings(self.evaluator.evaluate_by_z_tests(statistics, 0))

    def _endings(self, evaluated: MetricResult) -> Endings:
        endings = endings_of(evaluated)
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
        time = self.method.sure_by(sampler.gap, users, self.evaluator.settings)
        if time is None:
            return None
        return Cost(float(time), float(time * sampler.gap * users[sampler.means.argmin()]))

    def asymptote(self) -> Cost | None:
        """A fixed split has no asymptotic form."""
        return None
