"""A shard's values in order, each with the looks at which it stands."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Floats, Ints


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
