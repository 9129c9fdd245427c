"""Products between looks, from tables of users by looks.

A tile is a table of a fixed size, for some users of one group who first appear at the same look.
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

_CELLS_AT_A_TIME = 200_000
"""Few enough to stay in the processor's cache."""
_FEWEST_ROWS, _MOST_ROWS = 4, 256


@dataclass(frozen=True)
class Ages:
    """What divides the first of a user's values: the periods since entry, up to `most`."""

    entry: Ints
    most: int

    def at_each_look(self, users: Ints, looks: int) -> Ints:
        ages: Ints = np.arange(1, looks + 1) - self.entry[users, None]
        return np.clip(ages, 1, self.most)


class _Tiling:
    """Where the users who appear in the first `looks` go. Tiles are in the order of their groups.

    A tile that is not full has spare rows at its end, which repeat its last step.
    """

    def __init__(self, at: Steps, group_of_user: Ints, looks: int) -> None:
        early = np.flatnonzero(at.look[at.firsts] < looks)
        key = group_of_user[at.user[at.firsts[early]]] * np.intp(looks) + at.look[at.firsts[early]]
        order = sorting_order(key)
        key, firsts, counts = key[order], at.firsts[early[order]], at.counts[early[order]]
        runs = np.flatnonzero(key != previous(key, -1))
        self.rows = int(np.clip(len(key) / max(len(runs), 1) / 3, _FEWEST_ROWS, _MOST_ROWS))
        in_run = np.arange(len(key)) - runs.repeat(np.diff(runs, append=len(key)))
        starts = np.flatnonzero(in_run % self.rows == 0)

        self.group, first_look = np.divmod(key[starts], looks)
        self.first_look: Ints = first_look
        self.is_present: Bools = np.arange(looks) >= first_look[:, None]
        self.users = np.diff(starts, append=len(key))
        self.is_spare: Bools = np.arange(self.rows) >= self.users[:, None]
        self.first_of_row = firsts[np.minimum(starts[:, None] + np.arange(self.rows), len(key) - 1)]

        edges = np.append(0, counts.cumsum())
        self.edges = edges[np.append(starts, len(key))]
        self.steps = np.repeat(firsts - edges[:-1], counts) + np.arange(edges[-1])
        # The cell at which each step begins, in its row; a user's first begins the row.
        begins = np.minimum(at.look[self.steps], looks)
        begins[edges[:-1]] = 0
        self.lengths = np.diff(begins, append=0)
        self.lengths[edges[1:] - 1] += looks
        self.lengths[self.edges[1:] - 1] += (self.rows - self.users) * looks


class _Tables:
    """A value that never changes, such as a covariate, needs one column for all the looks."""

    def __init__(self, steps: StepFunctions, tiling: _Tiling, ages: Ages | None) -> None:
        self._tiling, self._ages, self._user = tiling, ages, steps.at.user
        self._looks = looks = tiling.is_present.shape[1]
        self._values: list[Floats] = []
        self._widths: list[int] = []
        self.origins = np.zeros(len(steps.values))
        for place, values in enumerate(steps.values.values()):
            is_divided = bool(ages) and not place
            origin = self.origins[place] = 0 if is_divided else origin_of(values)
            self._values.append(values - origin if origin else values)
            stays = (values[1:] == values[:-1]) | steps.at.is_first[1:]
            self._widths.append(looks if is_divided or not stays.all() else 1)
        cells = max(tiling.rows * sum(self._widths), (len(self._widths) * looks) ** 2)
        self.at_a_time = max(_CELLS_AT_A_TIME // cells, 1)

    def summed(self, tiles: slice) -> tuple[Floats, Floats]:
        """Give some tiles' means of each value at each look, and the products of every two."""
        tiling, table = self._tiling, self._table(tiles)
        is_spare = tiling.is_spare[tiles]
        table[is_spare] = 0
        mean = np.ones(tiling.rows) @ table / tiling.users[tiles, None]
        table -= mean[:, None]
        table[is_spare] = 0
        squares = table.swapaxes(1, 2) @ table
        if min(self._widths) < self._looks:
            copies = np.repeat(self._looks // np.array(self._widths), self._widths)
            mean, squares = mean.repeat(copies, 1), squares.repeat(copies, 1).repeat(copies, 2)
        is_present = np.tile(tiling.is_present[tiles], len(self._values))
        squares[~is_present] = 0
        return mean * is_present, squares

    def _table(self, tiles: slice) -> Floats:
        """Make an array shaped (tiles, rows, columns)."""
        tiling = self._tiling
        own, firsts = slice(*tiling.edges[[tiles.start, tiles.stop]]), tiling.first_of_row[tiles]
        columns = [
            values[firsts][..., None]
            if width == 1
            else values[tiling.steps[own]].repeat(tiling.lengths[own]).reshape(*firsts.shape, width)
            for values, width in zip(self._values, self._widths, strict=True)
        ]
        if self._ages:
            columns[0] /= self._ages.at_each_look(self._user[firsts], self._looks)
        return np.concatenate(columns, axis=2) if len(columns) > 1 else columns[0]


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
