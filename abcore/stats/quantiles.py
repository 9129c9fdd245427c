"""A quantile's order statistics, their variance, and the comparison of two arms by them."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import scipy

from abcore.core.arrays import Bools, Floats, Ints, distinct, divide, previous, sorting_order
from abcore.stats import estimators
from abcore.stats.contrast import Contrast
from abcore.stats.estimators import Estimator, weighted_squares
from abcore.stats.kernel import sum_steps, total_by_slot
from abcore.stats.moments import VALUE, Moments, StepFunctions, Steps
from abcore.stats.products import Products, reach
from abcore.stats.tiles import sum_products

# Sums are kept before alpha is known, so each look keeps a ladder of order statistics around the
# quantile. A band's end is the nearest rung at or beyond the rank that it needs.

_DISTANCES = np.r_[1:18:2, 19:35:0.5, 35:50, 50:70:2.5, 70, 80, 100, 120] / 10
RUNGS = np.r_[-_DISTANCES[::-1], 0, _DISTANCES]
"""The rungs lie so many standard errors of a share away from the quantile's own share."""
MIDDLE = len(_DISTANCES)
_NEAR = np.flatnonzero(np.abs(RUNGS) <= 4)
_A_STRETCH_ABOVE = np.searchsorted(RUNGS, RUNGS[_NEAR] + 0.55)
"""Even in the smallest arm that has a band, such rungs are more than one rank apart."""
PERCENTILES = np.arange(1, 100) / 100
FEWEST_BEYOND = 10
BY_LOOK = ("ladder", "worth", "people")


@dataclass(frozen=True, kw_only=True)
class Ranks:
    """Arrays are shaped (arms, looks), unless they say otherwise."""

    share: float
    of_clusters: bool
    """Whether clusters were randomised."""
    ladder: Floats
    """The values are shaped (arms, looks, rungs).

    A rung beyond the lowest or highest value is NaN.
    """
    worth: Floats
    """This many independent values would give a share the same variance."""
    people: Floats
    """The users who have a value."""
    percentiles: Floats | None = None
    """These are the percentiles at the last look, shaped (arms, percentiles)."""

    def arrays(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __getitem__(self, arms: list[int] | slice) -> "Ranks":
        percentiles = None if self.percentiles is None else self.percentiles[arms]
        by_look = {name: getattr(self, name)[arms] for name in BY_LOOK}
        return replace(self, **by_look, percentiles=percentiles)

    def head(self, count: int) -> "Ranks":
        by_look = {name: getattr(self, name)[:, :count] for name in BY_LOOK}
        return replace(self, **by_look, percentiles=None)


def rung_shares(share: float, worth: Floats) -> Floats:
    """The share of values at or below each rung."""
    shares: Floats = share + RUNGS * _standard_error(share, worth)[..., None]
    shares[..., MIDDLE] = share
    return shares


def _standard_error(share: float, worth: Floats) -> Floats:
    return np.sqrt(divide(share * (1 - share), worth))


@dataclass(frozen=True, kw_only=True)
class Ranked(Contrast):
    """Its means are the two quantiles. Its squares and products are not theirs, but those of the
    shares of values at or below them, which tell how alike two looks are."""

    ranks: Ranks

    @property
    def people(self) -> Floats:
        return self.ranks.people

    @property
    def degrees_of_freedom(self) -> Floats:
        """Ranks among independent values are exact. Otherwise their variance is estimated."""
        if self.effective is None:
            return np.full(self.estimate.shape, 1e9)
        fewest: Floats = self.effective.min(0)
        return np.maximum(fewest - 1, 1)

    @property
    def has_ties(self) -> Bools:
        """This tells at each look whether one value fills a good stretch of ranks near either arm's
        quantile.
        """
        ladder = self.ranks.ladder
        return np.asarray((ladder[..., _NEAR] == ladder[..., _A_STRETCH_ABOVE]).any((0, -1)))

    @property
    def has_few_beyond(self) -> Bools:
        beyond = self.ranks.worth * min(self.ranks.share, 1 - self.ranks.share)
        return np.asarray(beyond.min(0) < FEWEST_BEYOND - 1e-9)

    def reach(self, multiplier: Floats | float) -> Floats:
        """Give the distances of each arm's interval below and above its quantile, by the binomial
        law.

        Shaped (2 sides, 2 arms, looks), and NaN where the values run out.
        """
        tail = scipy.special.ndtr(-np.asarray(multiplier))
        count, share = np.floor(self.ranks.worth + 1e-9), self.ranks.share
        lowest = divide(_surely_under(tail, count, share) + 1, count)
        highest = 1 - divide(_surely_under(tail, count, 1 - share), count)
        error = _standard_error(share, self.ranks.worth)
        below = np.searchsorted(RUNGS, (lowest - share) / error, side="right") - 1
        above = np.searchsorted(RUNGS, (highest - share) / error)
        low = self._rung(np.where(np.isnan(lowest), -1, np.minimum(below, MIDDLE)))
        return np.stack([self.mean - low, self._rung(np.maximum(above, MIDDLE)) - self.mean])

    def _rung(self, place: Ints) -> Floats:
        """NaN off the ladder."""
        padded = np.pad(self.ranks.ladder, [(0, 0), (0, 0), (1, 1)], constant_values=np.nan)
        return np.take_along_axis(padded, place[..., None] + 1, axis=-1)[..., 0]


def _surely_under(tail: Floats, count: Floats, share: float) -> Floats:
    """The largest k with P(Binomial(count, share) <= k) <= tail; NaN if even 0 is likelier."""
    exists = (1 - share) ** count <= tail
    found = scipy.special.bdtrik(np.where(exists, tail, 0.5), np.maximum(count, 1), share)
    return np.where(exists, np.floor(found), np.nan)


# A shard's values in order, each with the looks at which it stands.


@dataclass(frozen=True, kw_only=True)
class Items:
    """A row's value stands from its look on. A user's total stands until it changes."""

    value: Floats
    """The values ascend. This and the next three fields have an entry for each item."""
    user: Ints
    since: Ints
    until: Ints
    """The first look at which it no longer stands."""
    group: Ints
    """This and the fields below have an entry for each user."""
    weight: Floats | None = None
    """If there are no weights, each item counts 1."""
    cluster: Ints | None = None

    @staticmethod
    def of(
        *,
        value: Floats,
        user: Ints,
        since: Ints,
        looks: int,
        group: Ints,
        until: Ints | None = None,
    ) -> "Items":
        """Sort items that come in any order. Without `until`, they stand for good."""
        order = np.argsort(value)
        ends = np.full(len(order), looks) if until is None else until[order]
        return Items(
            value=value[order],
            user=user[order].astype(np.int32),
            since=since[order].astype(np.int16),
            until=ends.astype(np.int16),
            group=group,
        )

    @property
    def groups(self) -> Ints:
        """This is the group of each item."""
        return self.group.astype(np.intp)[self.user]

    @property
    def weights(self) -> Floats | None:
        """This is the weight of each item."""
        return None if self.weight is None else self.weight[self.user]

    def only(self, chosen: Ints) -> "Items":
        return replace(
            self,
            value=self.value[chosen],
            user=self.user[chosen],
            since=self.since[chosen],
            until=self.until[chosen],
        )

    def slots(self, edges: Floats) -> Ints:
        """Give each item's slot: 2k if it lies between edges k - 1 and k, and 2k + 1 if it is edge
        k.
        """
        sides = [np.searchsorted(self.value, edges, side) for side in ("left", "right")]
        sizes = np.diff(np.stack(sides, axis=1).ravel(), prepend=0, append=len(self.value))
        return np.repeat(np.arange(len(sizes)), sizes)


# How many of each unit's values lie at or below a quantile that moves from look to look.
#
# The share of all values that do is a ratio of units' totals, as a mean over clusters is. Its
# variance says how many independent values the rows are worth, and how alike two looks are.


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
        if not estimators.are_clusters(moments):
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
        sized = steps.with_values(
            {estimators.MEMBERS_SQUARED: steps.values[estimators.MEMBERS] ** 2}
        )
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


def _products(steps: StepFunctions, group: Ints, moments: Moments) -> Products:
    """A squared size has no part in the estimate, so its products are left at 0."""
    (groups, looks), size = moments.users.shape, len(steps.values)
    found = sum_products(steps, group, groups, reach(looks, arms=groups, values=len(moments.names)))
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


def _steps(items: Items, unit: Ints, quantiles: Floats, *, with_sizes: bool) -> StepFunctions:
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
        changes[estimators.MEMBERS] = np.repeat([1.0, -1, 0], [len(first), len(last), len(turn)])
    if items.weight is not None:
        changes = {name: each * items.weight[user] for name, each in changes.items()}
    bits = looks.bit_length()
    by_change = unit.astype(np.int64)[user] << bits | look
    keys, step = distinct(by_change, sorting_order(by_change))
    by_step = {name: total_by_slot(step, each, keys.shape) for name, each in changes.items()}
    return StepFunctions(Steps(keys >> bits, keys & ((1 << bits) - 1)), by_step).accumulated()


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
