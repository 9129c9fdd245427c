"""A table in a database: asking for some of its rows, once for all who want them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

from abcore.core.messages import InputError, refusal, suggestion
from abcore.ingest.cells import literal
from abcore.ingest.sources.database import (
    Database,
    Query,
    Session,
    duckdb_dialect,
    marked_as_utc,
    spelt_out,
    text_batches,
    unless_it_fails,
)
from abcore.ingest.sources.fetched import UNSORTED, columns_in, rows_in, written
from abcore.ingest.sources.files import Extent, File
from abcore.ingest.sources.workspace import ARROW, Workspace, path_literal

if TYPE_CHECKING:
    from abcore.ingest.sources.queries import Relation

_ROWS_PROBED = 1000
_ZONELESS = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)?")
_NO_ANSWER = ("query_timeout", "unreachable")


@dataclass(frozen=True, kw_only=True)
class Assignments:
    """The table that says who is in an experiment, in the same database as their events."""

    table: "RemoteTable"
    days: Extent
    ids: Any = field(compare=False)
    """This Arrow array has the users' ids."""


@dataclass(frozen=True)
class Want:
    """The rows that one experiment needs of a table."""

    extent: Extent = field(default_factory=Extent)
    assignments: Assignments | None = None
    """With these, it needs only the rows of `extent.exposed`."""

    @property
    def matched_by(self) -> object:
        """Users who are found in the same way can be asked for together."""
        exposed, among = self.extent.exposed, self.assignments
        return exposed and among and (exposed.user, exposed.assigned, among.table)


@dataclass(frozen=True)
class _Copy:
    file: File
    days: Extent
    users: Sequence[Want] = ()
    """It has the rows of these experiments' users. With none, it has everybody's."""

    def covers(self, want: Want) -> bool:
        return self.days.covers(want.extent) and (not self.users or want in self.users)


@dataclass(eq=False)
class RemoteTable:
    database: Database
    query: Query
    timeout: float
    expected: list[Want] = field(default_factory=list)
    """What is asked for first brings these along."""
    unsure_zones: tuple[str, ...] = ()
    _copies: list[_Copy] = field(default_factory=list)
    _counts: dict[Extent, int] = field(default_factory=dict)
    _silence: InputError | None = None

    @contextmanager
    def _session(self) -> Iterator[Session]:
        """A database that has not answered is not waited for again."""
        if self._silence:
            raise self._silence
        try:
            with self.database.session(self.timeout) as session:
                yield session
        except InputError as error:
            self._silence = error if error.said.code in _NO_ANSWER else None
            raise

    # Its name and its first rows.

    @cached_property
    def _path(self) -> tuple[str, ...]:
        *likelier, last = _readings_of(self.query.table or "")
        for path in likelier:
            with unless_it_fails(), self._session() as session:
                relation = _relation(query=Query(), dialect=session.dialect, path=path)
                session.values(relation.select().limit(0))
                return path
        return last

    def _plain(self, session: Session) -> "Relation":
        return _relation(query=self.query, dialect=session.dialect, path=self._path)

    @contextmanager
    def _naming_a_missing_table(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if error.said.code == "query_failed" and (table := self.query.table):
                with self._session() as session:
                    known = session.tables(with_views=True)
                if table not in known:
                    name, hint = self.database.name, suggestion(table, known)
                    raise refusal(
                        "no_such_table", database=name, table=table, suggestion=hint
                    ) from None
            raise

    def preview(self, rows: int) -> Any:
        """Give the first rows, as an Arrow table of text."""
        with self._naming_a_missing_table(), self._session() as session:
            return _gathered(session.batches(self._plain(session).select().limit(rows)))

    @cached_property
    def _probed(self) -> tuple["Relation", Any]:
        with self._naming_a_missing_table(), self._session() as session:
            relation = self._plain(session)
            names, rows = session.values(relation.select().limit(_ROWS_PROBED))
        return relation.with_examples(names, rows), _gathered(text_batches(names, [rows]))

    @property
    def relation(self) -> "Relation":
        return self._probed[0]

    @property
    def first_rows(self) -> Any:
        return self._probed[1]

    @property
    def is_small(self) -> bool:
        return len(self.first_rows) < _ROWS_PROBED

    # Its rows.

    def rows(self, want: Want) -> File:
        if copy := next((each for each in self._copies if each.covers(want)), None):
            return self._cut(copy, want)
        together = self.expected if want in self.expected else [want]
        with self._naming_a_missing_table():
            self._copies.append(copy := self._fetched(together))
        is_its_own = len(together) == 1 and bool(copy.users) == bool(want.assignments)
        return copy.file if is_its_own else self._cut(copy, want)

    def _fetched(self, wants: Sequence[Want]) -> _Copy:
        days = _spanning([each.extent for each in wants])
        if len({each.matched_by for each in wants}) == 1 and wants[0].assignments:
            with unless_it_fails():
                if file := self._of_users(wants, days):
                    return _Copy(self._with_zones(file), days, tuple(wants))
        with self._session() as session:
            relation = self.relation if days.has_days else self._plain(session)
            file = self._written(session.batches(relation.select(*relation.of_days(days))))
        return _Copy(self._with_zones(file), days)

    def _of_users(self, wants: Sequence[Want], days: Extent) -> File | None:
        """Fetch the exposed users' rows, unless the database now names other users.

        It would if the assignments were a query that draws a sample, or if one was just deleted.
        """
        chosen = [each.extent.exposed for each in wants if each.extent.exposed]
        assignments = [each.assignments for each in wants if each.assignments]
        own, theirs = self.relation, replace(assignments[0].table.relation, alias="assignments")
        if not own.can_match(chosen[0], theirs):
            return None
        assigning = theirs.assigning(chosen, _spanning([each.days for each in assignments]))
        is_unclear, of_days = own.of_unclear_users(chosen[0].user), own.of_days(days)
        selects = [
            own.select(own.of_users(chosen[0], theirs, assigning), ~is_unclear, *of_days),
            own.select(is_unclear, *of_days),
        ]
        with self._session() as session:
            file = self._written(chain.from_iterable(map(session.batches, selects)))
            found = _gathered(session.batches(theirs.ids(chosen[0].assigned, assigning)))[0]
        wanted = pa.chunked_array([each.ids for each in assignments])
        return file if pa.compute.all(pa.compute.is_in(wanted, found)).as_py() else None

    def _written(self, batches: Iterable[Any]) -> File:
        return written(batches, self.query.table or self.database.name)

    def _cut(self, copy: _Copy, want: Want) -> File:
        """Take from a wider copy the rows that the database would have given."""
        extent, names = want.extent, columns_in(copy.file)
        if not extent.is_partial:
            return copy.file
        dialect = duckdb_dialect()
        texts: dict[str, Any] = dict.fromkeys(names, "")
        if extent.exposed and not self.relation.may_be_untidy(extent.exposed.user):
            texts[extent.exposed.user] = 0
        local = _relation(query=Query(), dialect=dialect, path=("t",), examples=texts)
        of_days = [] if copy.days == _spanning([extent]) else local.of_days(extent)
        tests = ["true", *(f"({spelt_out(each, dialect)})" for each in of_days)]
        ids = None
        if want.assignments and extent.exposed:
            ids, user = pa.table([want.assignments.ids], ["id"]), extent.exposed.user
            is_unclear = spelt_out(local.of_unclear_users(user), dialect)
            tests.append(f"(#{names.index(user) + 1} IN (SELECT id FROM {ARROW}) OR {is_unclear})")
        file, workspace = File.temporary(UNSORTED), Workspace()
        rows = f"read_parquet({path_literal(copy.file.path)}, hive_partitioning=false)"
        select = f"SELECT * FROM {rows} t WHERE {' AND '.join(tests)}"
        workspace.cursor(ids).execute(
            f"COPY ({select}) TO {literal(str(file.path))} (FORMAT parquet)"
        )
        return file

    # Counting the rest.

    def counted(self, extent: Extent, held: Sequence[File]) -> Extent:
        """Add to an extent how many rows it leaves in the database."""
        extent = replace(extent, unsure_zones=self.unsure_zones)
        if not extent.is_partial:
            return extent
        fetched = rows_in(held)
        within = max(self._count(_spanning([extent])), fetched) if extent.exposed else fetched
        beyond = max(self._count(Extent()) - within, 0) if extent.has_days else 0
        return replace(extent, other_days=beyond, other_users=within - fetched)

    def _count(self, days: Extent) -> int:
        """A warehouse knows a whole table's count without reading it, so that is asked apart."""
        if days not in self._counts:
            spans, select, relation = [days], self.relation.count(), self.relation
            if days.has_days:
                others = (_spanning([each.extent]) for each in self.expected)
                spans = list({days, *(each for each in others if each.has_days)})
                tests = [test for each in spans for test in relation.of_days(each)]
                select = relation.counts(tests, *relation.of_days(_spanning(spans)))
            with self._session() as session:
                _, (counts,) = session.values(select)
            self._counts |= dict(zip(spans, map(int, counts), strict=True))
        return self._counts[days]

    def count_between(self, days: Extent) -> int:
        with self._session() as session:
            _, ((count,),) = session.values(self.relation.count(self.relation.between(days)))
        return int(count)

    # Times that a query or a view works out from instants, and gives without a zone.

    def _with_zones(self, file: File) -> File:
        """Such a time is in the session's zone, which is UTC, unless the query itself moves it.

        It shows by changing when that zone does.
        """
        rows = pa.parquet.ParquetFile(file.path)
        first = next(rows.iter_batches(_ROWS_PROBED), None)
        zoneless = [at for at, own in enumerate(first.columns if first else []) if _zoneless(own)]
        if not zoneless:
            return file
        with self._session() as session:
            if not session.has_zone or self.query.table in session.tables(with_views=False):
                return file
            select = self._plain(session).select().limit(_ROWS_PROBED)
            in_utc = _gathered(session.batches(select))
            session.put_clock_ahead()
            ahead = _gathered(session.batches(select))
            leads = {at: _lead(in_utc[at], ahead[at]) for at in zoneless}
            moving = [at for at, lead in leads.items() if lead > 0]
            sure = moving if moving and not session.may_convert_times(select) else []
        names = rows.schema_arrow.names
        self.unsure_zones = tuple(names[at] for at in leads if leads[at] >= 0 and at not in sure)
        if not sure:
            return file
        return self._written(marked_as_utc(each, sure) for each in rows.iter_batches())


def _gathered(batches: Iterable[Any]) -> Any:
    return pa.Table.from_batches(list(batches))


def _spanning(extents: Sequence[Extent]) -> Extent:
    """Give the fewest days that hold all of these, and nothing else about them."""
    starts, ends = [each.since for each in extents], [each.until for each in extents]
    since = min(filter(None, starts)) if all(starts) else None
    until = max(filter(None, ends)) if all(ends) else None
    if len({each.time for each in extents}) > 1 or not (since or until):
        return Extent()
    return Extent(time=extents[0].time, steps=extents[0].steps, since=since, until=until)


def _zoneless(column: Any) -> list[datetime]:
    """Give a column's values, if they are all times that name no zone."""
    texts = column.drop_null().to_pylist()
    if not all(map(_ZONELESS.fullmatch, texts)):
        return []
    try:
        return list(map(datetime.fromisoformat, texts))
    except ValueError:
        return []


def _lead(in_utc: Any, ahead: Any) -> int:
    """Count how many more of a column's times moved with the session's zone than stayed."""
    before, after = Counter(_zoneless(in_utc)), _zoneless(ahead)
    moved = Counter(each - timedelta(minutes=1) for each in after)
    return (before & moved).total() - (before & Counter(after)).total()


def _readings_of(table: str) -> list[tuple[str, ...]]:
    """A dot parts a schema from its table, or else belongs to the table's name."""
    parts = table.split(".")
    cuts = reversed(range(len(parts)))
    return [(*parts[:cut], ".".join(parts[cut:])) for cut in cuts]


def _relation(**fields: Any) -> "Relation":
    """SQLAlchemy is slow to import, and most commands ask no database."""
    from abcore.ingest.sources.queries import Relation

    return Relation(**fields)
