"""The SQL that turns a part's cells into typed rows, each with any reason to leave it out.

A projection's columns are:

    key       a hash of the user's id
    row_hash  a hash of the row, but for its user and arm
    arm       text
    cluster   if the plan has clusters, a positive hash of the id; 0 where it is blank
    rounded   whether the id was rounded to a float
    time      ticks
    utc       if the plan's time zone is not UTC, `TimeSpelling.in_utc`
    has_id    if any table has ids of events, whether this row has one
    reason    a `Reason`, or 0
    m0, m1    the numbers, by `ScanColumn`; NaN where none is recorded
    l2, l3    the texts of those measures that are labels; empty where there is none
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from abcore.config.notation import FunnelSteps
from abcore.config.plan import AnyPlan
from abcore.config.tables import Role
from abcore.config.values import Match
from abcore.core.arrays import Ints
from abcore.core.messages import refusal
from abcore.core.timeline import FROM_THE_START
from abcore.ingest import times
from abcore.ingest.cells import ANY, NO_CELL, Cell, has_label, is_blank, place_among
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.columns.names import filters_on, passes
from abcore.ingest.columns.spelling import TimeSpelling, number_sql, time_spelling
from abcore.ingest.columns.vocabulary import EVENT, ranked
from abcore.ingest.sources.parsed import FEWEST_ROWS
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.values import (
    LARGEST,
    as_number,
    hashed_id,
    is_missing_id,
    is_missing_number,
    is_surely_present,
    is_usable_number,
    trimmed_id,
    was_rounded,
)

_NOT_RECORDED = "CAST('nan' AS DOUBLE)"
_HAS_TIME = f"ticks BETWEEN {times.EARLIEST} AND {times.LATEST}"


@dataclass(frozen=True)
class ScanColumn:
    """A number taken from each row: a column's value or else 1, on the rows that match."""

    column: str | None
    rows: Match | None = None
    is_trait: bool = False
    """A trait is taken from any table that has it; an outcome only from the events."""
    table: str | None = None
    """The number is taken from this table, if the plan has several."""
    steps: FunnelSteps | None = None
    """If a funnel's steps stand in place of a column, the number is that of the row's step."""
    is_label: bool = False
    is_grouping: bool = False

    def slot(self, place: int) -> str:
        """Name its column in a projection."""
        return f"{'l' if self.is_label else 'm'}{place}"


def require_columns(table: Table, columns: Sequence[str]) -> None:
    for part in table.parts:
        for column in columns:
            if not part.has(column):
                raise refusal("part_lacks_column", file=part.name, column=column)


@dataclass(frozen=True, kw_only=True)
class Projection:
    """One part's query.

    An inner SELECT parses each cell once, and the outer one validates the row.
    """

    part: Part
    layout: TableLayout
    plan: AnyPlan
    time: TimeSpelling | None
    scan_columns: Sequence[ScanColumn]
    parsed: dict[int, str]
    """SQL for the number of each measure that this table has, by the measure's place."""
    labelled: Collection[int]
    """The places of the labels that this table has."""
    number: int
    """This is the place of the part's table in the layout."""
    gives_cluster: bool
    tells_event_ids: bool

    def batches(self) -> Iterator[tuple[Any, Ints]]:
        """Yield the typed rows with their lines.

        What has been parsed before is not parsed again.
        """
        part, parsed = self.part, self.layout.table.parsed
        if parsed and self.is_kept:
            return parsed.batches(part, self.select, self.relation)
        return part.batches(self.select, self.relation)

    @property
    def is_kept(self) -> bool:
        """Whether its parsed rows are worth keeping for the next reading."""
        return bool(self.layout.table.parsed and self.part.path and self.part.rows >= FEWEST_ROWS)

    @property
    def tells_utc(self) -> bool:
        return self.plan.data.timezone != "UTC"

    @property
    def relation(self) -> str:
        untimed = 0 if self.layout.holds_outcomes else FROM_THE_START
        ticks = self.time.sql[self.part] if self.time else untimed
        columns = [f"CAST({ticks} AS BIGINT) AS ticks"]
        if self.tells_utc:
            columns.append(
                f"CAST({self.time.in_utc[self.part] if self.time else untimed} AS BIGINT) AS in_utc"
            )
        for name, column in zip(self._ids, self.layout.user, strict=True):
            columns.append(f"{trimmed_id(self.part.cell(column))} AS {name}")
        columns += [f"{sql} AS v{place}" for place, sql in self.parsed.items()]
        return f"(SELECT *, {', '.join(columns)} FROM {self.part.relation})"

    @property
    def select(self) -> str:
        columns = [
            f"{self._label(place) if each.is_label else self._number(place)} AS {each.slot(place)}"
            for place, each in enumerate(self.scan_columns)
        ]
        columns += [
            f"{hashed_id(self._ids)} AS key",
            f"{self._row_hash()} AS row_hash",
            f"coalesce({self._arm_given()}, '') AS arm",
            f"CAST({self._has_rounded_id()} AS TINYINT) AS rounded",
            "coalesce(ticks, 0) AS time",
            f"CAST({self._reason()} AS UTINYINT) AS reason",
        ]
        if self.tells_utc:
            columns.append("coalesce(in_utc, 0) AS utc")
        if self.tells_event_ids:
            event_id = self.part.cell(self.layout.event_id) if self.layout.event_id else NO_CELL
            columns.append(f"CAST(NOT {is_blank(event_id)} AS TINYINT) AS has_id")
        if name := self.plan.design.cluster_column:
            cluster = self.part.cell(name) if self.gives_cluster else NO_CELL
            columns.append(f"{self._cluster(cluster)} AS cluster")
        return ", ".join(columns)

    def id_query(self, key: int) -> str:
        """Give a query for the id that has this hash."""
        text = f"concat_ws(', ', {', '.join(self._ids)})"
        return f"SELECT {text} FROM {self.relation} WHERE {hashed_id(self._ids)} = {key} LIMIT 1"

    def _cluster(self, cell: Cell) -> str:
        text = f"trim({cell.text})"
        positive = f"CAST({hashed_id([text])} % {2**62} AS BIGINT) + 1"
        return f"IF({is_missing_id(text)}, 0, {positive})"

    @cached_property
    def _ids(self) -> list[str]:
        return [f"u{place}" for place in range(len(self.layout.user))]

    def _has_rounded_id(self) -> str:
        cells = map(self.part.cell, self.layout.user)
        may_be = [
            name for name, cell in zip(self._ids, cells, strict=True) if cell.kind != "integer"
        ]
        return " OR ".join(map(was_rounded, may_be)) or "false"

    @cached_property
    def _filters(self) -> list[Match]:
        return filters_on(self.layout.table, self.plan)

    @cached_property
    def _is_wanted(self) -> str:
        is_attributes = self.layout.table.role is Role.ATTRIBUTES
        arm = None if is_attributes else self.layout.arm_cell(self.part)
        return passes(self.part, self._filters, arm)

    def _arm_given(self) -> str:
        """A row that passes the filters only by being blank assigns nobody, whatever its word."""
        arm = self.layout.arm_cell(self.part).text
        return f"IF({passes(self.part, self._filters)}, {arm}, '')" if self._filters else arm

    @cached_property
    def _is_held_back(self) -> str:
        if not self.layout.held_back:
            return "false"
        return f"coalesce({as_number(self.part.cell(self.layout.held_back), '.')} = 1, false)"

    def _counts(self, place: int) -> str:
        scanned, wanted = self.scan_columns[place], self.plan.data.currency
        tests = ["true"]
        if scanned.rows:
            tests.append(has_label(self.part.cell(scanned.rows.column), scanned.rows.label))
        column = self.layout.currencies.get(scanned.column or "")
        if column and wanted and wanted != ANY:  # Zero is the same in every currency.
            tests.append(f"({has_label(self.part.cell(column), wanted)} OR v{place} = 0)")
        return " AND ".join(tests)

    def _label(self, place: int) -> str:
        column = self.scan_columns[place].column
        cell = self.part.cell(column) if column and place in self.labelled else NO_CELL
        return f"coalesce({cell.text}, '')"

    def _number(self, place: int) -> str:
        if place not in self.parsed:
            return _NOT_RECORDED
        is_recorded = f"{self._counts(place)} AND {is_usable_number(f'v{place}')}"
        return f"CASE WHEN {is_recorded} THEN CAST(v{place} AS DOUBLE) ELSE {_NOT_RECORDED} END"

    def _row_hash(self) -> str:
        """Two rows are the same when all that was read from them is, and the rest's text too.

        An event's own id stands for its time and the rest, which differ when it is sent again.
        """
        layout = self.layout
        read = [*layout.user, layout.time, layout.arm]
        read += [self.scan_columns[place].column for place in self.parsed]
        read_cells = {self.part.cell(name).sql for name in read if name}
        rest = [sql for sql in self.part.stored if sql not in read_cells]
        values = [f"v{place}" for place in self.parsed]
        whole = f"hash({', '.join(['in_utc' if self.tells_utc else 'ticks', *values, *rest])})"
        if not layout.event_id:
            return whole
        event_id = self.part.cell(layout.event_id)
        names = [self.part.cell(each).text for each in ranked(layout.table.columns, EVENT)[:1]]
        by_id = f"hash({', '.join([hashed_id([event_id.text]), *names, *values])})"
        return f"IF({is_blank(event_id)}, {whole}, {by_id})"

    def _reason(self) -> str:
        no_user = " OR ".join(map(is_missing_id, self._ids)) or "false"
        bad_time = f"NOT coalesce({_HAS_TIME} OR ticks = {FROM_THE_START}, false)"
        return f"""CASE
            WHEN {self._is_plainly_sound()} THEN 0
            WHEN {self.part.problem} <> 0 THEN {self.part.problem}
            WHEN NOT ({self._is_wanted}) THEN {Reason.FILTERED}
            WHEN {self._is_held_back} THEN {Reason.HELD_BACK}
            WHEN {no_user} THEN {Reason.NO_USER}
            WHEN {bad_time} THEN {Reason.BAD_TIME}
            WHEN {self._has_bad_value()} THEN {Reason.BAD_VALUE}
            ELSE 0 END"""

    def _is_plainly_sound(self) -> str:
        """One cheap test spares most rows the search for a reason. A repeated header fails it,
        having no readable time."""
        if not self.time:
            return "false"
        tests = [_HAS_TIME, self._is_wanted, f"NOT {self._is_held_back}"]
        if self.part.first_line is None:
            tests.append("problem = 0")
        tests += [f"abs(v{place}) < {LARGEST}" for place in self.parsed]
        tests += map(is_surely_present, self._ids)
        return " AND ".join(tests)

    def _has_bad_value(self) -> str:
        tests = []
        for place in self.parsed:
            if (column := self.scan_columns[place].column) and not self.scan_columns[
                place
            ].is_grouping:
                is_usable = is_usable_number(f"v{place}")
                is_filled = (
                    f"{self._counts(place)} AND NOT {is_missing_number(self.part.cell(column))}"
                )
                tests.append(f"CASE WHEN {is_usable} THEN false ELSE {is_filled} END")
        return " OR ".join(tests) or "false"


def project(
    whole: Layout, layout: TableLayout, scan_columns: Sequence[ScanColumn]
) -> list[Projection]:
    """The query of each of a table's parts."""
    table, plan = layout.table, whole.plan.of_table(layout.table.key)
    own = {place: each for place, each in enumerate(scan_columns) if _is_in(whole, layout, each)}
    labelled = [place for place, each in own.items() if each.is_label]
    own = {place: each for place, each in own.items() if not each.is_label}
    needed = [*layout.user, layout.time, layout.arm]
    if table.parts[0].delimiter:  # A file of records may lack a field, but not a file of columns.
        needed += [scanned.column for scanned in own.values() if not scanned.is_grouping][:1]
    require_columns(table, [name for name in needed if name])
    zone = plan.table(table.key).timezone
    time = time_spelling(table, layout.time, plan.data, zone) if layout.time else None
    columns = dict.fromkeys(scanned.column for scanned in own.values() if scanned.column)
    sql = {column: number_sql(table, column, plan.data.decimal) for column in columns}

    def projection(part: Part) -> Projection:
        parsed = {
            place: sql[each.column][part] if each.column else _counted(part, each.steps)
            for place, each in own.items()
        }
        return Projection(
            part=part,
            layout=layout,
            plan=plan,
            time=time,
            scan_columns=scan_columns,
            parsed=parsed,
            number=whole.tables.index(layout),
            labelled=labelled,
            gives_cluster=layout in whole.describing(plan.design.cluster_column),
            tells_event_ids=any(each.event_id for each in whole.tables),
        )

    return [projection(part) for part in table.parts]


def _counted(part: Part, steps: FunnelSteps | None) -> str:
    """SQL for the number of a row that has no column of values."""
    return (
        f"CAST({place_among(part.cell(steps.column), steps.labels)} AS DOUBLE)" if steps else "1.0"
    )


def _is_in(whole: Layout, layout: TableLayout, scanned: ScanColumn) -> bool:
    if scanned.is_trait:
        return layout in whole.describing(scanned.column)
    return layout is whole.called(scanned.table)
