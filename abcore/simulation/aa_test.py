"""An A/A test on one's own data: split the log's users again at random, and replay the plan.

No split differs but by chance, so every winner is false. A lift is then injected into the same
splits to show power.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from abcore.analysis.aggregating import with_kinds
from abcore.analysis.direction import directed
from abcore.config.metric import BETTER
from abcore.config.plan import ResolvedPlan
from abcore.config.requests import AATestRequest
from abcore.core.arrays import Floats, Ints
from abcore.core.messages import refusal
from abcore.core.timeline import Timeline
from abcore.core.work import Progress, no_progress
from abcore.ingest.reading import Reading
from abcore.metrics.events import EventLog, Events
from abcore.metrics.registry import KINDS
from abcore.simulation.outcomes import UNDECIDED, Endings, endings_of
from abcore.simulation.resampling import Redrawing, Replayed, RowsAsUsers, drawn_arms, redrawing
from abcore.stats.sufficient import Statistics

MAX_ROWS = 300_000
"""A larger log is checked on a random sample of its users with about this many rows."""
_LOOKS_IN_A_BATCH = 700_000
_STRATUM_LOOKS_IN_A_BATCH = 500_000
_SPLITS_AT_ONCE = 16
_TYPICAL_SPLITS = 2
_BEYOND_CHANCE = 0.025


class Trials(NamedTuple):
    """The endings of the same splits under each test."""

    plan: Endings
    z_tests: Endings
    rows_as_users: Endings
    lifted: Endings
    """These runs have the lift in arm 1. A run that names another arm counts as undecided."""


@dataclass(frozen=True, kw_only=True)
class AATest:
    request: AATestRequest
    goal: str
    """This is the plan's own goal. The test is always of a better arm."""
    alpha: float
    horizon: int
    timeline: Timeline
    shares: Floats
    by_entry_period: bool
    """Whether each entry period was split in its own shares."""
    is_stratified: bool
    cluster: str | None
    users: int
    all_users: int
    trials: Trials

    @property
    def is_within_alpha(self) -> bool:
        """Whether there are no more false winners than an error of alpha would give by chance."""
        chance = scipy.special.bdtrc(self.trials.plan.winners - 1, self.request.runs, self.alpha)
        return bool(chance > _BEYOND_CHANCE)

    def by_look(self, endings: Endings) -> Floats:
        """The share of splits that had named a winner by each look."""
        return endings.decided_by(np.arange(1, self.timeline.count + 1))

    @property
    def planned_end(self) -> int:
        """The last look of the plan that the log reaches."""
        return min(self.horizon, self.timeline.count)

    def at_planned_end(self, endings: Endings) -> float:
        return float(self.by_look(endings)[self.planned_end - 1])

    @property
    def median_look(self) -> int | None:
        """The look by which half of all the lifted runs had decided."""
        is_half = self.by_look(self.trials.lifted) >= 0.5
        return int(is_half.argmax()) + 1 if is_half.any() else None


def run_aa_test(
    reading: Reading, request: AATestRequest, progress: Progress = no_progress
) -> AATest:
    log = reading.data
    if not isinstance(log, EventLog):
        raise refusal("check_of_summaries")
    # Every goal reads the same band, and only under this one is each winner of an A/A test false.
    plan = directed(with_kinds(reading.plan, log))
    if plan.primary.goal != BETTER:
        plan = plan.with_primary(goal=BETTER, margin=None)
    design = redrawing(log, plan)
    shares = design.overall
    rows = reading.account.used * max(len(plan.primary.value), 1)
    events, all_users = _sample(log, MAX_ROWS / rows, request.seed)
    if len(np.unique(events.unit)) < 2 * len(shares):
        raise refusal("too_few_to_split")

    splitter = _Splitter(log, events, plan, design, request)
    looks = splitter.primary.summing.scope.looks
    size = max(_LOOKS_IN_A_BATCH // (looks * len(shares)), 1)
    if strata := splitter.primary.summing.strata:
        size = max(min(size, _STRATUM_LOOKS_IN_A_BATCH // (looks * len(shares) * len(strata))), 1)
    runs = range(request.runs)
    batches = [splitter.trials(runs[first : first + size], progress) for first in runs[::size]]
    return AATest(
        request=request,
        goal=reading.plan.primary.goal,
        alpha=plan.inference.alpha,
        horizon=splitter.primary.evaluator.settings.horizon,
        timeline=log.timeline.tail(looks),
        shares=shares,
        by_entry_period=design.periods is not None,
        is_stratified=bool(design.strata),
        cluster=plan.design.cluster_column,
        users=len(events.arm),
        all_users=all_users,
        trials=Trials(*map(Endings.joined, zip(*batches, strict=True))),
    )


def _sample(log: EventLog, share: float, seed: int) -> tuple[Events, int]:
    """One shard with all of some users' or clusters' rows, and how many users there are in all."""

    def some_of(events: Events) -> tuple[Events, int]:
        rng = np.random.default_rng([seed, len(events.user)])
        is_drawn = rng.random(events.unit.max(initial=-1) + 1) < share
        return events.of_users(is_drawn[events.unit]), len(events.arm)

    parts, counts = zip(*log.shards.map(some_of), strict=True)
    return Events.joined(parts), sum(counts)


class _Splitter:
    def __init__(
        self,
        log: EventLog,
        events: Events,
        plan: ResolvedPlan,
        design: Redrawing,
        request: AATestRequest,
    ) -> None:
        self.primary = Replayed(log, events, plan.primary, plan, design)
        self._guardrails = [
            Replayed(log, events, metric, plan, design)
            for metric in plan.further
            if metric.is_guardrail
        ]
        self._rows = RowsAsUsers(events, self.primary, len(design.overall))
        self._unit, self._bounds = events.unit, design.bounds(events)
        self._request = request
        self._rng = np.random.default_rng(request.seed)
        apart = np.random.default_rng([request.seed, 1])
        typical = [drawn_arms(apart, self._unit, self._bounds) for _ in range(_TYPICAL_SPLITS)]
        for each in (self.primary, *self._guardrails):
            each.take_as_typical(typical)

    def trials(self, runs: range, progress: Progress) -> Trials:
        """Sum the splits a few at a time, and then evaluate them all at once."""
        plain, lifted, by_row = [], [], []
        of_guardrails: dict[Replayed, list[Statistics]] = {each: [] for each in self._guardrails}
        for run in runs[::_SPLITS_AT_ONCE]:
            progress(run / self._request.runs, f"Re-split {run:,} of {self._request.runs:,}")
            splits, chances = self._drawn(min(runs.stop - run, _SPLITS_AT_ONCE))
            for arm, own, chance in zip(splits, self.primary.looks(splits), chances, strict=True):
                plain.append(own)
                lifted.append(self.primary.lifted(arm, own, self._request.lift.size, chance))
            by_row += self._rows.looks(splits)
            for guardrail, statistics in of_guardrails.items():
                statistics += guardrail.looks(splits)

        safety = [guardrail.evaluate(statistics) for guardrail, statistics in of_guardrails.items()]
        evaluated = self.primary.evaluate(plain)
        found = endings_of(self.primary.evaluate(lifted), safety)
        evaluator = self.primary.evaluator
        careless = replace(evaluator, kind=KINDS["mean"])
        return Trials(
            plan=endings_of(evaluated, safety),
            z_tests=endings_of(evaluator.evaluate_by_z_tests(evaluated.statistics, 0)),
            rows_as_users=endings_of(careless.evaluate_by_z_tests(Statistics.of_runs(by_row), 0)),
            lifted=replace(found, winner=np.where(found.winner == 1, 1, UNDECIDED)),
        )

    def _drawn(self, count: int) -> tuple[Ints, list[Floats]]:
        """Give the users' arms for each split, with a uniform draw for each user."""
        splits: list[Ints] = []
        chances: list[Floats] = []
        for _ in range(count):
            splits.append(drawn_arms(self._rng, self._unit, self._bounds))
            chances.append(self._rng.random(len(self._unit)))
        return np.stack(splits), chances
