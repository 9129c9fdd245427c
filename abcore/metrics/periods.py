"""A shard's rows, gathered by user and period."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from abcore.base.arrays import Bools, Floats, Ints, previous
from abcore.base.timeline import Timeline
from abcore.plans.caps import Limits
from abcore.sums.moments import VALUE
from abcore.sums.steps import Steps
from abcore.users.events import Events


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which rows count, and at which look."""

    timeline: Timeline
    window: int | None = None
    cohort: int | None = None

    @property
    def looks(self) -> int:
        return self.timeline.count - (self.cohort or 1) + 1

    def entry_of(self, events: Events) -> Ints:
        """Each user's first period, from 0."""
        return np.maximum(self.timeline.index_of(events.entry), 0)


@dataclass(frozen=True, kw_only=True)
class Periods:
    """An item for each user and period with something recorded, and for each user's entry.

    The items are sorted by user and look.
    """

    entry: Ints
    """By user: the first look, from 0. It is past the last look for a user who takes no part."""
    user: Ints
    look: Ints
    item_of_row: Ints
    inputs: Mapping[str, Floats]
    """By row. NaN is a value that was not recorded."""
    cap: Limits
    _totals: dict[str, Floats] = field(default_factory=dict, init=False)

    @cached_property
    def age(self) -> Ints:
        return self.look - self.entry[self.user]

    def sum_of(self, by_row: Floats | Bools | None) -> Floats:
        """For each item, the sum of a number over its rows; or with None, their count."""
        return np.bincount(self.item_of_row, by_row, len(self.user)).astype(float, copy=False)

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
        """How many of the item's rows have a VALUE."""
        return self.sum_of(None if len(self.inputs) == 1 else ~np.isnan(self.inputs[VALUE]))

    @cached_property
    def any_nonzero(self) -> Bools:
        """Whether any of the item's rows has a VALUE other than 0."""
        return self.sum_of(self._filled(VALUE) != 0) > 0

    def capped(self, amounts: Floats, times: Floats | float = 1) -> Floats:
        if self.cap.low is not None:
            amounts = np.maximum(amounts, self.cap.low * times)
        if self.cap.high is not None:
            amounts = np.minimum(amounts, self.cap.high * times)
        return amounts

    def running_totals(self, by_item: Mapping[str, Floats]) -> Steps:
        """Each user's sums so far, at each of the user's items."""
        return Steps(user=self.user, look=self.look, values=by_item).accumulated()


def periods_of(events: Events, inputs: Mapping[str, Floats], scope: Scope, cap: Limits) -> Periods:
    entry, look, counts = _placed(events, scope)
    counts &= np.any([~np.isnan(values) for values in inputs.values()], axis=0)
    rows = slice(None) if counts.all() else np.flatnonzero(counts)
    members = np.flatnonzero(entry < scope.looks)

    bits = scope.looks.bit_length()
    row_keys = events.user[rows].astype(np.int64) << bits | look[rows]
    entry_keys = members << bits | entry[members]
    keys, item = _distinct(np.concatenate([row_keys, entry_keys]))
    return Periods(
        entry=entry,
        user=keys >> bits,
        look=keys & ((1 << bits) - 1),
        item_of_row=item[: len(row_keys)],
        inputs={name: values[rows] for name, values in inputs.items()},
        cap=cap,
    )


def _placed(events: Events, scope: Scope) -> tuple[Ints, Ints, Bools]:
    """Each user's first look, each row's look, and whether the row counts."""
    entry = scope.entry_of(events)
    look = scope.timeline.index_of(events.time)
    counts = np.ones(len(look), bool)
    if scope.window:
        counts &= look - entry[events.user] < scope.window
    if scope.cohort:  # Its users are timed by their own age, so they all start at look 0.
        look = look - entry[events.user]
        entry = np.where(entry < scope.cohort, 0, scope.looks)
        counts &= (look < scope.looks) & (entry[events.user] == 0)
    return entry, look, counts


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse. Sorting keys with their places packed in is much faster."""
    bits = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + bits > 62:
        return np.unique(keys, return_inverse=True)
    packed = keys << bits | np.arange(len(keys))
    packed.sort()
    ordered = packed >> bits
    is_new = ordered != previous(ordered, -1)
    inverse = np.empty(len(keys), np.intp)
    inverse[packed & ((1 << bits) - 1)] = is_new.cumsum() - 1
    return ordered.compress(is_new), inverse
