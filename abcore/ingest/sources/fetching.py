"""A database's table or query as a source, and the rounds in which experiments share one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from abcore.config.tables import TablePlan
from abcore.core import timeline
from abcore.core.messages import refusal
from abcore.ingest.cells import fold
from abcore.ingest.sources.database import Database, Query, unless_it_fails
from abcore.ingest.sources.fetched import UNSORTED, Fetched, columns_in, rows_in, steps_of
from abcore.ingest.sources.files import Extent, File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.part import Part, unique_names
from abcore.ingest.sources.remote import RemoteTable, Want
from abcore.ingest.sources.source import Opening, Source


@dataclass(frozen=True)
class Round:
    """Experiments that are refreshed in one round share what is fetched of their tables."""

    began: datetime = field(default_factory=lambda: timeline.now())
    """No row is known to be later than this."""
    announced: dict[object, Inputs] = field(default_factory=dict)
    """These are the sources of the experiments that are still to come."""
    _tables: dict[object, RemoteTable] = field(default_factory=dict)

    def table(self, database: Database, query: Query, timeout: float) -> RemoteTable:
        new = RemoteTable(database, query, timeout)
        return self._tables.setdefault((database, query, timeout), new)


@dataclass(frozen=True, kw_only=True)
class Refresh:
    """What is held of a table, and how far back to ask for it again."""

    held: Fetched
    last_day: date
    """The data end no later than this, whatever an outlying date says."""
    lookback: int


@dataclass(frozen=True, kw_only=True, eq=False)
class DatabaseSource(Source):
    """It asks the database once, when its rows are first needed."""

    name: str
    table: RemoteTable
    wanted: Callable[[], Want] = Want
    """It is called when the rows are needed, since it may have to fetch the assignments."""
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

    def announce(self) -> None:
        """Have its rows fetched along with those that the round's first experiment asks for."""
        if not self._lookback:
            self.table.expected.append(self._possible)

    @property
    def _lookback(self) -> Refresh | None:
        """Earlier days cannot stand if they lack the users who have been exposed since."""
        if not self.refresh or self._possible.assignments:
            return None
        held = self.refresh.held.extent
        return self.refresh if held.covers(self._possible.extent) and not held.exposed else None

    @cached_property
    def _possible(self) -> Want:
        """The days are asked for only if the database can compare the table's times with them."""
        want = self.wanted()
        extent = Extent(exposed=want.extent.exposed)
        if want.extent.has_days:
            with unless_it_fails():
                first, examples = self.table.first_rows, self.table.relation.examples
                for place, name in enumerate(unique_names(first.column_names, self.name)):
                    if fold(name) == fold(str(want.extent.time)) and examples.get(name) is not None:
                        steps = steps_of(first[place].to_pylist())
                        if steps is not None:
                            extent = replace(want.extent, time=name, steps=steps)
        return replace(want, extent=extent)

    @cached_property
    def _fetched(self) -> Fetched:
        with unless_it_fails():  # Its times may not compare as they look, or the column has gone.
            if latest := self._lookback and self._latest_days(self._lookback):
                return latest
        if self._possible != Want():
            with unless_it_fails():
                return self._narrowly(self._possible)
        return self._taken(Want())

    def _narrowly(self, want: Want) -> Fetched:
        """If no id or no day matches, the other rows are needed to say why."""
        fetched, exposed = self._taken(want), want.extent.exposed
        if exposed and want.assignments:
            ids = pa.parquet.read_table(fetched.listed[0].path, columns=[exposed.user])[0]
            if not pa.compute.any(pa.compute.is_in(ids, want.assignments.ids)).as_py():
                return self._narrowly(Want(replace(want.extent, exposed=None)))
        return fetched if fetched.rows_fetched else self._taken(Want())

    def _taken(self, want: Want) -> Fetched:
        file = self.table.rows(want)
        extent = self.table.counted(want.extent, [file])
        return Fetched(self.name, (file,), extent, rows_in([file]))

    def _latest_days(self, refresh: Refresh) -> Fetched | None:
        """Fetch the latest days alone. It gives None if the earlier days cannot stand.

        They are counted in the database, which shows rows that came late or were deleted.
        """
        held, extent = refresh.held, refresh.held.extent
        by_day = held.days()
        if not by_day or any(file.name == UNSORTED for file in held.listed):
            return None
        cut = min(max(by_day), refresh.last_day) - timedelta(refresh.lookback)
        kept = [file for day in sorted(by_day) if day < cut for file in by_day[day]]
        if not kept or self.table.relation.examples.get(str(extent.time)) is None:
            return None
        if self.table.count_between(replace(extent, until=cut)) != rows_in(kept):
            return None
        file = self.table.rows(Want(replace(extent, since=cut)))
        if columns_in(file) != columns_in(kept[0]):
            return None
        files = (*kept, file)
        return Fetched(self.name, files, self.table.counted(extent, files), rows_in([file]))


def database_source(table: TablePlan, database: Database, round: Round) -> DatabaseSource:
    """With neither a table nor a query, it reads the database's table of the same name."""
    named = table.table or table.name
    if not (table.table or table.query or table.connection):
        known = tables_of(database)
        if named not in known and len(known) > 1:
            raise refusal("which_of_database", name=table.name, database=database.name, known=known)
        named = named if named in known else known[0]
    query = Query(table=None if table.query else named, text=table.query, columns=table.columns)
    return DatabaseSource(name=table.name, table=round.table(database, query, table.timeout))


def tables_of(database: Database) -> list[str]:
    with database.session(60) as session:
        names = session.tables(with_views=True)
    if not names:
        raise refusal("empty_database", database=database.name)
    return names
