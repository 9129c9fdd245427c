"""Users' values over time, kept only where they change."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abcore.base.arrays import Bools, Floats, Ints, previous


@dataclass(frozen=True, kw_only=True)
class Steps:
    """A row for each look at which a user appears or changes, sorted by user and look."""

    user: Ints
    look: Ints
    values: Mapping[str, Floats]

    @cached_property
    def is_first(self) -> Bools:
        first: Bools = self.user != previous(self.user, -1)
        return first

    @cached_property
    def is_last(self) -> Bools:
        return np.roll(self.is_first, -1)

    def only(self, chosen: Bools | Ints | slice) -> "Steps":
        values = {name: each[chosen] for name, each in self.values.items()}
        return Steps(user=self.user[chosen], look=self.look[chosen], values=values)

    def with_values(self, values: Mapping[str, Floats]) -> "Steps":
        """With these added, or in place of those of the same names."""
        return replace(self, values={**self.values, **values})

    def accumulated(self) -> "Steps":
        """Give each user's running sums. No sum passes between users, so none inherits rounding."""
        totals = {name: each.astype(float) for name, each in self.values.items()}
        continues = np.append(~self.is_first, False)
        rows = np.flatnonzero(self.is_first & continues[1:]) + 1
        while len(rows):
            for total in totals.values():
                total[rows] += total[rows - 1]
            rows = rows[continues[rows + 1]] + 1
        return replace(self, values=totals)
