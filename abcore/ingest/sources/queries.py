"""The statements that a database is sent. SQLAlchemy writes each in the database's own dialect."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.sql import quoted_name

from abcore.ingest.cells import MISSING_IDS
from abcore.ingest.sources.database import Query, one_statement
from abcore.ingest.sources.fetched import day_as_number
from abcore.ingest.sources.files import Exposed, Extent

Test = sa.ColumnElement[bool]
_UNTIDY_IDS = (" %", "% ", "%\N{NO-BREAK SPACE}%", "%.%0", "%,%0")
"""An id like one of these may be an exposed user's once it is tidied, as 7.0 is 7."""


@dataclass(frozen=True, kw_only=True)
class Relation:
    """A table, or the user's SELECT as a subquery, where nothing but reading is valid SQL."""

    query: Query
    dialect: sa.Dialect
    path: tuple[str, ...] = ()
    """This is a table's name, after those of its schema and its catalog."""
    examples: Mapping[str, Any] = field(default_factory=dict)
    """Each column has one of its values here, or None if their type is not known."""
    alias: str = "t"

    @cached_property
    def _rows(self) -> sa.FromClause:
        names = dict.fromkeys([*self.query.columns, *self.examples])
        columns: list[sa.ColumnClause[Any]] = [sa.column(self._name(each)) for each in names]
        if self.query.text:
            text = one_statement(self.query.text, self.dialect.name).replace(":", r"\:")
            return sa.text(f"\n{text}\n").columns(*columns).subquery(self.alias)
        *within, table = map(self._name, self.path)
        schema = ".".join(map(self.dialect.identifier_preparer.quote, within))
        qualified = quoted_name(schema, False) if within else None
        return sa.table(table, *columns, schema=qualified).alias(self.alias)

    def _name(self, name: str) -> str:
        """In a dialect that folds names to capitals, a name in small letters stands for those."""
        return name if self.dialect.requires_name_normalize else quoted_name(name, True)

    def select(self, *tests: Test) -> sa.Select[Any]:
        named = [self._rows.c[each] for each in self.query.columns]
        everything: list[sa.ColumnElement[Any]] = [sa.literal_column("*")]
        return sa.select(*(named or everything)).select_from(self._rows).where(*tests)

    def count(self, *tests: Test) -> sa.Select[Any]:
        counted = sa.func.count_big() if self.dialect.name == "mssql" else sa.func.count()
        return sa.select(counted).select_from(self._rows).where(*tests)

    def counts(self, tests: Sequence[Test], *within: Test) -> sa.Select[Any]:
        """Count the rows that meet each of several tests, in one pass."""
        one: sa.ColumnElement[int] = sa.literal_column("1")
        each_count: list[Any] = [sa.func.count(sa.case((test, one))) for test in tests]
        return sa.select(*each_count).select_from(self._rows).where(*within)

    # Days.

    def between(self, days: Extent) -> Test:
        time, ends = self._rows.c[str(days.time)], []
        if days.since:
            ends.append(time >= self._midnight(days.since, days))
        if days.until:
            ends.append(time < self._midnight(days.until, days))
        return sa.and_(*ends)

    def of_days(self, days: Extent) -> list[Test]:
        """A row whose time cannot be compared with a day is kept, for the reader to judge."""
        if not days.has_days:
            return []
        time = self._rows.c[str(days.time)]
        kept = [self.between(days), time.is_(None)]
        if isinstance(self.examples[str(days.time)], str):
            digits = "_" * len(str(10**9 * days.steps))
            shapes = [digits, f"{digits}.%"] if days.steps else ["____-__-__%"]
            kept.append(sa.and_(*(time.not_like(each) for each in shapes)))
        elif days.steps:  # A number of another size is in another unit.
            least, most = (10**digits * days.steps for digits in (9, 10))
            kept.append(time < sa.literal(least, sa.BigInteger()))
            kept += [time >= sa.literal(most, sa.BigInteger())] if most < 2**63 else []
        return [sa.or_(*kept)]

    def _midnight(self, day: date, days: Extent) -> sa.ColumnElement[Any]:
        """Give the start of a day in the type of the column that it is compared with."""
        example, number = self.examples[str(days.time)], day_as_number(day, days.steps or 1)
        if isinstance(example, str):
            return sa.literal(str(number) if days.steps else day.isoformat(), sa.String())
        if days.steps:
            return sa.literal(number, sa.BigInteger())
        if not isinstance(example, datetime):
            return sa.literal(day, sa.Date())
        if self.dialect.name == "clickhousedb":  # It would read text in the column's own zone.
            return sa.func.toDateTime(number)
        midnight = datetime(day.year, day.month, day.day)
        if example.tzinfo:
            return sa.literal(midnight.replace(tzinfo=UTC), sa.TIMESTAMP(timezone=True))
        return sa.literal(midnight, sa.DateTime())

    # Users.

    def can_match(self, exposed: Exposed, assignments: "Relation") -> bool:
        """Whether the database would find two ids equal wherever their texts are."""
        kinds = {type(self.examples.get(exposed.user))}
        kinds.add(type(assignments.examples.get(exposed.assigned)))
        return kinds <= {int, str} or kinds == {UUID}

    def assigning(self, chosen: Iterable[Exposed], days: Extent) -> Test:
        """Choose the rows of this table of assignments that name any of these users."""
        either = (sa.and_(sa.true(), *self._labelled(each)) for each in chosen)
        return sa.and_(sa.or_(*either), *self.of_days(days))

    def _labelled(self, exposed: Exposed) -> Iterable[Test]:
        for name, labels in exposed.labels:
            kind = type(self.examples.get(name))
            if kind is str or (kind is int and all(each.isdecimal() for each in labels)):
                yield sa.or_(*(self._rows.c[name] == sa.literal(kind(each)) for each in labels))

    def ids(self, column: str, test: Test) -> sa.Select[Any]:
        return sa.select(self._rows.c[column]).where(test).distinct()

    def of_users(self, exposed: Exposed, assignments: "Relation", assigning: Test) -> Test:
        """It stands alone in a WHERE. Under an OR, a database could not make a join of it."""
        own, theirs = self._id(exposed.user), assignments._id(exposed.assigned)
        if type(self.examples[exposed.user]) is not type(assignments.examples[exposed.assigned]):
            own, theirs = sa.cast(own, sa.String()), sa.cast(theirs, sa.String())
        return own.in_(sa.select(theirs).where(assigning))

    def of_unclear_users(self, user: str) -> Test:
        """These rows have no id, or one that the database would not know for the same."""
        own = self._id(user)
        if not self.may_be_untidy(user):
            return own.is_(None)
        missing = own.in_([sa.literal(each) for each in sorted(MISSING_IDS)])
        return sa.or_(own.is_(None), missing, *map(own.like, _UNTIDY_IDS))

    def may_be_untidy(self, user: str) -> bool:
        return self._is_loosely_typed or not isinstance(self.examples.get(user), int | UUID)

    def _id(self, name: str) -> sa.ColumnElement[Any]:
        column = self._rows.c[name]
        return sa.cast(column, sa.String()) if self._is_loosely_typed else column

    @property
    def _is_loosely_typed(self) -> bool:
        return self.dialect.name == "sqlite"

    def with_examples(self, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> "Relation":
        examples = {name: _example(row[at] for row in rows) for at, name in enumerate(names)}
        return replace(self, examples=examples)


def _example(values: Iterable[Any]) -> Any:
    by_type = {type(each): each for each in values if each is not None}
    return by_type.popitem()[1] if len(by_type) == 1 else None
