"""What reading gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from abcore.messages import Note
from abcore.plans.plan import Plan
from abcore.rows.account import Account, Ledger, ListedRow, listed_rows
from abcore.sources.table import Table
from abcore.users.events import EventLog, Summaries


@dataclass(frozen=True, kw_only=True)
class Reading:
    data: EventLog | Summaries
    plan: Plan
    """With every guess about the data made explicit."""
    guessed: dict[str, str]
    account: Account
    notes: tuple[Note, ...]
    ledger: Ledger
    tables: Sequence[Table]
    duplicates: int = 0
    repeating_parts: frozenset[int] = frozenset()
    """By their numbers, the parts that have a row which is the same as another."""

    def left_out_rows(self) -> Iterator[ListedRow]:
        return listed_rows(self.tables, self.ledger.places)
