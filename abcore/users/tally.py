"""What the shards' users and rows add up to, for the checks and notes on a whole log."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from abcore.base.arrays import Ints
from abcore.base.timeline import NEVER
from abcore.plans.quantity import Quantity
from abcore.rows.account import Ledger


@dataclass(kw_only=True)
class Tally:
    users: Ints
    """By arm."""
    blanks: Ints
    """By arm, the cells of the primary outcome that hold no value."""
    ledger: Ledger = field(default_factory=Ledger)
    used: int = 0
    duplicates: int = 0
    in_several_arms: int = 0
    last: int = -NEVER
    """The time of the last outcome."""
    rows_by_period: Counter[int] = field(default_factory=Counter)
    recorded: set[Quantity] = field(default_factory=set)
    not_binary: set[Quantity] = field(default_factory=set)
    enter_by_outcome: bool = True
    """Whether every user's first row is a positive outcome."""

    @staticmethod
    def empty(arms: int) -> "Tally":
        return Tally(users=np.zeros(arms, int), blanks=np.zeros(arms, int))

    def merge(self, other: "Tally") -> None:
        self.users = self.users + other.users
        self.blanks = self.blanks + other.blanks
        self.ledger.merge(other.ledger)
        self.used += other.used
        self.duplicates += other.duplicates
        self.in_several_arms += other.in_several_arms
        self.last = max(self.last, other.last)
        self.rows_by_period.update(other.rows_by_period)
        self.recorded |= other.recorded
        self.not_binary |= other.not_binary
        self.enter_by_outcome &= other.enter_by_outcome
