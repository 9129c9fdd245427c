"""A shard's rows, gathered by user and period."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from abcore.base.arrays import Bools, Floats, Ints, distinct
from abcore.metrics.scope import Placed
from abcore.plans.caps import NO_LIMITS, Limits
from abcore.sums.moments import VALUE
from abcore.sums.steps import Steps
from abcore.users.events import Events


@dataclass(frozen=True, kw_only=True)
class Periods:
    """An item for each user and period with something recorded, and for each user's entry.

    The items are sorted by user and look.
    """

    entry: Ints
    """This is each user's first look, from 0. It is past the last for a user who takes no part."""
    complete: Ints
    """This is the look in which each user's window ends."""
    user: Ints
    look: Ints
    item_of_row: Ints
    inputs: Mapping[str, Floats]
    """Each of the kind's inputs has a number for every row, or NaN where none was recorded."""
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
        """This counts each item's rows that have a VALUE."""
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


def periods_of(
    events: Events,
    inputs: Mapping[str, Floats],
    placed: Placed,
    looks: int,
    cap: Limits = NO_LIMITS,
) -> Periods:
    counts = placed.counts & np.any([~np.isnan(values) for values in inputs.values()], axis=0)
    rows = slice(None) if counts.all() else np.flatnonzero(counts)
    members = np.flatnonzero(placed.entry < looks)

    bits = looks.bit_length()
    row_keys = events.user[rows].astype(np.int64) << bits | placed.look[rows]
    entry_keys = members << bits | placed.entry[members]
    both = np.concatenate([row_keys, entry_keys])
    # Rows and entries are each in order already, and a stable sort only has to merge the two.
    keys, item = distinct(both, np.argsort(both, kind="stable"))
    return Periods(
        entry=placed.entry,
        complete=placed.complete,
        user=keys >> bits,
        look=keys & ((1 << bits) - 1),
        item_of_row=item[: len(row_keys)],
        inputs={name: values[rows] for name, values in inputs.items()},
        cap=cap,
    )


def when_complete(steps: Steps, periods: Periods, looks: int) -> Steps:
    """Each user's last values alone, at the look in which the window ends."""
    steps = replace(steps, look=periods.complete[steps.user])
    return steps.only(steps.is_last & (steps.look < looks))
