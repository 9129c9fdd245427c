"""The SQL that turns a part's cells into typed rows, each with any reason to leave it out.

A projection's columns are:

    key       a hash of the user's id
    row_hash  a hash of the row, but for its user and arm
    arm       text
    cluster   if the plan has clusters, a positive hash of the id; 0 where it is blank
    rounded   whether the id was rounded to a float
    time      ticks
    utc       if the plan's time zone is not UTC, `TimeSpelling.in_utc`
    alias     if ids are linked, a hash of the row's other id; see `NO_ALIAS` and `ONLY_ALIAS`
    exposed   in a flat join, the ticks of the exposure, with `exposed_utc` as for `time`
    excluded  if users are left out, a bit for each such condition that the row meets
    has_id    if any table has ids of events, whether this row has one
    cells     the row's other cells, if its user is sampled; see `sampling`
    reason    a `Reason`, or 0
    m0, m1    the numbers, by `ScanColumn`; NaN where none is recorded
    l2, l3    the texts of those measures that are labels; empty where there is none
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from abcore.config.plan import AnyPlan
from abcore.core.arrays import Ints
from abcore.core.messages import refusal
from abcore.core.timeline import FROM_THE_START
from abcore.ingest import times
from abcore.ingest.cells import NO_CELL, Cell, is_blank
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.columns.spelling import TimeSpelling, time_spelling
from abcore.ingest.columns.vocabulary import EVENT, ranked, tracker_of
from abcore.ingest.rows.measures import RowDefinitions, ScanColumn, is_in
from abcore.ingest.rows.sampling import CELLS, cells_sql
from abcore.ingest.rows.scan import NO_ALIAS, ONLY_ALIAS
from abcore.ingest.sources.parsed import FEWEST_ROWS
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason
from abcore.ingest.values import (
    as_number,
    hashed_id,
    is_missing_id,
    is_surely_present,
    trimmed_id,
    was_rounded,
)

_NOT_RECORDED = "CAST('nan' AS DOUBLE)"
_TICKS = "ticks_"
_SALT = 0x5BD1E9955BD1E995


def require_columns(table: Table, columns: Sequence[str]) -> None:
    for part in table.parts:
        for column in columns:
            if not part.has(column):
                raise refusal("part_lacks_column", file=part.name, column=column)


@dataclass(frozen=True, kw_only=True)
class Projection:
    """One part's query.

    The innermost SELECT casts each number. The next parses the cells that this could not, and the
    times and ids. The third works out the row's numbers, and the outermost validates the row.
    """

    part: Part
    whole: Layout
    layout: TableLayout
    plan: AnyPlan
    """The table's own reading options are in force in it."""
    time: TimeSpelling | None
    exposure: TimeSpelling | None
    scan_columns: Sequence[ScanColumn]
    definitions: RowDefinitions

    @property
    def number(self) -> int:
        """This is the place of the part's table in the layout."""
        return self.whole.tables.index(self.layout)

    @property
    def gives_cluster(self) -> bool:
        return self.layout in self.whole.describing(self.plan.design.cluster_column)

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
    def relation(self) -> str:
        own = self.definitions
        parsed = [f"{sql} AS {name}" for sql, name in own.bound.items()]
        parsed += [f"{sql} AS {name}" for name, sql in self._own_cells.items()]
        worked_out = [f"{sql} AS v{place}" for place, sql in own.numbers.items()]
        worked_out += [f"{own.is_wanted} AS is_wanted", f"{own.fault} AS fault"]
        relation, casts = (
            self.part.relation,
            [f"{sql} AS {name}" for sql, name in own.casts.items()],
        )
        for columns in (casts, parsed, worked_out):
            relation = f"(SELECT {', '.join(['*', *columns])} FROM {relation})"
        return relation

    @cached_property
    def columns(self) -> dict[str, tuple[str, str]]:
        """Each of its columns has its SQL and its type."""
        own, whole = self.definitions, self.whole
        columns = {each.slot(at): self._measure(at) for at, each in enumerate(self.scan_columns)}
        columns |= {
            "key": (self._key, "UBIGINT"),
            "row_hash": (self._row_hash(), "UBIGINT"),
            "arm": (f"coalesce({self._arm_given()}, '')", "VARCHAR"),
            "rounded": (self._has_rounded_id(), "TINYINT"),
            "reason": (self._reason(), "UTINYINT"),
        }
        columns |= {name: (f"coalesce({sql}, 0)", "BIGINT") for name, sql in self._times.items()}
        if whole.ids:
            columns["alias"] = self._alias(), "UBIGINT"
        if whole.exclusions:
            columns["excluded"] = own.exclusion_bits, "BIGINT"
        if any(each.event_id for each in whole.tables):
            event_id = self.part.cell(self.layout.event_id) if self.layout.event_id else NO_CELL
            columns["has_id"] = f"NOT {is_blank(event_id)}", "TINYINT"
        if name := self.plan.design.cluster_column:
            cluster = self.part.cell(name) if self.gives_cluster else NO_CELL
            columns["cluster"] = self._cluster(cluster), "BIGINT"
        if cells := cells_sql(whole, self.layout, self.part, self._key):
            columns[CELLS] = cells, "VARCHAR"
        return columns

    @property
    def select(self) -> str:
        typed = self.columns.items()
        return ", ".join(f"CAST({sql} AS {kind}) AS {name}" for name, (sql, kind) in typed)

    def id_query(self, key: int) -> str:
        """Give a query for the id that has this hash."""
        text = f"concat_ws(', ', {', '.join(self._ids)})"
        if self._second_id:
            text = f"IF({is_missing_id(self._ids[0])}, {self._second_id}, {text})"
        return f"SELECT {text} FROM {self.relation} WHERE {self._key} = {key} LIMIT 1"

    @cached_property
    def _own_cells(self) -> dict[str, str]:
        """This is the SQL that parses the row's times and ids, by the names that it gives them."""
        part, layout = self.part, self.layout
        untimed = str(0 if layout.holds_outcomes else FROM_THE_START)
        ticks = {"time": self.time.sql[part] if self.time else untimed}
        if self.plan.data.timezone != "UTC":
            ticks["utc"] = self.time.in_utc[part] if self.time else untimed
        if self.whole.assigning.exposure:
            ticks["exposed"] = self.exposure.sql[part] if self.exposure else untimed
        if "exposed" in ticks and "utc" in ticks:
            ticks["exposed_utc"] = self.exposure.in_utc[part] if self.exposure else untimed
        ids = dict(zip(self._ids, layout.user, strict=True))
        if self._second_id:
            ids[self._second_id] = str(layout.alias)
        cells = {_TICKS + name: f"CAST({sql} AS BIGINT)" for name, sql in ticks.items()}
        return cells | {name: trimmed_id(part.cell(column)) for name, column in ids.items()}

    @cached_property
    def _times(self) -> dict[str, str]:
        """This is the SQL of `time`, and of whichever other columns of times there are."""
        names = [each for each in self._own_cells if each.startswith(_TICKS)]
        found = {each.removeprefix(_TICKS): each for each in names}
        if self.exposure:
            found["time"] = f"IF({self._only_assigns}, {FROM_THE_START}, {found['time']})"
        return found

    @cached_property
    def _only_assigns(self) -> str:
        """In a flat join, a row with neither an event's time nor a value only assigns its user."""
        own = self.definitions.numbers
        taken = ((at, self.scan_columns[at]) for at in own)
        valued = [
            f"coalesce(v{at}, 0) = 0"
            for at, each in taken
            if each.column and not (each.is_trait or each.is_key)
        ]
        return " AND ".join([is_blank(self.part.cell(str(self.layout.time))), *valued])

    @property
    def _ids(self) -> list[str]:
        return [f"u{place}" for place in range(len(self.layout.user))]

    @property
    def _second_id(self) -> str | None:
        return "second_id" if self.layout.alias not in (None, *self.layout.user) else None

    def _as_other_kind(self, text: str) -> str:
        """Hash an id of the kind that was not exposed."""
        may_collide = self.whole.ids and self.whole.ids.may_collide
        return f"xor({hashed_id([text])}, {_SALT}::UBIGINT)" if may_collide else hashed_id([text])

    @cached_property
    def _key(self) -> str:
        if second := self._second_id:
            lacks_first = is_missing_id(self._ids[0])
            return f"IF({lacks_first}, {self._as_other_kind(second)}, {hashed_id(self._ids)})"
        return self._as_other_kind(self._ids[0]) if self.layout.alias else hashed_id(self._ids)

    def _alias(self) -> str:
        if not (second := self._second_id):
            return str(NO_ALIAS)
        return f"""CASE WHEN {is_missing_id(second)} THEN {NO_ALIAS}::UBIGINT
            WHEN {is_missing_id(self._ids[0])} THEN {ONLY_ALIAS}::UBIGINT
            ELSE {self._as_other_kind(second)} END"""

    def _cluster(self, cell: Cell) -> str:
        text = trimmed_id(cell)
        positive = f"CAST({hashed_id([text])} % {2**62} AS BIGINT) + 1"
        return f"IF({is_missing_id(text)}, 0, {positive})"

    def _has_rounded_id(self) -> str:
        names = dict(zip(self.layout.user, self._ids, strict=True))
        if self._second_id:
            names[str(self.layout.alias)] = self._second_id
        may_be = [name for own, name in names.items() if self.part.cell(own).kind != "integer"]
        return " OR ".join(map(was_rounded, may_be)) or "false"

    def _arm_given(self) -> str:
        """A row that passes the filters only by being blank assigns nobody, whatever its word."""
        arm, passes = self.layout.arm_cell(self.part).text, self.definitions.passes_as_it_is
        return arm if passes == "true" else f"IF({passes}, {arm}, '')"

    @cached_property
    def _is_held_back(self) -> str:
        if not self.layout.held_back:
            return "false"
        return f"coalesce({as_number(self.part.cell(self.layout.held_back), '.')} = 1, false)"

    def _measure(self, place: int) -> tuple[str, str]:
        scanned = self.scan_columns[place]
        if scanned.is_label:
            is_own = scanned.column and is_in(self.whole, self.layout, scanned)
            cell = self.part.cell(str(scanned.column)) if is_own else NO_CELL
            return f"coalesce({cell.text}, '')", "VARCHAR"
        number = f"v{place}" if place in self.definitions.numbers else "NULL"
        return f"coalesce({number}, {_NOT_RECORDED})", "DOUBLE"

    def _row_hash(self) -> str:
        """Two rows are the same when all that was read from them is, and the rest's text too.

        An event's own id stands for its time and the rest, which differ when it is sent again.
        """
        layout, numbers = self.layout, self.definitions.parsed_columns
        read = [*layout.user, layout.time, layout.arm, *numbers]
        read_cells = {self.part.cell(name).sql for name in read if name}
        rest = [sql for sql in self.part.stored if sql not in read_cells]
        values = list(numbers.values())
        whole = f"hash({', '.join([self._times.get('utc', self._times['time']), *values, *rest])})"
        if not layout.event_id:
            return whole
        event_id = self.part.cell(layout.event_id)
        names = [self.part.cell(each).text for each in ranked(layout.table.columns, EVENT)[:1]]
        by_id = f"hash({', '.join([hashed_id([event_id.text]), *names, *values])})"
        return f"IF({is_blank(event_id)}, {whole}, {by_id})"

    def _reason(self) -> str:
        no_user = " OR ".join(map(is_missing_id, self._ids)) or "false"
        if self._second_id:
            no_user += f" AND {is_missing_id(self._second_id)}"
        lacking = (
            Reason.NOT_TRACKED if tracker_of(self.layout.table).may_lack_ids else Reason.NO_USER
        )
        time = self._times["time"]
        bad_time = f"NOT coalesce({times.is_usable(time)} OR {time} = {FROM_THE_START}, false)"
        if self.exposure:
            has_arm = f"NOT {is_blank(self.layout.arm_cell(self.part))}"
            is_exposed = times.is_usable(self._times["exposed"])
            bad_time += f" OR ({has_arm} AND NOT coalesce({is_exposed}, false))"
        return f"""CASE
            WHEN {self._is_plainly_sound()} THEN 0
            WHEN {self.part.problem} <> 0 THEN {self.part.problem}
            WHEN NOT is_wanted THEN {Reason.FILTERED}
            WHEN {self._is_held_back} THEN {Reason.HELD_BACK}
            WHEN {no_user} THEN {lacking}
            WHEN {bad_time} THEN {Reason.BAD_TIME}
            ELSE coalesce(fault, 0) END"""

    def _is_plainly_sound(self) -> str:
        """One cheap test spares most rows the search for a reason. A repeated header fails it,
        having no readable time."""
        if not self.time or self.exposure:
            return "false"
        tests = [times.is_usable(self._times["time"]), "is_wanted", "fault IS NULL"]
        tests.append(f"NOT {self._is_held_back}")
        if self.part.first_line is None:
            tests.append("problem = 0")
        tests += map(is_surely_present, self._ids)
        return " AND ".join(tests)


def project(
    whole: Layout, layout: TableLayout, scan_columns: Sequence[ScanColumn]
) -> list[Projection]:
    """The query of each of a table's parts."""
    table, plan = layout.table, whole.plan.of_table(layout.table.key)
    needed = [layout.time, layout.arm, layout.exposure, *([] if layout.alias else layout.user)]
    if table.parts[0].delimiter:  # A file of records may lack a field, but not a file of columns.
        own = [each for each in scan_columns if is_in(whole, layout, each) and not each.is_label]
        needed += [each.column for each in own if not each.is_grouping][:1]
        needed += [
            name for each in own if each.value and not each.column for name in each.value.columns
        ]
    require_columns(table, [name for name in needed if name])
    zone = plan.table(table.key).timezone
    time, exposure = (
        time_spelling(table, column, plan.data, zone) if column else None
        for column in (layout.time, layout.exposure)
    )
    if time and exposure and time.is_numbered != exposure.is_numbered:
        raise refusal("dates_and_periods")
    return [
        Projection(
            part=part,
            whole=whole,
            layout=layout,
            plan=plan,
            time=time,
            exposure=exposure,
            scan_columns=scan_columns,
            definitions=RowDefinitions.of(whole, layout, part, scan_columns),
        )
        for part in table.parts
    ]
