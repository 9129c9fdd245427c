"""One metric of a real log, summed again under any split of its users."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from abcore.analysis.scoring import Scored, Scorer
from abcore.base.arrays import Floats, Ints
from abcore.messages import refusal
from abcore.metrics.additive import AdditiveKind
from abcore.metrics.summing import Summing
from abcore.plans.metric import Metric
from abcore.plans.plan import Plan
from abcore.sums.kernel import sum_steps
from abcore.sums.looks import Looks
from abcore.sums.moments import VALUE
from abcore.sums.shard import Sums
from abcore.sums.steps import Steps
from abcore.users.events import EventLog, Events


class Replayed:
    """A user's values do not depend on the split, so they are worked out once."""

    def __init__(
        self, log: EventLog, events: Events, metric: Metric, plan: Plan, arms: int
    ) -> None:
        self.scorer = Scorer.of(metric, plan.decision, log.timeline, arms)
        kind = self.scorer.kind
        if not isinstance(kind, AdditiveKind):
            raise refusal("check_of_kind", kind=kind.name)
        self.summing = Summing.prepare(kind, metric, log, cohort=plan.design.cohort, groups=arms)
        self._arms = arms
        self._periods = self.summing.periods(events)
        self._steps = self.summing.steps(events, self._periods)

    def looks(self, arm: Ints, steps: Steps | None = None) -> Looks:
        """`arm` is by user."""
        arguments = (self._periods, steps or self._steps, arm, self._arms)
        if self.scorer.method.statement:
            return self.summing.finish(self.summing.detailed_sums(*arguments))
        running = self.summing.running(*arguments)  # The other methods read nothing else.
        users = running.users.sum(1)
        return self.summing.finish(Sums(running=running, entered=users, returning=users))

    def lifted(self, arm: Ints, plain: Looks, lift: float, chance: Floats) -> Looks:
        """Arm 1 made better by `lift`. `chance` is a uniform draw for each user."""
        if self.scorer.kind.is_rate:
            return self.looks(arm, self._with_fewer_conversions(arm, lift, chance))
        direction = self.scorer.metric.sign * np.sign(plain.moments.mean_of(VALUE)[:, -1].sum())
        factor = np.ones(plain.entered.shape)
        factor[1] += lift * direction
        within = None if plain.within is None else plain.within * factor**2
        return replace(plain, moments=plain.moments.scaled(VALUE, factor), within=within)

    def _with_fewer_conversions(self, arm: Ints, lift: float, chance: Floats) -> Steps:
        """A conversion cannot be scaled, so the arms that must end lower lose some."""
        if self.scorer.metric.lower_is_better:
            loses = (arm == 1) & (chance < lift)
        else:
            loses = (arm != 1) & (chance < lift / (1 + lift))
        steps = self._steps
        return steps.with_values({VALUE: np.where(loses[steps.user], 0, steps.values[VALUE])})

    def score(self, runs: Sequence[Looks]) -> Scored:
        self.scorer.check(runs[0])
        return self.scorer.score(Looks.of_runs(runs), 0)


class RowsAsUsers:
    """The primary metric with each row counted as a user, as a careless analysis would."""

    def __init__(self, events: Events, primary: Replayed, arms: int) -> None:
        scope, metric, kind = primary.summing.scope, primary.scorer.metric, primary.scorer.kind
        value = events.values[kind.inputs(metric)[VALUE]]
        look = np.maximum(scope.timeline.tail(scope.looks).index_of(events.time), 0)
        blank_is_zero = kind.is_rate or not metric.value
        kept = ~np.isnan(value) | blank_is_zero
        value = np.nan_to_num(value[kept])
        if kind.is_rate:
            value = (value != 0).astype(float)
        self._steps = Steps(user=np.arange(len(value)), look=look[kept], values={VALUE: value})
        self._owner = events.user[kept]
        self._shape = (arms, scope.looks)

    def looks(self, arm: Ints) -> Looks:
        moments = sum_steps(self._steps, arm[self._owner], *self._shape)
        return Looks(moments=moments, entered=moments.users)
