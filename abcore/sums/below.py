"""How many of each unit's values lie at or below a quantile that moves from look to look.

The share of all values that do is a ratio of units' totals, as a mean over clusters is. Its
variance says how many independent values the rows are worth, and how alike two looks are.
"""

from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Floats, Ints, distinct, divide, previous, sorting_order
from abcore.sums import clusters
from abcore.sums.items import Items
from abcore.sums.kernel import sum_steps, total_by_slot
from abcore.sums.linear import Estimator, weighted_squares
from abcore.sums.moments import VALUE, Moments
from abcore.sums.products import Products, reach, sum_products
from abcore.sums.steps import Steps


@dataclass(frozen=True, kw_only=True)
class Below:
    """The values at or below a quantile, by group and look. These sums add up over shards."""

    moments: Moments
    products: Products | None
    people: Floats
    values: Floats
    """This counts the values, whatever their weights."""

    def __add__(self, other: "Below") -> "Below":
        return Below(
            moments=self.moments + other.moments,
            products=self.products and other.products and self.products + other.products,
            people=self.people + other.people,
            values=self.values + other.values,
        )

    @property
    def worth(self) -> Floats:
        """This many independent values would give the share this variance.

        It is never more than there are. Where all lie at or below the quantile, a unit's values
        count as one.
        """
        moments = self.moments
        if not clusters.are_clusters(moments):
            return moments.users
        linear = Estimator().linear(moments)
        squares = weighted_squares(moments, linear.spread_weights, linear.mean)
        variance = divide(squares, moments.users * (moments.users - 1), 0)
        by_variance = divide(linear.mean * (1 - linear.mean), variance)
        assert linear.effective is not None
        return np.where(variance > 0, np.fmin(by_variance, self.values), linear.effective)


def sum_below(items: Items, quantiles: Floats, *, is_one_each: bool, with_products: bool) -> Below:
    """`quantiles` are shaped (groups, looks). With `is_one_each`, a unit has one value."""
    groups, looks = quantiles.shape
    unit = np.arange(len(items.group)) if items.cluster is None else items.cluster
    group = np.zeros(unit.max(initial=0) + 1, np.intp)
    group[unit] = items.group
    steps = _steps(items, unit, quantiles, with_sizes=not is_one_each)
    sized = steps
    if not is_one_each:
        sized = steps.with_values({clusters.MEMBERS_SQUARED: steps.values[clusters.MEMBERS] ** 2})
    moments = sum_steps(sized, group, groups, looks)
    products = None
    if with_products and looks > 1:
        products = _products(steps, group, moments)
    return Below(
        moments=moments,
        products=products,
        people=_people(items, groups, looks),
        values=_standing(items, groups, looks),
    )


def _products(steps: Steps, group: Ints, moments: Moments) -> Products:
    """A squared size has no part in the estimate, so its products are left at 0."""
    (groups, looks), size = moments.users.shape, len(steps.values)
    fewer = replace(moments, names=moments.names[:size], mean=moments.mean[..., :size])
    found = sum_products(steps, group, fewer, reach(looks, arms=groups, values=len(moments.names)))
    more = (0, len(moments.names) - size)
    return replace(
        found,
        between=np.pad(found.between, [(0, 0)] * 3 + [more] * 2),
        carried=np.pad(found.carried, [(0, 0)] * 3 + [more]),
    )


def _standing(items: Items, groups: int, looks: int) -> Floats:
    first, shape = items.groups * (looks + 1), (groups, looks + 1)
    come, left = (total_by_slot(first + each, None, shape) for each in (items.since, items.until))
    return (come - left)[:, :looks].cumsum(1)


def _people(items: Items, groups: int, looks: int) -> Floats:
    first = np.full(len(items.group), looks, np.int16)
    np.minimum.at(first, items.user, items.since)
    slot = items.group.astype(np.intp) * (looks + 1) + first
    return total_by_slot(slot, None, (groups, looks + 1))[:, :looks].cumsum(1)


def _steps(items: Items, unit: Ints, quantiles: Floats, *, with_sizes: bool) -> Steps:
    """Each unit's weight at or below the quantile, and perhaps its whole weight."""
    looks, group = quantiles.shape[1], items.groups
    ending = np.flatnonzero(items.until < looks)
    crossing, crossed_at, turn = _crossings(items, group, quantiles)
    first = items.value <= quantiles[group, items.since]
    last = items.value[ending] <= quantiles[group[ending], items.until[ending] - 1]

    user = np.concatenate([items.user, items.user[ending], items.user[crossing]])
    look = np.concatenate([items.since, items.until[ending], crossed_at])
    changes = {VALUE: np.concatenate([first, -1.0 * last, turn])}
    if with_sizes:
        changes[clusters.MEMBERS] = np.repeat([1.0, -1, 0], [len(first), len(last), len(turn)])
    if items.weight is not None:
        changes = {name: each * items.weight[user] for name, each in changes.items()}
    bits = looks.bit_length()
    by_change = unit.astype(np.int64)[user] << bits | look
    keys, step = distinct(by_change, sorting_order(by_change))
    by_step = {name: total_by_slot(step, each, keys.shape) for name, each in changes.items()}
    return Steps(user=keys >> bits, look=keys & ((1 << bits) - 1), values=by_step).accumulated()


def _crossings(items: Items, group: Ints, quantiles: Floats) -> tuple[Ints, Ints, Floats]:
    """Each item that a quantile moves past: the look, and +1 if the item is then at or below it."""
    ends = np.searchsorted(items.value, np.nan_to_num(quantiles, nan=-np.inf), side="right")
    before = previous(ends)
    has_moved = (ends != before) & ~np.isnan(previous(quantiles, np.nan))
    found = [(np.zeros(0, np.intp), np.zeros(0, np.int16), np.zeros(0))]
    for own, look in zip(*np.nonzero(has_moved), strict=True):
        start, end = sorted([before[own, look], ends[own, look]])
        span = slice(start, end)
        stays = (group[span] == own) & (items.since[span] < look) & (look < items.until[span])
        moved = start + np.flatnonzero(stays)
        turn = np.sign(ends[own, look] - before[own, look])
        found.append((moved, np.full(len(moved), look, np.int16), np.full(len(moved), float(turn))))
    item, look, turns = map(np.concatenate, zip(*found, strict=True))
    return item, look, turns
