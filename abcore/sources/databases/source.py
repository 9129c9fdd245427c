"""A table or a query of a database, as a source."""

from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import pyarrow as pa

from abcore.messages import InputError, refusal, suggestion
from abcore.parsing.labels import fold
from abcore.sources.databases import days
from abcore.sources.databases.database import Database, Query, Session
from abcore.sources.databases.days import Fetched
from abcore.sources.files.listing import Extent, File
from abcore.sources.part import Part
from abcore.sources.source import Opening, Source

_ROWS_PROBED = 1000


@dataclass(frozen=True, kw_only=True)
class Refresh:
    """What is held of a table, and how far back to ask for it again."""

    held: Fetched
    last_day: date
    """No later than this, whatever a stray row says."""
    lookback: int


@dataclass(frozen=True, kw_only=True, eq=False)
class DatabaseSource(Source):
    """It asks the database once, when its rows are first needed."""

    name: str
    database: Database
    query: Query
    timeout: float = 600
    wanted: Extent = field(default_factory=Extent)
    """Rows outside it need not be fetched."""
    refresh: Refresh | None = None

    def version(self) -> object:
        return self

    def snapshot(self) -> Fetched:
        return self._fetched

    def files(self) -> list[File]:
        return self._fetched.files()

    def by_day(self, time: str | None) -> Source:
        return self._fetched.by_day(time)

    def open(self, opening: Opening) -> list[Part]:
        return self._fetched.open(opening)

    def preview(self, rows: int) -> Any:
        """The first rows, as an Arrow table."""
        with self.database.session(self.timeout) as session:
            return self._first(session, rows)

    def _first(self, session: Session, rows: int) -> Any:
        batches = session.batches(f"{self.query.select(session)} LIMIT {rows}")
        return pa.Table.from_batches(list(batches))

    @cached_property
    def _fetched(self) -> Fetched:
        try:
            return (self.refresh and self._latest_days(self.refresh)) or self._everything()
        except InputError as error:
            if error.said.code == "query_failed" and self.query.table:
                self._require_table(self.query.table)
            raise

    def _require_table(self, table: str) -> None:
        with self.database.session(self.timeout) as session:
            known = session.tables(with_views=True)
        if table not in known:
            hint = suggestion(table, known)
            raise refusal(
                "no_such_table", database=self.database.name, table=table, suggestion=hint
            )

    def _everything(self) -> Fetched:
        with self.database.session(self.timeout) as session:
            extent = self.refresh.held.extent if self.refresh else self._pushed_down(session)
            where = _either(session, extent, _within(session, extent))
            file = days.written(session.batches(self.query.select(session, where)), self.name)
        return Fetched(self.name, (file,), extent, days.rows_in([file]))

    def _pushed_down(self, session: Session) -> Extent:
        """The wanted span, if the database can be trusted to compare the table's times with it."""
        wanted = self.wanted
        if not (wanted.time and (wanted.since or wanted.until)):
            return Extent()
        first = self._first(session, _ROWS_PROBED)
        named = [
            place for place, n in enumerate(first.column_names) if fold(n) == fold(wanted.time)
        ]
        steps = days.steps_of(first[named[0]].to_pylist()) if named else None
        if steps is None:
            return Extent()
        return replace(wanted, time=first.column_names[named[0]], steps=steps)

    def _latest_days(self, refresh: Refresh) -> Fetched | None:
        """Fetch the latest days alone.

        It gives None if the earlier days cannot stand, and all must be read.

        They are counted in the database too, which shows rows that came late or were deleted.
        """
        held, extent = refresh.held, refresh.held.extent
        by_day = held.days()
        if not by_day or any(file.name == days.UNSORTED for file in held.listed):
            return None
        cut = min(max(by_day), refresh.last_day) - timedelta(refresh.lookback)
        kept = [file for day in sorted(by_day) if day < cut for file in by_day[day]]
        if not kept:
            return None
        try:
            with self.database.session(self.timeout) as session:
                recent = _either(session, extent, _within(session, replace(extent, since=cut)))
                file = days.written(session.batches(self.query.select(session, recent)), self.name)
                earlier = _within(session, replace(extent, until=cut))
                counted = session.batches(self.query.select(session, earlier, what="count(*)"))
                count = pa.Table.from_batches(list(counted))[0][0].as_py()
        except InputError as error:
            if error.said.code != "query_failed":
                raise
            return None  # Its times may not compare as they look, or the column may have gone.
        if int(count) != days.rows_in(kept) or days.columns_in(file) != days.columns_in(kept[0]):
            return None
        return Fetched(self.name, (*kept, file), extent, days.rows_in([file]))


def _within(session: Session, extent: Extent) -> str:
    time = f"t.{session.quoted(extent.time or '')}"
    ends = {">=": extent.since, "<": extent.until}
    tests = [
        f"{time} {test} {days.day_in_sql(day, extent.steps)}" for test, day in ends.items() if day
    ]
    return " AND ".join(tests)


def _either(session: Session, extent: Extent, within: str) -> str:
    """Rows without a time are fetched too, for the account of rows."""
    return within and f"({within}) OR t.{session.quoted(extent.time or '')} IS NULL"
