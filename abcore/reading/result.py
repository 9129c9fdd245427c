"""What reading gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from abcore.base.arrays import Ints
from abcore.messages import Note
from abcore.plans.plan import ResolvedPlan
from abcore.rows.account import Account, Ledger, ListedRow, listed_rows
from abcore.rows.extraction import Extraction
from abcore.sources.table import Table
from abcore.users.events import EventLog, Summaries


@dataclass(frozen=True, kw_only=True)
class Reading:
    data: EventLog | Summaries
    plan: ResolvedPlan
    guessed: dict[str, str]
    account: Account
    notes: tuple[Note, ...]
    ledger: Ledger
    tables: Sequence[Table]
    extraction: Extraction | None = None
    """This says how the rows were taken from the tables. Summaries have none."""
    rows_by_period: dict[str, dict[int, int]] = field(default_factory=dict)
    """For each table with times, by its name or role, how many rows count in each period."""
    needed_places: Ints | None = None
    """If they were asked for, the places of all the rows on which the result depends."""
    repeating_parts: frozenset[int] = frozenset()
    """These are the numbers of the parts that have a row which is the same as another."""

    def left_out_rows(self) -> Iterator[ListedRow]:
        return listed_rows(self.tables, self.ledger.places)
