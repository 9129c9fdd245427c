"""What a form's lists offer: the data's own columns, labels and arms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abcore.base.timeline import Timeline
from abcore.parsing.labels import ANY
from abcore.plans.tables import Role
from abcore.plans.values import Match
from abcore.schema.choices import matches_in
from abcore.sources.table import Table, with_care
from abcore.ui import session


@dataclass(frozen=True, kw_only=True)
class Offered:
    tables: Sequence[Table] = ()
    """These are the opened tables. An experiment that holds only its sums has none."""
    arms: Sequence[str] = ()
    timeline: Timeline | None = None
    """Unknown until the rows have been read."""

    @property
    def has_time(self) -> bool:
        return not (self.timeline and self.timeline.is_single_look)

    @property
    def event_tables(self) -> list[str]:
        """Their names, of a plan that has tables."""
        return sorted(
            each.key for each in self.tables if each.given_name and each.role is Role.EVENTS
        )

    @property
    def has_assignments(self) -> bool:
        return any(each.role is Role.ASSIGNMENTS for each in self.tables)

    def of_table(self, name: str | None) -> "Offered":
        """Offer the same, with that table as the events."""
        return replace(self, tables=sorted(self.tables, key=lambda each: each.key != name))

    @property
    def columns(self) -> list[str]:
        """These are the columns of all the tables."""
        return list(dict.fromkeys(column for table in self.tables for column in table.columns))

    @property
    def event_columns(self) -> list[str]:
        return self.tables[0].columns if self.tables else []

    @property
    def events(self) -> list[str]:
        """Each column of the events with each of its labels."""
        return self._matches(self.tables[:1])

    @property
    def labels(self) -> dict[str, list[str]]:
        """These are the labels of each column of the events that has two or more."""
        found: dict[str, list[str]] = {}
        for table in self.tables[:1]:
            for column, label in _matches_of(table):
                found.setdefault(column, []).extend([label] if label != ANY else [])
        return {column: own for column, own in found.items() if len(own) > 1}

    @property
    def filters(self) -> list[str]:
        return self._matches(self.tables)

    def _matches(self, tables: Sequence[Table]) -> list[str]:
        return list(dict.fromkeys(str(match) for table in tables for match in _matches_of(table)))


def _matches_of(table: Table) -> list[Match]:
    def work() -> list[Match]:
        return with_care([table], lambda: matches_in(table))

    return session.remembered(f"matches:{table.key}", table, work)
