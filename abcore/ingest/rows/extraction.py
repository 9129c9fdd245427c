"""Everything that is decided before the rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from abcore.config.metric import Quantity, Timing
from abcore.config.values import NO_COLUMN, Match
from abcore.core.messages import about_table, refusal
from abcore.ingest.columns.layout import Layout
from abcore.ingest.columns.names import column_or_match
from abcore.ingest.columns.sample import holds_labels
from abcore.ingest.columns.spelling import TimeSpelling
from abcore.ingest.rows.projection import Projection, ScanColumn, project
from abcore.ingest.rows.scan import LabelCodes, Scanner, Span, span_of
from abcore.ingest.sources.table import Table


@dataclass(frozen=True, kw_only=True)
class Extraction:
    layout: Layout
    scan_columns: list[ScanColumn]
    slots: dict[Quantity, tuple[str, ...]]
    """The rows' columns that hold each quantity. Only a wide panel has more than one."""
    projections: list[Projection]
    """One for each part of the tables that have rows."""
    span: Span
    without_outlying_dates: Span | None = None
    """Once outlying dates have been found, this is the span that leaves them out."""
    lists_rows: bool = False
    """Whether the reading is to say on which rows the result depends."""

    @property
    def tables(self) -> list[Table]:
        return [each.table for each in self.layout.tables]

    @property
    def time(self) -> TimeSpelling | None:
        """This says how the primary metric's events spell their times."""
        return self.projections[0].time

    @property
    def timezone(self) -> str:
        """Numbered periods have none."""
        is_dated = self.time and not self.time.is_numbered
        return self.layout.plan.data.timezone if is_dated else "UTC"

    def scanner(self) -> Scanner:
        has_ids = bool(self.layout.events.user)
        labels = {
            each.slot(place): LabelCodes(each.column, "by" if each.is_grouping else "covariate")
            for place, each in enumerate(self.scan_columns)
            if each.is_label
        }
        return Scanner(
            LabelCodes(self.layout.assigning.arm or NO_COLUMN, "arm"),
            labels,
            excluded_arms=self.layout.plan.data.exclude_arm,
            has_times=bool(self.layout.events.time),
            has_ids=has_ids,
            timezone=self.timezone,
            end=self.span.end,
            without_outlying_dates=self.without_outlying_dates,
        )


def prepare_extraction(layout: Layout, quantities: Sequence[Quantity]) -> Extraction:
    """The first quantity is the primary outcome."""
    by_quantity = {each: scan_columns_of(each, layout) for each in quantities}
    scan_columns = list(dict.fromkeys(scanned for own in by_quantity.values() for scanned in own))
    slots = {
        quantity: tuple(scanned.slot(scan_columns.index(scanned)) for scanned in own)
        for quantity, own in by_quantity.items()
    }
    projections = []
    for laid in (each for each in layout.tables if each.table.rows):
        with about_table(laid.table.given_name):
            projections += project(layout, laid, scan_columns)
    if len({each.time.is_numbered for each in projections if each.time}) > 1:
        raise refusal("dates_and_periods")
    span = span_of(layout.plan.data, projections[0].time)
    return Extraction(
        layout=layout, scan_columns=scan_columns, slots=slots, projections=projections, span=span
    )


def scan_columns_of(quantity: Quantity, layout: Layout) -> list[ScanColumn]:
    if quantity.timing is Timing.AT_ENTRY:
        (column,), is_grouping = quantity.columns, quantity.is_grouping
        tables = [each.table for each in layout.describing(column)]
        is_label = holds_labels(tables, column, is_grouping=is_grouping)
        return [ScanColumn(column, is_trait=True, is_label=is_label, is_grouping=is_grouping)]
    scan_columns, events = [], layout.called(quantity.table).table
    for name in quantity.columns:
        found = column_or_match(events, name, "value")
        if isinstance(found, Match):
            scan_columns.append(ScanColumn(None, found, table=quantity.table))
        else:
            scan_columns.append(ScanColumn(found, quantity.rows, table=quantity.table))
    return scan_columns or [
        ScanColumn(None, quantity.rows, table=quantity.table, steps=quantity.steps)
    ]
