"""Which of a user's rows count, and at which look: the trigger, the delay and the window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from abcore.base.arrays import Bools, Ints
from abcore.base.timeline import DAY, FROM_THE_START, NEVER, Timeline
from abcore.plans.lengths import Duration, Length
from abcore.plans.metric import Metric
from abcore.plans.plan import AnyPlan
from abcore.plans.quantity import Quantity
from abcore.plans.tables import EVENTS
from abcore.users.events import EventLog, Events


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A shard's users and rows among the looks, which are numbered from 0."""

    entry: Ints
    """This is each user's first look. It is past the last for a user who takes no part."""
    complete: Ints
    """This is the look in which each user's window ends."""
    look: Ints
    """This is the look in which each row falls."""
    counts: Bools
    """This tells for each row whether it counts toward the metric."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    timeline: Timeline
    triggers: tuple[Quantity, ...] = ()
    """A user enters at the first row of each in turn."""
    delay: Length | None = None
    window: Length | None = None
    cohort: int | None = None
    by_date: tuple[bool, ...] = (False,)
    """Whether rows lack a time of day: those of each trigger, and last those of the outcome."""
    counts_by_date: bool = False
    """Whether those rows, or users' entries, have no time of day. Days are then calendar days."""

    @staticmethod
    def of(metric: Metric, plan: AnyPlan, log: EventLog) -> "Scope":
        """The primary metric's trigger holds for every metric."""
        triggers = list(dict.fromkeys(filter(None, map(trigger_of, (plan.primary, metric)))))
        tables = [[each.table] for each in triggers] + [[metric.table, metric.denominator_table]]
        by_date = tuple(not log.date_only.isdisjoint(own) for own in _named(tables))
        enter_by_date = by_date[-2] if triggers else not (log.entries.starts % DAY).any()
        return Scope(
            timeline=log.timeline,
            triggers=tuple(triggers),
            delay=metric.delay,
            window=metric.window,
            cohort=plan.design.cohort,
            by_date=by_date,
            counts_by_date=by_date[-1] or enter_by_date,
        )

    @property
    def looks(self) -> int:
        return self.timeline.count - (self.cohort or 1) + 1

    @property
    def periods(self) -> int | None:
        """The window, where it is simply a user's first periods."""
        return self.window if isinstance(self.window, int) and not self.delay else None

    @property
    def counts_from_entry(self) -> bool:
        """Whether the rows that count are those of whole periods from entry on."""
        return not (self.delay or isinstance(self.window, Duration))

    def entered_at(self, events: Events) -> Ints:
        """Give the instant at which each user entered.

        It is NEVER for a user who was not triggered.
        """
        entry = events.entry
        for trigger, by_date in zip(self.triggers, self.by_date, strict=False):
            is_trigger = ~np.isnan(events.values[trigger])
            since = self.timeline.clock.midnight_before(entry) if by_date else entry
            entry = np.maximum(first_after(events, np.flatnonzero(is_trigger), since), entry)
        return entry

    def placed(self, events: Events) -> Placed:
        entered_at, timeline = self.entered_at(events), self.timeline
        entry = np.clip(timeline.index_at(entered_at), 0, timeline.count)
        complete, look = entry, timeline.index_at(events.time)
        counts = np.ones(len(look), bool)
        if self.triggers or self.delay or self.window:
            start, end = self._window(entered_at)
            counts = (events.time >= start[events.user]) & (events.time < end[events.user])
            complete = np.minimum(timeline.index_at(end - 1), timeline.count)
            if isinstance(self.window, Duration) and timeline.data_end and timeline.ends_early:
                complete[timeline.clock.ticks(end - 1) > timeline.data_end] = timeline.count
        if self.cohort:  # Its users are timed by their own age, so they all start at look 0.
            look, complete = look - entry[events.user], complete - entry
            entry = np.where(entry < self.cohort, 0, self.looks)
            counts &= (look < self.looks) & (entry[events.user] == 0)
        return Placed(entry=entry, complete=complete, look=look, counts=counts)

    def _window(self, entered_at: Ints) -> tuple[Ints, Ints]:
        """Give the instants from which, and before which, each user's rows count."""
        timeline = self.timeline
        start = np.where(entered_at == FROM_THE_START, timeline.start_instant(1), entered_at)
        start = np.minimum(start, timeline.start_instant(timeline.count + 1))
        if self.by_date[-1]:
            start = timeline.clock.midnight_before(start)
        if self.delay:
            start = self._after(start, self.delay)
        end = self._after(start, self.window) if self.window else np.full(len(start), NEVER)
        return start, end

    def _after(self, start: Ints, length: Length) -> Ints:
        clock = self.timeline.clock
        if isinstance(length, Duration) and self.counts_by_date:
            return clock.instants(clock.ticks(start) + length.ticks)
        if isinstance(length, Duration):
            return start + length.ticks
        return self.timeline.start_instant(self.timeline.index_at(start) + 1 + length)


def trigger_of(metric: Metric) -> Quantity | None:
    if not metric.trigger:
        return None
    return Quantity(rows=metric.trigger, table=metric.trigger_table or metric.table)


def first_after(events: Events, rows: Ints, since: Ints) -> Ints:
    """Give each user's earliest time among these rows that is no earlier than `since`, or NEVER."""
    user, time = events.user[rows], events.time[rows]
    is_in_time = time >= since[user]
    first = np.full(len(since), NEVER)
    np.minimum.at(first, user[is_in_time], time[is_in_time])
    return first


def _named(tables: Sequence[Sequence[str | None]]) -> list[list[str]]:
    """A metric that names no table is of a log's events."""
    return [[name for name in own if name] or [EVENTS] for own in tables]
