"""One metric of a real log, summed again under any split of its users."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abcore.analysis.scoring import Scored, Scorer
from abcore.base.arrays import Floats, Ints
from abcore.messages import refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.preparing import prepare
from abcore.metrics.scope import Scope
from abcore.metrics.units import Units
from abcore.plans.metric import Metric
from abcore.plans.plan import ResolvedPlan
from abcore.simulation.redrawing import Redrawing
from abcore.sums.looks import Looks
from abcore.sums.moments import VALUE, Moments
from abcore.sums.regrouping import Regrouping
from abcore.sums.shard import Sums
from abcore.sums.steps import Steps
from abcore.users.events import EventLog, Events

_STRATUM_CELLS = 30_000
"""Fewer than an analysis keeps, since they are summed again for every split."""


class Replayed:
    """A user's values do not depend on the split, so they are worked out once."""

    def __init__(
        self, log: EventLog, events: Events, metric: Metric, plan: ResolvedPlan, design: Redrawing
    ) -> None:
        self._arms = len(design.overall)
        self.scorer = Scorer.of(metric, plan, log.timeline, self._arms)
        kind = self.scorer.kind
        if not isinstance(kind, AdditiveKind):
            raise refusal("check_of_kind", kind=kind.name)
        self.summing = prepare(
            kind,
            metric,
            replace(log, strata=design.strata),
            Scope.of(metric, plan, log),
            groups=self._arms,
            stratum_cells=_STRATUM_CELLS,
        )
        self._cluster = events.cluster
        self._periods = self.summing.periods(events)
        self._users = self.summing.users(events, self._periods)
        self._units = self.summing.units(self._users, events.cluster)
        self._regrouping = Regrouping(
            steps=self._units.steps,
            owner=np.arange(len(events.arm))[self._units.user],
            cohort=self._units.cohort,
            owners=len(events.arm),
            shape=(self._arms, len(self.summing.cohorts), self.summing.scope.looks),
        )
        self._typical: Looks | None = None

    def take_as_typical(self, splits: Sequence[Ints]) -> None:
        """All the runs then share the covariance of the looks under these few."""
        runs = []
        for arm in splits:
            sums = self.summing.with_products(self._sums(arm, self._units), self._units, arm)
            runs.append(self.summing.finish(sums))
        self._typical = Looks.of_runs(runs)

    def looks(self, splits: Ints) -> list[Looks]:
        """`splits` has a row of arms, by user, for each."""
        if self.scorer.method.statement:
            sums = [self._sums(arm, self._units) for arm in splits]
        else:
            sums = [_bare_sums(each) for each in self._regrouping.moments(splits)]
        return [self.summing.finish(each) for each in sums]

    def _sums(self, arm: Ints, units: Units) -> Sums:
        if self.scorer.method.statement:
            return self.summing.detailed_sums(self._periods, units, arm, self._arms)
        return _bare_sums(self.summing.running(units, arm, self._arms))

    def lifted(self, arm: Ints, plain: Looks, lift: float, chance: Floats) -> Looks:
        """Arm 1 made better by `lift`. `chance` is a uniform draw for each user."""
        if self.scorer.kind.is_rate:
            users = replace(self._users, steps=self._with_fewer_conversions(arm, lift, chance))
            return self.summing.finish(self._sums(arm, self.summing.units(users, self._cluster)))
        direction = self.scorer.metric.sign * np.sign(plain.moments.mean_of(VALUE)[:, -1].sum())
        factor = np.ones(plain.entered.shape)
        factor[1] += lift * direction
        strata = plain.strata
        return replace(
            plain,
            moments=plain.moments.scaled(VALUE, factor),
            within=None if plain.within is None else plain.within * factor**2,
            strata=strata
            and replace(strata, moments=strata.moments.scaled(VALUE, factor[:, None])),
        )

    def _with_fewer_conversions(self, arm: Ints, lift: float, chance: Floats) -> Steps:
        """A conversion cannot be scaled, so the arms that must end lower lose some."""
        if self.scorer.metric.lower_is_better:
            loses = (arm == 1) & (chance < lift)
        else:
            loses = (arm != 1) & (chance < lift / (1 + lift))
        steps = self._users.steps
        return steps.with_values({VALUE: np.where(loses[steps.user], 0, steps.values[VALUE])})

    def score(self, runs: Sequence[Looks]) -> Scored:
        self.scorer.check(runs[0])
        looks = replace(Looks.of_runs(runs), is_stratified=True, typical=self._typical)
        return self.scorer.score(looks, 0)


def _bare_sums(running: Moments) -> Sums:
    """Make only the sums that every method needs, since only the paper's methods read anything
    else.
    """
    users = running.users.sum(1)
    return Sums(running=running, entered=users, returning=users)


class RowsAsUsers:
    """The primary metric with each row counted as a user, as a careless analysis would."""

    def __init__(self, events: Events, primary: Replayed, arms: int) -> None:
        scope, metric, kind = primary.summing.scope, primary.summing.metric, primary.summing.kind
        value = kind.rows(events, metric, scope.placed(events))[VALUE]
        look = np.maximum(scope.timeline.tail(scope.looks).index_at(events.time), 0)
        blank_is_zero = kind.is_rate or not metric.value
        kept = ~np.isnan(value) | blank_is_zero
        value = np.nan_to_num(value[kept])
        if kind.is_rate:
            value = (value != 0).astype(float)
        self._regrouping = Regrouping(
            steps=Steps(user=np.arange(len(value)), look=look[kept], values={VALUE: value}),
            owner=events.user[kept],
            cohort=np.zeros(len(value), int),
            owners=len(events.arm),
            shape=(arms, 1, scope.looks),
        )

    def looks(self, splits: Ints) -> list[Looks]:
        pooled = [each.pooled(1) for each in self._regrouping.moments(splits)]
        return [Looks(moments=each, entered=each.users) for each in pooled]
