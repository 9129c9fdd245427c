"""Which of a user's rows count, at which look, and what they come to in each period."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from abcore.config.metric import Metric, Quantity, Timing
from abcore.config.notation import NO_LIMITS, Duration, Length, Limits
from abcore.config.plan import AnyPlan
from abcore.config.tables import EVENTS
from abcore.core.arrays import Bools, Floats, Ints, distinct
from abcore.core.timeline import DAY, FROM_THE_START, NEVER, Timeline
from abcore.core.work import Memo
from abcore.metrics.events import EventLog, Events
from abcore.stats.moments import VALUE, StepFunctions, Steps

# Which of a user's rows count, and at which look: the trigger, the delay and the window.


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A shard's users and rows among the looks, which stand here as indices from 0."""

    entry: Ints
    """This is each user's first look. It is past the last for a user who takes no part."""
    complete: Ints
    """This is the look in which each user's window ends."""
    look: Ints
    """This is the look in which each row falls."""
    counts: Bools
    """This tells for each row whether it counts toward the metric."""
    start: Ints
    """This is the instant from which each user's rows count."""
    memo: Memo = field(default_factory=Memo, init=False)
    """Metrics that have values on the same rows share their items here."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    timeline: Timeline
    triggers: tuple[Quantity, ...] = ()
    """A user enters at the first row of each in turn."""
    excluded: Quantity | None = None
    """The users who have this trait never enter."""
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
            excluded=exclusion_of(metric),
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

        It is NEVER for a user who was not triggered, or is left out.
        """
        entry = events.entry
        if self.excluded:
            entry = np.where(events.traits[self.excluded] > 0, NEVER, entry)
        for trigger, by_date in zip(self.triggers, self.by_date, strict=False):
            is_trigger = ~np.isnan(events.values[trigger])
            since = self.timeline.clock.midnight_before(entry) if by_date else entry
            entry = np.maximum(first_after(events, np.flatnonzero(is_trigger), since), entry)
        return entry

    def placed(self, events: Events) -> Placed:
        entered_at, timeline = self.entered_at(events), self.timeline
        entry = np.clip(timeline.index_at(entered_at), 0, timeline.count)
        complete, look = entry, timeline.index_at(events.time)
        counts, start = np.ones(len(look), bool), entered_at
        if self.triggers or self.excluded or self.delay or self.window:
            start, end = self._window(entered_at)
            counts = (events.time >= start[events.user]) & (events.time < end[events.user])
            complete = np.minimum(timeline.index_at(end - 1), timeline.count)
            if isinstance(self.window, Duration) and timeline.data_end and timeline.ends_early:
                complete[timeline.clock.ticks(end - 1) > timeline.data_end] = timeline.count
        if self.cohort:  # Its users are timed by their own age, so they all start at look 0.
            look, complete = look - entry[events.user], complete - entry
            entry = np.where(entry < self.cohort, 0, self.looks)
            counts &= (look < self.looks) & (entry[events.user] == 0)
        return Placed(entry=entry, complete=complete, look=look, counts=counts, start=start)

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
    return Quantity(
        rows=(metric.trigger,), table=metric.trigger_table or metric.table, is_trigger=True
    )


def exclusion_of(metric: Metric) -> Quantity | None:
    """Give the trait of the users whom a further metric leaves out. The primary one's are gone."""
    if metric.is_primary or not metric.exclude_users:
        return None
    return Quantity(rows=metric.exclude_users, timing=Timing.EVER)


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


# A shard's rows, gathered by user and period.


@dataclass(frozen=True, kw_only=True)
class Periods:
    """An item for each user and period with something recorded, and for each user's entry.

    The items are sorted by user and look.
    """

    entry: Ints
    """This is each user's first look, from 0. It is past the last for a user who takes no part."""
    complete: Ints
    """This is the look in which each user's window ends."""
    items: Steps
    item_of_row: Ints
    inputs: Mapping[str, Floats]
    """Each of the kind's inputs has a number for every row, or NaN where none was recorded."""
    cap: Limits
    _totals: dict[str, Floats] = field(default_factory=dict, init=False)

    @property
    def user(self) -> Ints:
        return self.items.user

    @property
    def look(self) -> Ints:
        return self.items.look

    @property
    def age(self) -> Ints:
        return self.items.memo.get("age", (), lambda: self.look - self.entry[self.user])

    def slots(self, offset: Ints) -> Ints:
        """Give each item's look, plus an offset for its user."""
        return self.items.memo.get(
            "slots", offset.tobytes(), lambda: offset[self.user] + self.look, keep=2
        )

    def sum_of(self, by_row: Floats | Bools | None) -> Floats:
        """For each item, the sum of a number over its rows; or with None, their count."""
        return np.bincount(self.item_of_row, by_row, len(self.user)).astype(float, copy=False)

    def largest(self, name: str) -> Floats:
        """For each item, the largest of one of the kind's inputs; NaN if it has no row."""
        found = np.full(len(self.user), np.nan)
        np.fmax.at(found, self.item_of_row, self.inputs[name])
        return found

    def total(self, name: str) -> Floats:
        """The sum of one of the kind's inputs."""
        if name not in self._totals:
            self._totals[name] = self.sum_of(self._filled(name))
        return self._totals[name]

    def _filled(self, name: str) -> Floats:
        """A row is kept only if it has some input, so a sole input has no gaps."""
        values = self.inputs[name]
        return values if len(self.inputs) == 1 else np.nan_to_num(values)

    @cached_property
    def recorded(self) -> Floats:
        """This counts each item's rows that have a VALUE."""
        if len(self.inputs) == 1:
            return self.items.memo.get("rows", (), lambda: self.sum_of(None))
        return self.sum_of(~np.isnan(self.inputs[VALUE]))

    @cached_property
    def any_nonzero(self) -> Bools:
        """Whether any of the item's rows has a VALUE other than 0."""
        return self.sum_of(self._filled(VALUE) != 0) > 0

    def capped(self, amounts: Floats, times: Floats | float = 1) -> Floats:
        """Hold each item's amount within the metric's cap, or within so many `times` that cap."""
        if self.cap.low is not None:
            amounts = np.maximum(amounts, self.cap.low * times)
        if self.cap.high is not None:
            amounts = np.minimum(amounts, self.cap.high * times)
        return amounts

    def running_totals(self, by_item: Mapping[str, Floats]) -> StepFunctions:
        """Each user's sums so far, at each of the user's items."""
        return StepFunctions(self.items, by_item).accumulated()


def periods_of(
    events: Events,
    inputs: Mapping[str, Floats],
    placed: Placed,
    looks: int,
    cap: Limits = NO_LIMITS,
) -> Periods:
    is_blank = reduce(np.logical_and, map(np.isnan, inputs.values()))
    counts = placed.counts & ~is_blank
    rows = slice(None) if counts.all() else np.flatnonzero(counts)
    items, item_of_row = placed.memo.get(
        "items", counts.tobytes(), lambda: _items(events.user[rows], rows, placed, looks), keep=2
    )
    return Periods(
        entry=placed.entry,
        complete=placed.complete,
        items=items,
        item_of_row=item_of_row,
        inputs={name: values[rows] for name, values in inputs.items()},
        cap=cap,
    )


def _items(user: Ints, rows: Ints | slice, placed: Placed, looks: int) -> tuple[Steps, Ints]:
    """Give the items of some rows and of the users' entries, with the item of each row."""
    members, bits = np.flatnonzero(placed.entry < looks), looks.bit_length()
    row_keys = user.astype(np.int64) << bits | placed.look[rows]
    entry_keys = members << bits | placed.entry[members]
    both = np.concatenate([row_keys, entry_keys])
    # Rows and entries are each in order already, and a stable sort only has to merge the two.
    keys, item = distinct(both, np.argsort(both, kind="stable"))
    return Steps(keys >> bits, keys & ((1 << bits) - 1)), item[: len(row_keys)]


def when_complete(steps: StepFunctions, periods: Periods, looks: int) -> StepFunctions:
    """Each user's last values alone, at the look in which the window ends."""
    steps = steps.with_looks(periods.complete[steps.at.user])
    return steps.only(steps.at.is_last & (steps.at.look < looks))
