"""What is taken from each row for the metrics, and its SQL in one part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abcore.config.metric import Quantity, Timing
from abcore.config.notation import FunnelSteps
from abcore.config.tables import Role
from abcore.config.values import Match
from abcore.ingest.cells import ANY, place_among
from abcore.ingest.columns.conditions import (
    Filters,
    Test,
    cells_of,
    exclusions_on,
    holds,
    parsed_test,
    plain_column,
    value_in,
)
from abcore.ingest.columns.currencies import amounts_in, surety
from abcore.ingest.columns.expressions import (
    NUMBER,
    TRUTH,
    Cells,
    Compiled,
    Kind,
    compiled,
    fault_if,
    first_fault,
    kind_of_expression,
)
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.columns.sample import holds_labels
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table
from abcore.ingest.syntax import Column, Expression
from abcore.ingest.values import hashed_id, trimmed_id

_EXACT_IN_A_FLOAT = 2**53


@dataclass(frozen=True)
class ScanColumn:
    """A number taken from each row: a value or else 1, on the rows that match."""

    value: Expression | None
    rows: tuple[Test, ...] = ()
    is_trait: bool = False
    """A trait is taken from any table that has it; an outcome only from the events."""
    table: str | None = None
    """The number is taken from this table, if the plan has several."""
    steps: FunnelSteps | None = None
    """If a funnel's steps stand in place of a value, the number is that of the row's step."""
    is_label: bool = False
    is_grouping: bool = False
    is_key: bool = False
    """The number is a hash of the value, which may be a label."""
    once_per: "ScanColumn | None" = None
    """This takes the key, of which only a user's first row keeps its number."""

    @property
    def column(self) -> str | None:
        """This is the column that is taken as it is, if the value is no more than that."""
        tree = self.value and self.value.tree
        return tree.name if isinstance(tree, Column) else None

    def slot(self, place: int) -> str:
        """Name its column in a projection."""
        return f"{'l' if self.is_label else 'm'}{place}"


def scan_columns_of(quantity: Quantity, layout: Layout) -> list[ScanColumn]:
    if quantity.timing is Timing.AT_ENTRY:
        (column,), is_grouping = quantity.columns, quantity.is_grouping
        tables = [each.table for each in layout.describing(column)]
        is_label = holds_labels(tables, column, is_grouping=is_grouping)
        value = plain_column(column)
        return [ScanColumn(value, is_trait=True, is_label=is_label, is_grouping=is_grouping)]
    table = layout.called(quantity.table).table
    rows = tuple(parsed_test(each, "filter") for each in quantity.rows)
    key = quantity.once_per
    if not key and not (quantity.steps or quantity.is_trigger):
        key = layout.plan.table(table.key).once_per
    once_per = ScanColumn(plain_column(key), table=quantity.table, is_key=True) if key else None
    counting = ScanColumn(None, rows, table=quantity.table, steps=quantity.steps, once_per=once_per)

    def of(written: str) -> ScanColumn:
        value = value_in(table, written, "value")
        if isinstance(value, Match):
            return replace(counting, rows=(*rows, value))
        own = replace(counting, value=value, is_key=quantity.is_key)
        if quantity.event and _measures_a_column(value, table, layout):
            return replace(own, rows=(quantity.event, *rows))
        return own

    return [of(each) for each in quantity.columns] or [counting]


def _measures_a_column(value: Expression, table: Table, layout: Layout) -> bool:
    """A constant and a condition count rows instead."""
    cells = cells_of(table, table.parts[0], layout.plan)
    return bool(value.columns) and kind_of_expression(value, cells) is not TRUTH


def is_in(whole: Layout, layout: TableLayout, scanned: ScanColumn) -> bool:
    """Whether this table's rows have that number."""
    if scanned.is_trait:
        return layout in whole.describing(scanned.column)
    return layout is whole.called(scanned.table)


def measured(scanned: ScanColumn, layout: TableLayout, cells: Cells) -> Compiled:
    """Give SQL for a row's number, which is NULL if the row has none."""
    tests = [holds(each, cells) for each in scanned.rows]
    value, fault = _value(scanned, cells)
    written, wanted = scanned.value and scanned.value.written, cells.data.currency
    if written in layout.currencies and wanted not in (None, ANY) and not scanned.is_key:
        rate = cells.rate(amounts_in(cells.table, scanned.value.tree)[0]) if scanned.value else ""
        tests.append(Compiled(f"({rate} IS NOT NULL OR {value} = 0)"))  # Zero is zero in any.
    if not tests:
        return Compiled(value, None if scanned.is_grouping else fault)
    counts = " AND ".join(each.sql for each in tests)
    of_tests = fault_if(f"({counts}) IS NULL", first_fault(*(each.fault for each in tests)))
    return Compiled(
        f"CASE WHEN {counts} THEN {value} END", first_fault(of_tests, fault_if(counts, fault))
    )


def _value(scanned: ScanColumn, cells: Cells) -> Compiled:
    if steps := scanned.steps:
        return Compiled(f"CAST({place_among(cells.cell(steps.column), steps.labels)} AS DOUBLE)")
    if not scanned.value:
        return Compiled("CAST(1 AS DOUBLE)")
    if scanned.is_key:
        return _key(scanned, scanned.value, cells)
    if scanned.column and (
        scanned.is_trait or not (cells.data.rates and surety(cells.table, scanned.value.tree))
    ):
        return cells.number(scanned.column)
    return compiled(scanned.value, cells, NUMBER)


def _key(scanned: ScanColumn, value: Expression, cells: Cells) -> Compiled:
    """Keys are told apart as ids are, so 7.0 is 7, and 007 is not."""
    if scanned.column:
        text, fault = cells.bind(trimmed_id(cells.cell(scanned.column))), None
        is_missing = cells.is_missing(scanned.column)
    else:
        sql, fault = compiled(value, cells, None)
        text = f"CAST({sql} AS VARCHAR)"
        is_missing = f"{text} IS NULL"
    number = f"CAST({hashed_id([text])} % {_EXACT_IN_A_FLOAT} AS DOUBLE)"
    return Compiled(f"CASE WHEN NOT ({is_missing}) THEN {number} END", fault)


@dataclass(frozen=True, kw_only=True)
class RowDefinitions:
    """All that a plan works out on one part's rows, as SQL on cells that are parsed once."""

    casts: dict[str, str]
    """This gives the name of each cell's plain cast, by its SQL."""
    bound: dict[str, str]
    """This gives the name of each parsed cell, by the SQL that parses it."""
    numbers: dict[int, str]
    """Each `ScanColumn` that this table has gives its number, by its place."""
    parsed_columns: dict[str, str]
    """Each column that is read as a number has the name of its parsed cell."""
    read: set[tuple[str, Kind]]
    """These are the columns that the numbers and filters read, each with the kind that it has."""
    read_to_exclude: set[tuple[str, Kind]]
    is_wanted: str
    """A row that the filters cannot judge is wanted, so that its fault is told."""
    passes_as_it_is: str
    exclusion_bits: str
    fault: str

    @staticmethod
    def of(
        whole: Layout, layout: TableLayout, part: Part, scan_columns: Sequence[ScanColumn]
    ) -> "RowDefinitions":
        table, casts, bound = layout.table, dict[str, str](), dict[str, str]()

        def bind(sql: str) -> str:
            return bound.setdefault(sql, f"p{len(bound)}")

        def bind_cast(sql: str) -> str:
            return casts.setdefault(sql, f"q{len(casts)}")

        cells = replace(cells_of(table, part, whole.plan), bind=bind, bind_cast=bind_cast)
        numbers = {
            place: measured(each, layout, cells)
            for place, each in enumerate(scan_columns)
            if is_in(whole, layout, each) and not each.is_label
        }
        filters = Filters.on(table, whole.plan)
        arm = None if table.role is Role.ATTRIBUTES else layout.arm_cell(part)
        is_wanted, unjudged = filters.compiled(cells, arm)
        excluding = replace(cells, read=set())
        met = {
            whole.exclusions.index(given): holds(test, excluding)
            for given, test in exclusions_on(table, whole.plan).items()
        }
        faults = [unjudged, *(each.fault for each in (*numbers.values(), *met.values()))]
        as_numbers = sorted(column for column, kind in cells.read if kind is NUMBER)
        return RowDefinitions(
            casts=casts,
            bound=bound,
            numbers={place: each.sql for place, each in numbers.items()},
            parsed_columns={column: cells.parsed_number(column) for column in as_numbers},
            read=cells.read,
            read_to_exclude=excluding.read,
            is_wanted=f"({is_wanted} OR {unjudged} IS NOT NULL)" if unjudged else is_wanted,
            passes_as_it_is=filters.compiled(cells).sql,
            exclusion_bits=" + ".join(f"IF({each.sql}, {1 << bit}, 0)" for bit, each in met.items())
            or "0",
            fault=first_fault(*faults) or "CAST(NULL AS INTEGER)",
        )
