"""Exact order statistics of each group at each look, without bringing the values together.

The values are counted in slots between some edges. A wanted rank then lies in a known slot, and
only the values of such slots are fetched. Each edge has a slot of its own, so ties cost nothing.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints
from abcore.core.shards import Shards
from abcore.stats.kernel import total_by_slot
from abcore.stats.quantiles import Items

_MOST_EDGES = 2000
_MOST_CELLS = 2_000_000
_SAMPLED_IN_A_SHARD = 4000
_ROUNDING = 1e-12
"""0.07 of 100 values is the 7th, although the product is a little over 7."""


class _Fetched(NamedTuple):
    value: Floats
    slot: Ints
    group: Ints
    since: Ints
    until: Ints
    weight: Floats


@dataclass(frozen=True, kw_only=True)
class Ordering:
    shards: Shards[Items]
    edges: Floats
    upto: Floats
    """The weight of the values in each slot and all before it. Shaped (groups, looks, slots)."""

    @staticmethod
    def of(shards: Shards[Items], *, groups: int, looks: int) -> "Ordering":
        count = min(_MOST_EDGES, _MOST_CELLS // (2 * groups * looks))
        sample = np.sort(np.concatenate([np.zeros(1), *shards.map(_sample)]))
        edges = np.unique(sample[:: max(len(sample) // max(count, 1), 1)])
        changes = sum(shards.map(partial(_changes, edges, groups, looks)), np.zeros(1))
        upto = changes[:, :looks].cumsum(1).cumsum(2)
        return Ordering(shards=shards, edges=edges, upto=upto)

    def at(self, shares: Floats) -> Floats:
        """For each share, the lowest value with that share at or below it; NaN if there is none.

        Both are shaped (groups, looks, any number).
        """
        total = self.upto[..., -1:]
        exists = (shares > 0) & (shares <= 1) & (total > _ROUNDING * total.max())
        wanted = np.where(exists, shares * total * (1 - _ROUNDING), 0)
        slot = np.zeros(shares.shape, np.intp)
        for at in np.ndindex(shares.shape[:2]):
            slot[at] = np.searchsorted(self.upto[at], wanted[at])
        values = np.append(self.edges, np.nan)[slot // 2]
        is_between = exists & (slot % 2 == 0)
        if is_between.any():
            self._fill_in(values, wanted, slot, is_between)
        return np.where(exists, values, np.nan)

    def _fill_in(self, values: Floats, wanted: Floats, slot: Ints, is_between: Bools) -> None:
        """Write the values of the ranks that lie between two edges."""
        groups, looks, slots = self.upto.shape
        needed = np.zeros((groups, looks + 1, slots), np.int16)
        group, look, _ = np.nonzero(is_between)
        needed[group, look + 1, slot[is_between]] = 1
        by_shard = self.shards.map(partial(_fetched, self.edges, needed.cumsum(1, dtype=np.int16)))
        fetched = _Fetched(*map(np.concatenate, zip(*by_shard, strict=True)))
        order = np.lexsort([fetched.value, fetched.group])
        ends = np.searchsorted(fetched.group[order], np.arange(groups + 1))
        for index in np.unique(group):
            own = _Fetched._make(each[order[ends[index] : ends[index + 1]]] for each in fetched)
            for at in np.flatnonzero(is_between[index].any(1)).tolist():
                ranks = is_between[index, at]
                own_slots = slot[index, at, ranks]
                before = np.append(0, self.upto[index, at])[own_slots]
                found = _inside(own, at, own_slots, wanted[index, at, ranks] - before)
                values[index, at, ranks] = found


def _sample(items: Items) -> Floats:
    return items.value[:: max(len(items.value) // _SAMPLED_IN_A_SHARD, 1)]


def _changes(edges: Floats, groups: int, looks: int, items: Items) -> Floats:
    """The weight that comes to each slot at each look, less that which leaves it."""
    shape = (groups, looks + 1, 2 * len(edges) + 1)
    first = items.groups * (shape[1] * shape[2]) + items.slots(edges)
    comes, leaves = (
        total_by_slot(first + look.astype(np.intp) * shape[2], items.weights, shape)
        for look in (items.since, items.until)
    )
    return comes - leaves


def _fetched(edges: Floats, needs_before: Ints, items: Items) -> _Fetched:
    """The items that stand at a look which needs their slot."""
    group, slot = items.groups, items.slots(edges)
    rows = np.flatnonzero(needs_before[:, -1][group, slot])
    group, slot, items = group[rows], slot[rows], items.only(rows)
    rows = np.flatnonzero(
        needs_before[group, items.until, slot] > needs_before[group, items.since, slot]
    )
    items = items.only(rows)
    weight = np.ones(len(rows)) if items.weights is None else items.weights
    return _Fetched(items.value, slot[rows], group[rows], items.since, items.until, weight)


def _inside(own: _Fetched, look: int, slots: Ints, weights: Floats) -> Floats:
    """For each slot, the value at which so much weight of it is reached. `own` are in order."""
    standing = np.flatnonzero((own.since <= look) & (look < own.until))
    upto = np.append(0, own.weight[standing].cumsum())
    first, end = (np.searchsorted(own.slot[standing], slots, side) for side in ("left", "right"))
    place = np.searchsorted(upto[1:], upto[first] + weights)
    found: Floats = own.value[standing[np.clip(place, first, end - 1)]]
    return found
