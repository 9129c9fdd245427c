"""The kinds in which a user's value is 0 or 1: conversion, retention and funnels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import ClassVar

import numpy as np

from abcore.config.metric import Metric, Quantity
from abcore.config.values import NO_COLUMN
from abcore.core.arrays import Floats, Ints
from abcore.core.formatting import singular
from abcore.core.messages import Note, Sentence, note, refusal
from abcore.core.timeline import FROM_THE_START
from abcore.metrics.additive import COUNTING, AdditiveKind, ones_at
from abcore.metrics.events import EventLog, Events
from abcore.metrics.scope import Periods, Placed, first_after, periods_of
from abcore.metrics.summing import Summing
from abcore.stats.moments import VALUE, StepFunctions
from abcore.stats.products import Sums
from abcore.stats.sufficient import Statistics

_NOTHING_TO_CAP = Sentence(
    "nothing_to_cap",
    "A conversion is 0 or 1, so there is nothing to cap. Leave out {@cap}, or use {@metric:total}.",
)
NOT_BINARY = Sentence(
    "not_binary",
    "The values are not all 0 or 1. Any non-zero one is a conversion; to compare amounts use "
    "{@metric:total}.",
)


class Conversion(AdditiveKind):
    title = "Conversion"
    family = "A rate"
    settings: ClassVar[tuple[str, ...]] = COUNTING
    is_rate = True
    accrues = True
    adds_up = True

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return is_binary and bool(metric.value or metric.chosen_rows)

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return is_binary

    def settled(self, metric: Metric) -> Metric:
        if metric.cap:
            raise refusal(_NOTHING_TO_CAP)
        return super().settled(metric)

    def notes(self, metric: Metric, *, is_binary: bool) -> list[Note]:
        if is_binary or not metric.value:
            return []
        return [note(NOT_BINARY, level="info")]

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"conversion {what}" if what.startswith("(") else f"conversion ({what})"

    def description(self, metric: Metric, what: str, period: str) -> str:
        counted = (
            f"a row in which {what} is not 0" if metric.value else f"at least one {singular(what)}"
        )
        return f"the share of users with {counted}"

    def level(self, periods: Periods) -> Floats:
        return periods.any_nonzero.astype(float)

    def user_values(self, periods: Periods) -> StepFunctions:
        conversions = super().user_values(periods)
        return conversions.with_values({VALUE: np.minimum(conversions.values[VALUE], 1)})

    def past_values(self, totals: Mapping[str, Floats], rows: Floats) -> Mapping[str, Floats]:
        return {VALUE: (totals[VALUE] != 0).astype(float)}


_ROUNDING = 1e-12
"""Ten orders of 0.1 reach 1, although their sum falls a little short."""


@dataclass(frozen=True)
class AtLeast(Conversion):
    """The share of users whose value under another kind has reached a threshold."""

    counting: AdditiveKind
    threshold: float
    has_ages = False
    may_fade = False

    def outcome(self, metric: Metric) -> Quantity:
        return self.counting.outcome(metric)

    def settled(self, metric: Metric) -> Metric:
        return super().settled(self.counting.settled(metric))

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return False

    def notes(self, metric: Metric, *, is_binary: bool) -> list[Note]:
        return []

    def label(self, metric: Metric, what: str, period: str) -> str:
        thing = self.counting.thing(metric, what, period)
        return f"the share of users with at least {self.threshold:,.12g} {thing}"

    def description(self, metric: Metric, what: str, period: str) -> str:
        return self.label(metric, what, period)

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        return self.counting.rows(events, metric, placed)

    def user_values(self, periods: Periods) -> StepFunctions:
        totals = self.counting.user_values(periods)
        has_reached = totals.values[VALUE] >= self.threshold * (1 - _ROUNDING)
        return totals.with_values({VALUE: has_reached.astype(float)})

    def past_values(self, totals: Mapping[str, Floats], rows: Floats) -> Mapping[str, Floats]:
        return {VALUE: np.clip(totals[VALUE], 0, self.threshold)}


_NEEDS_A_STRETCH = Sentence(
    "retention_needs_window",
    "Retention needs {@}. For week 2, use {@delay:7} and {@window:7}.",
)


class Retention(Conversion):
    title = "Retention"
    family = "Retention"
    settings = ("value", "event", "delay", "window", "complete_windows", "covariate", "trigger")
    starts_with = (("value", [NO_COLUMN]), ("delay", "7d"), ("window", "7d"))
    accrues = False

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return False

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return False

    def settled(self, metric: Metric) -> Metric:
        for option in ("delay", "window"):
            if not getattr(metric, option):
                raise refusal(_NEEDS_A_STRETCH, option=option)
        return replace(super().settled(metric), complete_windows=True)

    def label(self, metric: Metric, what: str, period: str) -> str:
        return f"retention ({what})" if metric.value or metric.chosen_rows else "retention"

    def description(self, metric: Metric, what: str, period: str) -> str:
        how = f" with {what}" if metric.value or metric.event else ""
        return f"the share of users who come back{how}"


_NEEDS_STEPS = Sentence(
    "funnel_needs_steps", "A funnel needs its steps, in order. Give them with {@funnel}."
)
_COUNTS_STEPS = Sentence(
    "funnel_counts_steps",
    "A funnel counts the users who reach its last step, so it has no {@}. Leave that out.",
)


class Funnel(Conversion):
    title = "Funnel"
    family = "A funnel"
    settings = ("funnel", "window", "complete_windows", "delay", "covariate", "trigger")
    starts_with = (("value", [NO_COLUMN]),)
    has_ages = False

    def outcome(self, metric: Metric) -> Quantity:
        return Quantity(rows=metric.chosen_rows, steps=metric.funnel, table=metric.table)

    def is_usual(self, metric: Metric, *, is_binary: bool) -> bool:
        return bool(metric.funnel)

    def takes_summaries(self, *, is_binary: bool) -> bool:
        return False

    def settled(self, metric: Metric) -> Metric:
        if not metric.funnel:
            raise refusal(_NEEDS_STEPS)
        if metric.value or metric.event:
            raise refusal(_COUNTS_STEPS, option="value" if metric.value else "event")
        return super().settled(metric)

    def notes(self, metric: Metric, *, is_binary: bool) -> list[Note]:
        return []

    def label(self, metric: Metric, what: str, period: str) -> str:
        assert metric.funnel
        return f"the funnel from {metric.funnel.labels[0]} to {metric.funnel.labels[-1]}"

    def description(self, metric: Metric, what: str, period: str) -> str:
        assert metric.funnel
        return f"the share of users who pass {', then '.join(metric.funnel.labels)}"

    def rows(self, events: Events, metric: Metric, placed: Placed) -> dict[str, Floats]:
        *_, last = self._reaching(events, metric, placed)
        return ones_at(last, events)

    def _reaching(self, events: Events, metric: Metric, placed: Placed) -> Iterator[Ints]:
        """Yield the rows at which users reach each step: the earliest from the step before on."""
        assert metric.funnel
        step = events.values[self.outcome(metric)]
        reached = np.full(len(events.entry), FROM_THE_START)
        for number in range(1, len(metric.funnel.labels) + 1):
            rows = np.flatnonzero((step == number) & placed.counts)
            reached = first_after(events, rows, reached)
            yield rows[(events.time[rows] == reached[events.user[rows]])]

    def earlier_steps(self, log: EventLog, summing: Summing) -> tuple[Statistics, ...]:
        by_shard = log.shards.map(partial(self._sum_earlier_steps, summing, len(log.arms)))
        totals = reduce(lambda left, right: list(map(add, left, right)), by_shard)
        return tuple(map(summing.finish, totals))

    def _sum_earlier_steps(self, summing: Summing, arms: int, events: Events) -> list[Sums]:
        placed, found = summing.scope.placed(events), []
        *earlier, _ = self._reaching(events, summing.metric, placed)
        for rows in earlier:
            periods = periods_of(events, ones_at(rows, events), placed, summing.scope.looks)
            units = summing.units(summing.users(events, periods), events.cluster)
            found.append(summing.sums(periods, units, events.arm, arms))
        return found
