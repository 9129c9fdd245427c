"""What the planner takes from a past log: its averages, its replays, and ways to save days."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.aggregating import aggregate
from abcore.analysis.pipeline import Pipeline
from abcore.config.metric import PRE_EXPERIMENT
from abcore.config.plan import Plan, ResolvedPlan
from abcore.config.requests import MAX_DAYS
from abcore.config.values import NO_COLUMN
from abcore.core.arrays import Floats
from abcore.core.messages import InputError, refusal
from abcore.core.work import Progress
from abcore.ingest.attributes import attributes_in
from abcore.ingest.read import read
from abcore.ingest.reading import Reading
from abcore.metrics.correlation import correlation_of
from abcore.metrics.events import EventLog
from abcore.metrics.registry import kind_of
from abcore.stats import estimators
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Population
from abcore.stats.paper_methods import estimated_variances, fading_activity
from abcore.stats.replay import Replay, Traffic, blinded

_MOST_ATTRIBUTES = 6
_CAP = "99%"


@dataclass(frozen=True)
class Replayed:
    """A metric's replay within entry periods, and its replay with all users compared at once."""

    stratified: Replay
    plain: Replay

    def under(self, method: Method) -> Replay:
        return self.stratified if method.allows_ramps else self.plain

    def narrowed_as(self, adjusted: "Replayed", bare: "Replayed") -> "Replayed":
        return Replayed(
            self.stratified.narrowed_as(adjusted.stratified, bare.stratified),
            self.plain.narrowed_as(adjusted.plain, bare.plain),
        )


class Way(Enum):
    """The ways to need fewer days. The last two change what is measured."""

    HISTORY = auto()
    ATTRIBUTE = auto()
    CAP = auto()
    RATE = auto()


@dataclass(frozen=True, kw_only=True)
class Shortcut:
    way: Way
    subject: str = ""
    """This is the attribute's column, or the cap."""
    changes: Mapping[str, Any]
    """These settings take it into the plan."""
    replayed: Replayed

    @property
    def changes_the_metric(self) -> bool:
        return self.way in (Way.CAP, Way.RATE)


@dataclass(frozen=True, kw_only=True, eq=False)
class PastLog:
    """Its replays are blind to the arms, so choosing by them cannot favour one."""

    plan: ResolvedPlan
    averages: dict[str, Any]
    """These are the figures that could be typed in its place, as a `PowerRequest` takes them."""
    is_dated: bool
    primary: Replayed
    guardrails: dict[str, Replayed]
    """These are the guardrails that can be replayed, by name."""
    correlation: Floats
    """This is the correlation of the primary metric's gain and those guardrails'."""
    shortcuts: tuple[Shortcut, ...]

    @property
    def mixes(self) -> list[tuple[float, ...]]:
        """Each guardrail has a row of the Cholesky factor. A metric may be there twice."""
        factor = np.linalg.cholesky(self.correlation + 1e-6 * np.eye(len(self.correlation)))
        return [tuple(row[: place + 1]) for place, row in enumerate(factor)][1:]

    @staticmethod
    def of(pipeline: Pipeline, plan: Plan, now: datetime, progress: Progress) -> "PastLog":
        sums = _Sums(pipeline.aggregates(plan, progress), now)
        metric = sums.plan.primary
        if kind_of(metric).is_ranked:
            raise refusal("plan_of_quantile")
        if not (primary := sums.replayed()):
            raise refusal("nothing_to_plan_from")
        guardrails = {
            str(each.name): replayed
            for place, each in enumerate(sums.plan.metrics)
            if each.is_guardrail and (replayed := sums.replayed(place))
        }
        trials = _Trials(pipeline, sums, progress)
        shortcuts = list(trials.shortcuts())
        halves = None if sums.has_history else trials.halves()
        if halves and metric.has_history:  # The next test will have one, though this log has none.
            primary = primary.narrowed_as(*halves)
            shortcuts = [replace(s, replayed=s.replayed.narrowed_as(*halves)) for s in shortcuts]
        elif halves:
            changes = {"covariate": [*metric.covariates, PRE_EXPERIMENT]}
            replayed = primary.narrowed_as(*halves)
            shortcuts.append(Shortcut(way=Way.HISTORY, changes=changes, replayed=replayed))
        return PastLog(
            plan=sums.plan,
            averages=sums.averages(),
            is_dated=sums.aggregates.timeline.is_dated,
            primary=primary,
            guardrails=guardrails,
            correlation=trials.correlation_with(guardrails),
            shortcuts=tuple(shortcuts),
        )


@dataclass(frozen=True)
class _Sums:
    """A log's sums, up to the last period that has ended."""

    aggregates: Aggregates
    now: datetime
    stated_for: str | None = None
    """A trial's traffic and baseline are stated for the population that the log itself has."""

    @property
    def plan(self) -> ResolvedPlan:
        return self.aggregates.plan

    @cached_property
    def looks(self) -> int:
        timeline = self.aggregates.timeline
        return timeline.ended(self.now) or timeline.count

    @property
    def has_history(self) -> bool:
        everyone = self.aggregates.statistics[0].moments.pooled(0)
        names = [name for name in everyone.names if name.startswith(estimators.HISTORY)]
        return any(estimators.varies(everyone, name)[-1] for name in names)

    @cached_property
    def population(self) -> str:
        """Outside the paper's per-period model, users count as observed once."""
        if self.stated_for:
            return self.stated_for
        statistics, kind = self.aggregates.statistics[0], kind_of(self.plan.primary)
        is_panel = Population.of(statistics, averages_periods=kind.averages_periods).is_panel
        is_daily = self.looks > 1 and self.aggregates.timeline.grain in ("day", "period")
        if not (is_panel and is_daily) or fading_activity(statistics):
            return "iid"
        return "static" if statistics.is_fixed_cohort else "growing"

    @property
    def cluster_size(self) -> float:
        moments = self.aggregates.statistics[0].moments[:, self.looks - 1]
        return float(estimators.members(moments).sum() / max(moments.users.sum(), 1)) or 1

    @cached_property
    def traffic(self) -> Traffic:
        """A file without time says nothing of it."""
        aggregates, timeline = self.aggregates, self.aggregates.timeline
        entered = aggregates.statistics[0].entered.sum(0)[: self.looks] * self.cluster_size
        if timeline.is_single_look or timeline.counts_uploads:
            return Traffic(entered=entered, days=None, stated_as=entered[-1])
        days = np.array([aggregates.days_to(look + 1) for look in range(self.looks)])
        stated_as = entered[-1] / (1 if self.population == "static" else days[-1])
        returning = aggregates.statistics[0].returning
        has_returns = returning is not None and bool(returning.any())
        return Traffic(entered=entered, days=days, stated_as=stated_as, has_returns=has_returns)

    def _blind(self, place: int) -> Contrast:
        kind = kind_of(self.plan.metrics[place])
        return kind.contrast(blinded(self.aggregates.statistics[place]), 0, 1)

    def _period_scale(self, blind: Contrast) -> float:
        """In the paper's model, the baseline and an absolute effect are those of one day."""
        return 1 if self.population == "iid" else float(blind.period_scale[self.looks - 1])

    def replayed(self, place: int = 0) -> Replayed | None:
        """Replay a metric. It is None for a percentile, or where there is no spread to go by."""
        metric = self.plan.metrics[place]
        kind = kind_of(metric)
        if kind.is_ranked or not (blind := self._blind(place)).variance[self.looks - 1] > 0:
            return None
        stratified, plain = (
            Replay.of(
                contrast,
                self.traffic,
                period_scale=self._period_scale(blind) if metric.is_primary else 1,
                is_rate=kind.is_rate,
                accrues=kind.accrues,
                sign=metric.sign,
            )
            for contrast in (blind, blind.observed)
        )
        return Replayed(stratified, plain)

    def averages(self) -> dict[str, Any]:
        aggregates, blind = self.aggregates, self._blind(0)
        baseline = blind.observed_mean[0, self.looks - 1] / self._period_scale(blind)
        figures = {"baseline": baseline, **self._sigmas(blind)}
        if self.traffic.days is not None:
            figures["users"] = self.traffic.stated_as
        found: dict[str, Any] = {"population": self.population}
        found |= {name: float(f"{value:.4g}") for name, value in figures.items()}
        if self.traffic.days is not None and self.plan.primary.complete_windows:
            wait = aggregates.looks_to_wait * 7 / aggregates.timeline.looks_in_a_week
            found["wait"] = min(math.ceil(wait), MAX_DAYS - 1)
        return found | {"arms": max(len(aggregates.arms), 2)}

    def _sigmas(self, blind: Contrast) -> dict[str, float]:
        """Users who are randomised together say as little as fewer with a wider spread would."""
        statistics = self.aggregates.statistics[0]
        kind, design, at = kind_of(self.plan.primary), self.plan.design, self.looks - 1
        if self.population != "iid":
            largest = int(statistics.entered[:, at].argmax())
            one_arm = kind.contrast(statistics, largest, largest, adjust=False).observed
            between, within = (each[0, at] ** 0.5 for each in estimated_variances(one_arm))
            return {"sigma_user": between, "sigma_noise": within}
        if kind.is_rate and not (statistics.has_covariate or design.cluster_column):
            return {}
        return {"sigma_noise": (blind.observed.user_variance[0, at] * self.cluster_size) ** 0.5}


_Trial = tuple[Way, str, dict[str, Any]]


@dataclass(frozen=True)
class _Trials:
    """What takes the log's rows, if it has any: chiefly, other ways to measure the primary metric.

    A trial that the data refuse is one that cannot be advised, and no error.
    """

    pipeline: Pipeline
    sums: _Sums
    progress: Progress

    @property
    def _alone(self) -> ResolvedPlan:
        plan = self.sums.plan
        return replace(plan, metrics=(plan.primary,)).with_design(breakdowns=())

    def correlation_with(self, guardrails: Collection[str]) -> Floats:
        """Without rows the metrics count as independent, which mostly errs toward more days."""
        plan, statistics = self.sums.plan, self.sums.aggregates.statistics
        places = [0, *(at for at, each in enumerate(plan.further, 1) if each.name in guardrails)]
        if not guardrails:
            return np.eye(1)
        with suppress(InputError):
            log = self.pipeline.reading(plan.restated(), self.progress).data
            if isinstance(log, EventLog):
                sides = [blinded(statistics[place]).moments for place in places]
                return correlation_of(log, plan, [plan.metrics[place] for place in places], sides)
        return np.eye(len(places))

    def shortcuts(self) -> Iterator[Shortcut]:
        metric = self.sums.plan.primary
        kind, own = kind_of(metric), list(metric.covariates)
        trials: list[_Trial] = []
        if "cap" in kind.settings and not metric.cap:
            trials.append((Way.CAP, _CAP, {"cap": _CAP}))
        if kind.adds_up and not kind.is_rate and metric.value:
            trials.append((Way.RATE, "", {"metric": "conversion", "cap": None}))
        with suppress(InputError):
            reading = self.pipeline.reading(self.sums.plan.restated(), self.progress)
            yield from self._tried(reading, trials)
            if attributes := attributes_in(reading)[:_MOST_ATTRIBUTES]:
                trials = [(Way.ATTRIBUTE, each, {"covariate": [*own, each]}) for each in attributes]
                with self._read(covariate=[*own, *attributes]) as with_all:
                    yield from self._tried(with_all, trials)

    def _tried(self, reading: Reading, trials: Sequence[_Trial]) -> Iterator[Shortcut]:
        for done, (way, subject, changes) in enumerate(trials):
            self.progress(done / len(trials), "Looking for ways to need fewer days")
            with suppress(InputError):
                plan = ResolvedPlan.parse(self._alone.changed(**changes).to_dict())
                if replayed := self._replayed(reading, plan):
                    yield Shortcut(way=way, subject=subject, changes=changes, replayed=replayed)

    def halves(self) -> tuple[Replayed, Replayed] | None:
        """Replay the log's second half with its first half as history, and then without."""
        sums, own = self.sums, self.sums.plan.primary.covariates
        if sums.traffic.covered < 4 or sums.plan.data.summary:
            return None
        others = tuple(each for each in own if each != PRE_EXPERIMENT)
        changes: dict[str, Any] = {"covariate": [*others, PRE_EXPERIMENT]}
        changes["start"] = sums.aggregates.timeline.label(sums.looks // 2 + 1)
        changes |= {"arm": NO_COLUMN, "control": None, "split": None, "split_from": None}
        with suppress(InputError), self._read(**changes) as reading:
            adjusted = self._replayed(reading, reading.plan)
            bare = self._replayed(reading, reading.plan.with_primary(covariates=others))
            return (adjusted, bare) if adjusted and bare else None
        return None

    @contextmanager
    def _read(self, **changes: Any) -> Iterator[Reading]:
        """Read the rows under a changed plan, and leave the pipeline's own reading where it is."""
        plan = self._alone.changed(**changes)
        reading = read(self.pipeline.tables(plan), plan, self.progress, needs_arms=False)
        try:
            yield reading
        finally:
            if isinstance(reading.data, EventLog):
                reading.data.shards.release()

    def _replayed(self, reading: Reading, plan: ResolvedPlan) -> Replayed | None:
        aggregates = aggregate(replace(reading, plan=plan))
        return _Sums(aggregates, self.sums.now, self.sums.population).replayed()
