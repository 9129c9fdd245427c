"""Ids that a spreadsheet turned into floats, so that different users may share one."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from abcore.base.arrays import Bools
from abcore.rows.codes import BLANK
from abcore.rows.shards import Rows

_MOST_REMEMBERED = 100_000


@dataclass
class RoundedIds:
    rows: int = 0
    arms_by_key: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Each rounded id has the arm of every row that assigns it."""
    repeated: set[int] = field(default_factory=set)
    """These ids are on several rows of a table that should have one row a user."""

    def note(self, rows: Rows, is_rounded: Bools, *, one_row_each: bool) -> None:
        chosen = np.flatnonzero(is_rounded)
        self.rows += len(chosen)
        for row in chosen[: max(_MOST_REMEMBERED - len(self.arms_by_key), 0)]:
            key = int(rows["key"][row])
            arms = self.arms_by_key[key]
            if rows["arm"][row] != BLANK:
                arms.append(int(rows["arm"][row]))
                if one_row_each and len(arms) > 1:
                    self.repeated.add(key)

    def merge(self, other: "RoundedIds") -> None:
        """The other's ids are its own."""
        self.rows += other.rows
        self.arms_by_key.update(other.arms_by_key)
        self.repeated |= other.repeated

    @property
    def has_too_many(self) -> bool:
        return len(self.arms_by_key) >= _MOST_REMEMBERED

    @property
    def shared(self) -> set[int]:
        """The keys that surely stand for several users."""
        in_two_arms = {key for key, arms in self.arms_by_key.items() if len(set(arms)) > 1}
        return self.repeated | in_two_arms
