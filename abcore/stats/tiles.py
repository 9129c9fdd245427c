"""Products between looks, from tables of looks by users.

A tile is a table with a fixed number of seats, for users of one group who appear at the same look.
One matrix product gives its every two looks, and NumPy makes those of many tiles in one call. Each
tile is centred on its own means before anything is squared.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints, previous, sorting_order
from abcore.stats.kernel import origin_of, sum_steps, total_by_slot
from abcore.stats.moments import VALUE, Moments, StepFunctions, Steps
from abcore.stats.products import Products

_CELLS_AT_A_TIME = 150_000
"""Few enough to stay in the processor's cache."""
_FEWEST_SEATS, _MOST_SEATS = 4, 256


@dataclass(frozen=True)
class Ages:
    """What divides the first of a user's values: the periods since entry, up to `most`."""

    entry: Ints
    most: int

    def at_each_look(self, users: Ints, looks: int) -> Ints:
        ages: Ints = np.arange(1, looks + 1)[:, None] - self.entry[users]
        return np.clip(ages, 1, self.most)


class _Tiling:
    """The seats of the users who appear in the first `looks`. Tiles go in order of group."""

    def __init__(self, at: Steps, group_of_user: Ints, looks: int) -> None:
        user, first_look = at.user[at.firsts], at.look[at.firsts]
        early = np.flatnonzero(first_look < looks)
        key = group_of_user[user[early]] * np.intp(looks) + first_look[early]
        order = sorting_order(key)
        key, early = key[order], early[order]
        runs = np.flatnonzero(key != previous(key, -1))
        seats = int(np.clip(len(key) / max(len(runs), 1) / 3, _FEWEST_SEATS, _MOST_SEATS))
        seat = (np.arange(len(key)) - runs.repeat(np.diff(runs, append=len(key)))) % seats
        starts, tile = np.flatnonzero(seat == 0), np.cumsum(seat == 0) - 1

        self.group: Ints = key[starts] // looks
        self.first_look: Ints = key[starts] % looks
        self.users = np.diff(starts, append=len(key))
        self.is_present: Bools = np.arange(looks) >= self.first_look[:, None]
        self.is_taken: Bools = np.arange(seats) < self.users[:, None]

        first_cell = np.zeros(len(user), np.intp)
        first_cell[early] = tile * looks * seats + seat
        cell = first_cell.repeat(at.counts) + at.look * seats
        is_early = at.look < looks
        own = slice(None) if is_early.all() else np.flatnonzero(is_early)
        self.step = np.full((len(starts), looks, seats), -1, np.int32)
        """This is the step that stands at each tile, look and seat, or -1 where there is none."""
        self.step.ravel()[cell[own]] = np.arange(len(cell), dtype=np.int32)[own]
        for look in range(1, looks):
            np.maximum(self.step[:, look], self.step[:, look - 1], out=self.step[:, look])


class _Tables:
    """A value that never changes, such as a covariate, needs one row for all the looks."""

    def __init__(self, steps: StepFunctions, tiling: _Tiling, ages: Ages | None) -> None:
        self._tiling, self._ages, self._user = tiling, ages, steps.at.user
        _, self._looks, seats = tiling.step.shape
        self._values = np.zeros((len(steps.values), len(self._user) + 1))
        """The last of each value is the 0 that stands where there is no step."""
        self._heights: list[int] = []
        self.origins = np.zeros(len(steps.values))
        for place, values in enumerate(steps.values.values()):
            is_divided = bool(ages) and not place
            self.origins[place] = 0 if is_divided else origin_of(values)
            np.subtract(values, self.origins[place], out=self._values[place, :-1])
            stays = (values[1:] == values[:-1]) | steps.at.is_first[1:]
            self._heights.append(self._looks if is_divided or not stays.all() else 1)
        cells = max(seats * sum(self._heights), (len(self._heights) * self._looks) ** 2)
        self.at_a_time = max(_CELLS_AT_A_TIME // cells, 1)

    def summed(self, tiles: slice) -> tuple[Floats, Floats]:
        """Give some tiles' means of each value at each look, and the products of every two."""
        tiling, table = self._tiling, self._table(tiles)
        mean = table @ np.ones(table.shape[-1]) / tiling.users[tiles, None]
        np.subtract(table, mean[..., None], out=table, where=tiling.is_taken[tiles, None])
        squares = table @ table.swapaxes(1, 2)
        if min(self._heights) == self._looks:
            return mean, squares
        copies = np.repeat(self._looks // np.array(self._heights), self._heights)
        is_present = np.tile(tiling.is_present[tiles], len(self._values))
        squares = squares.repeat(copies, 2).repeat(copies, 1)
        squares[~is_present] = 0
        return mean.repeat(copies, 1) * is_present, squares

    def _table(self, tiles: slice) -> Floats:
        """Make an array shaped (tiles, rows, seats)."""
        step = self._tiling.step[tiles].astype(np.intp)
        rows = [
            values.take(step[:, -height:], mode="wrap")
            for values, height in zip(self._values, self._heights, strict=True)
        ]
        if self._ages:
            rows[0] /= self._ages.at_each_look(self._user[step[:, -1:]], self._looks)
        return np.concatenate(rows, axis=1) if len(rows) > 1 else rows[0]


def sum_products(
    steps: StepFunctions, group_of_user: Ints, groups: int, looks: int, ages: Ages | None = None
) -> Products:
    """Sum the first `looks`. Every user who has a step in those must be in one of the groups."""
    at, columns = steps.at, len(steps.values) * looks
    if ages is None and at.is_first.all():
        moments = sum_steps(steps.only(at.look < looks), group_of_user, groups, looks)
        return Products.of_unchanging(moments, looks)
    tiling = at.memo.get(
        "tiling", (group_of_user.tobytes(), looks), lambda: _Tiling(at, group_of_user, looks)
    )
    tables, count = _Tables(steps, tiling, ages), len(tiling.group)
    means, between = np.zeros((count, columns)), np.zeros((groups, columns, columns))
    for start, stop in pairwise([*range(0, count, tables.at_a_time), count]):
        means[start:stop], squares = tables.summed(slice(start, stop))
        _add_by_slot(between, tiling.group[start:stop], squares)
    return _pooled(tiling, means, between, tables.origins)


def _add_by_slot(totals: Floats, slot: Ints, arrays: Floats) -> None:
    """Add each of the arrays to the total at its slot."""
    slots, place = np.unique(slot, return_inverse=True)
    belongs = (np.arange(len(slots))[:, None] == place).astype(float)
    flat = arrays.reshape(len(slot), totals[0].size)
    totals[slots] += (belongs @ flat).reshape(len(slots), *totals.shape[1:])


def _pooled(tiling: _Tiling, means: Floats, between: Floats, origins: Floats) -> Products:
    """Join each group's tiles. `between` has their products, each about its own means."""
    groups, size, looks = len(between), len(origins), tiling.is_present.shape[1]
    slot, counts = tiling.group * looks + tiling.first_look, tiling.users[:, None]
    users = total_by_slot(slot, tiling.users.astype(float), (groups, looks)).cumsum(1)
    cells = slot[:, None] * size * looks + np.arange(size * looks)
    joined = total_by_slot(cells.ravel(), (counts * means).ravel(), (groups, looks, size * looks))
    carried = np.tri(looks) @ joined / np.maximum(users, 1)[..., None]
    carried = carried.reshape(groups, looks, size, looks).swapaxes(-1, -2)

    pooled_mean = np.einsum("gssv->gvs", carried).reshape(groups, -1)
    gaps = (means - pooled_mean[tiling.group]) * np.tile(tiling.is_present, size) * np.sqrt(counts)
    edges = np.searchsorted(tiling.group, np.arange(groups + 1))
    for group in np.flatnonzero(np.diff(edges) > 1):
        own = gaps[edges[group] : edges[group + 1]]
        between[group] += own.T @ own
    return Products(
        users=users,
        between=between.reshape(groups, size, looks, size, looks).transpose(0, 2, 4, 1, 3),
        carried=carried + (users > 0)[..., None, None] * origins if origins.any() else carried,
    )


def moments_of(products: Products, steps: StepFunctions, group_of_user: Ints) -> Moments:
    """Give what `sum_steps` would, from products that cover all the looks."""
    at, is_nonzero = steps.at, steps.values[VALUE] != 0
    turns = np.flatnonzero(is_nonzero != (previous(is_nonzero) & ~at.is_first))
    slot = group_of_user[at.user[turns]].astype(np.intp) * products.count + at.look[turns]
    gained = total_by_slot(slot, 2.0 * is_nonzero[turns] - 1, products.users.shape)
    return products.moments(tuple(steps.values), gained.cumsum(1))
