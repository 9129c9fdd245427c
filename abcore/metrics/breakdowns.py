"""The segments of a column: its labels, or its quartiles if it holds many numbers."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from abcore.base.arrays import Ints
from abcore.metrics.ordering import Ordering
from abcore.plans.quantity import Quantity, Timing
from abcore.sums.items import Items
from abcore.users.events import EventLog, Events

NOT_SET = "(not set)"
_QUARTILES = np.array([0.25, 0.5, 0.75, 1.0])


def grouping_by(column: str) -> Quantity:
    return Quantity((column,), timing=Timing.AT_ENTRY, is_grouping=True)


@dataclass(frozen=True, kw_only=True)
class Breakdown:
    column: str
    names: tuple[str, ...]
    """The last segment holds the users who have no value."""
    cuts: tuple[float, ...] | None = None
    """For a column of numbers, these are the highest values of each segment but the top one."""

    @staticmethod
    def of(column: str, log: EventLog) -> "Breakdown":
        labels = log.labels.get(grouping_by(column))
        if labels is not None:
            return Breakdown(column=column, names=(*labels, NOT_SET))
        ordering = Ordering.of(log.shards.derive(partial(_items, column)), groups=1, looks=1)
        *quartiles, highest = ordering.at(_QUARTILES[None, None])[0, 0].tolist()
        cuts = tuple(sorted({each for each in quartiles if each < highest}))
        return Breakdown(column=column, names=(*_ranges(cuts), NOT_SET), cuts=cuts)

    def segment_of(self, events: Events) -> Ints:
        """Give each user's segment, as an index into `names`."""
        values = events.traits[grouping_by(self.column)]
        segment = values if self.cuts is None else np.searchsorted(self.cuts, values)
        return np.where(np.isnan(values), len(self.names) - 1, segment).astype(np.intp)

    @property
    def segments(self) -> list[tuple[str, str]]:
        """These are the segments' keys, each of a column and a name."""
        return [(self.column, name) for name in self.names]


def _items(column: str, events: Events) -> Items:
    values = events.traits[grouping_by(column)]
    user = np.flatnonzero(~np.isnan(values))
    nowhere = np.zeros(len(values), np.int16)
    return Items.of(value=values[user], user=user, since=nowhere[user], looks=1, group=nowhere)


def _ranges(cuts: tuple[float, ...]) -> list[str]:
    if not cuts:
        return ["any value"]
    ends = [f"{cut:,.12g}" for cut in cuts]
    between = [f"over {low}, up to {high}" for low, high in pairwise(ends)]
    return [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
